// The number type FP32+M31+M61. A word is r + (s + t M31) M61: the fields give r and s exactly, as in m31_m61.cl, and
// the float gives t by rounding. See integer_carry.cl.

INLINE long2 recombine(const Word *word, const Weights *unweights, int *worst) {
  const ulong r = unweighted_m61(word->m61, unweights->m61);
  const uint s = from_signed_m31(m61_multiple_m31(r, unweighted_m31(word->m31, unweights->m31)));
  const int t = nearest_multiple_fp32(word->fp32, unweights->fp32, s, worst);
  const long multiple = mad_signed(t, M31, s);
  return (long2)(r - multiple, multiple);
}

INLINE int scaled_roundoff(int worst) { return scaled_roundoff_fp32(worst); }
