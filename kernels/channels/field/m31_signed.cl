// The sums and products of m31.cl, where each reduction is a sum and a minimum.
// A part is *tight* from 0 to M, and *loose* from -M to M. So only the last sum of a butterfly is left unreduced.
#if !END_AROUND

INLINE T folded(T a) { return from_signed(a); }  // from loose to tight

// Without IMAD_SUMS, points are added whole. Part by part, NVIDIA's compiler would reorder the sums, and then spill.
INLINE T2 loose_add(T2 a, T2 b) { return a + b - M31; }
INLINE T2 loose_sub(T2 a, T2 b) { return IMAD_SUMS ? (T2)(plus(a.x, -b.x), plus(a.y, -b.y)) : a - b; }
INLINE T2 with_room(T2 a) { return (T2)(folded(a.x), folded(a.y)); }
INLINE T2 add(T2 a, T2 b) {
  return IMAD_SUMS ? (T2)(reduced(plus(a.x, b.x)), reduced(plus(a.y, b.y))) : with_room(loose_add(a, b));
}
INLINE T2 pair_sum(T2 a, T2 b) { return add(a, b); }
INLINE T2 add_pair_sums(T2 a, T2 b) { return loose_add(a, b); }
INLINE T negated(T a, const int k) { return k == 1 ? M31 - a : -a; }

// a 2^shift, for a tight a.
INLINE T rotated(T a, int shift) { return (imad(a, 1 << shift, 0) & M31) | a >> (31 - shift); }

INLINE Root as_root(T2 a) { return (Root)(root_part(a.x), root_part(a.y)); }
INLINE T2 as_point(Root w) { return signed_parts(w); }

// `halved` gives half of an even sum of products from -2 M^2 to 2 M^2, which has been added to `sum_start`.
#if !AMD_FORMS
INLINE ulong sum_start(void) { return 0; }
INLINE T halved(long sum) { return reduced(folded(sum >> 32) + (uint)sum / 2); }

// NVIDIA's assembler subtracts a whole product for nothing, but takes two more instructions over a negated factor.
INLINE T2 twiddle(T2 a, Root w, const bool conjugated) {
  const long xx = mul_signed(a.x, w.x), yy = mul_signed(a.y, w.y), xy = mul_signed(a.x, w.y), yx = mul_signed(a.y, w.x);
  return conjugated ? (T2)(halved(xx + yy), halved(yx - xy)) : (T2)(halved(xx - yy), halved(yx + xy));
}
#else
INLINE ulong sum_start(void) {
  ulong start = 2UL * M31 * M31;
  HIDE_SCALAR(start);
  return start;
}

// With s = high + low, which is below 3 M, the remainder is the least of s, s - M and s - 2 M. The first must not wrap
// round. AMD's cards take one instruction for each of the three, and one for the least.
INLINE T halved(ulong sum) {
  T minus_m = -M31;
  HIDE_SCALAR(minus_m);
  const T high = sum >> 32, low = (uint)sum / 2, less = high + low + minus_m;
  return min(min(add_sat(high, low), less), less + minus_m);
}

INLINE T2 twiddle(T2 a, Root w, const bool conjugated) {
  return (T2)(halved(mad_signed(a.x, w.x, mad_signed(a.y, conjugated ? w.y : -w.y, sum_start()))),
              halved(mad_signed(a.y, w.x, mad_signed(a.x, conjugated ? -w.y : w.y, sum_start()))));
}
#endif

INLINE T dot_product(const T *parts, const T *constants, const int count) {
  return halved(plus_products(sum_start(), parts, constants, count));
}

// Half of an even number below 2^63, which takes one reduction fewer.
INLINE T small_halved(ulong n) { return reduced((uint)(n >> 32) + (uint)n / 2); }
INLINE T scaled(T a, T j) { return small_halved(mad_signed(a, root_part(j), (ulong)M31 << 31)); }
INLINE T product(T a, T b) { return small_halved(mad_unsigned(a, twice(b), 0)); }  // of tight parts

INLINE T2 mul_minus(T2 a, T2 b, T2 t) { return with_room(twiddle(a, as_root(b), false) - t); }
INLINE T2 square_minus(T2 a, T2 t) {
  const T x = product(reduced(plus(a.x, a.y)), folded(plus(a.x, -a.y))), y = product(reduced(twice(a.x)), a.y);
  return with_room(loose_sub((T2)(x, y), t));
}

#endif
