// The number type FP64: rounding and carries in doubles, for the runs of words that a thread of the width pass holds.
// Every number type defines the types and functions from `Rounded` to `weight_word`; all others do so by
// integer_carry.cl.
//
// A thread keeps a run on one scale: each digit times 2^(its first bit). A weight is then just the product of its two
// table entries, and adding then subtracting the "rounder" 1.5 * 2^(52 + bit) rounds at that bit.

INLINE int high_half(double v) { return as_int2(v).y; }

INLINE double rounder(const Scales scales, uint x, int k) {
  return as_double((uint2)(0, ((start_of(scales, x, k) + ((1023 + 52) << 20)) & 0xfff00000) | 0x80000));
}

// The last bit of a rounder is worth one unit of its word, so whole numbers go in and out by integer arithmetic.
INLINE double from_int(int n, double unit) {
  return as_double((int2)(n ^ INT_MIN, high_half(unit))) - as_double((int2)(INT_MIN, high_half(unit)));
}

// The high half of the double |v| / 2^shift, in the units of a rounder. As an int it keeps its order, NaN on top.
INLINE int size_in_units(double v, double unit, const int shift) {
  return (high_half(v) & INT_MAX) - ((high_half(unit) & 0x7ff00000) - ((1023 + 52 - shift) << 20));
}

typedef double Rounded;  // a digit between `round_run` and `weight_word`
typedef double Carry;    // out of a run it has its rounder added; into a run it has not

// Conversions to and from the integers in registers and slots. k is the word's place in the run of x.
INLINE Rounded from_digit(Digit digit, const Scales scales, uint x, int k) {
  return from_int(digit, rounder(scales, x, k));
}
INLINE Digit to_digit(Rounded digit, const Scales scales, uint x, int k) {
  return as_int2(digit + rounder(scales, x, k)).x;
}
INLINE Carry carry_from_int(int n, const Scales scales, uint x) { return from_int(n, rounder(scales, x, 0)); }
INLINE Carry carry_from_long(long n, const Scales scales, uint x) {
  const double unit = rounder(scales, x, 0);
  return as_double(as_long(unit) + n) - unit;
}
INLINE int carry_to_int(Carry carry, const Scales scales, uint x) { return as_int2(carry).x; }
INLINE long carry_to_long(Carry carry, const Scales scales, uint x) {
  return as_long(carry) - as_long(rounder(scales, x, RUN));
}

#define PIN(digit) PIN_AS("+d", digit)

// The round-off times 2^31, from the `worst` of `round_run`. It is at most 0.5, which NaN gives too.
INLINE int scaled_roundoff(int worst) { return scaled_roundoff_fp64(worst); }

// Turns a run that has come out of the transform into balanced digits, times `factor` if `scaled`. Returns the carry
// out of it. `of_x` is the part from x of its unweights.
// `worst` takes the round-off, which for a word too large to round is its last bit's worth.
// Here and in `add_carry`, `sums` takes each carry with the weight of the word that it goes into.
INLINE Carry round_run(Rounded *digits, const Word *words, const Scales scales, uint x, const Weights of_x,
                       const Parities parities, const bool scaled, double factor, int *worst, Sums *sums) {
  double carried = rounder(scales, x, 0);
  FOR(k, RUN) {
    const double unit = rounder(scales, x, k), next = rounder(scales, x, k + 1), word = words[k].fp64;
    const double unweight = of_x.fp64 * Y_WEIGHT(scales, fp64, k, INVERSE);
    const double base = scaled ? unit : carried, rounded = fma(word, unweight, base);
    const double v = scaled ? fma(rounded - unit, factor, carried - unit) : rounded - unit;
    *worst = max(*worst, size_in_units(fma(word, unweight, base - rounded), unit, 0));
    *worst = max(*worst, size_in_units(rounded - unit, unit, 52));
    carried = v + next;
    digits[k] = v - (carried - next);
    add_weighted(sums, scales, x, k + 1, as_long(carried) - as_long(next), CARRY_SIZE(scaled));
  }
  return carried;
}

// Adds the carry from the run before. It is spread over CARRY_REACH words; what is left of it by then stays in the last
// of them, which grows a little past a digit.
INLINE void add_carry(Rounded *digits, const Scales scales, uint x, Carry carry, Sums *sums) {
  FOR(k, CARRY_REACH - 1) {
    const double next = rounder(scales, x, k + 1), digit = digits[k] + carry, carried = digit + next;
    carry = carried - next;
    digits[k] = digit - carry;
    add_weighted(sums, scales, x, k + 1, as_int2(carried).x, INT);
  }
  digits[CARRY_REACH - 1] += carry;
}

INLINE void weight_word(Word *word, Rounded digit, const Scales scales, uint x, const int k) {
  word->fp64 = digit * (x_weights(scales, x, FORWARD).fp64 * Y_WEIGHT(scales, fp64, k, FORWARD));
}
