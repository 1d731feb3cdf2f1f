// The number type FP32+M31. A word is r + t M31: the field gives r exactly, and the float gives t by rounding.
// See integer_carry.cl.

INLINE long2 recombine(const Word *word, const Weights *unweights, int *worst) {
  const uint r = unweighted_m31(word->m31, unweights->m31);
  const int t = nearest_multiple_fp32(word->fp32, unweights->fp32, r, worst);
  return (long2)(mad_signed(t, M31, r), 0);
}

// If the word's parity is `known`, as the lowest bit of `parity`, then so is its remainder mod 2 M31, and the float may
// err twice as far.
INLINE long2 recombine_with_parity(const Word *word, const Weights *unweights, bool known, uint parity, int *worst) {
  const uint of_field = unweighted_m31(word->m31, unweights->m31), r = of_field + ((of_field ^ parity) & known) * M31;
  const int t = nearest_multiple_fp32(word->fp32, times_power_of_two_fp32(unweights->fp32, -known), r >> known, worst);
  return (long2)(mad_signed(t * (1 + known), M31, r), 0);
}

INLINE int scaled_roundoff(int worst) { return scaled_roundoff_fp32(worst); }
