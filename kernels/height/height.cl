// The height pass. A work-group takes a pair of lines, in one channel or in each in turn.

// `in` and `out` may be one buffer.
#define HEIGHT_ARGUMENTS                                                             \
  const global uchar *in, global uchar *out, const global uchar *restrict line_trig, \
  const global uchar *restrict last_trig

#if WIDEST_CHANNEL_BYTES == 16
typedef ulong2 AnyRoot;
#else
typedef ulong AnyRoot;
#endif

#if PAD
#define NEAR_TRIG local AnyRoot near_trig[CELLS(TRIG_SIZE)]
#else
#define NEAR_TRIG local AnyRoot *near_trig = 0
#endif
#define HEIGHT_CELLS CELLS(LAYER2_THREADS * POINTS_PER_THREAD)
#define HEIGHT_MEMORY local AnyCell cells[HEIGHT_CELLS]; NEAR_TRIG

// `turn` is the work-group's number in the pass.
INLINE void height_in_channels(uint turn, const Part part, HEIGHT_ARGUMENTS, global uchar *tile, const Operands slots,
                               local AnyCell *cells, local AnyRoot *near_trig, const Operation operation) {
#define HEIGHT_IN(name, index, offset)                                                                        \
  if (!CHANNELS_APART || channel_of(turn) == index) {                                                         \
    if (!CHANNELS_APART && index) barrier(CLK_LOCAL_MEM_FENCE);                                               \
    height_##name(group_of(turn), index ? WHOLE_PASS : part, SECTION(T2_##name, in, offset, POINTS),          \
                  SECTION(T2_##name, out, offset, POINTS),                                                    \
                  SECTION(Root_##name, line_trig, offset, HEIGHT_GROUPS * TRIG_SIZE),                         \
                  SECTION(Root_##name, last_trig, offset, LAST_TRIG), SECTION(T2_##name, tile, offset, TILE), \
                  slots, (local Cell_##name *)cells, (local Root_##name *)near_trig, operation);              \
    if (CHANNELS_APART || part != WHOLE_PASS) return;                                                         \
  }
  CHANNELS(HEIGHT_IN)
}

INLINE void square_lines(uint turn, const Part part, HEIGHT_ARGUMENTS, local AnyCell *cells, local AnyRoot *near_trig) {
  note_product(in, turn == 0 && part == WHOLE_PASS && get_local_id(0) == 0, true);
#if FUSED_CARRY
  const uint next = turn + OVERLAP - HEIGHT_LAUNCH;
  if (OVERLAP && next < OVERLAP) prefetch_strip(out, next, THREAD(HEIGHT_THREADS));
#endif
  const Operands none = {NONE, NONE, NONE, NONE};
  height_in_channels(turn, part, in, out, line_trig, last_trig, out, none, cells, near_trig, SQUARE);  // with no tile
}
