// Squarings for cards with fast FP64. Floats and integers share the work, and so run on both kinds of unit at once.
//
// A residue is signed, and split as x = high + low: `high` is a multiple of S = 2^SPLIT in a double, and |low| <= S / 2.
// Doubles find the multiple of q to subtract, and then the remainder to within S / 2. Integers give the remainder mod S,
// which is its `low`. Its `high` is the difference of the two, rounded to a multiple of S.
//
// A square that is to be doubled takes its quotient in halves, so that the result is no larger: |x| <= 0.7 q always.
#if FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF

#define IS_NARROW (BITS <= 81)
#define SPLIT (IS_NARROW ? 32 : 48)
#define S (IS_NARROW ? 0x1p32 : 0x1p48)
#define ROUNDER 0x1.8p52  // adding it rounds to an integer, which the low bits of the sum then hold
// ROUNDER times S and S^2. NVIDIA's compiler would keep such a product in registers, and reading those costs 7%.
#define ROUNDER_S (IS_NARROW ? 0x1.8p84 : 0x1.8p100)
#define ROUNDER_S2 0x1.8p148

// x * 2^n, for a constant x whose low 32 bits are zero
INLINE double scaled(const double x, const int n) { return as_double(upsample(high(as_ulong(x)) + (n << 20), 0u)); }

// -1 / x, to within 0.6 of its last place
INLINE double negated_reciprocal(const double x) {
#if PTX  // this leaves out a division's tests for extreme values
  double guess;
  __asm__("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(-x));
  const double error = fma(x, guess, 1);
  return fma(fma(error, error, error), guess, guess);
#else
  return -1 / x;
#endif
}

#if IS_NARROW
// Montgomery's division by B clears the low limb of the square, and one quotient of up to 50 bits does the rest.
// So a squaring gives x^2 / B, in 14 operations on doubles.
#define RADIX_BITS 32

typedef struct {
  double high, lower;  // `lower` is `low` as a double
  int low;
  uint middle;  // high / B mod B
} Residue;

typedef struct {
  double q, rest, reciprocal;  // q rounded to 53 bits; what that leaves of it; -1 / q
  int low;                     // q = low + middle * B mod B^2
  uint middle, inverse;
} Modulus;

INLINE Modulus modulus(const Number q) {
  const double upper = upsample(q.limb[2], q.limb[1]), lower = q.limb[0], rounded = fma(upper, S, lower);
  const double rest = fma(upper, S, -rounded) + lower;
  const uint low = q.limb[0], middle = q.limb[1] + (low >> 31);
  return (Modulus){rounded, rest, negated_reciprocal(rounded), low, middle, negated_inverse(low)};
}

// The second limb of x + m * q
INLINE uint second_limb(const long x, const int m, const Modulus n) {
#if PTX
  uint limb;
  __asm__("{.reg .u32 l, h; mov.b64 {l, h}, %1; mad.lo.cc.s32 l, %2, %3, l; madc.hi.s32 h, %2, %3, h;"
          " mad.lo.s32 %0, %2, %4, h;}"
          : "=r"(limb)
          : "l"(x), "r"(m), "r"(n.low), "r"(n.middle));
  return limb;
#else
  return high((ulong)((long)m * n.low) + x) + m * n.middle;
#endif
}

// 2^doubling * (top + rest) / B mod q, where that quotient is `low` mod B, and `rest` is too small to count beside q
INLINE Residue reduced(const double top, const double rest, const uint low, const uint doubling, const Modulus n) {
  const double rounder = scaled(ROUNDER_S, -doubling), sum = fma(top, n.reciprocal, rounder), times = sum - rounder;
  const double remainder = fma(times, n.q, top) + fma(times, n.rest, rest);
  const int exact = (low << doubling) + (uint)as_ulong(sum) * n.low;
  const double lower = exact, rounded = fma(remainder, scaled(1 / S, doubling), -lower) + ROUNDER_S;
  return (Residue){rounded - ROUNDER_S, lower, exact, as_ulong(rounded)};
}

// 2^doubling * x^2 / B mod q
INLINE Residue square(const Residue x, const uint doubling, const Modulus n) {
  const long corner = (long)x.low * x.low;
  const int m = (uint)corner * n.inverse;
  const uint low = second_limb(corner, m, n) + 2 * (x.middle * x.low);
  const double others = fma(x.lower, fma(x.high, 2, x.lower), m * n.q), top = fma(x.high, x.high, others);
  return reduced(top, fma(x.high, x.high, -top) + others, low, doubling, n);
}

// 2^bits mod q, for 2^bits <= 2^49 q
INLINE Residue power_of_two(const uint bits, const Modulus n) {
  return reduced(scaled(S, bits), 0, bits < 32 ? 1u << bits : 0, 0, n);
}

#else
// Barrett's reduction with a quotient in two parts, in 26 operations on doubles.
#define RADIX_BITS 0

typedef struct {
  double high, lower;  // `lower` is `low` as a double
  long low;
} Residue;

typedef struct {
  double high, rest, reciprocal;  // q = high + rest, split like a residue; -1 / q
  long low;                       // `rest` as an integer
  uint inverse;
} Modulus;

// x mod S, from -S / 2 up
INLINE long centred(const ulong x) { return upsample((int)(short)high(x), (uint)x); }

INLINE Modulus modulus(const Number q) {
  const long low = centred(upsample(q.limb[1], q.limb[0]));
  const double upper = ((upsample(q.limb[2], q.limb[1]) >> (SPLIT - 32)) + (low < 0)) * S, rest = low;
  return (Modulus){upper, rest, negated_reciprocal(upper + rest), low, negated_inverse(q.limb[0])};
}

// 2^doubling * (top + rest) mod q, where that sum is `low` mod S, `top` is a multiple of S, and |rest| < 2 S^2
INLINE Residue reduced(const double top, const double rest, const ulong low, const uint doubling, const Modulus n) {
  const double rounder = scaled(ROUNDER, -doubling), sum = fma(top + rest, n.reciprocal, rounder), times = sum - rounder;
  const double remainder = fma(times, n.high, top) + fma(times, n.rest, rest);
  const long exact = centred((low << doubling) + as_ulong(sum) * n.low);
  const double lower = exact;
  return (Residue){(fma(remainder, scaled(1, doubling), -lower) + ROUNDER_S) - ROUNDER_S, lower, exact};
}

// 2^doubling * x^2 mod q
INLINE Residue square(const Residue x, const uint doubling, const Modulus n) {
  const double top = x.high * x.high, times = fma(top, n.reciprocal, ROUNDER_S) - ROUNDER_S;
  const double left = fma(times, n.high, top) + fma(x.high, x.high, -top);

  // Each of the two middle products is split into a multiple of S^2, which is summed in `second`, and the rest.
  const double twice = x.lower + x.lower, rounder = ROUNDER_S2;
  const double first = fma(twice, x.high, rounder), second = fma(times, n.rest, first);
  const double rest = fma(twice, x.high, rounder - first) + fma(times, n.rest, first - second);
  return reduced((second - rounder) + left, fma(x.lower, x.lower, rest), (ulong)x.low * x.low, doubling, n);
}

// 2^bits mod q, for 2^bits <= 2^49 q
INLINE Residue power_of_two(const uint bits, const Modulus n) {
  return reduced(scaled(1, bits), 0, bits < SPLIT ? 1ul << bits : 0, 0, n);
}
#endif

// The steps to 2^(1 + p), which is 2 if q is a factor. Start from 2^start. Square once for each bit of `doublings` above
// its lowest set one, from the top, and double too if that bit is set. Then square once more.
typedef struct {
  uint start, doublings;
} Ladder;

// With R = 2^RADIX_BITS, a squaring takes 2^e R to 2^2e R. This works back from the last e, for q of `bits` bits or more.
INLINE Ladder ladder(const uint exponent, const uint bits) {
  uint e = (exponent - RADIX_BITS) / 2 + 1, doublings = 1u << 31;
  for (; e + RADIX_BITS > bits + 48; e /= 2) doublings = doublings >> 1 | e << 31;
  return (Ladder){e + RADIX_BITS, doublings};
}

// Returns the low limb of (2^(1 + p) mod q) + i * q, for some i < 8.
INLINE uint power(const Ladder ladder, const Modulus n) {
  Residue x = power_of_two(ladder.start, n);
  NO_UNROLL for (uint doublings = ladder.doublings;; x = square(x, 1, n)) {
    NO_UNROLL for (; doublings >> 31 == 0; doublings <<= 1) x = square(x, 0, n);
    if (!(doublings <<= 1)) break;
  }
  return (uint)square(x, 0, n).low + (uint)n.low;
}

#endif
