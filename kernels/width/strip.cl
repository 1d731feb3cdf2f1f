// The transform over x of a strip in one channel. A work-group of the width pass runs it back and then forward.
//
// With x = ((a * WIDTH_EXTRA + e) * WIDTH_2 + c) * WIDTH_3 + d, the layers run over a, e, c and d, and the tile is
// indexed [a][e][c][column][d]. WIDTH_3 is POINTS_PER_THREAD. WIDTH_EXTRA is 1 where three layers are enough.
// Between the halves a thread holds the runs of x = a * WIDTH_THREADS + me, column by column, for every a.

#define BLOCK (WIDTH_3 * COLUMNS)          // the points of the tile with one [a][e][c]
#define BELOW_EXTRA (WIDTH_2 * WIDTH_3)    // the values of x with one [a][e]

// The points that a thread holds in each layer.
INLINE Hold hold_runs(uint me) {
  const Hold hold = {me / WIDTH_3 * BLOCK + me % WIDTH_3, WIDTH_3, COLUMNS, WIDTH_3, WIDTH_THREADS * COLUMNS, true};
  return hold;
}
INLINE Hold hold_strip_extra(uint me) {
  return WIDTH_EXTRA > 1 ? strided(me, POINTS_PER_THREAD, WIDTH_2 * BLOCK, true) : hold_runs(me);
}
INLINE Hold hold_strip_second(uint me) {
  return WIDTH_2 > 1 ? strided(me, POINTS_PER_THREAD, BLOCK, true) : hold_runs(me);
}

// Thread [slot][column][side] takes the last butterfly for the frequencies of its side of that slot.
INLINE Hold hold_rows(uint me) {
  const uint label = frequency_of(me / 2 / COLUMNS), f = me % 2 == 0 ? label : label ? BAND - label : SLOTS;
  const uint row = (f % WIDTH_1 * WIDTH_EXTRA + f / WIDTH_1 % WIDTH_EXTRA) * WIDTH_2 + f / (WIDTH_1 * WIDTH_EXTRA);
  return strided(row * COLUMNS + me / 2 % COLUMNS, POINTS_PER_THREAD, 1, true);
}

// With these radices a warp takes each a. Its barriers hold on to four of seven predicates, which END_AROUND needs.
#define ROWS_SPAN (PTX && !END_AROUND && WIDTH_1 == 8 && WIDTH_2 == 16 ? OPPOSITE_WARPS : WIDTH_THREADS)

INLINE uint rows_at(const Layout layout, uint strip, uint me) {
  return at(layout, me / 2 / COLUMNS, column_of(strip) + me / 2 % COLUMNS, me % 2);
}

// `trig` holds the twiddles that follow the first layer as [a][me], then the second's as [c][d], then the extra
// layer's as [e][c][d].
INLINE void twiddle_runs(T2 *u, const global Root *trig, uint me, const bool inverse) {
  Root w[WIDTH_1];
  FOR(a, WIDTH_1) if (a) w[a] = IS_TABLED(a) ? trig[a * WIDTH_THREADS + me] : CHAINED(w, a);
  FOR_POINTS(n) u[n] = n >= COLUMNS ? twiddle(u[n], w[n / COLUMNS], inverse) : tight(u[n]);
}
INLINE void twiddle_inner(T2 *u, const global Root *trig, const int radix, const int step, const bool inverse) {
  FOR_POINTS(n) {
    if (n % 8 == 0) HOLD_LOADS();
    u[n] = n % radix ? twiddle(u[n], trig[n % radix * step], inverse) : tight(u[n]);
  }
}
INLINE void twiddle_second(T2 *u, const global Root *trig, uint me, const bool inverse) {
  twiddle_inner(u, trig + WIDTH + me % WIDTH_3, WIDTH_2, WIDTH_3, inverse);
}
INLINE void twiddle_extra(T2 *u, const global Root *trig, uint me, const bool inverse) {
  const uint below = me / BLOCK % WIDTH_2 * WIDTH_3 + me % WIDTH_3;
  twiddle_inner(u, trig + WIDTH + BELOW_EXTRA + below, WIDTH_EXTRA, BELOW_EXTRA, inverse);
}

// The twiddles count the upper half of the frequencies so far as negative. Conjugated, those make side 1.
INLINE void conjugate_upper_half(T2 *u, const bool is_tight) {
  FOR_POINTS(n) {
    if (WIDTH_2 > 1 ? n % WIDTH_2 >= WIDTH_2 / 2 : n >= POINTS_PER_THREAD / 2) u[n] = mirrored(u[n], is_tight);
  }
}

// The way forward starts with a butterfly over a for each column, and `width_forward` does the rest.
INLINE void first_butterfly(T2 *column, const bool pin) {
  BUTTERFLIES(column, WIDTH_1, 1, 0, COLUMNS, FORWARD);
  FOR(a, WIDTH_1) if (pin) column[a * COLUMNS] = pinned(column[a * COLUMNS]);
}

INLINE void width_forward(T2 *u, local Cell *cells, global T2 *in, const global Root *trig, uint strip, uint me,
                          bool keep) {
  twiddle_runs(u, trig, me, FORWARD);
#if WIDTH_EXTRA > 1
  exchange(u, cells, hold_runs(me), hold_strip_extra(me), WIDTH_THREADS, WIDTH_THREADS);
  CONSECUTIVE(u, WIDTH_EXTRA, POINTS_PER_THREAD / WIDTH_EXTRA, FORWARD);
  twiddle_extra(u, trig, me, FORWARD);
#endif
  if (WIDTH_2 > 1) exchange(u, cells, hold_strip_extra(me), hold_strip_second(me), WIDTH_THREADS, WIDTH_THREADS);
  CONSECUTIVE(u, WIDTH_2, POINTS_PER_THREAD / WIDTH_2, FORWARD);
  twiddle_second(u, trig, me, FORWARD);
  conjugate_upper_half(u, true);
  exchange(u, cells, hold_strip_second(me), hold_rows(me), ROWS_SPAN, WIDTH_THREADS);
  if (!SM_70 && WIDTH_1 == 16) KEEP_ORDER();  // or a GTX 10 spills
  CONSECUTIVE(u, WIDTH_3, 1, FORWARD);
  const ThreadStart to = thread_start(in, rows_at(layout_in(), strip, me));
  if (keep) FOR_POINTS(d) store_kept(element(to, at(layout_in(), d * SLOTS, 0, 0)), u[d]);
}

INLINE void width_load(T2 *u, const global T2 *out, uint strip, uint me) {
  const ThreadStart from = thread_start(out, rows_at(layout_out(), strip, me));
  FOR_POINTS(d) u[d] = load_kept(element(from, at(layout_out(), d * SLOTS, 0, 0)));
}

INLINE void width_back(T2 *u, local Cell *cells, const global Root *trig, uint me) {
  CONSECUTIVE(u, WIDTH_3, 1, INVERSE);
  exchange(u, cells, hold_rows(me), hold_strip_second(me), ROWS_SPAN, WIDTH_THREADS);
  conjugate_upper_half(u, false);
  twiddle_second(u, trig, me, INVERSE);
  CONSECUTIVE(u, WIDTH_2, POINTS_PER_THREAD / WIDTH_2, INVERSE);
  if (WIDTH_2 > 1) exchange(u, cells, hold_strip_second(me), hold_strip_extra(me), WIDTH_THREADS, WIDTH_THREADS);
#if WIDTH_EXTRA > 1
  twiddle_extra(u, trig, me, INVERSE);
  CONSECUTIVE(u, WIDTH_EXTRA, POINTS_PER_THREAD / WIDTH_EXTRA, INVERSE);
  exchange(u, cells, hold_strip_extra(me), hold_runs(me), WIDTH_THREADS, WIDTH_THREADS);
#endif
  twiddle_runs(u, trig, me, INVERSE);
  INTERLEAVED(u, WIDTH_1, COLUMNS, INVERSE);
  if (ON_GCN) FOR_POINTS(n) u[n] = pinned(u[n]);
  HOLD_LOADS();
}
