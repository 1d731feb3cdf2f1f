// What a work-group of the height pass works on: a pair of lines, its twiddles, and its tiles of stored spectra.
// A line is a whole row when the middle is merged, and else a part of one.
//
// With y = ((a * HEIGHT_EXTRA + e) * HEIGHT_2 + c) * HEIGHT_3 + d, the layers run over a, e, c and d, and the tile is
// indexed [a][e][c][d][side]. HEIGHT_3 is half of POINTS_PER_THREAD. HEIGHT_EXTRA is 1 where three layers are enough,
// and else POINTS_PER_THREAD.
// Each layer's twiddles come before its butterflies and include the twiddle between the passes. They are the same for
// both sides, so the two values that a real FFT pairs end in one thread.

#define LINE (HEIGHT_1 * HEIGHT_EXTRA * HEIGHT_2 * HEIGHT_3)
#define LINES (WORDS / 2 / LINE)

#define ROUNDED_UP(n) (((n) + POINTS_PER_THREAD - 1) / POINTS_PER_THREAD * POINTS_PER_THREAD)

// How many threads have work in each layer; the host gives LAYER1_THREADS. The extra layer has as many as the last.
#define LAYER3_THREADS (HEIGHT_1 * HEIGHT_EXTRA * HEIGHT_2)
#define LAYER2_THREADS ROUNDED_UP(LAYER3_THREADS)
#define LAYER1_BUTTERFLIES (2 * LINE / HEIGHT_1 / LAYER1_THREADS)  // for each thread

// With SEGMENTS, a stands for a segment and an input i within it, and only i counts for a twiddle. Without, i is a.
#define SEGMENT_INPUTS (HEIGHT_1 / SEGMENTS)

// A group's twiddles: for the second layer [i][e][c], for the extra layer [i][e], for the first [i], and its part of
// those for the last [d]. The last layer has none for d = 0: both of its tables hold there the square root of what they
// hold for d = 1.
// To spare the last layer a product of two twiddles, an earlier one may include that part. Its table then ends in [d],
// and the host sets its LAYER1_DS, EXTRA_DS or LAYER2_DS to HEIGHT_3. The first table's even size is for a prefetch.
#define TRIG_EXTRA ROUNDED_UP(LAYER3_THREADS / SEGMENTS * LAYER2_DS)
#define TRIG_FIRST (TRIG_EXTRA + (HEIGHT_EXTRA > 1 ? SEGMENT_INPUTS * HEIGHT_EXTRA * EXTRA_DS : 0))
#define TRIG_LAST (TRIG_FIRST + (SEGMENT_INPUTS + SEGMENT_INPUTS % 2) * LAYER1_DS)
#define TRIG_ONE_WAY (TRIG_LAST + HEIGHT_3)

// The way back takes the conjugates. In a field, that is not the inverse of a root whose order has an ODD factor, so
// then a second copy of each table follows, which holds the conjugates of the inverses. The layer that has the
// part for d also divides by ODD, as no rotation can.
#define ODD (MODULAR ? MIDDLE / (MIDDLE & -MIDDLE) : 1)
#define HAS_INVERSE_TRIG (ODD > 1)
#define TRIG_BACK (HAS_INVERSE_TRIG ? ROUNDED_UP(TRIG_ONE_WAY) : 0)
#define TRIG_SIZE (TRIG_BACK + TRIG_ONE_WAY)
#define LAST_TRIG_BACK (HAS_INVERSE_TRIG * HEIGHT_3 * LAYER3_THREADS)
#define LAST_TRIG (LAST_TRIG_BACK + HEIGHT_3 * LAYER3_THREADS)
#define MIDDLE_TRIG ((1 + HAS_INVERSE_TRIG) * WIDTH * MIDDLE)

// Where local memory has room, the group's twiddles are fetched into it beside the points.
#if PAD
#define TRIG(first, i) near_trig[CELLS(first) + CELLS(i)]
#else
#define TRIG(first, i) trig[(first) + (i)]
#endif

// Where a thread finds its side of the group's pair of lines.
typedef struct {
  uint pair, y, side;
  uint flip;  // the sign bit, if the line has yet to be conjugated
  bool copy;  // the other side holds the same line
} Line;

// The first groups take the lines of slot 0, whose labels are the multiples of SLOTS, each with its conjugate; being
// slower, they must not come last. The rest follow the order of memory. The conjugate has the opposite label, except
// that in a field it keeps its remainder by the odd factor of LINES. So labels go as +-g * ODD_LINES + q * EVEN_LABELS.
#define ODD_LINES (MERGED_MIDDLE ? 1 : ODD)
#define EVEN_LABELS (LINES / SLOTS / ODD_LINES)
#define HEIGHT_GROUPS (LINES / 2 + ODD_LINES)
INLINE Line line_of(uint group, uint side) {
  const uint slot_0_groups = LINES / BAND + ODD_LINES;
  if (group < slot_0_groups) {
    const uint q = ODD_LINES > 1 ? group / (EVEN_LABELS / 2 + 1) : 0;
    const uint own = (group - q * (EVEN_LABELS / 2 + 1)) * ODD_LINES;
    const uint signed_own = side && own ? LINES / SLOTS - own : own;
    const uint i = q ? (signed_own + q * EVEN_LABELS) % (LINES / SLOTS) : signed_own;
    const Line line = {i / 2 % WIDTH_3 * SLOTS, i / 2 / WIDTH_3 * LINE, i % 2, side << 31, side && signed_own == own};
    return line;
  }
  const uint band = (group - slot_0_groups) / (SLOTS - 1), slot = (group - slot_0_groups) % (SLOTS - 1) + 1;
  const Line line = {band % WIDTH_3 * SLOTS + slot, band / WIDTH_3 * LINE, side, 0, false};
  return line;
}

// With CHANNELS_APART each channel has HEIGHT_GROUPS groups of its own, so that the instruction cache holds one
// channel's code at a time. That takes barriers inside a branch, which PoCL gets wrong, so only NVIDIA has it.
#define HEIGHT_LAUNCH ((CHANNELS_APART ? CHANNEL_COUNT : 1) * HEIGHT_GROUPS)

// At 1, all the groups of one channel come before those of the next, so the quickest channel ends the pass. At 2 the
// channels alternate, with a group for each compute unit. A unit then runs both kinds of arithmetic from the start.
#if CHANNELS_APART == 2
#define ALTERNATING (HEIGHT_GROUPS / COMPUTE_UNITS * COMPUTE_UNITS)  // of each channel's groups. The rest come last
#define THE_REST (HEIGHT_GROUPS > ALTERNATING ? HEIGHT_GROUPS - ALTERNATING : 1)
INLINE uint channel_of(uint turn) {
  if (turn >= CHANNEL_COUNT * ALTERNATING) return (turn - CHANNEL_COUNT * ALTERNATING) / THE_REST;
  return turn / COMPUTE_UNITS % CHANNEL_COUNT;
}
INLINE uint group_of(uint turn) {
  if (turn >= CHANNEL_COUNT * ALTERNATING) return ALTERNATING + (turn - CHANNEL_COUNT * ALTERNATING) % THE_REST;
  return turn / (CHANNEL_COUNT * COMPUTE_UNITS) * COMPUTE_UNITS + turn % COMPUTE_UNITS;
}
#else
INLINE uint channel_of(uint turn) { return turn / HEIGHT_GROUPS; }
INLINE uint group_of(uint turn) { return CHANNELS_APART ? turn % HEIGHT_GROUPS : turn; }
#endif

// Where only six of a group's eight warps have work after the first layer, NVIDIA's cards give the four schedulers of
// a multiprocessor 3, 4, 3 and 2 of those of two groups. The one with 4 sets the pace. So with SHIFTS_WARPS a group
// numbers its threads anew after that layer, by a shift that it keeps in a cell of the padding.
#define WARP_SHIFT(cells) (*(volatile local uint *)((cells) + POINTS_PER_THREAD))
#define SHIFTED(me, cells) (SHIFTS_WARPS ? ((me) + 32 * WARP_SHIFT(cells)) % HEIGHT_THREADS : (me))

// Returns, in a group's first thread, the shift with which it idles on other schedulers than its neighbour does. A
// warp's place mod 4 is its scheduler, and a group has eight places in a row. With any other shift it is only slower.
INLINE uint best_warp_shift(void) {
  uint place = get_group_id(0);
#if PTX
  __asm__ volatile("mov.u32 %0, %%warpid;" : "=r"(place));
#endif
  return place + place / 8 * 2;
}

// How much of the pass a group does. Long code has left the caches by its next launch, and the first groups would all
// wait for it. So in a squaring HEIGHT_WARM_UP more groups come before those. Each runs a later part of the first
// channel's code, and stores nothing.
typedef enum { WHOLE_PASS, ONLY_LAST_LAYER, ONLY_WAY_BACK } Part;

// What a kernel does between the transforms. Its residue comes from the points `in` or from the slot `own`, and is
// multiplied by the slot `factor` less the slot `less`. The spectrum of the points `in` is first stored in the slot
// `keep`. Any of them may be NONE.
typedef enum { SQUARE, KEEP, MULTIPLY, RESUME } Operation;
#define NONE (-1)

typedef struct {
  int keep, own, factor, less;
} Operands;

// A tile of a spectrum lies as the threads hold it, one channel after the other.
#define TILE (2 * LINE)
#define TILE_BYTES (TILE * POINT_BYTES)
