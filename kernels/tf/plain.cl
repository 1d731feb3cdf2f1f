// Montgomery's squaring limb by limb, where R = B^LIMBS. A square is below 2q, and may be doubled.
//
// That holds by itself for q < R / 16. For q < R / 2, a number is reduced below q before and after it is squared.
#if !FOLDED && !FP64
#define IS_TIGHT (BITS > 32 * LIMBS - 4)

typedef struct {
  Number q;
  uint inverse;
} Modulus;

INLINE Modulus modulus(const Number q) { return (Modulus){q, negated_inverse(q.limb[0])}; }

// x, less q if it has reached q
INLINE Number below_q(const Number x, const Number q) {
  Number y;
  long borrow = 0;
  FOR(i, LIMBS) y.limb[i] = borrow = (long)x.limb[i] - q.limb[i] + (borrow >> 32);
  FOR(i, LIMBS) y.limb[i] = borrow < 0 ? x.limb[i] : y.limb[i];
  return y;
}

// 2^bits / R mod q, for 2^bits < R
INLINE Number power_of_two(const uint bits, const Modulus n) {
  Number x = small(1u << bits % 32);
  for (uint i = bits / 32; i < LIMBS; ++i) x = divide_by_b((Long){x, 0}, n.q, n.inverse);
  return x;
}

// x^2 / R mod q, for x < 4q, or x < 2q if the width is tight
INLINE Number square(Number x, const Modulus n, const bool is_shifted) {
  if (IS_TIGHT) x = below_q(x, n.q);
  Number y = small(0);
  FOR(i, LIMBS) {
    Number row;  // limb i and twice the limbs above it, so that each product of two limbs is taken once
    FOR(j, LIMBS) row.limb[j] = j < i ? 0 : j == i ? x.limb[j] : funnel(x.limb[j], j > i + 1 ? x.limb[j - 1] : 0, 1);
    if (IS_TIGHT) row = x;  // there is no room for twice x
    y = divide_by_b(plus_multiple((Long){y, 0}, x.limb[i], row), n.q, n.inverse);
  }
  return IS_TIGHT ? below_q(y, n.q) : y;
}

#endif
