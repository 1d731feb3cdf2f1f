// The tables from which a thread of the width pass gets each word's first bit and weight.
//
// Word j starts at bit ceil(j p / N), and its weight is 2^(that bit - j p / N). Bits are counted from an origin just
// below the word's run, and j p / N is then a part from x plus a part from y. So a weight is 2^(first bit) times one
// table entry for x and one for y. Those for unweighting also undo what the transforms have multiplied a product by.

#define WEIGHT_MEMBER(name, index, offset) Weight_##name name;
typedef struct __attribute__((aligned(WEIGHTS_BYTES))) {
  CHANNELS(WEIGHT_MEMBER)
} Weights;

// What depends on the strip. No other group reads it, so it is never in the cache.
typedef struct __attribute__((aligned(16))) {
  Weights of_y[2 * RUN];  // [unweight, weight][word of the run]
  uint starts[RUN + 1];   // the part from y of `start_of`, for each word of the run and the one after it
} StripScales;

// With PTX a group copies that to local memory at its start, and so waits for it only once, beside its points.
#if PTX
#define NEAR local
#define NEAR_SCALES local StripScales near_scales[1]
#else
#define NEAR const global
#define NEAR_SCALES local StripScales *near_scales = 0
#endif

typedef struct {
  const global Weights *of_x;  // [unweight, weight][x]
  NEAR Weights *of_y;
  NEAR uint *starts;
  uint exponent;
} Scales;

// `tables` holds the twiddles of strip.cl, then `of_x`, and then each strip's scales.
#define TABLE_ARGUMENTS const global uchar *restrict tables, const uint exponent

// A barrier must come between this and the first use of what it returns.
INLINE Scales fetch_scales(TABLE_ARGUMENTS, local StripScales *near_scales, uint strip, uint me) {
  const global Weights *of_x = SECTION(Weights, tables, POINT_BYTES, WIDTH_TRIG);
  const global StripScales *own = (const global StripScales *)(of_x + 2 * WIDTH) + strip;
#if PTX
  FOR(i, (sizeof *own / 4 - 1) / WIDTH_THREADS + 1) {
    const uint n = i * WIDTH_THREADS + me;
    if (n < sizeof *own / 4) ((local uint *)near_scales)[n] = ((const global uint *)own)[n];
  }
  const Scales scales = {of_x, near_scales->of_y, near_scales->starts, exponent};
#else
  const Scales scales = {of_x, own->of_y, own->starts, exponent};
#endif
  return scales;
}

// Copied member by member, they take one load. A copy of the whole struct takes one for each member.
INLINE Weights x_weights(const Scales scales, uint x, const bool inverse) {
  Weights weights;
#define COPY_WEIGHT(name, index, offset) weights.name = scales.of_x[inverse ? x : WIDTH + x].name;
  CHANNELS(COPY_WEIGHT)
  return weights;
}
#define Y_WEIGHT(scales, name, k, inverse) (scales).of_y[(inverse) ? (k) : RUN + (k)].name

// The first bit of word k of a run, times 2^20, plus a fraction that is to be dropped. Of x it needs only the fraction
// of x SEGMENTS_INVERSE p / WIDTH, which is exact in those 20 bits.
INLINE uint start_of(const Scales scales, uint x, int k) {
  return (x * (scales.exponent * (uint)((1L << 32) / WIDTH * SEGMENTS_INVERSE)) >> 12) + scales.starts[k];
}
