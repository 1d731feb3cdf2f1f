// Reads and writes one channel's points in device memory.

INLINE T2 pinned(T2 a) {
  T x = a.x, y = a.y;
  PIN_AS(PART_CHANGED, x);
  PIN_AS(PART_CHANGED, y);
  return (T2)(x, y);
}

// A thread's first element of a buffer, and the address of one that lies `common` elements on for every thread.
// On AMD's cards a load adds a thread's 32 bits to a scalar address by itself, which spares two instructions. NVIDIA's
// compiler makes `common` part of the load only if the thread's own address has been worked out beforehand.
typedef struct {
  const global T2 *base;
  uint bytes;
} ThreadStart;

INLINE ThreadStart thread_start(const global T2 *buffer, uint own) {
  const ThreadStart start = {AMD_FORMS ? buffer : buffer + own, AMD_FORMS ? own * (uint)sizeof(T2) : 0};
  return start;
}

INLINE global T2 *element(const ThreadStart start, uint common) {
  const global T2 *base = start.base + common;
  HIDE_SCALAR(base);
  return AMD_FORMS ? (global T2 *)((const global uchar *)base + start.bytes) : (global T2 *)base;
}

// The points stream past the L1 cache, which then keeps the twiddles. Where the passes are JOINED that must be certain,
// as other work-groups of the same launch have written them. They are also the first to leave the L2 cache.
#if PTX && SM_70
#if JOINED
#define LOAD_POINT "ld.relaxed.gpu.global.L1::no_allocate"
#else
#define LOAD_POINT "ld.global.L1::no_allocate"
#endif
#define STORE_POINT "st.global.L1::no_allocate"
INLINE T2 load(const global T2 *p) {
  T x, y;
  __asm__ volatile(LOAD_POINT ".v2." PART_TYPE " {%0, %1}, [%2];" : PART_WRITTEN(x), PART_WRITTEN(y) : "l"(p));
  return (T2)(x, y);
}
INLINE void store(global T2 *p, T2 v) {
  __asm__ volatile(STORE_POINT ".v2." PART_TYPE " [%0], {%1, %2};" ::"l"(p), PART_READ(v.x), PART_READ(v.y) : "memory");
}
#else
INLINE T2 load(const global T2 *p) { return *p; }
INLINE void store(global T2 *p, T2 v) { *p = v; }
#endif

// The same for the points that one pass leaves to the next. With KEPT_SIXTEENTHS the L2 cache holds on to that share of
// them, which it picks by their addresses. Were all treated alike, most would be pushed out before their next use.
#if KEPT_SIXTEENTHS
INLINE ulong keeping_policy(void) {
  ulong policy;
  __asm__("createpolicy.fractional.L2::evict_last.L2::evict_first.b64 %0, %1;"
          : "=l"(policy) : "f"(KEPT_SIXTEENTHS / 16.0f));
  return policy;
}
INLINE T2 load_kept(const global T2 *p) {
  T x, y;
  __asm__ volatile(LOAD_POINT ".L2::cache_hint.v2." PART_TYPE " {%0, %1}, [%2], %3;"
                   : PART_WRITTEN(x), PART_WRITTEN(y) : "l"(p), "l"(keeping_policy()));
  return (T2)(x, y);
}
INLINE void store_kept(global T2 *p, T2 v) {
  __asm__ volatile(STORE_POINT ".L2::cache_hint.v2." PART_TYPE " [%0], {%1, %2}, %3;"
                   ::"l"(p), PART_READ(v.x), PART_READ(v.y), "l"(keeping_policy()) : "memory");
}
#else
INLINE T2 load_kept(const global T2 *p) { return load(p); }
INLINE void store_kept(global T2 *p, T2 v) { store(p, v); }
#endif
