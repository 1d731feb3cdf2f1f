// Where spectra are kept. A work-group of the height pass makes one tile of a spectrum, and the same tile of all
// slots lies together: [tile][slot][point]. One allocation may not hold them all, so the tiles are cut into parts.

#define SPECTRA_ARGUMENTS                                                                     \
  global T2 *part_0, global T2 *part_1, global T2 *part_2, global T2 *part_3, global T2 *part_4, \
  global T2 *part_5, global T2 *part_6, global T2 *part_7, const uint part_tiles, const uint slot_count

// That tile of slot 0.
#define SPECTRA_AT(tile, points) \
  (PART_OF((tile) / part_tiles) + (ulong)((tile) % part_tiles * slot_count) * (points))
#define PART_OF(n)                                                       \
  ((n) < 4 ? ((n) < 2 ? ((n) < 1 ? part_0 : part_1) : ((n) < 3 ? part_2 : part_3)) \
           : ((n) < 6 ? ((n) < 5 ? part_4 : part_5) : ((n) < 7 ? part_6 : part_7)))
