// A cyclic convolution across slots, in one channel. In each bin of the spectra a sum of products of residues is a sum
// of products of points, so each bin has a convolution of its own, by FFTs of LENGTH = RADIX_1 * RADIX_2 * RADIX_3.
//
// A work-group takes BINS neighbouring bins. With place m = (a * RADIX_2 + c) * RADIX_3 + d, the layers run over a, c
// and d, and the tile is indexed [a][c][d][bin].

#define RADIX_3 POINTS_PER_THREAD
#define LENGTH (RADIX_1 * RADIX_2 * RADIX_3)
#define EACH (BINS * RADIX_2 * RADIX_3 / THREADS)  // butterflies of the first layer for a thread
#define FIRST_HELD (RADIX_1 * EACH)
#define RUNS (THREADS / RADIX_3)

// `count` places from `start` on, round the cycle. Place m is slot `slot` + m - `shift`, or if mirrored + |m|.
typedef struct {
  uint slot, start, count, shift;
  bool mirrored;
} Window;

#define WINDOW_ARGUMENTS(w) \
  const uint w##_slot, const uint w##_start, const uint w##_count, const uint w##_shift, const uint w##_mirrored
#define WINDOW(w) {w##_slot, w##_start, w##_count, w##_shift, w##_mirrored}

INLINE uint back(uint m, uint by) { return min(m - by, m - by + LENGTH); }
INLINE uint place_of(uint me, const int n) { return me / BINS + n * (THREADS / BINS); }
INLINE bool covers(const Window w, uint m) { return back(m, w.start) < w.count; }
INLINE uint slot_of(const Window w, uint m) { return w.slot + (w.mirrored ? min(m, LENGTH - m) : back(m, w.shift)); }

INLINE void fetch(T2 *u, const global T2 *bin, uint slot_step, const Window w, uint me) {
  FOR(n, FIRST_HELD) {
    const uint m = place_of(me, n);
    u[n] = covers(w, m) ? bin[slot_of(w, m) * slot_step] : (T2)(0, 0);
  }
}

INLINE Hold hold_first(uint me) { return strided(me, FIRST_HELD, THREADS, true); }
INLINE Hold hold_later(uint me, const int step) { return strided(me, RADIX_3, step, me < FIRST_HELD * RUNS); }
INLINE Hold hold_second(uint me) { return hold_later(me, RADIX_2 > 1 ? RUNS : BINS); }

// `trig` holds the first layer's twiddles as [a][c][d], and then the second's as [c][d], so that neighbouring threads
// read neighbouring entries. For the way back it holds the conjugates of their inverses.
#define SECOND_TRIG (RADIX_2 * RADIX_3)
INLINE void twiddle_first(T2 *u, const global Root *trig, uint me, const bool inverse) {
  FOR(n, FIRST_HELD) u[n] = n >= EACH ? twiddle(u[n], trig[place_of(me, n)], inverse) : tight(u[n]);
}
INLINE void twiddle_second(T2 *u, const global Root *trig, uint me, const bool inverse) {
  FOR_POINTS(n) {
    const uint c = n / (RADIX_3 / RADIX_2), d = (n % (RADIX_3 / RADIX_2) * RUNS + me % RUNS) / BINS;
    u[n] = c ? twiddle(u[n], trig[LENGTH + c * RADIX_3 + d], inverse) : tight(u[n]);
  }
}

INLINE void transform(T2 *u, local Cell *cells, const global Root *trig, uint me) {
  const Hold second = hold_second(me);
  INTERLEAVED(u, RADIX_1, EACH, FORWARD);
  twiddle_first(u, trig, me, FORWARD);
  exchange(u, cells, hold_first(me), second, THREADS, THREADS);
  if (second.busy) {
    INTERLEAVED(u, RADIX_2, RADIX_3 / RADIX_2, FORWARD);
    twiddle_second(u, trig, me, FORWARD);
  }
  if (RADIX_2 > 1) exchange(u, cells, second, hold_later(me, BINS), RUNS, THREADS);
  if (second.busy) CONSECUTIVE(u, RADIX_3, 1, FORWARD);
}

INLINE void transform_back(T2 *u, local Cell *cells, const global Root *trig, uint me) {
  const Hold second = hold_second(me);
  if (second.busy) CONSECUTIVE(u, RADIX_3, 1, INVERSE);
  if (RADIX_2 > 1) exchange(u, cells, hold_later(me, BINS), second, RUNS, THREADS);
  if (second.busy) {
    twiddle_second(u, trig, me, INVERSE);
    INTERLEAVED(u, RADIX_2, RADIX_3 / RADIX_2, INVERSE);
  }
  exchange(u, cells, second, hold_first(me), THREADS, THREADS);
  twiddle_first(u, trig, me, INVERSE);
  INTERLEAVED(u, RADIX_1, EACH, INVERSE);
}

// Takes the bins from `first_bin` on. The twiddles come once for each transform, or the compiler keeps them in
// registers. After them, `f_trig` holds the scale of a product, which divides by LENGTH.
KERNEL(THREADS)
void convolve(const uint first_bin, WINDOW_ARGUMENTS(f), WINDOW_ARGUMENTS(g), WINDOW_ARGUMENTS(out), const uint bins,
              const uint tile_points, const global Root *restrict f_trig, const global Root *restrict g_trig,
              const global Root *restrict back_trig, SPECTRA_ARGUMENTS) {
  local Cell cells[CELLS(POINTS_PER_THREAD * THREADS)];
  const uint me = THREAD(THREADS), mine = first_bin + get_group_id(0) * BINS + me % BINS, place = min(mine, bins - 1);
  global uchar *tile = SPECTRA_AT(place / tile_points, tile_points * POINT_BYTES);
  global T2 *bin = SECTION(T2, tile, CHANNEL_OFFSET, tile_points) + place % tile_points;
  const uint slot_step = tile_points * POINT_BYTES / CHANNEL_BYTES;
  const Window f_window = WINDOW(f), g_window = WINDOW(g), out_window = WINDOW(out);

  T2 f[POINTS_PER_THREAD], g[POINTS_PER_THREAD];
  fetch(f, bin, slot_step, f_window, me);
  fetch(g, bin, slot_step, g_window, me);
  transform(f, cells, f_trig, me);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);  // results may go where others have read
  transform(g, cells, g_trig, me);
  if (hold_second(me).busy) FOR_POINTS(n) {
    g[n] = twiddle(g[n], as_root(twiddle(f[n], f_trig[LENGTH + SECOND_TRIG], FORWARD)), FORWARD);
  }
  transform_back(g, cells, back_trig, me);
  FOR(n, FIRST_HELD) {
    const uint m = place_of(me, n);
    if (mine < bins && covers(out_window, m)) bin[slot_of(out_window, m) * slot_step] = tight(g[n]);
  }
}
