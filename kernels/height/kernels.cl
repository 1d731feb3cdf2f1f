// The kernels of the height pass, and those of a middle that is not merged with it.

// A bank may launch several lanes at once. The work-groups of each follow those of the last.
#define TURN (BANK ? (uint)get_group_id(0) % HEIGHT_LAUNCH : (uint)get_group_id(0))
#define LANE (BANK ? (uint)get_group_id(0) / HEIGHT_LAUNCH : 0)

#define HEIGHT_ON(keep, own, factor, less, operation)          \
  HEIGHT_MEMORY;                                               \
  global uchar *tile = SPECTRA_AT(group_of(TURN), TILE_BYTES); \
  const Operands slots = {keep, own, factor, less};            \
  height_in_channels(TURN, WHOLE_PASS, in, out, line_trig, last_trig, tile, slots, cells, near_trig, operation)

#if !MERGED_MIDDLE
#define MIDDLE_IN(name, index, offset)                             \
  middle_##name(SECTION(T2_##name, points, offset, POINTS), patch, \
                SECTION(Root_##name, trig, offset, MIDDLE_TRIG), inverse);
INLINE void middle_in_channels(global uchar *points, const Layout patch, const global uchar *trig, const bool inverse) {
  CHANNELS(MIDDLE_IN)
}

kernel void middle_in(global uchar *in, const global uchar *restrict trig) {
  middle_in_channels(in, layout_in(), trig, FORWARD);
}
kernel void middle_out(global uchar *out, const global uchar *restrict trig) {
  middle_in_channels(out, layout_out(), trig, INVERSE);
}
#endif

// Does the forward transform only, and stores the spectrum in a slot. Each further lane takes the next slot.
KERNEL(HEIGHT_THREADS) void height_keep(const int keep, HEIGHT_ARGUMENTS, SPECTRA_ARGUMENTS) {
  in += LANE_OFFSET(LANE);
  HEIGHT_ON(keep + LANE, NONE, NONE, NONE, KEEP);
}

// Only a bank uses more slots than `factor`.
KERNEL(HEIGHT_THREADS)
void height_multiply(const int factor, const int less, const int keep, const int own, HEIGHT_ARGUMENTS,
                     SPECTRA_ARGUMENTS) {
  note_product(in, get_global_id(0) == 0, false);
  HEIGHT_ON(BANK ? keep : NONE, BANK ? own : NONE, factor, less, MULTIPLY);
}

#if BANK
// Starts from the spectrum in a slot, and does the product and the inverse transform only. Each further lane takes the
// next slot, and the factor that lies `factor_step` on.
KERNEL(HEIGHT_THREADS)
void height_resume(const int factor, const int less, const int own, const int factor_step, HEIGHT_ARGUMENTS,
                   SPECTRA_ARGUMENTS) {
  out += LANE_OFFSET(LANE);
  HEIGHT_ON(NONE, own + LANE, factor + LANE * factor_step, less, RESUME);
}

// Copies one slot to another, with a thread for each 16 bytes.
kernel void copy_slot(const int slot, const int source, SPECTRA_ARGUMENTS) {
  const uint piece = get_global_id(0), pieces = TILE_BYTES / sizeof(uint4);
  global uint4 *first = (global uint4 *)SPECTRA_AT(piece / pieces, TILE_BYTES) + piece % pieces;
  first[slot * pieces] = first[source * pieces];
}
#else
KERNEL(HEIGHT_THREADS) void height_square(HEIGHT_ARGUMENTS) {
  HEIGHT_MEMORY;
  const int turn = (int)get_group_id(0) - HEIGHT_WARM_UP;
  const Part part = !HEIGHT_WARM_UP || turn >= 0 ? WHOLE_PASS : turn % 2 ? ONLY_WAY_BACK : ONLY_LAST_LAYER;
  square_lines(max(turn, 0), part, in, out, line_trig, last_trig, cells, near_trig);
}
#endif
