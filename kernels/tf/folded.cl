// Montgomery's squaring in fewer products, for q < 2^BITS and R = B^3. The result is at most 3q above x^2 / R.
//
// With x^2 = u0 + u1 B + t B^2, the two low limbs are folded upwards by constants, and only the third is cleared:
//
//   x^2 / R = (t + u0 / B^2 + u1 / B + m q) / B mod q,  where m makes the sum a multiple of B.
//
// Integers give the sum mod B^3, hence the two low limbs of the result. Its top limb is below 2^21, so floats
// give that: they spare the integer multiplier the upper halves of four products, and all carries into that limb.
// Above 83 bits floats are too coarse, and the integers give the whole sum.
#if FOLDED
#define HAS_FLOAT_TOP (BITS <= 83)

#define ULP 0x1p-32f

typedef struct {
  Number q, by_b, by_b2;  // q; 1 / B and 1 / B^2 mod q
  float q_size, by_b_size, by_b2_size;  // each over R
  uint inverse;
} Modulus;

// The sum low + odd * B + top * B^2 + carries * B^3. In this form each product fills a whole pair of registers.
typedef struct {
  ulong low, odd;
#if HAS_FLOAT_TOP
  uint top;  // the sum is taken mod B^3
#else
  ulong top;
  uint carries;
#endif
} Sum;

// x / R, as a float
INLINE float size(const Number x) { return funnel(x.limb[2], x.limb[1], 96 - BITS) * (ULP / (1u << (96 - BITS))); }

INLINE Modulus modulus(const Number q) {
  const uint inverse = negated_inverse(q.limb[0]);
  const Number by_b = divide_by_b((Long){small(1), 0}, q, inverse), by_b2 = divide_by_b((Long){by_b, 0}, q, inverse);
  return (Modulus){q, by_b, by_b2, size(q), size(by_b), size(by_b2), inverse};
}

// 2^bits / R mod q, for 2^bits < R
INLINE Number power_of_two(const uint bits, const Modulus n) {
  Number x;
  FOR(i, 3) x.limb[i] = bits < 32 ? n.by_b2.limb[i] : bits < 64 ? n.by_b.limb[i] : !i;
  return divide_by_b((Long){shifted(x, bits % 32), funnel(0, x.limb[2], bits % 32)}, n.q, n.inverse);
}

// s + a * b + c * d * B^2
INLINE Sum plus_even(Sum s, const uint a, const uint b, const uint c, const uint d) {
#if PTX && !HAS_FLOAT_TOP
  __asm__("{.reg .u32 l, h, u, v; mov.b64 {l, h}, %0; mov.b64 {u, v}, %1; mad.lo.cc.u32 l, %2, %3, l;"
          " madc.hi.cc.u32 h, %2, %3, h; madc.lo.cc.u32 u, %4, %5, u; madc.hi.u32 v, %4, %5, v;"
          " mov.b64 %0, {l, h}; mov.b64 %1, {u, v};}"
          : "+l"(s.low), "+l"(s.top)
          : "r"(a), "r"(b), "r"(c), "r"(d));
#elif PTX
  __asm__("{.reg .u32 l, h; mov.b64 {l, h}, %0; mad.lo.cc.u32 l, %2, %3, l; madc.hi.cc.u32 h, %2, %3, h;"
          " madc.lo.u32 %1, %4, %5, %1; mov.b64 %0, {l, h};}"
          : "+l"(s.low), "+r"(s.top)
          : "r"(a), "r"(b), "r"(c), "r"(d));
#else
  const ulong low = product(a, b) + s.low;
  s.top += product(c, d) + (low < s.low);
  s.low = low;
#endif
  return s;
}

// s + a * y
INLINE Sum plus_row(Sum s, const uint a, const Number y) {
#if PTX && !HAS_FLOAT_TOP
  __asm__("{.reg .u32 l, h; mov.b64 {l, h}, %0; mad.lo.cc.u32 l, %2, %3, l; madc.hi.cc.u32 h, %2, %3, h;"
          " addc.u32 %1, %1, 0; mov.b64 %0, {l, h};}"
          : "+l"(s.odd), "+r"(s.carries)
          : "r"(a), "r"(y.limb[1]));
#elif !HAS_FLOAT_TOP
  s.odd += product(a, y.limb[1]);
  s.carries += s.odd < product(a, y.limb[1]);
#elif PTX  // given a mad.wide, ptxas splits the addition off again
  __asm__("{.reg .u32 l, h; mov.b64 {l, h}, %0; mad.lo.cc.u32 l, %1, %2, l; madc.hi.u32 h, %1, %2, h;"
          " mov.b64 %0, {l, h};}"
          : "+l"(s.odd)
          : "r"(a), "r"(y.limb[1]));
#else
  s.odd += product(a, y.limb[1]);
#endif
  return plus_even(s, a, y.limb[0], a, y.limb[2]);
}

// x^2 / R mod q. x is a result of this function; if `is_shifted`, such a result times a window's doublings.
INLINE Number square(const Number x, const Modulus n, const bool is_shifted) {
  const uint x0 = x.limb[0], x1 = x.limb[1], x2 = x.limb[2];
  const ulong first = product(x0, x0), second = product(x0, funnel(x1, 0, 1));
  const uint u0 = first;
  uint u1;
  Sum s = {product(x1, x1), 0, 0};
#if PTX
  __asm__("{.reg .u32 l, h; mov.b64 {l, h}, %1; add.cc.u32 %0, %3, %4; addc.cc.u32 l, l, %5; mov.b64 %1, {l, h};"
          " madc.lo.cc.u32 l, %6, %7, 0; madc.hi.u32 h, %6, %7, 0; mov.b64 %2, {l, h};}"
          : "=r"(u1), "+l"(s.low), "=l"(s.odd)
          : "r"(high(first)), "r"((uint)second), "r"(high(second)), "r"(x1), "r"(funnel(x2, 0, 1)));
#else
  u1 = second + high(first);
  s.low += high(second + high(first));
  s.odd = product(x1, x2 << 1);
#endif
  s = plus_even(s, x0, funnel(x2, x1, 1), x2, x2);
#if HAS_FLOAT_TOP
  const uint corner = s.top;  // set aside, as ptxas gives sums of two terms to the multiplier, but not those of three
  s.top = 0;
#endif
  s = plus_row(plus_row(s, u0, n.by_b2), u1, n.by_b);
  const uint m = (uint)s.low * n.inverse;
  s = plus_row(s, m, n.q);
#if HAS_FLOAT_TOP
  const ulong y = upsample(s.top + corner, high(s.low)) + s.odd;

  // The whole result over B^2, less its low limbs, is an integer. At every width, all roundings together stay below
  // 1/3: see WIDTHS in owl/gpu/tf/variants.py. Up to 77 bits, the share of an unshifted x^2 is below 1/5, and is left out.
  const float rest = is_shifted || BITS > 77 ? (float)x2 * x2 - high(y) : -(float)high(y);
  const float top = rest * ULP + u0 * n.by_b2_size + u1 * n.by_b_size + m * n.q_size;
  return (Number){{y, high(y), convert_uint_rte(top)}};
#elif PTX
  Number y;
  __asm__("{.reg .u32 l, h; add.cc.u32 l, %3, %4; addc.cc.u32 h, %5, %6; addc.u32 %2, %7, %8;"
          " mov.u32 %0, l; mov.u32 %1, h;}"
          : "=r"(y.limb[0]), "=r"(y.limb[1]), "=r"(y.limb[2])
          : "r"(high(s.low)), "r"((uint)s.odd), "r"((uint)s.top), "r"(high(s.odd)), "r"(high(s.top)), "r"(s.carries));
  return y;
#else
  const ulong y = upsample((uint)s.top, high(s.low)) + s.odd;
  return (Number){{y, high(y), high(s.top) + s.carries + (y < s.odd)}};
#endif
}

#endif
