// The operations that the passes need of a channel, for complex numbers in either precision.

typedef T2 Root;  // a twiddle

#define SQRT_HALF ((T)0.70710678118654752440)

INLINE T2 mul(T2 a, T2 b) { return (T2)(fma(a.x, b.x, -a.y * b.y), fma(a.x, b.y, a.y * b.x)); }
INLINE T2 conjugate(T2 a) { return (T2)(a.x, -a.y); }
INLINE T2 turn(T2 a) { return (T2)(a.y, -a.x); }                                     // -i a
INLINE T2 axpy(T k, T2 a, T2 b) { return (T2)(fma(k, a.x, b.x), fma(k, a.y, b.y)); }  // k a + b
INLINE T2 square(T2 a) { return (T2)(fma(a.x, a.x, -a.y * a.y), (a.x + a.x) * a.y); }
INLINE T2 twiddle(T2 v, Root root, const bool inverse) { return mul(v, inverse ? conjugate(root) : root); }
INLINE Root as_root(T2 a) { return a; }
INLINE T2 difference(T2 a, T2 b) { return a - b; }

// a^2 - t
INLINE T2 square_minus(T2 a, T2 t) { return (T2)(fma(a.x, a.x, fma(-a.y, a.y, -t.x)), fma(a.x + a.x, a.y, -t.y)); }

// Floating point needs no reducing. `mirrored` is the conjugate, and so is `flipped` if `flip` is the sign bit.
INLINE T2 tight(T2 a) { return a; }
INLINE T2 mirrored(T2 a, const bool is_tight) {
  // Intel's compiler for CPUs gets the conjugate of a product wrong.
  return PTX || ON_AMD ? conjugate(a) : a * (T2)(1, -1);
}
INLINE T2 flipped(T2 a, uint flip, const bool is_tight) { return (T2)(a.x, with_sign(a.y, flip)); }

// A word's weight or its inverse, from the parts that width/weights.cl describes. The exponent of `of_y` may have
// wrapped round, and comes back into range here.
typedef T Weight;
INLINE Weight weight_of(Weight of_x, Weight of_y, uint start, const bool inverse) {
  return of_x * times_power_of_two(of_y, inverse ? -start : start);
}
