// The whole width pass in one work-group, which hands its carries to the next and waits for its own.
#if FUSED_CARRY

// A group hands its carries to the next through slots that hold EMPTY until then, so no fence is needed.
#if SLOT_BITS == 64
typedef long Slot;
#define EMPTY LONG_MIN
#define TO_SLOT carry_to_long
#define FROM_SLOT carry_from_long
#define SLOT_TYPE "b64"
#define SLOT_READ "l"
#define SLOT_WRITTEN "=l"
#else
typedef int Slot;
#define EMPTY INT_MIN
#define TO_SLOT carry_to_int
#define FROM_SLOT carry_from_int
#define SLOT_TYPE "b32"
#define SLOT_READ "r"
#define SLOT_WRITTEN "=r"
#endif

// AMD's compiler ends each volatile access before it starts the next, but lets relaxed atomic ones overlap. NVIDIA's
// cannot build those, so only a CPU can test them in AMD's place.
#if ON_AMD || (ON_GCN && ON_CPU)
INLINE Slot read_slot(volatile global Slot *slot) { return __atomic_load_n(slot, __ATOMIC_RELAXED); }
INLINE void write_slot(volatile global Slot *slot, Slot value) { __atomic_store_n(slot, value, __ATOMIC_RELAXED); }
#else
INLINE Slot read_slot(volatile global Slot *slot) { return *slot; }
INLINE void write_slot(volatile global Slot *slot, Slot value) { *slot = value; }
#endif

// Returns what a slot holds, and empties it in the same step. The ring depends on that: once the value is here, the
// slot is known to be empty. KEEP_CARRIES asks the L2 cache to hold on to the slot, as the points would push it out.
#define SWAPS (KEEP_CARRIES || CARRY_RING)
#if SWAPS
INLINE Slot swap_slot(volatile global Slot *slot) {
  Slot taken;
#if KEEP_CARRIES
  ulong policy;
  __asm__("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
  __asm__ volatile("atom.global.exch.L2::cache_hint." SLOT_TYPE " %0, [%1], %2, %3;"
                   : SLOT_WRITTEN(taken) : "l"(slot), SLOT_READ(EMPTY), "l"(policy) : "memory");
#elif SLOT_BITS == 64  // OpenCL 1.2 has no such atomic, so the host allows it only with PTX
  __asm__ volatile("atom.global.exch.b64 %0, [%1], %2;" : "=l"(taken) : "l"(slot), "l"(EMPTY) : "memory");
#else
  taken = atomic_xchg(slot, EMPTY);
#endif
  return taken;
}
#endif

// Returns this group's place in the launch. Groups draw it from a counter, so the one that each waits for has started.
// NVIDIA's cards start groups in the order of their numbers, so there the host may spare them that.
INLINE uint draw_turn(volatile global uint *counter, local AnyCell *cells, uint me) {
  if (!DRAWS_TURNS) return get_group_id(0);
  local uint *drawn = (local uint *)cells;
  if (me == 0) {
    const uint turn = min(atomic_inc(counter), (uint)(WARM_UP + STRIPS));
    if (turn == WARM_UP + STRIPS) *counter = 0;
    *drawn = turn;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint turn = *drawn;
  barrier(CLK_LOCAL_MEM_FENCE);
  return turn;
}

// Returns true if the wait is to end: after about MAX_LOADS loads, at `loads` for each try, or once any group has given
// up. OpenCL does not promise that one group goes on while another waits for it.
INLINE bool gives_up(uint tries, const int loads, volatile global Status *status) {
  if (tries % 256 || (tries < MAX_LOADS / loads && !status->stalled)) return false;
  status->stalled = 1;
  return true;
}

// Waits until `count` slots are full, reads them and empties them.
INLINE void take_slots(Slot *taken, const int count, volatile global Slot *slots, int first_x,
                       volatile global Status *status) {
#define SLOT(a) (a ? slots + first_x + a * WIDTH_THREADS : slots + (first_x & (WIDTH - 1)))  // first_x may be -1
  FOR(a, WIDTH_1) if (a < count) taken[a] = EMPTY;
#pragma unroll 1
  for (uint tries = 1;; ++tries) {
    bool waiting = false;
#if SWAPS  // EMPTY is the least value. A branch round each full slot would cost more than to swap it again
    FOR(a, WIDTH_1) if (a < count) taken[a] = max(taken[a], swap_slot(SLOT(a)));
#else
    FOR(a, WIDTH_1) if (a < count) taken[a] = read_slot(SLOT(a));
#endif
    FOR(a, WIDTH_1) if (a < count) waiting |= taken[a] == EMPTY;
    if (!waiting || gives_up(tries, count, status)) break;
  }
  if (!SWAPS) FOR(a, WIDTH_1) if (a < count) write_slot(SLOT(a), EMPTY);
}

// With CARRY_RING, strips that are so many apart use the same slots, which are then few enough to stay in the L2 cache.
// Each group ends by writing its turn to a flag, and the flags too are used round a ring.
#define IN_RING(n) (CARRY_RING ? (n) % max(CARRY_RING, 1) : (n))
#define SLOTS_OF(strip) (slots + carry_at(IN_RING(strip), 0))
#define DONE(turn) slots[carry_at(STRIPS, 1 + IN_RING(turn))]

// Waits for the two groups that last emptied the slots which this turn will read and write. Both have started.
INLINE void wait_for_ring(volatile global Slot *slots, uint turn, volatile global Status *status) {
  if (!CARRY_RING || turn < CARRY_RING) return;
#pragma unroll 1
  for (uint tries = 1; (DONE(turn) != turn - CARRY_RING) | (DONE(turn + 1) != turn + 1 - CARRY_RING); ++tries) {
    if (gives_up(tries, 2, status)) break;
  }
}

// Now and then a carry outgrows its slot. It then goes through a wide slot, which costs less than if all did.
#define ESCAPES (SLOT_BITS == 32 && (TRIPLING || CARRY_BITS == 64))
#define ESCAPED (INT_MIN + 1)
INLINE bool escapes(long carry) { return (ulong)(carry - ESCAPED - 1) >= 2 * (ulong)INT_MAX - 1; }

INLINE long take_wide(volatile global long *slot, volatile global Status *status) {
  long taken;
#pragma unroll 1
  for (uint tries = 0; (taken = *slot) == LONG_MIN && tries < MAX_LOADS; ++tries) {}
  if (taken == LONG_MIN) status->stalled = 1;
  *slot = LONG_MIN;
  return taken;
}

// With OVERLAP, the last groups of each pass fetch what the first of the next will read, as memory is idle by then.
INLINE void prefetch_rows(const global uchar *in, uint pair) {
  if (pair >= min(OVERLAP, WIDTH / 2)) return;
#define PREFETCH_ROWS(name, index, offset) \
  if (index == 0) PREFETCH(SECTION(T2_##name, in, offset, POINTS) + pair * (2 * ROW_LENGTH), 2 * ROW_LENGTH);
  CHANNELS(PREFETCH_ROWS)
}

// With OVERLAP, the first groups also start one by one, so that they do not all load, and then all compute, at once.
INLINE void stagger(uint turn) {
#if OVERLAP
  if (turn < 2 * OVERLAP) __asm__ volatile("nanosleep.u32 %0;" ::"r"(15 * turn));
#endif
}

// Subtracts 2^bit from the digit of that word, if this thread holds it. The word WORDS stands for none.
INLINE void subtract_bit(Rounded *digits, const Scales scales, uint strip, uint me, uint word, uint bit) {
  const uint x = x_of_word(word), k = word % RUN;
  if (word < WORDS && strip_of_word(word) == strip && x % WIDTH_THREADS == me) {
    const Rounded power = from_digit((Digit)1 << bit, scales, x, k);
    FOR(n, HELD_WORDS) digits[n] -= n == x / WIDTH_THREADS * RUN + k ? power : 0;
  }
}

// Returns the thread's number so that, where registers are short, the compiler works out again what follows from it.
// NVIDIA's assembler needs a zero that it cannot see for that, and each call takes it from another `dimension`.
INLINE uint me_again(uint me, const int dimension) {
  const bool is_short = !SM_70 || ESCAPES || (CHANNEL_COUNT == 3 && CARRY_RING);
  if (PTX && is_short) return (get_local_id(0) + get_group_id(dimension)) % WIDTH_THREADS;
  return ON_GCN ? THREAD(WIDTH_THREADS) : me;
}

// Loads the part from x of the unweights, for the run of x and this thread's next ones. One by one, AMD's cards would
// wait for memory in each run.
#define RUNS_AT_ONCE (!AMD_FORMS ? 1 : WIDTH_1 < 8 ? WIDTH_1 : 8)
INLINE void load_unweights(Weights *unweights, const Scales scales, uint x) {
  FOR(i, RUNS_AT_ONCE) unweights[i] = x_weights(scales, x + i * WIDTH_THREADS, INVERSE);
  HOLD_LOADS();
#if ON_AMD
#define PIN_WEIGHT(name, index, offset) FOR(i, RUNS_AT_ONCE) PIN_AS("+v", unweights[i].name);
  CHANNELS(PIN_WEIGHT)
#endif
}

#define HAND_OVER_ARGUMENTS global Status *status, volatile global Slot *slots, volatile global long *wide_slots

// Does one work-group's part of the pass. It multiplies by `factor` only with TRIPLING.
//
// There are STRIPS + 1 turns. The first strip's carries come from the last, so on turn 0 it only gives its own,
// and it is done again on the last turn. One more slot tells that turn when it may overwrite what turn 0 reads.
//
// WARM_UP groups come before those, with turns below 0. The last pass has pushed this one's code out of the caches, and
// the first groups would all wait for it. So these do turn 0 from the rounding on, or from after it, and store nothing.
INLINE void width_turn(int signed_turn, int factor, uint minus_word, uint minus_bit, CHECKSUM_ARGUMENTS,
                       WIDTH_ARGUMENTS, HAND_OVER_ARGUMENTS, local AnyCell *cells, local StripScales *near_scales) {
  uint me = THREAD(WIDTH_THREADS);
  const bool warms_up = WARM_UP && signed_turn < 0;
  const uint turn = warms_up ? 0 : signed_turn;
  stagger(turn);
  const bool again = turn == STRIPS, gives = !again && !warms_up;
  const uint strip = again ? 0 : turn;
  Points points = {0};
  load_channel(&points, 0, out, strip, me);
  const Scales scales = fetch_scales(tables, exponent, near_scales, strip, me);
  const Parities parities = load_parities(in, strip, me, true);
  prefetch_sums(checksum_tables, strip, me);
  if (me == 0) wait_for_ring(slots, turn, status);  // the barriers in `strip_back` hold the other threads
  if (!warms_up) strip_back(&points, cells, out, tables, strip, me);

  Rounded digits[HELD_WORDS] = {0};
  Weights unweights[RUNS_AT_ONCE];
  int ignored = 0;  // only `leave` measures the round-off
  Sums sums = SUMS(checksum_tables, strip);
  if (!warms_up || signed_turn % 2) FOR(a, WIDTH_1) {
    if (ON_GCN && COLUMNS == 1) me = THREAD(WIDTH_THREADS);  // as in `me_again`, for so many runs
    const uint x = a * WIDTH_THREADS + me;
    Word words[RUN];
    get_run(words, &points, a);
    if (a % RUNS_AT_ONCE == 0) load_unweights(unweights, scales, x);
    const Carry carry = round_run(digits + a * RUN, words, scales, x, unweights[a % RUNS_AT_ONCE], parities, TRIPLING,
                                  factor, &ignored, &sums);
    FOR(k, RUN) PIN(digits[a * RUN + k]);
    Slot slot = TO_SLOT(carry, scales, x);
    if (ESCAPES && escapes(carry_to_long(carry, scales, x))) {
      if (gives) (wide_slots + carry_at(strip, me))[a * WIDTH_THREADS] = carry_to_long(carry, scales, x);
      slot = ESCAPED;
    }
    if (gives) write_slot(SLOTS_OF(strip) + me + a * WIDTH_THREADS, slot);
  }
  long total = total_of(&sums, CARRY_REACH, RUN);  // now, so that these sums give up their registers
  if (CHECKSUM) PIN_AS("+l", total);
  if (SUBTRACTION) subtract_bit(digits, scales, strip, me, minus_word, minus_bit);
  if (OVERLAP && me == 0) prefetch_rows(in, turn + OVERLAP - STRIPS - 1);
  if (PREFETCH_WIDTH) prefetch_strip(out, turn + PREFETCH_WIDTH, me);

  me = me_again(me, 1);

  // A column that no carry reaches goes ahead while the carries are on their way. Three channels would spill if
  // they had to finish it here.
  FOR(column, COLUMNS) {
    if (2 * column >= CARRY_REACH) start_column(&points, digits, scales, me, column, CHANNEL_COUNT < 3);
  }

  // Turn 0 goes on with the rest, to no effect: were it to return, compilers would put off half of the rounding.
  Slot taken[WIDTH_1] = {0}, read;
  const bool starts_segment = SEGMENTS > 1 ? turn % SEGMENT_STRIPS == 0 : again;
  if (turn) take_slots(taken, WIDTH_1, SLOTS_OF(turn - 1), me - starts_segment, status);
  if (RARELY(strip == 0 && me == 0 && !warms_up)) {
    if (again) take_slots(&read, 1, slots + carry_at(STRIPS, 0), 0, status);
    else slots[carry_at(STRIPS, 0)] = 0;
  }
#if ESCAPES
  bool any_escaped = false;
  FOR(a, WIDTH_1) any_escaped |= taken[a] == ESCAPED;
  if (RARELY(any_escaped)) FOR(a, WIDTH_1) if (taken[a] == ESCAPED) {
    const uint x = a * WIDTH_THREADS + me;
    const long wide = take_wide(wide_slots + carry_into(strip, x), status);
    add_carry(digits + a * RUN, scales, x, carry_from_long(wide, scales, x), &sums);
    taken[a] = 0;
  }
#endif
  me = me_again(me, 2);
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    add_carry(digits + a * RUN, scales, x, FROM_SLOT(taken[a], scales, x), &sums);
  }
  if (turn) store_parities(in, parities.state, digits, scales, strip, me);
  add_to_log(checksum_log + entry, turn ? total + total_of(&sums, 1, CARRY_REACH - 1) : 0, cells, me);
  FOR(column, COLUMNS) if (2 * column < CARRY_REACH) start_column(&points, digits, scales, me, column, false);
  // A GTX 10 has no register to keep the strip's address in, nor has an RTX 50 beside 16 runs in two channels.
  const bool is_short = PTX && (!SM_70 || (WIDTH_1 == 16 && MODULAR && ESCAPES));
  const uint strip_again = strip + (is_short ? get_group_id(1) : 0);
  strip_forward(&points, cells, in, tables, strip_again, THREAD_AGAIN(WIDTH_THREADS), turn);
  if (CARRY_RING && me == 0 && !warms_up) DONE(turn) = turn;
}

#if !JOINED
KERNEL(WIDTH_THREADS)
void width(const uint minus_word, const uint minus_bit, CHECKSUM_ARGUMENTS, WIDTH_ARGUMENTS, HAND_OVER_ARGUMENTS,
           volatile global uint *counter) {
  WIDTH_MEMORY;
  const int turn = (int)draw_turn(counter, cells, THREAD(WIDTH_THREADS)) - WARM_UP;
  width_turn(turn, 3, minus_word, minus_bit, entry, checksum_log, checksum_tables, in, out, tables, exponent, status,
             slots, wide_slots, cells, near_scales);
}
#endif

#endif
