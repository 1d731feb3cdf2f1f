// The channel FP32: complex floats, with the same operations as fp64.cl, where they are explained.
// In a number type it gives the top bits of each word of a product, and a field gives the rest.

typedef float T;
typedef float2 T2;

INLINE T with_sign(T a, uint flip) { return as_float(as_uint(a) ^ flip); }
INLINE T times_power_of_two(T a, int n) { return as_float(as_uint(a) + (uint)n * (1 << 23)); }

#define ROUNDER 0x1.8p23f

// A conversion from 64 bits would go through a consumer card's few FP64 units, so a long digit goes in halves.
INLINE T weighted(Digit digit, T weight) {
  const int low = digit;
  return (sizeof digit == 4 ? (T)low : fma((T)(int)(((long)digit - low) >> 32), 0x1p32f, (T)low)) * weight;
}

INLINE int nearest_multiple(T a, T unweight, uint fraction, int *worst) {
  const T less_one = fma(a, unweight, -as_float(0x3f800000 + (fraction >> 8)));
  const T rounded = less_one + ROUNDER;
  *worst = max(*worst, as_int(fabs(less_one - (rounded - ROUNDER))));
  *worst = max(*worst, as_int(fabs(less_one)) - (23 << 23));
  return as_uint(rounded) - (as_uint(ROUNDER) - 1);
}

INLINE int scaled_roundoff(int worst) { return (int)(as_float(min(worst, 0x3f000000)) * 0x1p31f); }

#define PART_TYPE "f32"
#define PART_READ "f"
#define PART_WRITTEN "=f"
#define PART_CHANGED "+f"

#define INPUT_SCALE 0x1p-32f  // without it, the square of digits of 50 bits would overflow
