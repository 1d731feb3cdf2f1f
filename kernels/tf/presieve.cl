// The sieve's largest primes miss most tiles, so that trying each on each tile would cost more than it gains. They sieve
// a bitmap in global memory instead, from which each tile then starts. A launch does that for the next one, so that the
// memory works while the cores multiply.
//
// A strip's tiles are split evenly into `windows` runs, each small enough to stay in the cache. The groups of a window
// share the primes, and so each prime is read once for each window.

// Does one group's share of sieving a strip's bitmap, which has `tiles` tiles, with primes [first, count).
INLINE void presieve(global uint *bitmap, const uint tile, const uint tiles, const uint windows, const uint length,
                     global const Prime *primes, global const uint *roots, const uint first, const uint count) {
  // Tile t is in window t * windows / tiles. This one has `groups` tiles from `begin` on.
  const uint window = tile * windows / tiles;
  const uint begin = (window * tiles + windows - 1) / windows, groups = ((window + 1) * tiles - 1) / windows + 1 - begin;
  const uint start = begin * TILE_BITS, span = min(sub_sat(length, start), groups * TILE_BITS);
  bitmap += begin * TILE_WORDS;
  NO_UNROLL for (uint i = first + (tile - begin) * THREADS + get_local_id(0); i < count; i += groups * THREADS) {
    const Prime prime = primes[i];
    NO_UNROLL for (uint hit = first_hit(prime, roots[i], start); hit < span; hit -= prime.x)
      atomic_or(bitmap + hit / 32, 1u << hit % 32);
  }
}

// Sieves the bitmap of a search's first launch.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void first_presieve(
    global uint *bitmap, global const uint *roots, const uint tiles, const uint windows, global const Strip *strips,
    global const Prime *primes, const uint in_tile, const uint count) {
  const uint group = get_group_id(0), s = group / tiles;
  presieve(bitmap + s * tiles * TILE_WORDS, group - s * tiles, tiles, windows, strips[s].length, primes,
           roots + s * count, in_tile, count);
}
