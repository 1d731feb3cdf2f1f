// The kernels of the height pass. A work-group takes a pair of lines.

#define HEIGHT_ON(own, factor, less, operation)                                               \
  HEIGHT_MEMORY;                                                                              \
  const Operands slots = {SPECTRA_AT(GROUP, SLOT_POINTS), own, factor, less};                 \
  height(in, out, line_trig, last_trig, slots, cells, near_trig, operation)

#if !TRIPLING

#if !MERGED_MIDDLE
kernel void middle_in(global T2 *in, const global Root *restrict trig) { middle(in, layout_in(), trig, FORWARD); }
kernel void middle_out(global T2 *out, const global Root *restrict trig) { middle(out, layout_out(), trig, INVERSE); }
#endif

// Stops half way, and keeps the spectrum.
KERNEL(HEIGHT_THREADS) void height_keep(const int own, HEIGHT_ARGUMENTS, SPECTRA_ARGUMENTS) {
  HEIGHT_ON(own, NONE, NONE, KEEP);
}

KERNEL(HEIGHT_THREADS) void height_multiply(const int factor, const int less, HEIGHT_ARGUMENTS, SPECTRA_ARGUMENTS) {
  HEIGHT_ON(NONE, factor, less, MULTIPLY);
}

#if POOL
// Starts half way.
KERNEL(HEIGHT_THREADS)
void height_resume(const int own, const int factor, const int less, HEIGHT_ARGUMENTS, SPECTRA_ARGUMENTS) {
  HEIGHT_ON(own, factor, less, RESUME);
}

// A thread for each bin.
kernel void copy_slot(const int slot, const int source, SPECTRA_ARGUMENTS) {
  const uint bin = get_global_id(0);
  global T2 *points = SPECTRA_AT(bin / SLOT_POINTS, SLOT_POINTS) + bin % SLOT_POINTS;
  points[slot * SLOT_POINTS] = points[source * SLOT_POINTS];
}
#else
KERNEL(HEIGHT_THREADS) void height_square(HEIGHT_ARGUMENTS) {
  HEIGHT_MEMORY;
#if FUSED_CARRY
  const uint next = get_group_id(0) + OVERLAP - (1 + FIELDS_APART) * HEIGHT_GROUPS;
  if (OVERLAP && next < OVERLAP) prefetch_strip(out, next, THREAD(HEIGHT_THREADS));
#endif
  const Operands none = {0, NONE, NONE, NONE};
  height(in, out, line_trig, last_trig, none, cells, near_trig, SQUARE);
}
#endif

#endif
