// What every kernel needs. The host joins the files of this folder into one program, this one first, and sets the
// shape and the variant with -D flags (see owl/gpu/variant.py). It takes the number type's files from fp64/ or ntt/.
// The integer transform works in two fields, and gets the transforms' files once for each (see owl/gpu/program.py).
//
// N words make N / 2 = WIDTH * MIDDLE * HEIGHT complex points. Point x * ROW_LENGTH + y holds words 2j and 2j + 1,
// where j is that index, x < WIDTH and y < ROW_LENGTH. A column is all x for one y, and a row all y for one x.

#define ROW_LENGTH (MIDDLE * HEIGHT)
#define POINTS (WIDTH * ROW_LENGTH)
#define WORDS (2u * POINTS)

#define RUN (2 * COLUMNS)              // words in a run
#define STRIPS (ROW_LENGTH / COLUMNS)  // a strip is COLUMNS whole columns: one run for each x

// Loops are unrolled and functions inlined, so that every array index is a constant and arrays live in registers.
#define FOR(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)
#define INLINE static inline __attribute__((always_inline))

#if REGISTERS  // NVIDIA ignores a cap on registers when the group's size is declared
#define KERNEL(threads) kernel
#else
#define KERNEL(threads) kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#endif

// This thread's number. The remainder changes nothing, but tells the compiler that sums with it do not overflow.
#define THREAD(threads) ((uint)get_local_id(0) % (threads))

// Has the compiler read again what it has read through this pointer.
#if PTX
#define FORGET(pointer) __asm__ volatile("" : "+l"(pointer) :: "memory")
#else
#define FORGET(pointer) (void)0
#endif

// Orders the local memory accesses among each aligned run of `span` threads, in a group of `threads`.
// With PTX the span may be OPPOSITE_WARPS: of eight runs of 32, run w with run 8 - w, and run 0 with run 4.
#define OPPOSITE_WARPS (-1)
INLINE void sync(const int span, const int threads) {
#if PTX
  if (span == OPPOSITE_WARPS) {
    const uint w = get_local_id(0) / 32;
    __asm__ volatile("bar.sync %0, 64;" ::"r"(w % 4 ? min(w, 8 - w) : 4) : "memory");
    return;
  }
  if (span <= 32 && threads % 32 == 0) {
    __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
    return;
  }
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
}
