// The middle layer as kernels of its own, for rows too long for one work-group. It cuts the row of frequency k into
// MIDDLE lines of HEIGHT points, of frequencies k + WIDTH m, which the height pass then takes for rows.
#if !MERGED_MIDDLE

// A thread takes one butterfly; neighbouring threads take neighbouring points of memory. `trig` is [row][m].
INLINE void middle(global T2 *data, const global T2 *trig, const bool inverse) {
  const uint stride = HEIGHT * PATCH_ROWS, band = get_global_id(0) / stride, inside = get_global_id(0) % stride;
  data += band * (stride * MIDDLE) + inside;
  trig += (band * PATCH_ROWS + inside / PATCH_COLUMNS % PATCH_ROWS) * MIDDLE;
  T2 u[MIDDLE];
  FOR(m, MIDDLE) u[m] = load(data + m * stride);
  FOR(m, MIDDLE) if (m && !inverse) u[m] = mul(u[m], trig[m]);
  CONSECUTIVE(u, MIDDLE, 1, inverse);
  FOR(m, MIDDLE) if (m && inverse) u[m] = mul(u[m], conjugate(trig[m]));
  FOR(m, MIDDLE) store(data + m * stride, u[m]);
}

kernel void middle_in(global T2 *restrict data, const global T2 *restrict trig) { middle(data, trig, FORWARD); }
kernel void middle_out(global T2 *restrict data, const global T2 *restrict trig) { middle(data, trig, INVERSE); }

#endif
