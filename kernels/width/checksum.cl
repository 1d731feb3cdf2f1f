// Weighted sums mod the prime Q = 2^31 - 2505, from which the host checks every product: see checksum.py.
// Without CHECKSUM, nothing here does any work.
//
// The weight of word k in the run of x is a table entry for x, times one for y, times 2 if the fractions of x and y
// add up to a whole bit: see weights.cl. A thread keeps a sum for each k, and multiplies it by the entry for y last.

#define TWO_TO_32 (2 * 2505)  // mod Q

// A table of weights, all within Q / 2. For each x it has (w, 2 w), and then for each x (2^28 w, 2^29 w). That comes
// once for each segment, but differs only in the table of the value. Then for each strip it has (w, 2^32 w) for each
// word of the run and the one after it.
#define CHECKSUM_TABLE (2 * WIDTH * SEGMENTS + STRIPS * (RUN + 1))

// A launch adds its sum to one entry of the log. `checksum_tables` holds the table of S, and then that of the value.
#define CHECKSUM_ARGUMENTS const uint entry, global long *checksum_log, const global int2 *restrict checksum_tables

typedef struct {
  const global int2 *of_x, *of_y;
  long of_word[RUN + 1];
} Sums;
#define SUMS(table, strip) {table, (table) + 2 * WIDTH * SEGMENTS + (strip) * (RUN + 1), {0}}

// How large a number to be summed may be. The products of a NEARLY_INT can be summed whole, as those of an INT can.
typedef enum { INT, NEARLY_INT, LONG } Size;
#define CARRY_SIZE(scaled) ((scaled) ? LONG : CARRY_BITS == 32 ? INT : NEARLY_INT_CARRIES ? NEARLY_INT : LONG)

// Adds n, with the weight of word k in the run of x. The sums are not reduced: they overflow only far beyond the sizes
// that carries are allowed, and then the check fails.
INLINE void add_weighted(Sums *sums, const Scales scales, uint x, const int k, long n, const Size size) {
  if (!CHECKSUM) return;
  const bool twice = (start_of(scales, x, k) ^ scales.starts[k]) & (1 << 20);
  const int2 low = sums->of_x[x];
  const int weight = twice ? low.y : low.x;
  if (size == LONG) {
    const int2 high = sums->of_x[WIDTH + x];
    if (LARGE_CARRIES) n = mad_signed(n >> 40, TWO_TO_32 << 8, n & ((1L << 40) - 1));
    sums->of_word[k] = mad_signed(n >> 28, twice ? high.y : high.x, sums->of_word[k]);
    n &= (1 << 28) - 1;
  }
  uint2 sum = as_uint2(mad_signed(n, weight, sums->of_word[k]));
  if (size == NEARLY_INT) sum.y += (as_uint2(n).y + (as_uint2(n).x >> 31)) * weight;
  sums->of_word[k] = as_long(sum);
}

// Fetches a strip's weights into the L1 cache, long before they are needed. No other group reads them.
INLINE void prefetch_sums(const global int2 *table, uint strip, uint me) {
#if CHECKSUM && PTX
  const Sums sums = SUMS(table, strip);
  if (me < 2) __asm__ volatile("prefetch.global.L1 [%0];" ::"l"(sums.of_y + me * RUN));
#endif
}

// Returns a number that is n mod Q, and within 2^44.
INLINE long shortened(long n) { return mad_signed(n >> 32, TWO_TO_32, (uint)n); }

// Returns the total of the sums of the words from `first` to `last`, within 2^44.
INLINE long total_of(const Sums *sums, const int first, const int last) {
  if (!CHECKSUM) return 0;  // the tables are then null pointers
  long total = 0;
  FOR(k, RUN + 1) if (k >= first && k <= last) {
    const long sum = sums->of_word[k];
    const int low = sum, high = (sum - low) >> 32;
    total = shortened(mad_signed(high, sums->of_y[k].y, mad_signed(low, sums->of_y[k].x, total)));
  }
  return total;
}

// Adds the totals of all threads to an entry of the log. It overwrites the first cells.
INLINE void add_to_log(global long *entry, long total, local AnyCell *cells, uint me) {
  total = shortened(total);
#if CHECKSUM && PTX && SM_70 && WIDTH_THREADS % 32 == 0
  FOR(step, 5) {
    int2 other = as_int2(total);
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %2, 31, -1; shfl.sync.bfly.b32 %1, %1, %2, 31, -1;"
                     : "+r"(other.x), "+r"(other.y) : "r"(1 << step));
    total += as_long(other);
  }
  if (me % 32 == 0) __asm__ volatile("red.global.add.u64 [%0], %1;" ::"l"(entry), "l"(total));
#elif CHECKSUM  // OpenCL 1.2 has atomics of 32 bits only
  volatile local int *parts = (volatile local int *)cells;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me < 2) parts[me] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(parts, (int)total & 0xffff);
  atomic_add(parts + 1, (int)(total >> 16));
  barrier(CLK_LOCAL_MEM_FENCE);
  if (me == 0) {
    const uint2 halves = as_uint2(parts[0] + (long)parts[1] * 0x10000);
    const uint before = atomic_add((volatile global uint *)entry, halves.x);
    atomic_add((volatile global uint *)entry + 1, halves.y + (before + halves.x < before));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#endif
}
