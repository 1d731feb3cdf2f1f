// The channel M31: x + i y mod M = 2^31 - 1, with the operations of m61.cl.
// A part is *tight* from 0 to M, and *loose* from -M to M. So only the last sum of a butterfly is left unreduced.

#define FIELD 31

typedef uint T;
typedef uint2 T2;
typedef uint2 Root;  // twice each part, from -M to M, so that the high half of a product is what lies above bit 31

constant T ROOT_16[] = {0x5cc9971d, 0x45abdd8a};
constant T ROOT_3 = 0x5a35d667;
constant T ROOT_9[] = {0x3ff493b5, 0x3042f90a};
constant T COSINES_7[] = {0x182776d2, 0x1f6239fa, 0x08764f33};
constant T SINES_7[] = {0x2fb0e9f3, 0x3ff596c0, 0x2cd6f1fb};
constant T COSINES_11[] = {0x38b3875a, 0x11143bbf, 0x4cc589ee, 0x0821f724, 0x2150bbd3};
constant T SINES_11[] = {0x4353bc4b, 0x03ffa014, 0x46c0cd3e, 0x776b3ffa, 0x0f8aaf0a};

// a k + b, for a constant k. NVIDIA's assembler gives about half of all sums to the integer pipe, which the minimums
// below keep busy, though the multiplier has room. A factor that it cannot see makes a sum an IMAD, for the multiplier.
INLINE T imad(T a, const T k, T b) {
#if IMAD_SUMS
  T one;  // the number of work-groups in the second dimension
  __asm__("mov.u32 %0, %%nctaid.y;" : "=r"(one));
  __asm__("mad.lo.u32 %0, %1, %2, %0;" : "+r"(b) : "r"(a), "r"(one * k));
  return b;
#else
  return a * k + b;
#endif
}
INLINE T plus(T a, T b) { return imad(a, 1, b); }
INLINE T twice(T a) { return plus(a, a); }

// Hopper adds and takes the minimum in one instruction, which an IMAD would split. So IMAD_SUMS = 1 leaves these alone.
INLINE T folded(T a) { return min(a, IMAD_SUMS == 2 ? plus(M31, a) : a + M31); }    // from loose to tight
INLINE T reduced(T a) { return min(a, IMAD_SUMS == 2 ? plus(-M31, a) : a - M31); }  // from up to 2 M

// Without IMAD_SUMS, points are added whole. Part by part, NVIDIA's compiler would reorder the sums, and then spill.
INLINE T2 loose_add(T2 a, T2 b) { return a + b - M31; }
INLINE T2 loose_sub(T2 a, T2 b) { return IMAD_SUMS ? (T2)(plus(a.x, -b.x), plus(a.y, -b.y)) : a - b; }
INLINE T2 with_room(T2 a) { return (T2)(folded(a.x), folded(a.y)); }
INLINE T2 add(T2 a, T2 b) {
  return IMAD_SUMS ? (T2)(reduced(plus(a.x, b.x)), reduced(plus(a.y, b.y))) : with_room(loose_add(a, b));
}
INLINE T2 lifted(T2 a, const int k) { return a; }
INLINE T negated(T a, const int k) { return k == 1 ? M31 - a : -a; }

// a 2^shift, for a tight a. With IMAD_SUMS = 2 the multiplier is too busy to take the shift as well.
INLINE T rotated(T a, int shift) {
  return ((IMAD_SUMS == 1 ? imad(a, 1 << shift, 0) : a << shift) & M31) | a >> (31 - shift);
}

INLINE Root as_root(T2 a) { return 2 * (a + (a >> 30)); }
INLINE T2 as_point(Root w) { return as_uint2(as_int2(w) >> 1); }

// Half of an even sum of products, whose high half is from -M to M.
INLINE T halved(long sum) { return reduced(folded(sum >> 32) + (uint)sum / 2); }

// NVIDIA's assembler subtracts a whole product for nothing, but takes two more instructions over a negated factor.
ROUTINE T2 twiddle(T2 a, Root w, const bool conjugated) {
  const long xx = mul_signed(a.x, w.x), yy = mul_signed(a.y, w.y), xy = mul_signed(a.x, w.y), yx = mul_signed(a.y, w.x);
  return conjugated ? (T2)(halved(xx + yy), halved(yx - xy)) : (T2)(halved(xx - yy), halved(yx + xy));
}

INLINE T scaled(T a, T j) { return halved(mul_signed(a, as_root((T2)j).x)); }

// The sizes of the constants add up to under 2 M, so a multiple of 2 M that centres the sum keeps it within 64 bits.
INLINE T dot_product(const T *parts, const T *constants, const int count) {
  long total = 0;
  FOR(j, 5) if (j < count) total += (int)as_root((T2)constants[j]).x;
  ulong sum = -(total / 4) * 2 * M31;
  FOR(j, 5) if (j < count) sum = mad_signed(parts[j], as_root((T2)constants[j]).x, sum);
  return halved(sum);
}

// Of tight parts.
INLINE T product(T a, T b) {
  const ulong whole = mad_unsigned(a, twice(b), 0);
  return reduced((uint)(whole >> 32) + (uint)whole / 2);
}

INLINE T2 as_product(T2 a) { return a; }
ROUTINE T2 mul_minus(T2 a, T2 b, T2 t) { return with_room(twiddle(a, as_root(b), false) - t); }
ROUTINE T2 square_minus(T2 a, T2 t) {
  const T x = product(reduced(plus(a.x, a.y)), folded(plus(a.x, -a.y))), y = product(reduced(twice(a.x)), a.y);
  return with_room(loose_sub((T2)(x, y), t));
}

// A digit times 2^rotation, and a loose part divided by that.
INLINE T weighted(Digit digit, uint rotation) {
  const T remainder = sizeof digit == 4 ? folded(digit) : reduced(((uint)digit & M31) + folded((long)digit >> 31));
  return funnel_up(remainder, twice(remainder), rotation) & M31;
}
INLINE T unweighted(T a, uint rotation) { return funnel_down(folded(a), twice(folded(a)), rotation) >> 1; }

// The t with |t| <= 2^30 for which r + t M61 has this remainder. Mod M, M61 is -1 / 2.
INLINE int m61_multiple(ulong r, T remainder) {
  const T rest = folded(reduced(((uint)r & M31) + (uint)(r >> 31) + (1 << 29)) - remainder);
  return rotated(rest, 1) - (1 << 30);
}

// The PTX type and constraints of a real or imaginary part, for access.cl.
#define PART_TYPE "u32"
#define PART_READ "r"
#define PART_WRITTEN "=r"
#define PART_CHANGED "+r"
