// What a work-group of the height pass works on: a pair of lines, its twiddles, and its tiles of stored spectra.
// A line is a whole row when the middle is merged, and else a part of one.
//
// With y = (a * HEIGHT_2 + c) * 8 + d, the layers run over a, c and d, and the tile is indexed [a][c][d][side].
// Each layer's twiddles come before its butterflies and include the twiddle between the passes. They are the same for
// both sides, so the two values that a real FFT pairs end in one thread.

#define LINE (HEIGHT_1 * HEIGHT_2 * 8)
#define LINES (WORDS / 2 / LINE)

// How many threads have work in each layer, and how many butterflies of the first layer each takes.
#define LAYER3_THREADS (HEIGHT_1 * HEIGHT_2)
#define LAYER2_THREADS ((LAYER3_THREADS + 15) / 16 * 16)
#define LAYER1_THREADS (HEIGHT_1 > 16 ? HEIGHT_2 * 16 : HEIGHT_THREADS)
#define EACH (HEIGHT_2 * 16 / LAYER1_THREADS)

// A group's twiddles: for the second layer [a][c], for the first [a], and its part of those for the last [d].
// The last layer has none for d = 0: both of its tables hold there the square root of what they hold for d = 1.
// In a field a product of two twiddles is dear, so the first layer's are [a][d], and include that part.
#define FIRST_DS (NTT ? 8 : 1)
#define TRIG_FIRST LAYER2_THREADS
#define TRIG_LAST (TRIG_FIRST + HEIGHT_1 * FIRST_DS)
#define TRIG_ONE_WAY (TRIG_LAST + 8)

// The way back takes the conjugates. In a field, that is not the inverse of a root whose order has an ODD factor, so
// then a second copy of each table follows, which holds the conjugates of the inverses. Its first layer also
// divides by ODD, as no rotation can.
#define ODD (NTT ? MIDDLE / (MIDDLE & -MIDDLE) : 1)
#define HAS_BACK (ODD > 1)
#define TRIG_BACK (HAS_BACK ? (TRIG_ONE_WAY + 15) / 16 * 16 : 0)
#define TRIG_SIZE (TRIG_BACK + TRIG_ONE_WAY)
#define LAST_TRIG ((1 + HAS_BACK) * 8 * LAYER3_THREADS)
#define MIDDLE_TRIG ((1 + HAS_BACK) * WIDTH * MIDDLE)

// `in` and `out` may be one buffer.
#define HEIGHT_ARGUMENTS \
  const global T2 *in, global T2 *out, const global Root *restrict line_trig, const global Root *restrict last_trig

// Where local memory has room, the group's twiddles are fetched into it beside the points.
#if PAD
#define HEIGHT_MEMORY local Cell cells[CELLS(LAYER2_THREADS * 16)]; local Root near_trig[CELLS(TRIG_SIZE)]
#define TRIG(first, i) near_trig[CELLS(first) + CELLS(i)]
#else
#define HEIGHT_MEMORY local Cell cells[LAYER2_THREADS * 16]; local Root *near_trig = 0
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
// that in a field it keeps its remainder by the odd factor of LINES. So labels go as +-g * ODD_LINES + q * EVEN_LONERS.
#define ODD_LINES (MERGED_MIDDLE ? 1 : ODD)
#define EVEN_LONERS (LINES / SLOTS / ODD_LINES)
#define HEIGHT_GROUPS (LINES / 2 + ODD_LINES)
INLINE Line line_of(uint group, uint side) {
  const uint loners = LINES / BAND + ODD_LINES;
  if (group < loners) {
    const uint q = ODD_LINES > 1 ? group / (EVEN_LONERS / 2 + 1) : 0;
    const uint own = (group - q * (EVEN_LONERS / 2 + 1)) * ODD_LINES;
    const uint signed_own = side && own ? LINES / SLOTS - own : own;
    const uint i = q ? (signed_own + q * EVEN_LONERS) % (LINES / SLOTS) : signed_own;
    const Line line = {i / 2 % 16 * SLOTS, i / 32 * LINE, i % 2, side << 31, side && signed_own == own};
    return line;
  }
  const uint band = (group - loners) / (SLOTS - 1), slot = (group - loners) % (SLOTS - 1) + 1;
  const Line line = {band % 16 * SLOTS + slot, band / 16 * LINE, side, 0, false};
  return line;
}

// On NVIDIA each field has that many groups of its own, so that the instruction cache holds one field's code at a time.
// That takes barriers inside a branch, which PoCL gets wrong.
#define FIELDS_APART (NTT && PTX)
#define GROUP (FIELDS_APART ? (uint)get_group_id(0) % HEIGHT_GROUPS : (uint)get_group_id(0))

// What a kernel does between the transforms. Its residue comes from the points `in` or from the slot `own`, and is
// multiplied by the slot `factor` less the slot `less`, of which the last or both may be NONE.
typedef enum { SQUARE, KEEP, MULTIPLY, RESUME } Operation;
#define NONE (-1)
#define TILE (16 * LAYER3_THREADS)

typedef struct {
  global void *tile;
  int own, factor, less;
} Operands;

// A tile lies as the threads hold it. With two fields, M31's points of 8 bytes follow M61's of 16 in each slot.
#define SLOT_POINTS (NTT ? TILE * 24 / (int)sizeof(T2) : TILE)
#define TILE_OF(slot) ((global T2 *)slots.tile + (slot) * SLOT_POINTS + (sizeof(T2) == 8 ? 2 * TILE : 0))
#define BIN(slot, n) (TILE_OF(slots.slot) + me + (n) * LAYER3_THREADS)
