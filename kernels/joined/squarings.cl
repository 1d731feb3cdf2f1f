// Several squarings in one launch, which spares the host its launches and the device the gaps between them.
//
// The launch has the work-groups of a width pass, then those of a height pass, and so on in turn. Groups start in the
// order of their numbers, and each waits until all those of earlier passes have finished. So, as with the short carry,
// a group waits only for groups that have started. A counter holds how many have finished.

#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define THREADS GREATER(WIDTH_THREADS, HEIGHT_THREADS)
#define WIDTH_LAUNCH (STRIPS + 1)
#define BOTH_LAUNCHES (WIDTH_LAUNCH + HEIGHT_LAUNCH)

// Were there room for several passes at once, the groups of one would lie unevenly over the compute units. So a group
// takes so much local memory that a unit holds no more than its share of a pass, or two groups.
#define UNIT_SHARE GREATER(2, (GREATER(WIDTH_LAUNCH, HEIGHT_LAUNCH) - 1) / COMPUTE_UNITS + 1)
#define JOINED_CELLS GREATER(GREATER(WIDTH_CELLS, HEIGHT_CELLS), UNIT_LOCAL_BYTES / (UNIT_SHARE + 1) / CELL_BYTES)

// What follows each square: the word to subtract from, times 128, plus twice the bit in it, plus 1 if it is tripled.
typedef struct {
  uint of[MOST_SQUARINGS];
} Steps;

// Holds the group until so many have finished. What they wrote must then be read past the L1 cache.
INLINE void wait_for_groups(uint count, volatile global uint *finished, volatile global Status *status) {
  // Most groups need not wait, which a count in the L1 cache shows at once. It can only be too low.
  if (get_local_id(0) == 0 && *(global uint *)finished < count) {
#pragma unroll 1
    for (uint tries = 1; *finished < count && !gives_up(tries, 1, status); ++tries) {}
#if PTX  // this also drops the old count from that cache
    __asm__ volatile("{ .reg .b32 n; ld.acquire.gpu.global.u32 n, [%0]; }" ::"l"(finished) : "memory");
#endif
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
}

// Counts the group as finished, once all that it has written can be seen. The last of the launch leaves the count at 0.
INLINE void count_group(volatile global uint *finished) {
  const uint last = get_num_groups(0) - 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (get_local_id(0) == 0) {
#if PTX
    __asm__ volatile("red.release.gpu.global.inc.u32 [%0], %1;" ::"l"(finished), "r"(last) : "memory");
#else
    if (atomic_inc(finished) == last) *finished = 0;
#endif
  }
}

// Where one pass has fewer threads, the others end at once. Only NVIDIA's barriers allow that.
KERNEL(THREADS)
void squarings(const Steps steps, CHECKSUM_ARGUMENTS, WIDTH_ARGUMENTS, HAND_OVER_ARGUMENTS,
               volatile global uint *finished, const global uchar *restrict line_trig,
               const global uchar *restrict last_trig) {
  local AnyCell cells[JOINED_CELLS];
  NEAR_SCALES;
  NEAR_TRIG;
  const uint squaring = (uint)get_group_id(0) / BOTH_LAUNCHES, turn = (uint)get_group_id(0) % BOTH_LAUNCHES;
  if (turn < WIDTH_LAUNCH) {
    if (WIDTH_THREADS < THREADS && get_local_id(0) >= WIDTH_THREADS) return;
    wait_for_groups(squaring * BOTH_LAUNCHES, finished, status);
    const uint step = steps.of[squaring];
    width_turn(turn, 1 + step % 2 * 2, step / 128, step / 2 % 64, entry + squaring, checksum_log, checksum_tables, in,
               out, tables, exponent, status, slots, wide_slots, cells, near_scales);
  } else {
    if (HEIGHT_THREADS < THREADS && get_local_id(0) >= HEIGHT_THREADS) return;
    wait_for_groups(squaring * BOTH_LAUNCHES + WIDTH_LAUNCH, finished, status);
    square_lines(turn - WIDTH_LAUNCH, WHOLE_PASS, in, (global uchar *)out, line_trig, last_trig, cells, near_trig);
  }
  count_group(finished);
}
