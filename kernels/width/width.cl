// The width pass. A work-group takes a strip back from the transform over x, rounds, carries and weights it, and
// transforms it again. `width` does all of that; `leave` and `enter` are its halves, with a register between them.

// The pass reads what came `out` of the middle and writes what goes `in`, which may be one buffer. The twiddles come
// twice, once for each way, or the compiler keeps them all in registers in between.
#define WIDTH_ARGUMENTS \
  global T2 *in, const global T2 *out, const global Root *restrict trig, const global Root *restrict back_trig, \
  SCALE_ARGUMENTS

// What the host reads back after a stretch of work.
typedef struct {
  int roundoff;  // the worst, as `round_run` gives it
  int stalled;   // a group gave up waiting for its carries
} Status;

// A plain look first spares nearly every atomic, and a stale one does no harm. But it is a race, so the portable path
// has one thread speak for its group.
INLINE void note_roundoff(global Status *status, int worst, local Cell *cells, uint me) {
#if PTX || FUSED_CARRY
  if (worst > status->roundoff) atomic_max(&status->roundoff, worst);
#else
  volatile local int *of_group = (volatile local int *)cells;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me == 0) *of_group = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_max(of_group, worst);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me == 0) atomic_max(&status->roundoff, *of_group);
#endif
}

#if !TRIPLING

KERNEL(WIDTH_THREADS) void enter(global Digit *restrict digits, WIDTH_ARGUMENTS) {
  local Cell cells[WIDTH_CELLS];
  const uint me = THREAD(WIDTH_THREADS), strip = get_group_id(0);
  const Scales scales = SCALES(strip);
  Word words[32];
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    FOR(k, RUN) SET_DIGIT(words[a * RUN + k], digits[digit_at(strip, x, k)], scales, x, k);
    weight_run(words + a * RUN, scales, x, FROM_LONG(CARRIES(digits)[carry_into(strip, x)], scales, x));
  }
  width_forward(words, cells, in, trig, strip, me, true);
}

// Leaves factor * product - minus in the register.
KERNEL(WIDTH_THREADS)
void leave(global Digit *restrict digits, const int factor, const int minus, WIDTH_ARGUMENTS, global Status *status) {
  local Cell cells[WIDTH_CELLS];
  const uint me = THREAD(WIDTH_THREADS), strip = get_group_id(0);
  const Scales scales = SCALES(strip);
  Word words[32];
  width_back(words, cells, out, back_trig, strip, me);
  int worst = 0;
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me, place = carry_at(strip, x);
    const Carry carried = round_run(words + a * RUN, scales, x, true, factor, &worst);
    FOR(k, RUN) digits[digit_at(strip, x, k)] = TO_DIGIT(words[a * RUN + k], scales, x, k);
    CARRIES(digits)[place] = TO_LONG(carried, scales, x) - (place == carry_into(0, 0) ? minus : 0);
  }
  note_roundoff(status, worst, cells, me);
}

#endif
#if FUSED_CARRY

// A group hands its carries to the next through slots that hold EMPTY until then, so no fence is needed.
#if CARRY_BITS == 64
typedef long Slot;
#define EMPTY LONG_MIN
#define TO_SLOT TO_LONG
#define FROM_SLOT FROM_LONG
#else
typedef int Slot;
#define EMPTY INT_MIN
#define TO_SLOT TO_INT
#define FROM_SLOT FROM_INT
#endif

// KEEP_CARRIES asks the L2 cache to hold on to the slots, which the points would otherwise push out between uses.
INLINE void empty_slot(volatile global Slot *slot) {
#if KEEP_CARRIES && CARRY_BITS == 32
  ulong policy;
  __asm__("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
  __asm__ volatile("st.relaxed.gpu.global.L2::cache_hint.u32 [%0], %1, %2;"
                   ::"l"(slot), "r"(EMPTY), "l"(policy) : "memory");
#else
  *slot = EMPTY;
#endif
}

// Groups draw their turns from a counter, so the group that one waits for has always started.
INLINE uint draw_turn(volatile global uint *counter, local Cell *cells, uint me) {
  local T *drawn = (local T *)cells;
  if (me == 0) {
    const uint turn = min(atomic_inc(counter), (uint)STRIPS);
    if (turn == STRIPS) *counter = 0;
    *drawn = as_T((uint2)(turn, 0));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint turn = as_uint2(*drawn).x;
  barrier(CLK_LOCAL_MEM_FENCE);
  return turn;
}

// Empties `count` slots, once they are full. OpenCL does not promise that the group which fills them goes on
// meanwhile, so the wait is bounded.
INLINE void take_slots(Slot *taken, const int count, volatile global Slot *slots, int first_x,
                       volatile global Status *status) {
#define SLOT(a) (a ? slots + first_x + a * WIDTH_THREADS : slots + (first_x & (WIDTH - 1)))  // first_x may be -1
#pragma unroll 1
  for (uint tries = 1;; ++tries) {
    bool waiting = false;
    FOR(a, WIDTH_1) if (a < count) {
      taken[a] = *SLOT(a);
      waiting |= taken[a] == EMPTY;
    }
    if (!waiting) break;
    if (tries % 256 == 0 && (tries >= PATIENCE || status->stalled)) {
      status->stalled = 1;
      break;
    }
  }
  FOR(a, WIDTH_1) if (a < count) empty_slot(SLOT(a));
}

// Now and then a tripled carry outgrows 32 bits. It then goes through a wide slot, which costs less than if all did.
#define ESCAPES (TRIPLING && CARRY_BITS == 32)
#define ESCAPED (INT_MIN + 1)
INLINE bool escapes(long carry) { return (ulong)(carry - ESCAPED - 1) >= 2 * (ulong)INT_MAX - 1; }

INLINE long take_wide(volatile global long *slot, volatile global Status *status) {
  long taken;
#pragma unroll 1
  for (uint tries = 0; (taken = *slot) == LONG_MIN && tries < PATIENCE; ++tries) {}
  if (taken == LONG_MIN) status->stalled = 1;
  *slot = LONG_MIN;
  return taken;
}

// A batch of neighbouring strips lies in memory as one stretch for each row of patches, and the strips share those out.
INLINE void prefetch_strip(const global T2 *out, uint strip, uint me) {
  const uint batch = max(128 / (OUT_PAIRS * COLUMNS), max(OUT_COLUMNS / COLUMNS, 1)), place = strip % batch;
  const uint stretches = WIDTH / 2 / OUT_PAIRS, stretch = me * batch + place;
  if (stretch < stretches && strip - place + batch <= STRIPS) {
    const uint first = at(layout_out(), stretch * OUT_PAIRS, (strip - place) * COLUMNS, 0);
    PREFETCH(out + first, 2 * OUT_PAIRS * COLUMNS * batch);
    if (NTT) PREFETCH((const global uint2 *)(out + POINTS) + first, 2 * OUT_PAIRS * COLUMNS * batch);
  }
}

// With OVERLAP, the last groups of each pass fetch what the first of the next will read, as memory is idle by then.
INLINE void prefetch_rows(const global T2 *in, uint pair) {
  if (pair >= min(OVERLAP, WIDTH / 2)) return;
  PREFETCH(in + pair * (2 * ROW_LENGTH), 2 * ROW_LENGTH);
}

// And the first groups set off one by one, so that they do not all load, and then all compute, at the same moment.
INLINE void stagger(uint turn) {
#if OVERLAP
  if (turn < 2 * OVERLAP) __asm__ volatile("nanosleep.u32 %0;" ::"r"(15 * turn));
#endif
}

// There are STRIPS + 1 turns. The first strip's carries come from the last, so on turn 0 it only gives its own,
// and it is done again on the last turn. One more slot tells that turn when it may overwrite what turn 0 reads.
KERNEL(WIDTH_THREADS)
void width(const int minus, WIDTH_ARGUMENTS, global Status *status, volatile global Slot *slots,
           volatile global uint *counter, volatile global long *wide_slots) {
  local Cell cells[WIDTH_CELLS];
  const uint me = THREAD(WIDTH_THREADS), turn = draw_turn(counter, cells, me);
  stagger(turn);
  const bool again = turn == STRIPS;
  const uint strip = again ? 0 : turn;
  const Scales scales = SCALES(strip);
  Word words[32];
  width_back(words, cells, out, back_trig, strip, me);

  // A flipped bit, or a transform that is too small, shows all along a strip. So WATCHED looks at its first runs only.
  int worst = 0, unwatched = 0;
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    const Carry carried = round_run(words + a * RUN, scales, x, TRIPLING, 3, WATCHED && a ? &unwatched : &worst);
    Slot slot = TO_SLOT(carried, scales, x);
    if (ESCAPES && escapes(TO_LONG(carried, scales, x))) {
      if (!again) wide_slots[carry_at(strip, x)] = TO_LONG(carried, scales, x);
      slot = ESCAPED;
    }
    if (!again) (slots + carry_at(strip, me))[a * WIDTH_THREADS] = slot;
  }
  FOR(k, 32) PIN(words[k]);
  if (POOL || WATCHED) note_roundoff(status, worst, cells, me);  // elsewhere the task checks the products themselves
  if (OVERLAP && me == 0) prefetch_rows(in, turn + OVERLAP - STRIPS - 1);
  if (PREFETCH_WIDTH) prefetch_strip(out, turn + PREFETCH_WIDTH, me);

  // Turn 0 goes on with the rest, to no effect: were it to return, compilers would put off half of the rounding.
  Slot carries[WIDTH_1] = {0}, read;
  if (turn) take_slots(carries, WIDTH_1, slots + carry_at(turn - 1, 0), me - again, status);
#if ESCAPES
  bool any_escaped = false;
  FOR(a, WIDTH_1) any_escaped |= carries[a] == ESCAPED;
  if (any_escaped) FOR(a, WIDTH_1) if (carries[a] == ESCAPED) {
    const uint x = a * WIDTH_THREADS + me;
    words[a * RUN] += FROM_LONG(take_wide(wide_slots + carry_into(strip, x), status), scales, x);
    carries[a] = 0;
  }
#endif
  if (strip == 0 && me == 0) {
    if (again) take_slots(&read, 1, slots + carry_at(STRIPS, 0), 0, status);
    else slots[carry_at(STRIPS, 0)] = 0;
    carries[0] -= minus;
  }
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    weight_run(words + a * RUN, scales, x, FROM_SLOT(carries[a], scales, x));
  }
  width_forward(words, cells, in, trig, strip, me, turn);
}

#endif
