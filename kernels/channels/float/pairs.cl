// The products between the two transforms of the height pass, in floating point.
//
// u[2 d] and u[2 d + 1] are a pair: the DFT at some frequency f and the conjugate of that at -f. Let s be the root of
// unity of f. From one d to the next, s turns by PAIR_STEP eighths.

// With t = (1 + s) / 4 * (u - v)^2, the square of a pair (u, v) is (u^2 - t, v^2 - t). `root` is s for d = 0.
INLINE void square_pairs(T2 *pairs, Root root) {
  const T2 quarters[2] = {root * (T)0.25, (root + turn(root)) * ((T)0.25 * SQRT_HALF)};
  FOR(d, PAIRS) {
    const T2 u = pairs[2 * d], v = pairs[2 * d + 1];
    T2 s = quarters[d * PAIR_STEP % 2];
    FOR(i, 3) if (i < d * PAIR_STEP / 2) s = turn(s);
    s.x += (T)0.25;
    const T2 t = mul(square(u - v), s);
    pairs[2 * d] = square_minus(u, t);
    pairs[2 * d + 1] = square_minus(v, t);
  }
}

// Turns each pair into two bins of the words' own DFT, (u + v) / 2 +- q (u - v) / 2 with q^2 = -s, or back.
// `root` is the square root of s for d = 0.
INLINE void untangle_pairs(T2 *pairs, Root root, const bool inverse) {
  T root_x = root.x, root_y = root.y;
#if PTX  // so that the powers are worked out anew, and not kept in registers while spectra are loaded
  __asm__ volatile("" : PART_CHANGED(root_x), PART_CHANGED(root_y));
#endif
  T2 half_q[8];
  half_q[0] = turn((T2)(root_x, root_y)) * (T)0.5;
  half_q[1] = mul(half_q[0], (T2)((T)0.92387953251128675613, (T)-0.38268343236508977173));
  FOR(i, 8) if (i >= 2) half_q[i] = i < 4 ? (half_q[i - 2] + turn(half_q[i - 2])) * SQRT_HALF : turn(half_q[i - 4]);
  FOR(d, PAIRS) {
    T2 *const pair = pairs + 2 * d;
    const T2 sum = pair[0] + pair[1], t = twiddle(pair[0] - pair[1], half_q[d * PAIR_STEP], inverse);
    pair[0] = axpy(0.5, sum, t);
    pair[1] = axpy(0.5, sum, -t);
  }
}

// The product of two bins, and one bin on the scale of such a product.
INLINE T2 bin_product(T2 a, T2 b) { return mul(a, b); }
INLINE T2 as_product(T2 a) { return a * INPUT_SCALE; }
