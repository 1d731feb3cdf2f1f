// The channel M31: x + i y mod M = 2^31 - 1, with the operations of m61.cl.
// Its sums and products come in two forms, m31_signed.cl and m31_end_around.cl. This file has what they share.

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

// NVIDIA's assembler gives the integer pipe more sums than it has time for, though the multiplier has room. With
// IMAD_SUMS it cannot see this factor, so a sum that is written with it becomes an IMAD, for the multiplier.
INLINE T one(void) {
  T n = 1;
#if IMAD_SUMS
  __asm__("mov.u32 %0, %%nctaid.y;" : "=r"(n));  // the number of work-groups in the second dimension
#endif
  return n;
}

// a k + b, for a constant k.
INLINE T imad(T a, const T k, T b) {
#if IMAD_SUMS
  __asm__("mad.lo.u32 %0, %1, %2, %0;" : "+r"(b) : "r"(a), "r"(one() * k));
  return b;
#else
  return a * k + b;
#endif
}
INLINE T plus(T a, T b) { return imad(a, 1, b); }
INLINE T twice(T a) { return plus(a, a); }

// A remainder from 0 to M. Hopper adds and takes the minimum in one instruction, which an IMAD would split.
INLINE T from_signed(T a) { return min(a, a + M31); }  // of a number from -M to M
INLINE T reduced(T a) { return min(a, a - M31); }      // of one up to 2 M

INLINE T2 lifted(T2 a, const int k) { return a; }
INLINE T2 as_product(T2 a) { return a; }

// A part from 0 to M as a Root holds it, and a Root's parts from -M / 2 to M / 2.
INLINE int root_part(T a) { return 2 * (a + (a >> 30)); }
INLINE T2 signed_parts(Root w) { return as_uint2(as_int2(w) >> 1); }

// `sum` plus twice the products of parts from 0 to M with constants. The sizes of the constants add up to under 2 M,
// so a multiple of 2 M that centres the products keeps them between -2 M^2 and 2 M^2.
INLINE ulong plus_products(ulong sum, const T *parts, const T *constants, const int count) {
  long total = 0;
  FOR(j, 5) if (j < count) total += root_part(constants[j] % M31);
  sum -= total / 4 * 2 * M31;
  FOR(j, 5) if (j < count) sum = mad_signed(parts[j], root_part(constants[j] % M31), sum);
  return sum;
}

// A rotation reads only the low 31 bits of a part, and the low 5 of its own length. To reduce either it is then enough
// to add the bits above those. A CPU takes a minimum for the length, or PoCL 3.0 miscompiles some width kernels.
INLINE T low_bits_of_signed(int a) { return a + (a >> 31); }
INLINE uint within_field(uint n) { return ON_CPU ? min(n, n - FIELD) : n + (n >> 5); }
INLINE T rotated_down(T a, uint rotation) { return funnel_down(a, twice(a), rotation) >> 1; }
INLINE T rotated_up(T a, uint rotation) {
  if (AMD_FORMS) return rotated_down(a, ~rotation);  // those cards shift two registers only down
  return funnel_up(a, twice(a), rotation) & M31;
}

// A digit times 2^rotation, and a loose part divided by that.
INLINE T weighted(Digit digit, uint rotation) {
  if (sizeof digit == 4) return rotated_up(low_bits_of_signed(digit), rotation);
  return rotated_up(reduced(((uint)digit & M31) + from_signed((long)digit >> 31)), rotation);
}
INLINE T unweighted(T a, uint rotation) {
  return rotated_down(END_AROUND ? a + (a >> 31) : low_bits_of_signed(a), rotation);
}

// The t with |t| <= 2^30 for which r + t M61 has this remainder. Mod M, M61 is -1 / 2.
INLINE int m61_multiple(ulong r, T remainder) {
  const int rest = reduced(((uint)r & M31) + (uint)(r >> 31) + (1 << 29)) - remainder;
  return rotated_up(low_bits_of_signed(rest), 1) - (1 << 30);
}

// The PTX type and constraints of a real or imaginary part, for access.cl.
#define PART_TYPE "u32"
#define PART_READ "r"
#define PART_WRITTEN "=r"
#define PART_CHANGED "+r"
