// Layers of butterflies, in any channel.
//
// A channel may leave its sums unreduced. A butterfly then takes *tight* points and gives *loose* ones, and between two
// butterflies each point passes through `twiddle` or, if it has no twiddle, through `tight`.

#define MAX_HELD 24  // the longest butterfly

// The cells of local memory that so many points take. Threads whose points are POINTS_PER_THREAD apart must not meet
// in one bank. With PAD a spare cell follows each such block. Without it, exchange.cl permutes each block instead.
#define CELLS(points) ((points) + (PAD ? (points) / POINTS_PER_THREAD : 0))

#define FORWARD false
#define INVERSE true

// COUNT butterflies of length RADIX, a literal number. Input j of butterfly i is u[i * APART + j * STEP].
// The inverse leaves out the division by RADIX. It is the forward DFT with real and imaginary parts swapped or, as a
// field's odd roots of unity are their own conjugates, with its outputs in the opposite order.
#define BUTTERFLIES(u, RADIX, COUNT, APART, STEP, inverse) BUTTERFLIES_(u, RADIX, COUNT, APART, STEP, inverse)
#define BUTTERFLIES_(u, RADIX, COUNT, APART, STEP, inverse)                                                    \
  FOR(i_, COUNT) {                                                                                             \
    T2 v_[RADIX], *const first_ = (u) + i_ * (APART);                                                          \
    FOR(j_, RADIX) v_[j_] = (inverse) && !MODULAR ? first_[j_ * (STEP)].yx : first_[j_ * (STEP)];              \
    fft##RADIX(v_);                                                                                            \
    FOR(j_, RADIX) first_[j_ * (STEP)] = !(inverse) ? v_[j_] : MODULAR ? v_[(RADIX - j_) % RADIX] : v_[j_].yx; \
  }

// The inputs of different butterflies alternate in u, or those of each butterfly are consecutive.
#define INTERLEAVED(u, RADIX, COUNT, inverse) BUTTERFLIES(u, RADIX, COUNT, 1, COUNT, inverse)
#define CONSECUTIVE(u, RADIX, COUNT, inverse) BUTTERFLIES(u, RADIX, COUNT, RADIX, 1, inverse)

// N = A * B with A and B coprime, by the prime-factor algorithm: no twiddles inside.
#define COPRIME(N, A, B)                                           \
  INLINE void fft##N(T2 *u) {                                      \
    T2 g[B][A], h[A][B];                                           \
    FOR(b, B) {                                                    \
      FOR(a, A) g[b][a] = u[(a * B + b * A) % N];                  \
      fft##A(g[b]);                                                \
    }                                                              \
    FOR(a, A) {                                                    \
      FOR(b, B) h[a][b] = tight(g[b][a]);                          \
      fft##B(h[a]);                                                \
    }                                                              \
    FOR(k, N) u[k] = h[k % A][k % B];                              \
  }

// Whether w^n is read from a table. With CHAIN only the powers of two are, and the rest are products.
#define IS_TABLED(n) (!CHAIN || ((n) & ((n) - 1)) == 0)
#define CHAINED(powers, n) mul(powers[(n) & -(n)], powers[(n) & ((n) - 1)])

// In the last layer of the height pass a thread holds so many pairs of points, whose roots of unity are so many
// eighths of a turn apart: see channels/float/pairs.cl.
#define PAIRS (POINTS_PER_THREAD / 2)
#define PAIR_STEP (8 / PAIRS)
