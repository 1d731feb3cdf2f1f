// Weights, rounding and carries, for the runs of neighbouring words that a thread of the width pass holds.
//
// Word j starts at bit ceil(j p / N). A thread keeps a run on one scale, each digit times 2^(its first bit), counted
// from a bit just below the run. A weight is then a part from x times a part from y, and adding then subtracting the
// "rounder" 1.5 * 2^(52 + bit) rounds at that bit. Of x the bit needs only the fraction of x p / WIDTH, which is
// exact in a few bits; `starts` holds the part from y, already placed in a double's exponent.

typedef double Word;
typedef double Carry;
typedef int Digit;  // in a register

typedef struct {
  const global double *x_weights;  // [unweight, weight][x]
  const global double *y_weights;  // [unweight, weight][word of the run]
  const global uint *starts;       // for each word of the run, and the one after it
  uint exponent;
} Scales;

#define SCALE_ARGUMENTS                                                               \
  const global double *restrict x_weights, const global double *restrict y_weights,   \
  const global uint *restrict starts, const uint exponent
#define SCALES(strip) {x_weights, y_weights + (strip) * (2 * RUN), starts + (strip) * (RUN + 1), exponent}

INLINE int high_half(double v) { return as_int2(v).y; }

INLINE double rounder(const Scales scales, uint x, const int k) {
  const uint fraction = x * scales.exponent % WIDTH * ((1 << 20) / WIDTH);
  return as_double((uint2)(0, ((fraction + scales.starts[k]) & 0xfff00000) | 0x80000));
}

// The last bit of a rounder is worth one unit of its word, so whole numbers go in and out by integer arithmetic.
INLINE int int_in(double rounded) { return as_int2(rounded).x; }
INLINE long long_in(double rounded, double unit) { return as_long(rounded) - as_long(unit); }
INLINE double from_long(long n, double unit) { return as_double(as_long(unit) + n) - unit; }
INLINE double from_int(int n, double unit) {
  return as_double((int2)(n ^ INT_MIN, high_half(unit))) - as_double((int2)(INT_MIN, high_half(unit)));
}

// What the width pass takes from registers and slots, and gives to them. A carry is that out of a run, or into it.
#define SET_DIGIT(word, digit, scales, x, k) (word) = from_int(digit, rounder(scales, x, k))
#define TO_DIGIT(word, scales, x, k) int_in((word) + rounder(scales, x, k))
#define FROM_LONG(n, scales, x) from_long(n, rounder(scales, x, 0))
#define TO_LONG(carried, scales, x) long_in(carried, rounder(scales, x, RUN))
#define FROM_INT(n, scales, x) from_int(n, rounder(scales, x, 0))
#define TO_INT(carried, scales, x) int_in(carried)

// The high half of the double |v| / 2^shift, in the units of a rounder. As an int it keeps its order, NaN on top.
INLINE int size_in_units(double v, double unit, const int shift) {
  return (high_half(v) & INT_MAX) - ((high_half(unit) & 0x7ff00000) - ((1023 + 52 - shift) << 20));
}

// Turns a run that has come out of the transform into balanced digits, times `factor`. Returns the carry out of it,
// added to its rounder. `worst` takes the round-off, which for a word too large to round is its last bit's worth.
INLINE double round_run(double *word, const Scales scales, uint x, const bool scaled, double factor, int *worst) {
  double carried = rounder(scales, x, 0);
  FOR(k, RUN) {
    const double unit = rounder(scales, x, k), next = rounder(scales, x, k + 1);
    const double unweight = scales.x_weights[x] * scales.y_weights[k];
    const double base = scaled ? unit : carried, rounded = fma(word[k], unweight, base);
    const double v = scaled ? fma(rounded - unit, factor, carried - unit) : rounded - unit;
    *worst = max(*worst, size_in_units(fma(word[k], unweight, base - rounded), unit, 0));
    *worst = max(*worst, size_in_units(rounded - unit, unit, 52));
    carried = v + next;
    word[k] = v - (carried - next);
  }
  return carried;
}

// Adds the carry from the run before, and weights the run. The carry is spread over CARRY_REACH words; what is left
// of it by then stays in the last of them, which grows a little past a digit.
INLINE void weight_run(double *word, const Scales scales, uint x, double carry) {
  FOR(k, RUN) {
    if (k < CARRY_REACH) word[k] += carry;
    if (k < CARRY_REACH - 1) {
      const double next = rounder(scales, x, k + 1);
      carry = (word[k] + next) - next;
      word[k] -= carry;
    }
    word[k] *= scales.x_weights[WIDTH + x] * scales.y_weights[RUN + k];
  }
}
