// A work-group's points make a tile, of which each thread holds POINTS_PER_THREAD in registers.
// In the first layer of the height pass a thread may hold more: one whole butterfly, of at most MAX_HELD points.
// Between two layers of butterflies the threads exchange them through local memory.

// Which points of the tile a thread holds: u[n] is point first + n % run * step + n / run * leap, for n < count.
typedef struct {
  uint first;
  int count, run, step, leap;
  bool busy;  // false if the thread holds nothing
} Hold;

// `count` points that are `step` apart. Each `step` neighbouring threads share one stretch of the tile.
INLINE Hold strided(uint me, const int count, const int step, bool busy) {
  const Hold hold = {me / step * (step * count) + me % step, count, count, step, 0, busy};
  return hold;
}

#if CHANNEL_BYTES <= CELL_BYTES
typedef T2 Cell;
#else
typedef T Cell;  // real parts go first, then imaginary parts
#endif

// Without PAD, each block of POINTS_PER_THREAD cells is permuted by an exclusive or with the block's number.
#define PERMUTATION(point) ((point) / POINTS_PER_THREAD % POINTS_PER_THREAD)

// A hold's first point and its offsets have no bit in common, so a cell is a part from each.
INLINE local Cell *cell_of(local Cell *cells, const Hold hold, const int n) {
  const uint offset = n % hold.run * hold.step + n / hold.run * hold.leap, within = offset % POINTS_PER_THREAD;
  if (PAD) return cells + (CELLS(hold.first) + CELLS(offset));
  const uint of_thread = hold.first ^ PERMUTATION(hold.first), of_offset = within ^ PERMUTATION(offset);
  if (!AMD_FORMS) return cells + ((of_thread ^ of_offset) + (offset - within));
  uint bytes = of_thread * sizeof(Cell);  // so that no shift follows each exclusive or
  HIDE(bytes);
  return (local Cell *)((local uchar *)cells + (bytes ^ of_offset * (uint)sizeof(Cell))) + (offset - within);
}

// Points move only within aligned runs of `span` threads. A thread writes the very cells that it read in the last
// exchange, so no barrier is needed between two exchanges.
INLINE void exchange(T2 *u, local Cell *cells, Hold from, Hold to, const int span, const int threads) {
#if ON_GCN && !PAD  // or the compiler keeps each cell's address in a register, for the next exchange or channel
  PIN_AS("+r", from.first);
  PIN_AS("+r", to.first);
#endif
#define PUT(part) if (from.busy) FOR(n, MAX_HELD) if (n < from.count) *cell_of(cells, from, n) = u[n] part
#define GET(part) if (to.busy) FOR(n, MAX_HELD) if (n < to.count) u[n] part = *cell_of(cells, to, n)
#if CHANNEL_BYTES <= CELL_BYTES
  PUT();
  sync(span, threads);
  GET();
#else
  PUT(.x);
  sync(span, threads);
  GET(.x);
  sync(span, threads);
  PUT(.y);
  sync(span, threads);
  GET(.y);
#endif
}
