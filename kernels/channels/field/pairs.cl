// The products between the two transforms of the height pass, in either field.
//
// u[2 d] and u[2 d + 1] are the DFT at some frequency f of the points and of their conjugates. With s the root of unity
// of f and t = (1 + s) / 4 * (u - v) (u' - v'), the product of such pairs (u, v) and (u', v') is (u u' - t, v v' - t).
// `root` is s for d = 0, and each d turns it by an eighth.

INLINE T2 difference(T2 a, T2 b) { return tight(lifted(loose_sub(a, b), 2)); }

// (1 + s) / 4
INLINE Root pair_root(Root root, const int d) {
  const T2 whole = tight(as_point(root));
  const T2 quarter = tight((T2)(rotated(whole.x, FIELD - 2), rotated(whole.y, FIELD - 2)));
  const T2 s = d % 2 ? turn_eighth(quarter) : quarter, t = d & 2 ? mirrored(s.yx, true) : s;
  return as_root(add(d & 4 ? (T2)(negated(t.x, 1), negated(t.y, 1)) : t, (T2)((T)1 << (FIELD - 2), 0)));
}

ROUTINE void square_pairs(T2 *pairs, Root root) {
  FOR(d, 8) {
    const T2 u = tight(pairs[2 * d]), v = tight(pairs[2 * d + 1]);
    const T2 t = twiddle(square_minus(difference(u, v), 0), pair_root(root, d), FORWARD);
    pairs[2 * d] = square_minus(u, t);
    pairs[2 * d + 1] = square_minus(v, t);
  }
}

// A spectrum holds the pairs as they are, tight.
#define SPECTRA_ROOT 1
ROUTINE void meet_spectra(T2 *u, Root root, const Operands slots, uint me, const Operation operation) {
  FOR(n, 16) u[n] = operation == RESUME ? load(BIN(own, n)) : tight(u[n]);
  if (operation == KEEP) FOR(n, 16) store(BIN(own, n), u[n]);
  if (operation == KEEP) return;
  if (POOL && slots.factor == NONE) {
    FOR(n, 16) u[n] = as_product(u[n]);
    return;
  }
  FOR(d, 8) {
    T2 other[2], *const pair = u + 2 * d;
    FOR(i, 2) other[i] = load(BIN(factor, 2 * d + i));
    if (POOL && slots.less != NONE) FOR(i, 2) other[i] = difference(other[i], load(BIN(less, 2 * d + i)));
    const T2 cross = mul_minus(difference(pair[0], pair[1]), difference(other[0], other[1]), 0);
    const T2 t = twiddle(cross, pair_root(root, d), FORWARD);
    FOR(i, 2) pair[i] = mul_minus(pair[i], other[i], t);
  }
}
