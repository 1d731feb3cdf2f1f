// Where the points lie in device memory between the passes.
//
// A real FFT needs the rows of frequencies k and -k together, so they are stored as one pair, point beside point:
// side 0 holds row k, and side 1 the conjugate of row -k. Both then take the twiddles of their label, k.
// A thread of the width pass ends with the frequencies f + BAND d for all d < WIDTH_3. Those with f and BAND - f make
// pair slot(f) + SLOTS d. That leaves f = 0 and f = SLOTS, which have no partner but themselves: they share slot 0,
// under the labels BAND d on side 0 and SLOTS + BAND d on side 1.

#define BAND (WIDTH / WIDTH_3)
#define SLOTS (BAND / 2)

// With f = low + BAND / WIDTH_2 * c, slots run through c first, which keeps neighbouring threads in different banks.
#define LOWER_CS ((WIDTH_2 + 1) / 2)
INLINE uint frequency_of(uint slot) { return slot / LOWER_CS + slot % LOWER_CS * (BAND / WIDTH_2); }

// Memory is cut into patches of so many pairs by so many columns, so that passes along rows and along columns both
// meet several points at a time. Points may come out of the middle in another layout, in a second buffer.
typedef struct {
  uint pairs, columns;
} Layout;

INLINE Layout layout_in(void) { const Layout layout = {IN_PAIRS, IN_COLUMNS}; return layout; }
INLINE Layout layout_out(void) { const Layout layout = {OUT_PAIRS, OUT_COLUMNS}; return layout; }

// The index of a point. If one term of a sum is a whole number of patches, the index of the sum is the sum of the
// indices: that gives constant offsets.
INLINE uint at(const Layout patch, uint pair, uint y, uint side) {
  return 2 * (pair / patch.pairs * (patch.pairs * ROW_LENGTH) + y / patch.columns * (patch.pairs * patch.columns) +
              pair % patch.pairs * patch.columns + y % patch.columns) + side;
}

// A spectrum bank may do several products in one launch. The points of these lanes lie one after the other.
#define LANE_OFFSET(lane) ((lane) * (uint)(POINTS * POINT_BYTES))

// Asks for points to be brought into the L2 cache, for a work-group that has yet to start. One instruction fetches
// kilobytes in a row, which suits memory better than the scattered loads that follow.
#define PREFETCH(first, count) prefetch_bytes(first, (count) * (uint)sizeof *(first))
INLINE void prefetch_bytes(const global void *first, uint count) {
#if PREFETCH_WIDTH || PREFETCH_HEIGHT || OVERLAP
  __asm__ volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(count));
#endif
}
