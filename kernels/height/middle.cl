// The middle layer as kernels of its own, for rows too long for one work-group. It cuts the row labelled k into
// MIDDLE lines of HEIGHT points, labelled k + WIDTH m, which the height pass then takes for rows.
#if !MERGED_MIDDLE

// A thread takes one butterfly; neighbouring threads take neighbouring points of memory. `trig` is [pair][side][m].
INLINE void middle(global T2 *points, const Layout patch, const global Root *trig, const bool inverse) {
  const uint stride = at(patch, 0, HEIGHT, 0), band = get_global_id(0) / stride, inside = get_global_id(0) % stride;
  const uint pair = band * patch.pairs + inside / 2 / patch.columns % patch.pairs;
  points += band * (stride * MIDDLE) + inside;
  trig += (pair * 2 + inside % 2) * MIDDLE;
  T2 u[MIDDLE];
  FOR(m, MIDDLE) u[m] = load_kept(points + m * stride);
  FOR(m, MIDDLE) if (!inverse) u[m] = m ? twiddle(u[m], trig[m], FORWARD) : tight(u[m]);
  CONSECUTIVE(u, MIDDLE, 1, inverse);
  const global Root *back_trig = trig + HAS_INVERSE_TRIG * WIDTH * MIDDLE;
  FOR(m, MIDDLE) if (inverse) u[m] = m ? twiddle(u[m], back_trig[m], INVERSE) : tight(u[m]);
  FOR(m, MIDDLE) store_kept(points + m * stride, u[m]);
}

#endif
