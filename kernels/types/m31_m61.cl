// The number type M31+M61: the Chinese remainder theorem gives a word from its two remainders. See integer_carry.cl.
//
// A word is r + t M61, where r is its remainder mod M61 and |t| <= 2^30. The round-off is |t| / 2^31, since a word
// that comes near the end of that range may as well have passed it.

INLINE long2 recombine(const Word *word, const Weights *unweights, int *worst) {
  const ulong r = unweighted_m61(word->m61, unweights->m61);
  const int t = m61_multiple_m31(r, unweighted_m31(word->m31, unweights->m31));
  *worst = max(*worst, (int)abs(t));
  return (long2)(r - t, t);
}

INLINE int scaled_roundoff(int worst) { return worst; }
