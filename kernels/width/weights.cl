// The tables from which a thread of the width pass gets each word's first bit and weight.
//
// Word j starts at bit ceil(j p / N), and its weight is 2^(that bit - j p / N). Bits are counted from an origin just
// below the word's run, and j p / N is then a part from x plus a part from y. So a weight is 2^(first bit) times one
// table entry for x and one for y. Those for unweighting also undo what the transforms have multiplied a product by.

#define WEIGHT_MEMBER(name, index, offset) Weight_##name name;
typedef struct __attribute__((aligned(WEIGHTS_BYTES))) {
  CHANNELS(WEIGHT_MEMBER)
} Weights;

typedef struct {
  const global Weights *of_x;  // [unweight, weight][x]
  const global Weights *of_y;  // [unweight, weight][word of the run]
  const global uint *starts;   // the part from y of `start_of`, for each word of the run and the one after it
  uint exponent;
} Scales;

#define SCALE_ARGUMENTS                                                               \
  const global Weights *restrict x_weights, const global Weights *restrict y_weights, \
  const global uint *restrict starts, const uint exponent
#define SCALES(strip) {x_weights, y_weights + (strip) * (2 * RUN), starts + (strip) * (RUN + 1), exponent}

#define X_WEIGHT(scales, name, x, inverse) (scales).of_x[(inverse) ? (x) : WIDTH + (x)].name
#define Y_WEIGHT(scales, name, k, inverse) (scales).of_y[(inverse) ? (k) : RUN + (k)].name

// The first bit of word k of a run, times 2^20, plus a fraction that is to be dropped. Of x it needs only the fraction
// of x p / WIDTH, which is exact in those 20 bits.
INLINE uint start_of(const Scales scales, uint x, int k) {
  return x * scales.exponent % WIDTH * ((1 << 20) / WIDTH) + scales.starts[k];
}
