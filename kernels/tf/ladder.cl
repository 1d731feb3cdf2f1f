// The powering for the squarings in integers, those of plain.cl and folded.cl.
#if !FP64

// The steps to 2^(1 - p), which is 2 if q is a factor. Start from 2^start / R, and square `squarings` times, doubling
// after each if the next bit of `doublings`, from the top, is set. Then square once more.
typedef struct {
  uint start, squarings, doublings;
} Ladder;

// With R = 2^r, a squaring takes R / 2^e to R / 2^2e, and a doubling then to R / 2^(2e - 1). This works back from the
// last e, whose square is 2^(1 - p), to an e in (r, 2r], whose power is made directly. It suits q of any size.
INLINE Ladder ladder(const uint exponent, const uint bits) {
  const uint r = 32 * LIMBS;
  uint e = exponent / 2 + r / 2, squarings = 0, doublings = 0;
  for (; e > 2 * r; e = (e + 1) / 2, ++squarings) doublings = doublings >> 1 | e << 31;
  return (Ladder){2 * r - e, squarings, doublings};
}

// Returns the low limb of (2^(1 - p) mod q) + i * q, for some i < 8. The compiler drops the work for the other limbs.
// Where the width leaves room, the doublings of WINDOW squarings are postponed, and done as one shift.
INLINE uint power(const Ladder ladder, const Modulus n) {
  Number x = power_of_two(ladder.start, n);
  uint doublings = ladder.doublings;
  NO_UNROLL for (uint left = ladder.squarings % WINDOW; left; --left, doublings <<= 1)
    x = shifted(square(x, n, true), doublings >> 31);
  NO_UNROLL for (uint left = ladder.squarings / WINDOW; left; --left, doublings <<= WINDOW) {
    FOR(i, WINDOW) x = square(x, n, i == 0);
    x = shifted(x, doublings >> (32 - WINDOW));
  }
  return square(x, n, true).limb[0];
}

#endif
