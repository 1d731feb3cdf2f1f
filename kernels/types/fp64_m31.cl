// The number type FP64+M31. A word is r + t M31: the field gives r exactly, and the double gives t by rounding.
// See integer_carry.cl.

INLINE long2 recombine(const Word *word, const Weights *unweights, int *worst) {
  const uint r = unweighted_m31(word->m31, unweights->m31);
  const long t = nearest_multiple_fp64(word->fp64, unweights->fp64, r, worst);
  return (long2)(((t & (M31 >> 1)) << 31) + r - t, t >> 30);
}

INLINE int scaled_roundoff(int worst) { return scaled_roundoff_fp64(worst); }
