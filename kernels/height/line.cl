// Takes a pair of lines through the transform over y in one channel, multiplies it point by point, and takes it back.
// lines.cl has the indices.

// The lines that share patches lie together in memory, and each fetches an equal part.
INLINE void prefetch_line(const global T2 *in, const global Root *line_trig, uint group) {
  if (group >= HEIGHT_GROUPS) return;
  const Line line = line_of(group, 0);
  const uint place = line.pair % IN_PAIRS;
  PREFETCH(in + at(layout_in(), line.pair - place, line.y, 0) + place * (2 * LINE), 2 * LINE);
  PREFETCH(line_trig + group * TRIG_SIZE, TRIG_SIZE);
}

// Bin n of this thread in a slot. A stored spectrum is the words' own DFT, so that products go bin by bin.
#define BIN(slot, n) (tile + slots.slot * (TILE_BYTES / CHANNEL_BYTES) + me + (n) * LAYER3_THREADS)

INLINE void multiply_by_spectra(T2 *u, const global T2 *tile, const Operands slots, uint me) {
  if (BANK && slots.less != NONE) {
    FOR_POINTS(n) u[n] = bin_product(u[n], difference(load(BIN(factor, n)), load(BIN(less, n))));
  } else if (slots.factor != NONE) {
    FOR_POINTS(n) u[n] = bin_product(u[n], load(BIN(factor, n)));
  } else if (BANK) {
    FOR_POINTS(n) u[n] = as_product(u[n]);
  }
}

// The last layer's twiddle for d is a factor for the thread times one for the group. An earlier layer may have applied
// the group's.
#define LAST_IS_SHARED (LAYER1_DS * EXTRA_DS * LAYER2_DS > 1)
#define WHOLE_ROOT(table, back, d) mul((table)[(d) * LAYER3_THREADS + me], TRIG(0, (back) + TRIG_LAST + (d)))
#define TABLED_ROOT(table, d) (LAST_IS_SHARED ? (table)[(d) * LAYER3_THREADS + me] : WHOLE_ROOT(table, 0, d))
#define LAST_ROOT(table, d) if (d) w[d] = IS_TABLED(d) ? TABLED_ROOT(table, d) : CHAINED(w, d)

#define BLOCK_OF(n) ((n) / POINTS_PER_THREAD * POINTS_PER_THREAD)

// The first layer's point n: where it lies, whether it has a twiddle, and that twiddle's entry in its table.
// With segments, input a of a butterfly is the one whose segment and i are the two remainders of a.
#define INPUT(n) ((n) / LAYER1_BUTTERFLIES)
#define FIRST_PART(n) (INPUT(n) % SEGMENTS * SEGMENT_INPUTS + INPUT(n) % SEGMENT_INPUTS)
#define FIRST_COLUMN(n) ((FIRST_PART(n) * LAYER1_BUTTERFLIES + (n) % LAYER1_BUTTERFLIES) * LAYER1_THREADS / 2)
#define HAS_FIRST_TWIDDLE(n) (INPUT(n) % SEGMENT_INPUTS || LAYER1_DS > 1)
#define FIRST_ENTRY(n) (TRIG_FIRST + INPUT(n) % SEGMENT_INPUTS * LAYER1_DS)
#define LAYER1_D (me / 2 % LAYER1_DS)

#define TWIDDLE_LAST(d, inverse) \
  FOR(side, 2) u[2 * d + side] = d ? twiddle(u[2 * d + side], w[d], inverse) : tight(u[2 * d + side])
#define EXTRA_ENTRY(n) ((SEGMENTS > 1 ? (n) % (SEGMENT_INPUTS * HEIGHT_EXTRA) : (n)) * EXTRA_DS)
#define EXTRA_ROOT(back, n) \
  TRIG(EXTRA_ENTRY(BLOCK_OF(me / HEIGHT_2)) + me / 2 % EXTRA_DS, (back) + TRIG_EXTRA + EXTRA_ENTRY(n))
#define TWIDDLE_EXTRA(back, inverse) \
  FOR_POINTS(n) u[n] = n || EXTRA_DS > 1 ? twiddle(u[n], EXTRA_ROOT(back, n), inverse) : tight(u[n])

#define SECOND_ENTRY(n) ((SEGMENTS > 1 ? (n) % (LAYER3_THREADS / SEGMENTS) : (n)) * LAYER2_DS)
#define SECOND_ROOT(back, n) TRIG(SECOND_ENTRY(BLOCK_OF(me)) + me / 2 % LAYER2_DS, (back) + SECOND_ENTRY(n))
#define SECOND_PRODUCT(n, w, inverse) (n % HEIGHT_2 || LAYER2_DS > 1 ? twiddle(u[n], w, inverse) : tight(u[n]))

// Without PAD the second layer's twiddles come from device memory. GCN's compiler would wait for each in turn, or else
// load them all at once and spill. So there each load starts so many twiddles before its use.
#if ON_GCN && !PAD
#define LOADS_AHEAD 4
INLINE void twiddle_with_loads_ahead(T2 *u, uint me, const global Root *trig, const int back, const bool inverse) {
  Root w[POINTS_PER_THREAD];
  FOR_POINTS(n) u[n] = pinned(u[n]);
  FOR(i, POINTS_PER_THREAD + LOADS_AHEAD) {
    const int n = i - LOADS_AHEAD;
    if (i < POINTS_PER_THREAD) w[i] = SECOND_ROOT(back, i);
    HOLD_LOADS();
    if (n >= 0) u[n] = pinned(SECOND_PRODUCT(n, w[n], inverse));
  }
}
#define TWIDDLE_SECOND(back, inverse) twiddle_with_loads_ahead(u, me, trig, back, inverse)
#else  // as a function, this makes a squaring up to 5% slower with NVIDIA's compiler
#define TWIDDLE_SECOND(back, inverse) FOR_POINTS(n) u[n] = SECOND_PRODUCT(n, SECOND_ROOT(back, n), inverse)
#endif

#define LAYER1_HELD (HEIGHT_1 * LAYER1_BUTTERFLIES)
#define IS_AMONG(threads) ((threads) == HEIGHT_THREADS || me < (threads))

// The points that a thread holds in each layer.
INLINE Hold hold_first(uint me) { return strided(me, LAYER1_HELD, LAYER1_THREADS, IS_AMONG(LAYER1_THREADS)); }
INLINE Hold hold_second(uint me) { return strided(me, POINTS_PER_THREAD, POINTS_PER_THREAD, IS_AMONG(LAYER2_THREADS)); }
INLINE Hold hold_last(uint me) { return strided(me, POINTS_PER_THREAD, 1, IS_AMONG(LAYER3_THREADS)); }
INLINE Hold hold_extra(uint me) {
  if (HEIGHT_EXTRA == 1) return hold_second(me);
  return strided(me, HEIGHT_EXTRA, HEIGHT_2 * POINTS_PER_THREAD, IS_AMONG(LAYER3_THREADS));
}

// Loads a pair of lines, and takes it through all layers but the last.
INLINE void height_forward(T2 *u, uint group, const Line line, const global T2 *in, const global Root *line_trig,
                           local Cell *cells, local Root *near_trig, const Operation operation) {
  uint me = THREAD(HEIGHT_THREADS);
  const global Root *trig = line_trig + group * TRIG_SIZE;
  const Hold first = hold_first(me);

  const ThreadStart from = thread_start(in, at(layout_in(), line.pair, line.y + me / 2, line.side));
  if (operation != RESUME && first.busy) {
    FOR(n, LAYER1_HELD) u[n] = load_kept(element(from, at(layout_in(), 0, FIRST_COLUMN(n), 0)));
  }
  FOR(i, (TRIG_SIZE - 1) / HEIGHT_THREADS + 1) {
    const uint entry = i * HEIGHT_THREADS + me;
    if (PAD && entry < TRIG_SIZE) near_trig[CELLS(entry)] = trig[entry];
  }
  // The second layer rounds the tile up. It reads these cells past the end, and its results from them are dropped.
  if (!PTX && me < POINTS_PER_THREAD) {
    FOR(n, LAYER2_THREADS - LAYER3_THREADS) cells[CELLS(POINTS_PER_THREAD * (LAYER3_THREADS + n)) + me] = 0;
  }
  if (SHIFTS_WARPS && me == 0) WARP_SHIFT(cells) = best_warp_shift();
  if (SHIFTS_WARPS || (PAD && operation == RESUME)) barrier(CLK_LOCAL_MEM_FENCE);
  if (operation == RESUME) return;  // it needs only the twiddles

  if (first.busy) {
    FOR(n, LAYER1_HELD) {
      u[n] = flipped(u[n], line.flip, false);
      u[n] = HAS_FIRST_TWIDDLE(n) ? twiddle(u[n], trig[FIRST_ENTRY(n) + LAYER1_D], FORWARD) : tight(u[n]);
    }
    INTERLEAVED(u, HEIGHT_1, LAYER1_BUTTERFLIES, FORWARD);
  }
  me = SHIFTED(me, cells);
  const Hold extra = hold_extra(me), second = hold_second(me);
  exchange(u, cells, first, extra, HEIGHT_THREADS, HEIGHT_THREADS);
  if (!PTX && operation != KEEP) barrier(CLK_GLOBAL_MEM_FENCE);  // a `copy` has read where the other side writes
  // Spectra on their way in would push the line out of the cache again.
  if (PREFETCH_HEIGHT && operation != MULTIPLY && me == 0) prefetch_line(in, line_trig, group + PREFETCH_HEIGHT);

#if HEIGHT_EXTRA > 1
  if (extra.busy) {
    TWIDDLE_EXTRA(0, FORWARD);
    CONSECUTIVE(u, HEIGHT_EXTRA, 1, FORWARD);
  }
  exchange(u, cells, extra, second, HEIGHT_2 * POINTS_PER_THREAD, HEIGHT_THREADS);
#endif
  if (second.busy) {
    TWIDDLE_SECOND(0, FORWARD);
    CONSECUTIVE(u, HEIGHT_2, POINTS_PER_THREAD / HEIGHT_2, FORWARD);
  }
  exchange(u, cells, second, hold_last(me), POINTS_PER_THREAD, HEIGHT_THREADS);
}

// Does the last layer, the operation, and the last layer back, all within one thread.
INLINE void last_layer(T2 *u, uint me, const global Root *trig, const global Root *last_trig, global T2 *tile,
                       const Operands slots, local Root *near_trig, const Operation operation) {
  Root w[HEIGHT_3];
  if (operation != RESUME) {
    FOR(d, HEIGHT_3) {
      if (d % 4 == 0) HOLD_LOADS();
      LAST_ROOT(last_trig, d);
      TWIDDLE_LAST(d, FORWARD);
    }
    INTERLEAVED(u, HEIGHT_3, 2, FORWARD);
    HOLD_LOADS();
    if (operation == SQUARE) square_pairs(u, LAST_IS_SHARED ? WHOLE_ROOT(last_trig, 0, 1) : w[1]);
    else untangle_pairs(u, WHOLE_ROOT(last_trig, 0, 0), FORWARD);
  }
  if (operation == KEEP || slots.keep != NONE) FOR_POINTS(n) store(BIN(keep, n), u[n]);
  if (operation == KEEP) return;
  if (operation == RESUME || slots.own != NONE) FOR_POINTS(n) u[n] = load(BIN(own, n));
  if (operation != SQUARE) {
    multiply_by_spectra(u, tile, slots, me);
    untangle_pairs(u, WHOLE_ROOT(last_trig + LAST_TRIG_BACK, TRIG_BACK, 0), INVERSE);
  }
  // Registers are better spent on spectra, or on integers, so there the twiddles are read again. For integers an
  // offset of zero that the compiler cannot see does that with fewer spills.
  HOLD_LOADS();
  if (!MODULAR && operation == MULTIPLY) FORGET(last_trig);
  const uint back = HAS_INVERSE_TRIG ? LAST_TRIG_BACK : MODULAR ? get_group_id(1) : 0;
  INTERLEAVED(u, HEIGHT_3, 2, INVERSE);
  FOR(d, HEIGHT_3) {
    if (d % 4 == 0) HOLD_LOADS();
    if (operation != SQUARE || MODULAR) LAST_ROOT(last_trig + back, d);
    TWIDDLE_LAST(d, INVERSE);
  }
}

// Takes a pair of lines back through the other layers, and stores it.
INLINE void height_back(T2 *u, uint group, Line line, bool stores, global T2 *out, const global Root *trig,
                        local Cell *cells, local Root *near_trig) {
  // A zero that no compiler sees has the addresses worked out again. An RTX 50 would keep the earlier ones, and spill.
  const uint zero = PTX && EXTRA_DS > 1 && REGISTERS < 128 ? get_group_id(2) : 0;
  const uint unshifted = (THREAD_AGAIN(HEIGHT_THREADS) + zero) % HEIGHT_THREADS;
  uint me = SHIFTED(unshifted, cells);
  const Hold first = hold_first(unshifted), extra = hold_extra(me), second = hold_second(me);

  exchange(u, cells, hold_last(me), second, POINTS_PER_THREAD, HEIGHT_THREADS);
  if (second.busy) {
    CONSECUTIVE(u, HEIGHT_2, POINTS_PER_THREAD / HEIGHT_2, INVERSE);
    TWIDDLE_SECOND(TRIG_BACK, INVERSE);
  }
#if HEIGHT_EXTRA > 1
  exchange(u, cells, second, extra, HEIGHT_2 * POINTS_PER_THREAD, HEIGHT_THREADS);
  if (extra.busy) {
    CONSECUTIVE(u, HEIGHT_EXTRA, 1, INVERSE);
    TWIDDLE_EXTRA(TRIG_BACK, INVERSE);
  }
#endif
  exchange(u, cells, extra, first, HEIGHT_THREADS, HEIGHT_THREADS);

  me = unshifted;
  if (ON_GCN) line = line_of(group + get_group_id(1), me % 2);  // so that it takes no registers until now
  if (!first.busy || line.copy || !stores) return;
  INTERLEAVED(u, HEIGHT_1, LAYER1_BUTTERFLIES, INVERSE);
  const ThreadStart to = thread_start(out, at(layout_out(), line.pair, line.y + me / 2, line.side));
  FOR(n, LAYER1_HELD) {
    u[n] = HAS_FIRST_TWIDDLE(n) ? twiddle(u[n], TRIG(TRIG_BACK + FIRST_ENTRY(n), LAYER1_D), INVERSE) : tight(u[n]);
    store_kept(element(to, at(layout_out(), 0, FIRST_COLUMN(n), 0)), flipped(u[n], line.flip, true));
  }
}

INLINE void height(uint group, const Part part, const global T2 *in, global T2 *out, const global Root *line_trig,
                   const global Root *last_trig, global T2 *tile, const Operands slots, local Cell *cells,
                   local Root *near_trig, const Operation operation) {
  const global Root *trig = line_trig + group * TRIG_SIZE;
  Line line = line_of(group, THREAD(HEIGHT_THREADS) % 2);
  T2 u[MAX_HELD];
  if (part == WHOLE_PASS) height_forward(u, group, line, in, line_trig, cells, near_trig, operation);
  else FOR(n, MAX_HELD) u[n] = 0;
  const uint me = SHIFTED(THREAD(HEIGHT_THREADS), cells);
  if (hold_last(me).busy && part != ONLY_WAY_BACK) {
    last_layer(u, me, trig, last_trig, tile, slots, near_trig, operation);
  }
  if (operation == KEEP || part == ONLY_LAST_LAYER) return;
  // The widest field has no register to spare, so it works the line out again, with a zero that no compiler sees.
  if (PTX && MODULAR && CHANNEL_BYTES == 16) {
    line = line_of(group + get_group_id(1), (get_local_id(0) + get_group_id(1)) % 2);
  }
  height_back(u, group, line, part == WHOLE_PASS, out, trig + (PAD ? 0 : get_group_id(1)), cells, near_trig);
}
