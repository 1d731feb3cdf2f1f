// The products between the two transforms of the height pass, in complex doubles.

// u[2 d] and u[2 d + 1] are the DFT at some frequency f and the conjugate of that at -f. With s the root of unity of f
// and t = (1 + s) / 4 * (u - v)^2, the square of such a pair (u, v) is (u^2 - t, v^2 - t).
// `root` is s for d = 0, and each d turns it by an eighth.
INLINE void square_pairs(T2 *pairs, T2 root) {
  const T2 quarters[2] = {root * 0.25, (root + turn(root)) * (0.25 * M_SQRT1_2)};
  FOR(d, 8) {
    const T2 u = pairs[2 * d], v = pairs[2 * d + 1];
    T2 s = quarters[d % 2];
    FOR(i, 3) if (i < d / 2) s = turn(s);
    s.x += 0.25;
    const T2 t = mul(square(u - v), s);
    pairs[2 * d] = square_minus(u, t);
    pairs[2 * d + 1] = square_minus(v, t);
  }
}

// From a pair to two bins of the words' own DFT, (u + v) / 2 +- q (u - v) / 2 with q^2 = -s, or back.
INLINE void untangle(T2 *pair, T2 half_q, const bool inverse) {
  const T2 sum = pair[0] + pair[1], t = twiddle(pair[0] - pair[1], half_q, inverse);
  pair[0] = axpy(0.5, sum, t);
  pair[1] = axpy(0.5, sum, -t);
}

INLINE void halves_of_q(T2 *half_q, double root_x, double root_y) {
  const T2 sixteenth = (T2)(0.92387953251128675613, -0.38268343236508977173);
  PIN(root_x);  // so that they are worked out anew, and not kept while spectra are loaded
  PIN(root_y);
  half_q[0] = turn((T2)(root_x, root_y)) * 0.5;
  half_q[1] = mul(half_q[0], sixteenth);
  FOR(d, 8) if (d >= 2) half_q[d] = d < 4 ? (half_q[d - 2] + turn(half_q[d - 2])) * M_SQRT1_2 : turn(half_q[d - 4]);
}

// `root` is the square root of s for d = 0, which is the last layer's twiddle of this number.
#define SPECTRA_ROOT 0
INLINE void meet_spectra(T2 *u, T2 root, const Operands slots, uint me, const Operation operation) {
  T2 half_q[8];
  if (operation != RESUME) halves_of_q(half_q, root.x, root.y);
  if (operation == RESUME) FOR(n, 16) u[n] = load(BIN(own, n));
  else FOR(d, 8) untangle(u + 2 * d, half_q[d], FORWARD);
  if (operation == KEEP) {
    FOR(n, 16) store(BIN(own, n), u[n]);
    return;
  }
  if (POOL && slots.less != NONE) FOR(n, 16) u[n] = mul(u[n], load(BIN(factor, n)) - load(BIN(less, n)));
  else if (slots.factor != NONE) FOR(n, 16) u[n] = mul(u[n], load(BIN(factor, n)));
  halves_of_q(half_q, root.x, root.y);
  FOR(d, 8) untangle(u + 2 * d, half_q[d], INVERSE);
}
