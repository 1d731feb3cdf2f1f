// Sieves a tile, shares its survivors evenly among the threads, and raises 2 to a power mod each. While one group
// waits for the sieve's tables and local memory, the others on the same core multiply.
#define COUNT_GROUP 16  // threads whose counts are summed together

// A position among the survivors. `alive` has a bit for each one in that word that has not been visited.
typedef struct {
  uint word, alive;
} Cursor;

// Returns the number of survivors, and stores the count of each thread and of each COUNT_GROUP of threads.
// Thread t counts words [t * ROWS, (t + 1) * ROWS). ROWS is odd, so that neighbours read different banks.
INLINE uint count_survivors(local const uint *tile, local ushort *by_thread, local uint *by_group) {
  const uint me = get_local_id(0);
  uint sum = 0;
  for (uint i = 0; i < ROWS; ++i) sum += popcount(~tile[me * ROWS + i]);
  by_thread[me] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me < THREADS / COUNT_GROUP) {
    sum = 0;
    for (uint i = 0; i < COUNT_GROUP; ++i) sum += by_thread[me * COUNT_GROUP + i];
    by_group[me] = sum;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = 0;
  for (uint i = 0; i < THREADS / COUNT_GROUP; ++i) sum += by_group[i];
  return sum;
}

// Returns a cursor from which `next_survivor` gives survivor number `rank`, which must exist.
INLINE Cursor seek(local const uint *tile, local const ushort *by_thread, local const uint *by_group, uint rank) {
  uint at = 0;
  while (rank >= by_group[at]) rank -= by_group[at++];
  for (at *= COUNT_GROUP; rank >= by_thread[at];) rank -= by_thread[at++];
  for (at *= ROWS; rank >= popcount(~tile[at]);) rank -= popcount(~tile[at++]);
  Cursor cursor = {at, ~tile[at]};
  NO_UNROLL while (rank--) cursor.alive ^= 0x80000000u >> clz(cursor.alive);
  return cursor;
}

INLINE uint next_survivor(local const uint *tile, Cursor *cursor) {
  while (!cursor->alive) cursor->alive = ~tile[++cursor->word];
  const uint bit = 31 - clz(cursor->alive);
  cursor->alive ^= 1u << bit;
  return cursor->word * 32 + bit;
}

// q = 2kp + 1
INLINE Number candidate(const ulong k, const uint exponent) {
  Number halves = small(k);
  halves.limb[1] = high(k);
  Number q = shifted(plus_multiple((Long){small(0), 0}, exponent, halves).low, 1);
  q.limb[0] += 1;
  return q;
}

INLINE uint bit_length(const Number x) {
  uint bits = 0;
  FOR(i, LIMBS) bits = x.limb[i] ? 32 * (i + 1) - clz(x.limb[i]) : bits;
  return bits;
}

// Sieves and tests `tiles` tiles of each strip. A strip's two tallies count the candidates sieved and those tested.
// The primes from `in_tile` on have sieved `bitmap`, and now sieve `next_bitmap` for the strips of the next launch.
//
// A factor's power is 2 + i * q with i < 8, so its mark (power - 2) / q mod B is i. Any other mark is in effect
// random. All candidates with a mark up to `max_mark` are hits, which the host checks: they test the same code that
// would report a factor. A hit is stored as its strip, its j and its power.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void search(
    const uint first_strip, global uint *bitmap, global const uint *roots,
    const uint next_first_strip, const uint next_strip_count, global uint *next_bitmap, global const uint *next_roots,
    const uint tiles, const uint windows, global const Strip *strips, const uint classes,
    global const Prime *primes, const uint shared, const uint repeating, const uint in_tile, const uint count,
    const uint max_mark, const uint max_hits, global Outcome *outcome, global uint *tallies, global uint *hits) {
  local uint tile[TILE_WORDS + SPARE_WORDS], by_group[THREADS / COUNT_GROUP];
  local ushort by_thread[THREADS];
  const uint me = get_local_id(0), group = get_group_id(0), s = group / tiles;
  const uint first = (group - s * tiles) * TILE_BITS;
  const Strip strip = strips[first_strip + s];
  const uint length = min(sub_sat(strip.length, first), TILE_BITS);

  sieve(tile, first, length, classes, primes, roots + s * count, shared, repeating, length ? in_tile : 0,
        in_tile < count ? bitmap + group * TILE_WORDS : 0);
  const uint survivors = count_survivors(tile, by_thread, by_group), share = (survivors + THREADS - 1) / THREADS;
  if (me == 0) {
    atomic_add(tallies + 2 * (first_strip + s), length);
    atomic_add(tallies + 2 * (first_strip + s) + 1, survivors);
  }
  if (in_tile < count && s < next_strip_count)
    presieve(next_bitmap + s * tiles * TILE_WORDS, group - s * tiles, tiles, windows, strips[next_first_strip + s].length,
             primes, next_roots + s * count, in_tile, count);
  if (me * share >= survivors) return;

  const Number base = candidate(strip.k + (ulong)first * classes, strip.exponent);
  const ulong step = 2ul * classes * strip.exponent;
  Number stride = small(step);
  stride.limb[1] = high(step);
  const Ladder steps = ladder(strip.exponent, bit_length(base));
  Cursor cursor = seek(tile, by_thread, by_group, me * share);
  for (uint left = min(share, survivors - me * share); left; --left) {
    const uint j = next_survivor(tile, &cursor);
    const Modulus n = modulus(plus_multiple((Long){base, 0}, j, stride).low);
    const uint x = power(steps, n);
    if ((2 - x) * n.inverse <= max_mark) {
      const uint slot = atomic_inc(&outcome->hits);
      if (slot < max_hits) vstore3((uint3)(first_strip + s, first + j, x), slot, hits);
    }
  }
}
