// Definitions that every kernel needs. The host joins files of kernels/ into a program, this one first, and sets the
// shape and the variant with -D flags: see owl/gpu/fft/sources.py and plan.py.
//
// N words make N / 2 = WIDTH * MIDDLE * HEIGHT complex points. Point x * ROW_LENGTH + y holds words 2j and 2j + 1,
// where j is that index, x < WIDTH and y < ROW_LENGTH. A column is all x for one y, and a row all y for one x.
// Sizes with an odd factor in a merged middle take the points of each column in another order: see segments.cl.
//
// A number type has one or more channels: kinds of arithmetic in each of which the whole transform is done. The files
// that use the types T, T2 and Root are joined in once for each channel, with its name appended to what they define.
// CHANNELS(DO) expands to DO(name, index, bytes of a point in the channels before it) for each channel.
// MODULAR is 1 if any channel is a finite field.

#define ROW_LENGTH (MIDDLE * HEIGHT)
#define POINTS (WIDTH * ROW_LENGTH)
#define WORDS (2u * POINTS)

#define RUN (2 * COLUMNS)              // words in a run: the neighbouring words that one thread carries through
#define STRIPS (ROW_LENGTH / COLUMNS)  // a strip is COLUMNS whole columns: one run for each x

// Loops are unrolled and functions inlined, so that every array index is a constant and arrays live in registers.
#define FOR(i, n) _Pragma("unroll") for (int i = 0; i < (n); ++i)
#define FOR_POINTS(n) FOR(n, POINTS_PER_THREAD)
#if ON_CPU  // PoCL would inline before it simplifies anything, which doubles the time of a build
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

// The portable path is the last resort for a strange driver, so it has none of the hints for AMD's compiler.
#if defined(__AMDGCN__) && !PORTABLE
#define ON_AMD 1
#else
#define ON_AMD 0
#endif

// On AMD's GCN, a SIMD holds a second wave only if a thread has at most 128 registers. Tests may set this anywhere.
#ifndef ON_GCN
#if ON_AMD && (defined(__GFX8__) || defined(__GFX9__) || __AMDGCN_WAVEFRONT_SIZE == 64)
#define ON_GCN 1
#else
#define ON_GCN 0
#endif
#endif

// Whether to take the forms that suit AMD's instructions. They are plain C, so a test that sets ON_GCN runs them too.
#define AMD_FORMS (ON_AMD || ON_GCN)

#if REGISTERS  // NVIDIA ignores a cap on registers when the group's size is declared
#define KERNEL(threads) kernel
#elif ON_GCN && ON_AMD
#define KERNEL(threads) kernel __attribute__((reqd_work_group_size(threads, 1, 1), amdgpu_waves_per_eu(2)))
#else
#define KERNEL(threads) kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#endif

// The value of a word once it has been carried.
#if DIGIT_BITS == 64
typedef long Digit;
#else
typedef int Digit;
#endif

// Local memory is declared in units that are large enough for any channel's cell: see exchange.cl.
#if CELL_BYTES == 16
typedef ulong2 AnyCell;
#elif CELL_BYTES == 8
typedef ulong AnyCell;
#else
typedef uint AnyCell;
#endif

// A buffer or table holds `count` elements for each channel in turn. This is where one channel's elements start.
#define SECTION(Type, buffer, offset, count) ((global Type *)((buffer) + (ulong)(offset) * (count)))

// Makes the compiler work a value out here. It would otherwise put that off until after a later branch, and run out of
// registers. PTX needs the constraint for the value's type.
#if PTX
#define PIN_AS(constraint, value) __asm__ volatile("" : constraint(value))
#elif ON_AMD
#define PIN_AS(constraint, value) __asm__ volatile("" : "+v"(value))
#else
#define PIN_AS(constraint, value) (void)0
#endif

// Hides from AMD's compiler what a value is made of, so that it is used as written. All threads share a scalar.
#if ON_AMD
#define HIDE(value) __asm__("" : "+v"(value))
#define HIDE_SCALAR(value) __asm__("" : "+s"(value))
#else
#define HIDE(value) (void)0
#define HIDE_SCALAR(value) (void)0
#endif

// This thread's number. The remainder changes nothing, but tells the compiler that sums with it do not overflow.
// On GCN and in NVIDIA's width pass, nothing computed from it is kept in a register for another use of THREAD.
#define THREAD(threads) (thread_number() % (threads))
INLINE uint thread_number(void) {
  uint number = get_local_id(0);
#if ON_GCN || (PTX && defined(WIDTH_THREADS))
  PIN_AS("+r", number);
#endif
  return number;
}

// The same, for the second half of a pass. Without PAD each cell has an address of its own, which the compiler would
// keep in a register from the first half; adding a zero that it cannot see stops that.
#define THREAD_AGAIN(threads) ((thread_number() + (PAD ? 0 : (uint)get_group_id(2))) % (threads))

// Makes the compiler load again what it has loaded through this pointer, rather than keep it in registers.
#if PTX
#define FORGET(pointer) __asm__ volatile("" : "+l"(pointer) :: "memory")
#else
#define FORGET(pointer) (void)0
#endif

// Keeps GCN's compiler from moving loads past this place. It moves them up until it has to spill, or down to their use.
#if ON_GCN
#define HOLD_LOADS() __asm__ volatile("" ::: "memory")
#else
#define HOLD_LOADS() (void)0
#endif

// Keeps NVIDIA's assembler from moving instructions past this place, by a loop that never runs.
#if PTX
#define KEEP_ORDER() \
  if (get_group_id(1)) _Pragma("unroll 1") for (uint i_ = 0; i_ < get_group_id(2); ++i_) __asm__ volatile("bar.sync 0;")
#else
#define KEEP_ORDER() (void)0
#endif

// A condition whose code NVIDIA's compiler is to move out of the way.
#if PTX
#define RARELY(condition) __builtin_expect(condition, 0)
#else
#define RARELY(condition) (condition)
#endif

// Orders the local memory accesses among each aligned run of `span` threads, in a group of `threads`.
// With PTX the span may be OPPOSITE_WARPS: of eight runs of 32, run w with run 8 - w, and run 0 with run 4.
#define OPPOSITE_WARPS (-1)
INLINE void sync(const int span, const int threads) {
#if PTX
  if (span == OPPOSITE_WARPS) {
    // A barrier whose number is in a register reserves all 16, and an RTX 50 has only 24 for a multiprocessor.
#define BARRIER_IF(n) "setp.eq.u32 p, %0, " #n "; @p bar.sync " #n ", 64; "
    const uint w = get_local_id(0) / 32;
    __asm__ volatile("{ .reg .pred p; " BARRIER_IF(1) BARRIER_IF(2) BARRIER_IF(3) BARRIER_IF(4) "}"
                     ::"r"(w % 4 ? min(w, 8 - w) : 4) : "memory");
    return;
  }
  if (span <= 32 && threads % 32 == 0) {
    __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
    return;
  }
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
}
