// Weights, the Chinese remainder theorem and carries, for the runs of words that a thread of the width pass holds.
//
// Word j starts at bit ceil(j p / N), and its weight is 2^(that bit - j p / N). Mod 2^q - 1 the exponent counts mod q,
// where N has an inverse, so a weight is a rotation. Its length is a part from x, a part from y, and the bit that
// their two fractions carry.

typedef long Digit;
typedef long Carry;

// A word in the two fields or, between rounding and weighting, a digit in `large`.
typedef struct {
  ulong large;
  uint small;
} Word;

// The last 20 bits of a place are a fraction of a bit.
typedef struct {
  const global uint *x_weights;  // [unweight, weight][x]: 6 bits for each rotation, then the fraction of x p / WIDTH
  const global int2 *y_weights;  // [word of the run]: the rotations, less the whole part of its start
  const global uint *starts;     // the place of each word of the run, and of the one after it
} Scales;

#define SCALE_ARGUMENTS                                                           \
  const global uint *restrict x_weights, const global int2 *restrict y_weights,   \
  const global uint *restrict starts, const uint exponent
#define SCALES(strip) {x_weights, y_weights + (strip) * RUN, starts + (strip) * (RUN + 1)}

typedef struct {
  uint bits, large, small;  // in the word, and of its weight's rotation in each field
} Place;

INLINE Place place_of(const Scales scales, uint of_x, const int k) {
  const uint fraction = of_x & 0xfffff, start = (fraction + scales.starts[k]) >> 20;
  const uint large = (of_x >> 26) + scales.y_weights[k].x + start;
  const uint small = (of_x >> 20 & 63) + scales.y_weights[k].y + start;
  const uint end = (fraction + scales.starts[k + 1]) >> 20;
  const Place place = {end - start, min(large, large - 61), min(small, small - 31)};
  return place;
}

// Digits and carries need no scale, and a carry always takes 64 bits.
#define SET_DIGIT(word, digit, scales, x, k) (word).large = (digit)  // Rusticl 22 copies a whole Word wrongly
#define TO_DIGIT(word, scales, x, k) (word).large
#define FROM_LONG(n, scales, x) (n)
#define TO_LONG(carried, scales, x) (carried)

#if PTX
#define PIN(word) __asm__ volatile("" : "+l"((word).large))
#else
#define PIN(word)
#endif

// OpenCL takes the length of a shift mod 64, which costs an instruction.
#if PTX
#define SHIFT(name, Type, plain, assembly) \
  INLINE Type name(Type a, uint n) { __asm__(assembly " %0, %0, %1;" : "+l"(a) : "r"(n)); return a; }
#else
#define SHIFT(name, Type, plain, assembly) INLINE Type name(Type a, uint n) { return plain; }
#endif
SHIFT(up, ulong, a << n, "shl.b64")
SHIFT(down, ulong, a >> n, "shr.u64")
SHIFT(signed_down, long, a >> n, "shr.s64")

// Leaves a balanced digit of so many bits in the value, and returns the rest.
INLINE long split(ulong *value, uint bits) {
  const long whole = *value, digit = signed_down(up(whole, 64 - bits), 64 - bits);
  *value = digit;
  return signed_down(whole - digit, bits);
}

// Turns a run that has come out of the transform into balanced digits, times `factor`, and returns the carry out of it.
//
// A word is r + t M61, where r is its remainder mod M61 and |t| <= 2^30. Mod M31, M61 is -1 / 2, so t is twice the
// difference of the two remainders. `worst` takes |t|: a word that comes near 2^30 may as well have passed it.
ROUTINE Carry round_run(Word *word, const Scales scales, uint x, const bool scaled, int factor, int *worst) {
  Carry carry = 0;
  FOR(k, RUN) {
    const Place place = place_of(scales, scales.x_weights[x], k);
    const ulong r = folded_61(down(word[k].large, place.large) + (up(word[k].large, 61 - place.large) & M61));
    const uint other = rotated_31(folded_31(word[k].small), 31 - place.small);
    const uint halved = folded_31(reduced_31(((uint)r & M31) + (uint)(r >> 31) + (1 << 29)) - other);
    const int t = rotated_31(halved, 1) - (1 << 30);
    *worst = max(*worst, (int)abs(t));
    const long low = scaled ? (long)(r - t) * factor : r - t, high = scaled ? (long)t * factor : t;
    word[k].large = low + carry;
    carry = split(&word[k].large, place.bits) + up(high, 61 - place.bits);
  }
  return carry;
}

// Adds the carry from the run before, and weights the run. The carry is spread over CARRY_REACH words; what is left
// of it by then stays in the last of them, which grows a little past a digit.
ROUTINE void weight_run(Word *word, const Scales scales, uint x, Carry carry) {
  FOR(k, RUN) {
    const Place place = place_of(scales, scales.x_weights[WIDTH + x], k);
    if (k < CARRY_REACH) word[k].large += carry;
    if (k < CARRY_REACH - 1) carry = split(&word[k].large, place.bits);
    const long digit = word[k].large;
    word[k].small = rotated_31(reduced_31(((uint)digit & M31) + folded_31(digit >> 31)), place.small);
    word[k].large = (up(digit, place.large) & M61) + signed_down(digit, 61 - place.large);
  }
}
