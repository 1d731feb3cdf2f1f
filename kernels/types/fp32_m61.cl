// The number type FP32+M61. A word is r + t M61: the field gives r exactly, and the float gives t by rounding.
// See integer_carry.cl.

INLINE long2 recombine(const Word *word, const Weights *unweights, int *worst) {
  const ulong r = unweighted_m61(word->m61, unweights->m61);
  const int t = nearest_multiple_fp32(word->fp32, unweights->fp32, r >> 30, worst);
  return (long2)(r - t, t);
}

INLINE int scaled_roundoff(int worst) { return scaled_roundoff_fp32(worst); }
