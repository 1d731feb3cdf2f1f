// A number type of the transform: complex doubles.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define as_T as_double

typedef double T;
typedef double2 T2;
typedef double2 Root;  // a twiddle

INLINE T2 mul(T2 a, T2 b) { return (T2)(fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)); }
INLINE T2 conjugate(T2 a) { return (T2)(a.x, -a.y); }
INLINE T2 turn(T2 a) { return (T2)(a.y, -a.x); }                                          // -i a
INLINE T2 axpy(double k, T2 a, T2 b) { return (T2)(fma(k, a.x, b.x), fma(k, a.y, b.y)); }  // k a + b
INLINE T2 square(T2 a) { return (T2)(fma(a.x, a.x, -a.y * a.y), (a.x + a.x) * a.y); }
INLINE T2 twiddle(T2 v, T2 root, const bool inverse) { return mul(v, inverse ? conjugate(root) : root); }

// Doubles need no reducing. `flip` is the sign bit if the point is to be conjugated, and else 0.
INLINE T2 tight(T2 a) { return a; }
INLINE T2 mirrored(T2 a, const bool is_tight) {
  return PTX ? conjugate(a) : a * (T2)(1, -1);  // Intel's compiler for CPUs gets the conjugate of a product wrong
}
INLINE T2 flipped(T2 a, uint flip, const bool is_tight) {
  return (T2)(a.x, as_double(as_uint2(a.y) ^ (uint2)(0, flip)));
}

// a^2 - t
INLINE T2 square_minus(T2 a, T2 t) { return (T2)(fma(a.x, a.x, fma(-a.y, a.y, -t.x)), fma(a.x + a.x, a.y, -t.y)); }

// A part as access.cl names it in assembly.
#define PART_TYPE "f64"
#define PART_READ "d"
#define PART_WRITTEN "=d"

// Has the value worked out here. Compilers otherwise put work off until after a branch, and run out of registers.
#if PTX
#define PIN(value) __asm__ volatile("" : "+d"(value))
#else
#define PIN(value)
#endif
