// The kernels of the height pass. A work-group takes a pair of lines, in one channel or in each in turn.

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
#define HEIGHT_MEMORY local AnyCell cells[CELLS(LAYER2_THREADS * POINTS_PER_THREAD)]; NEAR_TRIG

// Where the channels have work-groups of their own, the quicker channels come last.
INLINE void height_in_channels(HEIGHT_ARGUMENTS, global uchar *tile, const Operands slots, local AnyCell *cells,
                               local AnyRoot *near_trig, const Operation operation) {
#define HEIGHT_IN(name, index, offset)                                                                      \
  if (!CHANNELS_APART || GROUP_CHANNEL == index) {                                                          \
    if (!CHANNELS_APART && index) barrier(CLK_LOCAL_MEM_FENCE);                                             \
    height_##name(SECTION(T2_##name, in, offset, POINTS), SECTION(T2_##name, out, offset, POINTS),          \
                  SECTION(Root_##name, line_trig, offset, HEIGHT_GROUPS * TRIG_SIZE),                       \
                  SECTION(Root_##name, last_trig, offset, LAST_TRIG), SECTION(T2_##name, tile, offset, TILE), \
                  slots, (local Cell_##name *)cells, (local Root_##name *)near_trig, operation);            \
    if (CHANNELS_APART) return;                                                                             \
  }
  CHANNELS(HEIGHT_IN)
}

#define HEIGHT_ON(tile, own, factor, less, operation) \
  HEIGHT_MEMORY;                                      \
  const Operands slots = {own, factor, less};         \
  height_in_channels(in, out, line_trig, last_trig, tile, slots, cells, near_trig, operation)
#define OWN_TILE SPECTRA_AT(GROUP, TILE_BYTES)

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

// Does the forward transform only, and stores the spectrum in a slot.
KERNEL(HEIGHT_THREADS) void height_keep(const int own, HEIGHT_ARGUMENTS, SPECTRA_ARGUMENTS) {
  HEIGHT_ON(OWN_TILE, own, NONE, NONE, KEEP);
}

KERNEL(HEIGHT_THREADS) void height_multiply(const int factor, const int less, HEIGHT_ARGUMENTS, SPECTRA_ARGUMENTS) {
  note_product(in, false);
  HEIGHT_ON(OWN_TILE, NONE, factor, less, MULTIPLY);
}

#if BANK
// Starts from the spectrum in a slot, and does the product and the inverse transform only.
KERNEL(HEIGHT_THREADS)
void height_resume(const int own, const int factor, const int less, HEIGHT_ARGUMENTS, SPECTRA_ARGUMENTS) {
  HEIGHT_ON(OWN_TILE, own, factor, less, RESUME);
}

// Copies one slot to another, with a thread for each 16 bytes.
kernel void copy_slot(const int slot, const int source, SPECTRA_ARGUMENTS) {
  const uint piece = get_global_id(0), pieces = TILE_BYTES / sizeof(uint4);
  global uint4 *first = (global uint4 *)SPECTRA_AT(piece / pieces, TILE_BYTES) + piece % pieces;
  first[slot * pieces] = first[source * pieces];
}
#else
KERNEL(HEIGHT_THREADS) void height_square(HEIGHT_ARGUMENTS) {
  note_product(in, true);
#if FUSED_CARRY
  const uint next = get_group_id(0) + OVERLAP - (CHANNELS_APART ? CHANNEL_COUNT : 1) * HEIGHT_GROUPS;
  if (OVERLAP && next < OVERLAP) prefetch_strip(out, next, THREAD(HEIGHT_THREADS));
#endif
  HEIGHT_ON(out, NONE, NONE, NONE, SQUARE);  // it uses no tile
}
#endif
