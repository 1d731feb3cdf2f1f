// Prefetches, in every channel, the points that a later work-group of the width pass will read.

// A batch of neighbouring strips lies in memory as one stretch for each row of patches. Each strip fetches a share.
INLINE void prefetch_strip(const global uchar *out, uint strip, uint me) {
  const uint batch = max(128 / (OUT_PAIRS * COLUMNS), max(OUT_COLUMNS / COLUMNS, 1)), place = strip % batch;
  const uint stretches = WIDTH / 2 / OUT_PAIRS, stretch = me * batch + place;
  if (stretch < stretches && strip - place + batch <= STRIPS) {
    const uint first = at(layout_out(), stretch * OUT_PAIRS, (strip - place) * COLUMNS, 0);
#define PREFETCH_STRETCH(name, index, offset) \
  PREFETCH(SECTION(T2_##name, out, offset, POINTS) + first, 2 * OUT_PAIRS * COLUMNS * batch);
    CHANNELS(PREFETCH_STRETCH)
  }
}
