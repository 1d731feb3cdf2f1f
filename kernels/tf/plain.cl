// Montgomery's squaring limb by limb, for q < R / 16, where R = B^LIMBS. A square is below 2q, and may be doubled.
#if !FOLDED

typedef struct {
  Number q;
  uint inverse;
} Modulus;

INLINE Modulus modulus(const Number q) { return (Modulus){q, negated_inverse(q.limb[0])}; }

// 2^bits / R mod q, for 2^bits < R
INLINE Number power_of_two(const uint bits, const Modulus n) {
  Number x = small(1u << bits % 32);
  for (uint i = bits / 32; i < LIMBS; ++i) x = divide_by_b((Long){x, 0}, n.q, n.inverse);
  return x;
}

// x^2 / R mod q, for x < 4q
INLINE Number square(const Number x, const Modulus n, const bool is_shifted) {
  Number y = small(0);
  FOR(i, LIMBS) {
    Number row;  // limb i and twice the limbs above it, so that each product of two limbs is taken once
    FOR(j, LIMBS) row.limb[j] = j < i ? 0 : j == i ? x.limb[j] : funnel(x.limb[j], j > i + 1 ? x.limb[j - 1] : 0, 1);
    y = divide_by_b(plus_multiple((Long){y, 0}, x.limb[i], row), n.q, n.inverse);
  }
  return y;
}

#endif
