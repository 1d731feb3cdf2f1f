// The channel FP64: complex doubles. complex.cl has the operations that it shares with FP32.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double T;
typedef double2 T2;

// `flip` is the sign bit if a is to be negated, and else 0.
INLINE T with_sign(T a, uint flip) { return as_double(as_uint2(a) ^ (uint2)(0, flip)); }
INLINE T times_power_of_two(T a, int n) { return as_double(as_uint2(a) + (uint2)(0, n * (1 << 20))); }

// Adding ROUNDER rounds a value below 2^51 to a whole number, which is then the difference of the two doubles' bits.
#define ROUNDER 0x1.8p52

INLINE T weighted(Digit digit, T weight) { return (as_double(as_long(ROUNDER) + digit) - ROUNDER) * weight; }

// The whole number t nearest to a * unweight - fraction / 2^31, for a fraction of at most 2^31. `worst` takes the
// high half of the round-off, or of a size that reaches 0.5 where t is too large to round.
INLINE long nearest_multiple(T a, T unweight, uint fraction, int *worst) {
  const T less_one = fma(a, unweight, -as_double((uint2)(fraction << 21, 0x3ff00000 + (fraction >> 11))));
  const T rounded = less_one + ROUNDER;
  *worst = max(*worst, as_int2(less_one - (rounded - ROUNDER)).y & INT_MAX);
  *worst = max(*worst, (as_int2(less_one).y & INT_MAX) - (52 << 20));
  return as_long(rounded) - (as_long(ROUNDER) - 1);
}

// The round-off times 2^31, from `worst`. It is at most 0.5, which NaN gives too.
INLINE int scaled_roundoff(int worst) { return (int)(as_double((int2)(0, min(worst, 0x3fe00000))) * 0x1p31); }

// The PTX type and constraints of a real or imaginary part, for access.cl.
#define PART_TYPE "f64"
#define PART_READ "d"
#define PART_WRITTEN "=d"
#define PART_CHANGED "+d"

// What the weights multiply a digit by, besides its weight.
#define INPUT_SCALE 1
