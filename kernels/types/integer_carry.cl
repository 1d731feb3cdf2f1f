// Rounding and carries in integers, for every number type with a field among its channels. It defines the same
// functions as fp64.cl, where they are explained. The type's own file comes before this one, and defines two more:
//
//   long2 recombine(const Word *word, const Weights *unweights, int *worst)
//     returns the word of a product as x + 2^61 y, with |x| < 2^61 + 2^55, and raises `worst` to its round-off;
//   int scaled_roundoff(int worst)
//     returns the round-off that `worst` stands for, times 2^31.
//
// A type that is built with PARITY also defines `recombine_with_parity`, as fp32_m31.cl does.

typedef Digit Rounded;
typedef long Carry;

INLINE Rounded from_digit(Digit digit, const Scales scales, uint x, int k) { return digit; }
INLINE Digit to_digit(Rounded digit, const Scales scales, uint x, int k) { return digit; }
INLINE Carry carry_from_int(int n, const Scales scales, uint x) { return n; }
INLINE Carry carry_from_long(long n, const Scales scales, uint x) { return n; }
INLINE int carry_to_int(Carry carry, const Scales scales, uint x) { return carry; }
INLINE long carry_to_long(Carry carry, const Scales scales, uint x) { return carry; }

#if DIGIT_BITS == 64
#define PIN(digit) PIN_AS("+l", digit)
#else
#define PIN(digit) PIN_AS("+r", digit)
#endif

// The bits in word k of the run of x.
INLINE uint bits_of(const Scales scales, uint x, const int k) {
  return (start_of(scales, x, k + 1) >> 20) - (start_of(scales, x, k) >> 20);
}

// Gives that word's weight in each channel, or the inverse of that. `of_x` is its part from x.
INLINE void look_up_weights(Weights *weights, const Scales scales, uint x, const Weights of_x, const int k,
                            const bool inverse) {
  const uint start = start_of(scales, x, k) >> 20;
#define LOOK_UP(name, index, offset) \
  weights->name = weight_of_##name(of_x.name, Y_WEIGHT(scales, name, k, inverse), start, inverse);
  CHANNELS(LOOK_UP)
}

// Gives the balanced digit of so many bits at the bottom of `whole`, and returns the rest.
INLINE long split(Digit *digit, long whole, uint bits) {
#if DIGIT_BITS == 64
  *digit = signed_shift_down(shift_up(whole, 64 - bits), 64 - bits);
  return signed_shift_down(whole - *digit, bits);
#else
#if PTX && SM_70
  __asm__("szext.wrap.s32 %0, %1, %2;" : "=r"(*digit) : "r"((int)whole), "r"(bits));
#else
  *digit = (int)((uint)whole << (32 - bits)) >> (32 - bits);
#endif
  // Often only the low half of the rest is used, which by itself takes one instruction on AMD's cards.
  const int high = whole >> 32;
  const long rest = AMD_FORMS ? upsample(high >> bits, funnel_down(high, whole, bits))
                              : signed_shift_down(whole, PTX ? bits : bits & 31);
  return rest + ((uint)*digit >> 31);
#endif
}

INLINE Carry round_run(Rounded *digits, const Word *words, const Scales scales, uint x, const Weights of_x,
                       const Parities parities, const bool scaled, int factor, int *worst, Sums *sums) {
  Carry carry = 0;
  FOR(k, RUN) {
    Weights unweights;
    look_up_weights(&unweights, scales, x, of_x, k, INVERSE);
#if PARITY
    long2 whole = recombine_with_parity(words + k, &unweights, parities.known, parity_of(parities, x, k), worst);
#else
    long2 whole = recombine(words + k, &unweights, worst);
#endif
    if (scaled) whole *= factor;
    const uint bits = bits_of(scales, x, k);
#if LARGE_CARRIES  // x and the whole carry could overflow, so the top of the carry joins y
    const long high = 2 * whole.y + (carry >> 60);
    carry = split(digits + k, whole.x + (carry & ((1L << 60) - 1)), bits) + shift_up(high, 60 - bits);
#else
    carry = split(digits + k, whole.x + carry, bits);
    if (DIGIT_BITS == 64) carry += shift_up(whole.y, 61 - bits);  // with shorter digits, y is 0
#endif
    if (CARRY_BITS == 32 && !scaled) carry = (int)carry;
    add_weighted(sums, scales, x, k + 1, carry, CARRY_SIZE(scaled));
  }
  return carry;
}

INLINE void add_carry(Rounded *digits, const Scales scales, uint x, Carry carry, Sums *sums) {
  FOR(k, CARRY_REACH - 1) {
    carry = split(digits + k, digits[k] + carry, bits_of(scales, x, k));
    add_weighted(sums, scales, x, k + 1, carry, INT);
  }
  digits[CARRY_REACH - 1] += (Digit)carry;
}

INLINE void weight_word(Word *word, Rounded digit, const Scales scales, uint x, const int k) {
  Weights weights;
  look_up_weights(&weights, scales, x, x_weights(scales, x, FORWARD), k, FORWARD);
#define WEIGHT_IN(name, index, offset) word->name = weighted_##name(digit, weights.name);
  CHANNELS(WEIGHT_IN)
}
