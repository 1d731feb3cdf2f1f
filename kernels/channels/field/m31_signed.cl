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

// Half of an even sum of products, whose high half is from -M to M.
INLINE T halved(long sum) { return reduced(folded(sum >> 32) + (uint)sum / 2); }

// NVIDIA's assembler subtracts a whole product for nothing, but takes two more instructions over a negated factor.
ROUTINE T2 twiddle(T2 a, Root w, const bool conjugated) {
  const long xx = mul_signed(a.x, w.x), yy = mul_signed(a.y, w.y), xy = mul_signed(a.x, w.y), yx = mul_signed(a.y, w.x);
  return conjugated ? (T2)(halved(xx + yy), halved(yx - xy)) : (T2)(halved(xx - yy), halved(yx + xy));
}

INLINE T scaled(T a, T j) { return halved(mul_signed(a, root_part(j))); }
INLINE T dot_product(const T *parts, const T *constants, const int count) {
  return halved(plus_products(0, parts, constants, count));
}

// Of tight parts.
INLINE T product(T a, T b) {
  const ulong whole = mad_unsigned(a, twice(b), 0);
  return reduced((uint)(whole >> 32) + (uint)whole / 2);
}

ROUTINE T2 mul_minus(T2 a, T2 b, T2 t) { return with_room(twiddle(a, as_root(b), false) - t); }
ROUTINE T2 square_minus(T2 a, T2 t) {
  const T x = product(reduced(plus(a.x, a.y)), folded(plus(a.x, -a.y))), y = product(reduced(twice(a.x)), a.y);
  return with_room(loose_sub((T2)(x, y), t));
}

#endif
