// The products between the two transforms of the height pass, in either field. float/pairs.cl has the equations.
// Here a pair is the DFT at one frequency of the points and of their conjugates. m61.cl defines tight and loose.

// a / 2^shift, from at most M + 7 to the same.
INLINE T2 divided(T2 a, const int shift) {
  return tight((T2)(rotated(a.x, FIELD - shift), rotated(a.y, FIELD - shift)));
}

// (1 + s) / 4, where s is the root turned by so many eighths.
INLINE Root pair_root(Root root, const int eighths) {
  const T2 quarter = divided(tight(as_point(root)), 2);
  const T2 s = eighths % 2 ? turn_eighth(quarter) : quarter, t = eighths & 2 ? mirrored(s.yx, true) : s;
  return as_root(add(eighths & 4 ? (T2)(negated(t.x, 1), negated(t.y, 1)) : t, (T2)((T)1 << (FIELD - 2), 0)));
}

INLINE void square_pairs(T2 *pairs, Root root) {
  FOR(d, PAIRS) {
    const T2 u = tight(pairs[2 * d]), v = tight(pairs[2 * d + 1]);
    const T2 t = twiddle(square_minus(difference(u, v), 0), pair_root(root, d * PAIR_STEP), FORWARD);
    pairs[2 * d] = square_minus(u, t);
    pairs[2 * d + 1] = square_minus(v, t);
  }
}

// It takes loose points forward and tight ones back, and gives parts of at most M + 7. For the way back, `root` is the
// conjugate of the inverse.
INLINE void untangle_pairs(T2 *pairs, Root root, const bool inverse) {
  T2 half_q[2];
  half_q[0] = mirrored(divided(tight(as_point(root)), 1).yx, true);
  half_q[1] = turn_sixteenths(lifted(half_q[0], 2), 1);
  FOR(d, PAIRS) {
    const int sixteenths = d * PAIR_STEP;
    const Root w = as_root(turn_sixteenths(lifted(half_q[sixteenths % 2], 2), sixteenths / 2 * 2));
    const T2 u = inverse ? pairs[2 * d] : tight(pairs[2 * d]), v = inverse ? pairs[2 * d + 1] : tight(pairs[2 * d + 1]);
    const T2 mean = divided(tight(loose_add(u, v)), 1), t = twiddle(lifted(loose_sub(u, v), 2), w, inverse);
    pairs[2 * d] = tight(loose_add(mean, t));
    pairs[2 * d + 1] = difference(mean, t);
  }
}

INLINE T2 bin_product(T2 a, T2 b) { return mul_minus(a, b, 0); }
