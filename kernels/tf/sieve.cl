// The sieve. A strip is a run of candidates q = 2 (k + j * classes) p + 1, all of one class. A work-group sieves one tile
// of it in local memory: bit j % 32 of word j / 32 is set when a small prime divides that candidate.
#define TILE_WORDS (THREADS * ROWS)
#define TILE_BITS (TILE_WORDS * 32u)
#define SPARE_WORDS 32

#define TINY 15  // the primes from 7 to 61, which hit most words
#define TEAM 32  // threads that share a prime with many hits in a tile

typedef struct {
  ulong k;
  uint length, exponent;
} Strip;

typedef uint2 Prime;  // -l, as a multiply-add cannot subtract; 2^32 / l rounded down

typedef struct {
  uint hits, faults;
} Outcome;

// 1 / x mod the prime l, by Euclid's algorithm, or 0 if x is 0
INLINE uint inverse_mod(uint x, const uint l) {
  int older = 0, newer = 1;
  for (uint above = l; x;) {
    const uint quotient = above / x, rest = above - quotient * x;
    const int next = older - (int)quotient * newer;
    above = x, x = rest, older = newer, newer = next;
  }
  return older < 0 ? older + l : older;
}

// A strip's first candidate, and the step to its next, mod l
INLINE ulong2 strip_mod(const Strip strip, const uint classes, const uint l) {
  const ulong twice_p = 2 * (strip.exponent % l);
  return (ulong2)((strip.k % l * twice_p + 1) % l, twice_p * classes % l);
}

// Finds the root of prime i in strip s: the greatest j < 2^32 at which the prime divides q.
// A prime that divides the number of classes has no root, and the sieve leaves it out.
kernel void find_roots(const uint first_strip, const uint strip_count, global const Strip *strips, const uint classes,
                       global const Prime *primes, const uint count, global uint *roots) {
  const uint me = get_global_id(0), s = me / count, i = me - s * count;
  if (s >= strip_count) return;
  const uint l = -primes[i].x;
  const ulong2 q = strip_mod(strips[first_strip + s], classes, l);
  const uint least = (l - q.x) * inverse_mod(q.y, l) % l;
  roots[me] = least + (~least / l) * l;
}

// Checks each prime and root once the sieve has used it. A damaged one would remove the usual number of candidates, and
// so the host could not notice it.
kernel void check_roots(const uint first_strip, const uint strip_count, global const Strip *strips, const uint classes,
                        global const Prime *primes, const uint count, global const uint *roots, global Outcome *outcome) {
  const uint me = get_global_id(0), s = me / count, i = me - s * count;
  if (s >= strip_count) return;
  const uint l = -primes[i].x;
  const ulong2 q = strip_mod(strips[first_strip + s], classes, l);
  if (((q.x + roots[me] * q.y) % l && classes % l) || primes[i].y != UINT_MAX / l) atomic_inc(&outcome->faults);
}

// Returns the distance from candidate j of the strip to the first one from there on that the prime divides.
INLINE uint first_hit(const Prime prime, const uint root, const uint j) {
  const uint ahead = root - j, rest = ahead + mul_hi(ahead, prime.y) * prime.x;
  return min(rest, rest + prime.x);
}

// Initialises each word with the hits of the tiny primes. Bits past the tile's length count as sieved out.
INLINE void sieve_tiny_primes(local uint *tile, const uint start, const uint length, const uint classes,
                              global const Prime *primes, global const uint *roots) {
  const uint tiny[TINY] = {7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61};
  const uint me = get_local_id(0);
  uint hit[TINY];
  ulong multiples[TINY];
  FOR(i, TINY) {
    multiples[i] = 1;
    FOR(n, 5) multiples[i] |= n * tiny[i] < 32 ? 1u << n * tiny[i] % 32 : 0;
    if (tiny[i] < 13 && classes % tiny[i] == 0) multiples[i] = 0;
  }
  FOR(i, TINY) hit[i] = first_hit(primes[i], roots[i], start + 32 * me);
  uint word = me;
  for (; word * 32 < length; word += THREADS) {
    uint bits = length - word * 32 < 32 ? ~0u << length % 32 : 0;
    FOR(i, TINY) {
      const uint l = tiny[i], back = THREADS * 32 % l;
      bits |= multiples[i] << hit[i];
      hit[i] = min(hit[i] - back, hit[i] - back + l);
    }
    tile[word] = bits;
  }
  for (; word < TILE_WORDS + (PTX ? 0 : SPARE_WORDS); word += THREADS) tile[word] = ~0u;
}

// Adds a tile's part of the bitmap of presieve.cl to the tile, and clears that part for its next use.
INLINE void take_presieved(local uint *tile, global uint *part) {
  const uint me = get_local_id(0);
  for (uint i = 0; i < ROWS; ++i) tile[i * THREADS + me] |= part[i * THREADS + me];
  for (uint i = 0; i < ROWS; ++i) part[i * THREADS + me] = 0;
}

// Sets a hit's bit. A hit past the tile lands in the spare words after it, which costs less than a branch.
INLINE void cross_out(local uint *tile, const uint hit) {
  atomic_or(tile + min(hit / 32, TILE_WORDS + (uint)get_local_id(0) % SPARE_WORDS), 1u << hit % 32);
}

// Crosses out the multiples of primes 4i to 4i + 3.
INLINE void cross_out_four(local uint *tile, const uint start, const uint length, global const Prime *primes,
                           global const uint *roots, const uint i, const bool may_repeat) {
  const uint8 pairs = ((global const uint8 *)primes)[i];
  const uint4 root = ((global const uint4 *)roots)[i];
  uint4 hit = {first_hit(pairs.s01, root.s0, start), first_hit(pairs.s23, root.s1, start),
               first_hit(pairs.s45, root.s2, start), first_hit(pairs.s67, root.s3, start)};
  do {
    cross_out(tile, hit.s0), cross_out(tile, hit.s1), cross_out(tile, hit.s2), cross_out(tile, hit.s3);
    hit -= pairs.even;
  } while (may_repeat && min(min(hit.s0, hit.s1), min(hit.s2, hit.s3)) < length);
}

// Sieves a tile. Primes [TINY, shared) go to teams, and the rest to single threads. Those from `repeating` on are above
// TILE_BITS, and so hit at most once. All three counts are multiples of 4.
// `presieved` is null, or has the hits of the rest.
INLINE void sieve(local uint *tile, const uint start, const uint length, const uint classes, global const Prime *primes,
                  global const uint *roots, const uint shared, const uint repeating, const uint count,
                  global uint *presieved) {
  const uint me = get_local_id(0);
  sieve_tiny_primes(tile, start, length, classes, primes, roots);
  if (presieved) take_presieved(tile, presieved);
  barrier(CLK_LOCAL_MEM_FENCE);

  // Each thread of a team takes every 32nd hit. Those lie l words apart, at the same bit of each.
  for (uint i = TINY + me / TEAM; i < shared; i += THREADS / TEAM) {
    const Prime prime = primes[i];
    const uint hit = first_hit(prime, roots[i], start) - me % TEAM * prime.x, bit = 1u << hit % 32;
    for (uint at = hit / 32 * 4; at < (length + 31) / 32 * 4; at -= 4 * prime.x)
      atomic_or((local uint *)((local uchar *)tile + at), bit);
  }
  uint i = shared / 4 + me;
  for (; i < repeating / 4; i += THREADS) cross_out_four(tile, start, length, primes, roots, i, true);
  for (; i < count / 4; i += THREADS) cross_out_four(tile, start, length, primes, roots, i, false);
  barrier(CLK_LOCAL_MEM_FENCE);
}
