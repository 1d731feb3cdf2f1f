// Where spectra are kept. A work-group of the height pass makes one tile of a spectrum, and the same tile of all
// slots lies together: [tile][slot][channel][point]. One allocation may not hold them all, so the tiles are
// shared out among up to eight parts.

#define SPECTRA_ARGUMENTS                                                                 \
  global uchar *part_0, global uchar *part_1, global uchar *part_2, global uchar *part_3, \
  global uchar *part_4, global uchar *part_5, global uchar *part_6, global uchar *part_7, \
  const uint part_tiles, const uint slot_count

// The address of that tile in slot 0, where a tile has so many bytes.
#define SPECTRA_AT(tile, bytes) \
  (PART_OF((tile) / part_tiles) + (ulong)((tile) % part_tiles * slot_count) * (bytes))
#define PART_OF(n)                                                       \
  ((n) < 4 ? ((n) < 2 ? ((n) < 1 ? part_0 : part_1) : ((n) < 3 ? part_2 : part_3)) \
           : ((n) < 6 ? ((n) < 5 ? part_4 : part_5) : ((n) < 7 ? part_6 : part_7)))
