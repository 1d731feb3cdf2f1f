// The halves of the width pass as kernels of their own, with a register between them. Every run of squarings starts
// with `enter` and ends with `leave`, and the long carry is `leave` followed by `enter`.

// Raises the status to a thread's worst round-off. A plain load first spares nearly every atomic, and a stale value
// does no harm. But it is a data race, so on the portable path one thread reports for its whole group.
INLINE void note_roundoff(global Status *status, int worst, local AnyCell *cells, uint me) {
  const int roundoff = scaled_roundoff(worst);
#if PTX || FUSED_CARRY
  if (roundoff > status->roundoff) atomic_max(&status->roundoff, roundoff);
#else
  volatile local int *of_group = (volatile local int *)cells;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me == 0) *of_group = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_max(of_group, roundoff);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me == 0) atomic_max(&status->roundoff, *of_group);
#endif
}

// A bank may launch several lanes at once. Each has its own points, register and entry of the log.
#define STRIP (CHECKSUM ? (uint)get_group_id(0) % STRIPS : (uint)get_group_id(0))
#define LANE (CHECKSUM ? (uint)get_group_id(0) / STRIPS : 0)
#define REGISTER_SIZE (WORDS + WORDS / RUN * (uint)(sizeof(long) / sizeof(Digit)))

// Starts a product: weights and transforms the digits of a register.
KERNEL(WIDTH_THREADS) void enter(global Digit *restrict register_digits, CHECKSUM_ARGUMENTS, WIDTH_ARGUMENTS) {
  WIDTH_MEMORY;
  const uint me = THREAD(WIDTH_THREADS), strip = STRIP;
  register_digits += LANE * REGISTER_SIZE;
  in += LANE_OFFSET(LANE);
  const Scales scales = fetch_scales(tables, exponent, near_scales, strip, me);
  if (PTX) barrier(CLK_LOCAL_MEM_FENCE);
  Rounded digits[HELD_WORDS];
  Sums sums = SUMS(checksum_tables, strip);
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    FOR(k, RUN) digits[a * RUN + k] = from_digit(register_digits[digit_at(strip, x, k)], scales, x, k);
    const Carry carry = carry_from_long(CARRIES(register_digits)[carry_into(strip, x)], scales, x);
    add_carry(digits + a * RUN, scales, x, carry, &sums);
  }
  store_parities(in, PARITY_STATE(in), digits, scales, strip, me);
  add_to_log(checksum_log + entry + LANE, total_of(&sums, 1, CARRY_REACH - 1), cells, me);
  Points points;
  FOR(column, COLUMNS) start_column(&points, digits, scales, me, column, false);
  strip_forward(&points, cells, in, tables, strip, me, true);
}

// Ends a product: leaves it in a register, times `factor` and less the bit of `subtract_bit`.
KERNEL(WIDTH_THREADS)
void leave(global Digit *restrict register_digits, const int factor, const uint minus_word, const uint minus_bit,
           CHECKSUM_ARGUMENTS, WIDTH_ARGUMENTS, global Status *status) {
  WIDTH_MEMORY;
  const uint me = THREAD(WIDTH_THREADS), strip = STRIP;
  register_digits += LANE * REGISTER_SIZE;
  out += LANE_OFFSET(LANE);
  Points points;
  load_channel(&points, 0, out, strip, me);
  const Scales scales = fetch_scales(tables, exponent, near_scales, strip, me);
  const Parities parities = load_parities(in, strip, me, false);
  strip_back(&points, cells, out, tables, strip, me);
  int worst = 0;
  Sums sums = SUMS(checksum_tables, strip);
  FOR(a, WIDTH_1) {
    const uint x = a * WIDTH_THREADS + me;
    Rounded digits[RUN];
    Word words[RUN];
    get_run(words, &points, a);
    const Weights of_x = x_weights(scales, x, INVERSE);
    const Carry carry = round_run(digits, words, scales, x, of_x, parities, true, factor, &worst, &sums);
    FOR(k, RUN) {
      const Digit minus = run_of(strip, x) * RUN + k == minus_word ? (Digit)1 << minus_bit : 0;
      register_digits[digit_at(strip, x, k)] = to_digit(digits[k], scales, x, k) - minus;
    }
    CARRIES(register_digits)[carry_at(strip, x)] = carry_to_long(carry, scales, x);
  }
  add_to_log(checksum_log + entry + LANE, total_of(&sums, 1, RUN), cells, me);
  note_roundoff(status, worst, cells, me);
}

#if CHECKSUM
// Sums the words of a register with the weights of each table, into two entries of the log. Each word is read once, so
// that both sums are of the same number.
KERNEL(WIDTH_THREADS)
void sum_words(global Digit *restrict register_digits, CHECKSUM_ARGUMENTS, TABLE_ARGUMENTS) {
  local AnyCell cells[2];
  NEAR_SCALES;
  const uint me = THREAD(WIDTH_THREADS), strip = get_group_id(0);
  const Scales scales = fetch_scales(tables, exponent, near_scales, strip, me);
  if (PTX) barrier(CLK_LOCAL_MEM_FENCE);
  Sums sums[2] = {SUMS(checksum_tables, strip), SUMS(checksum_tables + CHECKSUM_TABLE, strip)};
  sums[1].of_x += segment_of(strip) * (2 * WIDTH);
  for (uint x = me; x < WIDTH; x += WIDTH_THREADS) FOR(k, RUN) {
    const long word = word_at(register_digits, strip, x, k);
    FOR(i, 2) add_weighted(sums + i, scales, x, k, word, LONG);
  }
  FOR(i, 2) add_to_log(checksum_log + entry + i, total_of(sums + i, 0, RUN - 1), cells, me);
}
#endif
