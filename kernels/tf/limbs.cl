// Numbers of LIMBS limbs in base B = 2^32, lowest first, and Montgomery's division by B. The host joins the files of
// this folder into one program, this one first, and chooses the variant with -D flags (see owl/gpu/tf/variants.py).
#define FOR(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)
#define NO_UNROLL _Pragma("unroll 1")
#define INLINE static inline __attribute__((always_inline))

typedef struct {
  uint limb[LIMBS];
} Number;

INLINE uint high(const ulong x) { return x >> 32; }

INLINE ulong product(const uint a, const uint b) {
#if PTX  // compilers multiply 64 x 64 bits if the factors are halves of a ulong
  ulong result;
  __asm__("mul.wide.u32 %0, %1, %2;" : "=l"(result) : "r"(a), "r"(b));
  return result;
#else
  return (ulong)a * b;
#endif
}

// The high limb of (upper, lower) << bits, for bits < 32.
INLINE uint funnel(const uint upper, const uint lower, const uint bits) {
#if PTX
  uint limb;
  __asm__("shf.l.wrap.b32 %0, %1, %2, %3;" : "=r"(limb) : "r"(lower), "r"(upper), "r"(bits));
  return limb;
#else
  return high(upsample(upper, lower) << bits);
#endif
}

INLINE Number shifted(const Number x, const uint bits) {
  Number y;
  FOR(i, LIMBS) y.limb[i] = funnel(x.limb[i], i ? x.limb[i - 1] : 0, bits);
  return y;
}

INLINE Number small(const uint value) {
  Number x;
  FOR(i, LIMBS) x.limb[i] = i ? 0 : value;
  return x;
}

// A number with one limb more.
typedef struct {
  Number low;
  uint top;
} Long;

// x + a * y, which must fit
INLINE Long plus_multiple(Long x, const uint a, const Number y) {
#if PTX && LIMBS == 3
  __asm__("{.reg .u32 l, h; .reg .u64 odd; mul.wide.u32 odd, %4, %6; mov.b64 {l, h}, odd;"
          " mad.lo.cc.u32 %0, %4, %5, %0; madc.hi.cc.u32 %1, %4, %5, %1;"
          " madc.lo.cc.u32 %2, %4, %7, %2; madc.hi.u32 %3, %4, %7, %3;"
          " add.cc.u32 %1, %1, l; addc.cc.u32 %2, %2, h; addc.u32 %3, %3, 0;}"
          : "+r"(x.low.limb[0]), "+r"(x.low.limb[1]), "+r"(x.low.limb[2]), "+r"(x.top)
          : "r"(a), "r"(y.limb[0]), "r"(y.limb[1]), "r"(y.limb[2]));
#else
  ulong sum = 0;
  FOR(i, LIMBS) x.low.limb[i] = sum = (ulong)a * y.limb[i] + x.low.limb[i] + high(sum);
  x.top += high(sum);
#endif
  return x;
}

// -1 / q mod B, for q = +-1 mod 8. As q^2 = 1 mod 16, -q is right to 4 bits, and each of Newton's steps doubles that.
INLINE uint negated_inverse(const uint q) {
  uint inverse = -q;
  FOR(i, 3) inverse *= q * inverse + 2;
  return inverse;
}

// x / B mod q. A multiple of q clears the low limb, so the result is at most q above the quotient.
INLINE Number divide_by_b(Long x, const Number q, const uint inverse) {
  x = plus_multiple(x, x.low.limb[0] * inverse, q);
  Number y;
  FOR(i, LIMBS - 1) y.limb[i] = x.low.limb[i + 1];
  y.limb[LIMBS - 1] = x.top;
  return y;
}
