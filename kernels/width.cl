// The width pass. A work-group takes a strip back from the transform over x, rounds, carries and weights it, and
// transforms it again. `width` does all of that; `leave` and `enter` are its halves, with a register between them.
//
// With x = (a * WIDTH_2 + c) * 16 + d, the layers run over a, c and d, and the tile is indexed [a][c][column][d].
// Between the halves a thread holds the runs of x = a * WIDTH_THREADS + me, column by column, for every a.

#define WIDTH_THREADS (WIDTH_2 * 16)
#define WIDTH_CELLS CELLS(WIDTH * COLUMNS)

INLINE Hold hold_runs(uint me) {
  const Hold hold = {me / 16 * (16 * COLUMNS) + me % 16, 16, COLUMNS, 16, WIDTH_THREADS * COLUMNS, true};
  return hold;
}
INLINE Hold hold_between(uint me) { return WIDTH_2 > 1 ? strided(me, 16, 16 * COLUMNS, true) : hold_runs(me); }
INLINE Hold hold_rows(uint me) { return strided(me, 16, 1, true); }

// `trig` holds the twiddles between the first two layers, [a][me], then between the last two, [c][d].
INLINE void twiddle_runs(T2 *u, const global T2 *trig, uint me) {
  FOR(n, 16) if (n >= COLUMNS) u[n] = mul(u[n], trig[n / COLUMNS * WIDTH_THREADS + me]);
}
INLINE void twiddle_between(T2 *u, const global T2 *trig, uint me) {
  FOR(n, 16) if (n % WIDTH_2) u[n] = mul(u[n], trig[WIDTH + n % WIDTH_2 * 16 + me % 16]);
}

INLINE global T2 *rows_of(global T2 *data, uint strip, uint me) {
  return data + at(me / COLUMNS, strip * COLUMNS + me % COLUMNS);
}

INLINE void width_forward(double *words, local Cell *cells, global T2 *rows, const global T2 *trig, uint me, bool keep) {
  T2 u[16];
  FOR(n, 16) u[n] = (T2)(words[2 * n], words[2 * n + 1]);
  INTERLEAVED(u, WIDTH_1, COLUMNS, FORWARD);
  twiddle_runs(u, trig, me);
  if (WIDTH_2 > 1) exchange(u, cells, hold_runs(me), hold_between(me), WIDTH_THREADS, WIDTH_THREADS);
  CONSECUTIVE(u, WIDTH_2, 16 / WIDTH_2, FORWARD);
  twiddle_between(u, trig, me);
  exchange(u, cells, hold_between(me), hold_rows(me), 16 * COLUMNS, WIDTH_THREADS);
  CONSECUTIVE(u, 16, 1, FORWARD);
  if (keep) FOR(d, 16) store(rows + d * (WIDTH / 16 * ROW_LENGTH), u[d]);
}

INLINE void width_back(double *words, local Cell *cells, const global T2 *rows, const global T2 *trig, uint me) {
  // The conjugates have a table of their own, or the compiler keeps every twiddle in registers for the way forward.
  trig += WIDTH + WIDTH_THREADS;
  T2 u[16];
  FOR(d, 16) u[d] = load(rows + d * (WIDTH / 16 * ROW_LENGTH));
  CONSECUTIVE(u, 16, 1, INVERSE);
  exchange(u, cells, hold_rows(me), hold_between(me), 16 * COLUMNS, WIDTH_THREADS);
  twiddle_between(u, trig, me);
  CONSECUTIVE(u, WIDTH_2, 16 / WIDTH_2, INVERSE);
  if (WIDTH_2 > 1) exchange(u, cells, hold_between(me), hold_runs(me), WIDTH_THREADS, WIDTH_THREADS);
  twiddle_runs(u, trig, me);
  INTERLEAVED(u, WIDTH_1, COLUMNS, INVERSE);
  FOR(n, 16) {
    words[2 * n] = u[n].x;
    words[2 * n + 1] = u[n].y;
  }
}

#define WIDTH_ARGUMENTS global T2 *restrict data, const global T2 *restrict trig, SCALE_ARGUMENTS

// What the host reads back after a stretch of work.
typedef struct {
  int roundoff;  // the high half of the worst
  int stalled;   // a group gave up waiting for its carries
} Status;

KERNEL(WIDTH_THREADS) void enter(global int *restrict digits, WIDTH_ARGUMENTS) {
  local Cell cells[WIDTH_CELLS];
  const uint me = get_local_id(0), strip = get_group_id(0);
  const Scales scales = SCALES(strip);
  double words[32];
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    FOR(k, RUN) words[a * RUN + k] = from_int(digits[digit_at(strip, x, k)], rounder(scales, x, k));
    weight_run(words + a * RUN, scales, x, from_long(CARRIES(digits)[carry_into(strip, x)], rounder(scales, x, 0)));
  }
  width_forward(words, cells, rows_of(data, strip, me), trig, me, true);
}

// Leaves factor * product - minus in the register.
KERNEL(WIDTH_THREADS)
void leave(global int *restrict digits, const double factor, const int minus, WIDTH_ARGUMENTS, global Status *status) {
  local Cell cells[WIDTH_CELLS];
  const uint me = get_local_id(0), strip = get_group_id(0);
  const Scales scales = SCALES(strip);
  double words[32];
  width_back(words, cells, rows_of(data, strip, me), trig, me);
  int worst = 0;
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me, place = carry_at(strip, x);
    const double carried = round_run(words + a * RUN, scales, x, true, factor, &worst);
    FOR(k, RUN) digits[digit_at(strip, x, k)] = int_in(words[a * RUN + k] + rounder(scales, x, k));
    CARRIES(digits)[place] = long_in(carried, rounder(scales, x, RUN)) - (place == carry_into(0, 0) ? minus : 0);
  }
  if (worst > status->roundoff) atomic_max(&status->roundoff, worst);
}

#if FUSED_CARRY

// A group hands its carries to the next through slots that hold EMPTY until then, so no fence is needed.
#if CARRY_BITS == 64
typedef long Slot;
#define EMPTY LONG_MIN
#define TO_SLOT(carried, unit) long_in(carried, unit)
#define FROM_SLOT from_long
#else
typedef int Slot;
#define EMPTY INT_MIN
#define TO_SLOT(carried, unit) int_in(carried)
#define FROM_SLOT from_int
#endif

// Groups draw their turns from a counter, so the group that one waits for has always started.
INLINE uint draw_turn(volatile global uint *counter, local Cell *cells, uint me) {
  local double *drawn = (local double *)cells;
  if (me == 0) {
    const uint turn = min(atomic_inc(counter), (uint)STRIPS);
    if (turn == STRIPS) *counter = 0;
    *drawn = as_double((uint2)(turn, 0));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint turn = as_uint2(*drawn).x;
  barrier(CLK_LOCAL_MEM_FENCE);
  return turn;
}

// OpenCL does not promise that the other group goes on meanwhile, so the wait is bounded.
INLINE void await_carries(Slot *carries, volatile global Slot *slots, uint first_x, volatile global Status *status) {
  for (uint tries = 1;; ++tries) {
    bool waiting = false;
    FOR(a, WIDTH_1) {
      carries[a] = slots[(a * WIDTH_THREADS + first_x) % WIDTH];
      waiting |= carries[a] == EMPTY;
    }
    if (!waiting) break;
    if (tries % 256 == 0 && (tries >= PATIENCE || status->stalled)) {
      status->stalled = 1;
      break;
    }
  }
  FOR(a, WIDTH_1) slots[(a * WIDTH_THREADS + first_x) % WIDTH] = EMPTY;
}

// There are STRIPS + 1 groups. The first strip's carries come from the last, so on turn 0 it only gives its own,
// and it is done again on the last turn.
KERNEL(WIDTH_THREADS)
void width(const int minus, WIDTH_ARGUMENTS, global Status *status, volatile global Slot *slots,
           volatile global uint *counter) {
  local Cell cells[WIDTH_CELLS];
  const uint me = get_local_id(0), turn = draw_turn(counter, cells, me);
  const bool again = turn == STRIPS;
  const uint strip = again ? 0 : turn;
  const Scales scales = SCALES(strip);
  global T2 *rows = rows_of(data, strip, me);
  double words[32];
  width_back(words, cells, rows, trig, me);

  int unmeasured = 0;
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    const double carried = round_run(words + a * RUN, scales, x, false, 1, &unmeasured);
    if (!again) slots[carry_at(strip, x)] = TO_SLOT(carried, rounder(scales, x, RUN));
  }

  // Turn 0 could return here, but compilers then move half of the rounding past the wait, and run out of registers.
  Slot carries[WIDTH_1] = {0};
  if (turn) await_carries(carries, slots + carry_at(turn - 1, 0), me - again, status);
  if (again && me == 0) carries[0] -= minus;
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    weight_run(words + a * RUN, scales, x, FROM_SLOT(carries[a], rounder(scales, x, 0)));
  }
  width_forward(words, cells, rows, trig, me, turn);
}

#endif
