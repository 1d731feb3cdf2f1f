// The number type FP32+M31. A word is r + t M31: the field gives r exactly, and the float gives t by rounding.
// See integer_carry.cl.

INLINE long2 recombine(const Word *word, const Weights *unweights, int *worst) {
  const uint r = unweighted_m31(word->m31, unweights->m31);
  const int t = nearest_multiple_fp32(word->fp32, unweights->fp32, r, worst);
  return (long2)(mad_signed(t, M31, r), 0);
}

INLINE int scaled_roundoff(int worst) { return scaled_roundoff_fp32(worst); }
