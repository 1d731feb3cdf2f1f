// The transform over x of a strip, which a work-group of the width pass takes back and then forward.
//
// With x = (a * WIDTH_2 + c) * 16 + d, the layers run over a, c and d, and the tile is indexed [a][c][column][d].
// Between the halves a thread holds the runs of x = a * WIDTH_THREADS + me, column by column, for every a.

#define WIDTH_THREADS (WIDTH_2 * 16)
#define WIDTH_CELLS CELLS(WIDTH * COLUMNS)
#define WIDTH_TRIG (WIDTH + WIDTH_THREADS)

INLINE Hold hold_runs(uint me) {
  const Hold hold = {me / 16 * (16 * COLUMNS) + me % 16, 16, COLUMNS, 16, WIDTH_THREADS * COLUMNS, true};
  return hold;
}
INLINE Hold hold_between(uint me) { return WIDTH_2 > 1 ? strided(me, 16, 16 * COLUMNS, true) : hold_runs(me); }

// Thread [slot][column][side] takes the last butterfly for the frequencies of its side of that slot.
INLINE Hold hold_rows(uint me) {
  const uint label = frequency_of(me / 2 / COLUMNS), f = me % 2 == 0 ? label : label ? BAND - label : SLOTS;
  return strided((f % WIDTH_1 * WIDTH_2 + f / WIDTH_1) * COLUMNS + me / 2 % COLUMNS, 16, 1, true);
}
#define ROWS_SPAN (PTX && WIDTH_1 == 8 && WIDTH_2 == 16 ? OPPOSITE_WARPS : WIDTH_THREADS)  // there, a warp for each a
INLINE uint rows_at(const Layout layout, uint strip, uint me) {
  return at(layout, me / 2 / COLUMNS, strip * COLUMNS + me / 2 % COLUMNS, me % 2);
}

// `trig` holds the twiddles between the first two layers, [a][me], then between the last two, [c][d].
INLINE void twiddle_runs(T2 *u, const global Root *trig, uint me, const bool inverse) {
  Root w[WIDTH_1];
  FOR(a, WIDTH_1) if (a) w[a] = IS_TABLED(a) ? trig[a * WIDTH_THREADS + me] : CHAINED(w, a);
  FOR(n, 16) u[n] = n >= COLUMNS ? twiddle(u[n], w[n / COLUMNS], inverse) : tight(u[n]);
}
INLINE void twiddle_between(T2 *u, const global Root *trig, uint me, const bool inverse) {
  FOR(n, 16) u[n] = n % WIDTH_2 ? twiddle(u[n], trig[WIDTH + n % WIDTH_2 * 16 + me % 16], inverse) : tight(u[n]);
}

// The twiddles count the upper half of the frequencies so far as negative. Conjugated, those make side 1.
INLINE void conjugate_upper_half(T2 *u, const bool is_tight) {
  FOR(n, 16) if (WIDTH_2 > 1 ? n % WIDTH_2 >= WIDTH_2 / 2 : n >= 8) u[n] = mirrored(u[n], is_tight);
}

INLINE void width_forward(T *words, local Cell *cells, global T2 *in, const global Root *trig, uint strip, uint me,
                          bool keep) {
  T2 u[16];
  FOR(n, 16) u[n] = (T2)(words[2 * n], words[2 * n + 1]);
  INTERLEAVED(u, WIDTH_1, COLUMNS, FORWARD);
  twiddle_runs(u, trig, me, FORWARD);
  if (WIDTH_2 > 1) exchange(u, cells, hold_runs(me), hold_between(me), WIDTH_THREADS, WIDTH_THREADS);
  CONSECUTIVE(u, WIDTH_2, 16 / WIDTH_2, FORWARD);
  twiddle_between(u, trig, me, FORWARD);
  conjugate_upper_half(u, true);
  exchange(u, cells, hold_between(me), hold_rows(me), ROWS_SPAN, WIDTH_THREADS);
  CONSECUTIVE(u, 16, 1, FORWARD);
  in += rows_at(layout_in(), strip, me);
  if (keep) FOR(d, 16) store(in + at(layout_in(), d * SLOTS, 0, 0), u[d]);
}

INLINE void width_back(T *words, local Cell *cells, const global T2 *out, const global Root *trig, uint strip,
                       uint me) {
  T2 u[16];
  out += rows_at(layout_out(), strip, me);
  FOR(d, 16) u[d] = load(out + at(layout_out(), d * SLOTS, 0, 0));
  CONSECUTIVE(u, 16, 1, INVERSE);
  exchange(u, cells, hold_rows(me), hold_between(me), ROWS_SPAN, WIDTH_THREADS);
  conjugate_upper_half(u, false);
  twiddle_between(u, trig, me, INVERSE);
  CONSECUTIVE(u, WIDTH_2, 16 / WIDTH_2, INVERSE);
  if (WIDTH_2 > 1) exchange(u, cells, hold_between(me), hold_runs(me), WIDTH_THREADS, WIDTH_THREADS);
  twiddle_runs(u, trig, me, INVERSE);
  INTERLEAVED(u, WIDTH_1, COLUMNS, INVERSE);
  FOR(n, 16) {
    words[2 * n] = u[n].x;
    words[2 * n + 1] = u[n].y;
  }
}
