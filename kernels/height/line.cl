// A pair of lines goes through the transform over y, is multiplied point by point, and goes back: see lines.cl.

// The lines that share patches lie together in memory, and each takes an equal part.
INLINE void prefetch_line(const global T2 *in, const global Root *line_trig, uint group) {
  if (group >= HEIGHT_GROUPS) return;
  const Line line = line_of(group, 0);
  const uint place = line.pair % IN_PAIRS;
  PREFETCH(in + at(layout_in(), line.pair - place, line.y, 0) + place * (2 * LINE), 2 * LINE);
  PREFETCH(line_trig + group * TRIG_SIZE, TRIG_SIZE);
}

INLINE void height(HEIGHT_ARGUMENTS, const Operands slots, local Cell *cells, local Root *near_trig,
                   const Operation operation) {
  const uint me = THREAD(HEIGHT_THREADS), group = GROUP, first_d = NTT ? me / 2 % 8 : 0;
  const Line line = line_of(group, me % 2);
  const global Root *trig = line_trig + group * TRIG_SIZE;
  const Hold first = strided(me, HEIGHT_1 * EACH, LAYER1_THREADS, LAYER1_THREADS == HEIGHT_THREADS || me < LAYER1_THREADS);
  const Hold second = strided(me, 16, 16, LAYER2_THREADS == HEIGHT_THREADS || me < LAYER2_THREADS);
  const Hold last = strided(me, 16, 1, LAYER3_THREADS == HEIGHT_THREADS || me < LAYER3_THREADS);
  T2 u[MAX_HELD];

  const bool forward = operation != RESUME;
  const global T2 *from = in + at(layout_in(), line.pair, line.y + me / 2, line.side);
  if (forward && first.busy) FOR(n, HEIGHT_1 * EACH) u[n] = load(from + at(layout_in(), 0, n * LAYER1_THREADS / 2, 0));
  FOR(i, (TRIG_SIZE - 1) / HEIGHT_THREADS + 1) {
    const uint entry = i * HEIGHT_THREADS + me;
    if (PAD && entry < TRIG_SIZE) near_trig[CELLS(entry)] = trig[entry];
  }
  // The second layer rounds the tile up, and what it makes of the cells past the end goes nowhere.
  if (!PTX && me < 16) FOR(n, LAYER2_THREADS - LAYER3_THREADS) cells[CELLS(16 * (LAYER3_THREADS + n)) + me] = 0;

  if (forward) {
    if (first.busy) {
      FOR(n, HEIGHT_1 * EACH) {
        u[n] = flipped(u[n], line.flip, false);
        if (n >= EACH || NTT) u[n] = twiddle(u[n], trig[TRIG_FIRST + n / EACH * FIRST_DS + first_d], FORWARD);
      }
      INTERLEAVED(u, HEIGHT_1, EACH, FORWARD);
    }
    exchange(u, cells, first, second, HEIGHT_THREADS, HEIGHT_THREADS);
    if (!PTX && operation != KEEP) barrier(CLK_GLOBAL_MEM_FENCE);  // a `copy` has read where the other side writes
    // Spectra on their way in would push the line out of the cache again.
    if (PREFETCH_HEIGHT && operation != MULTIPLY && me == 0) prefetch_line(in, line_trig, group + PREFETCH_HEIGHT);

    if (second.busy) {
      FOR(n, 16) u[n] = n % HEIGHT_2 ? twiddle(u[n], TRIG(me / 16 * 16, n), FORWARD) : tight(u[n]);
      CONSECUTIVE(u, HEIGHT_2, 16 / HEIGHT_2, FORWARD);
    }
    exchange(u, cells, second, last, 16, HEIGHT_THREADS);
  } else if (PAD) {
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  if (last.busy) {
#define LAST_ROOT(table, d) mul((table)[(d) * LAYER3_THREADS + me], TRIG(0, TRIG_LAST + (d)))
#define LAST_ROOTS(table) \
  FOR(d, 8) if (d) w[d] = !IS_TABLED(d) ? CHAINED(w, d) : NTT ? (table)[d * LAYER3_THREADS + me] : LAST_ROOT(table, d)
    Root w[8];
    if (forward) {
      LAST_ROOTS(last_trig);
      FOR(n, 16) u[n] = n >= 2 ? twiddle(u[n], w[n / 2], FORWARD) : tight(u[n]);
      INTERLEAVED(u, 8, 2, FORWARD);
    }
    if (operation == SQUARE) square_pairs(u, NTT ? LAST_ROOT(last_trig, 1) : w[1]);
    else meet_spectra(u, LAST_ROOT(last_trig, SPECTRA_ROOT), slots, me, operation);
    if (operation != KEEP) {
      // Registers are better spent on spectra, or on integers, so there the twiddles are read again. For integers
      // an offset of zero that the compiler cannot see does that with fewer spills.
      if (!NTT && operation == MULTIPLY) FORGET(last_trig);
      if (operation != SQUARE || NTT) LAST_ROOTS(last_trig + (HAS_BACK ? 8 * LAYER3_THREADS : NTT ? get_group_id(1) : 0));
      INTERLEAVED(u, 8, 2, INVERSE);
      FOR(n, 16) u[n] = n >= 2 ? twiddle(u[n], w[n / 2], INVERSE) : tight(u[n]);
    }
  }
  if (operation == KEEP) return;
  exchange(u, cells, last, second, 16, HEIGHT_THREADS);

  if (second.busy) {
    CONSECUTIVE(u, HEIGHT_2, 16 / HEIGHT_2, INVERSE);
    FOR(n, 16) u[n] = n % HEIGHT_2 ? twiddle(u[n], TRIG(me / 16 * 16, TRIG_BACK + n), INVERSE) : tight(u[n]);
  }
  exchange(u, cells, second, first, HEIGHT_THREADS, HEIGHT_THREADS);

  if (!first.busy || line.copy) return;
  INTERLEAVED(u, HEIGHT_1, EACH, INVERSE);
  global T2 *to = out + at(layout_out(), line.pair, line.y + me / 2, line.side);
  FOR(n, HEIGHT_1 * EACH) {
    if (n >= EACH || NTT) u[n] = twiddle(u[n], TRIG(TRIG_BACK + TRIG_FIRST + n / EACH * FIRST_DS, first_d), INVERSE);
    store(to + at(layout_out(), 0, n * LAYER1_THREADS / 2, 0), flipped(u[n], line.flip, true));
  }
}
