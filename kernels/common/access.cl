// Reads and writes one channel's points in device memory.

INLINE T2 pinned(T2 a) {
  T x = a.x, y = a.y;
  PIN_AS(PART_CHANGED, x);
  PIN_AS(PART_CHANGED, y);
  return (T2)(x, y);
}

// The points stream past the L1 cache, which then keeps the twiddles. Where the passes are JOINED that must be certain,
// as other work-groups of the same launch have written them.
#if PTX && SM_70
#if JOINED
#define LOAD_POINT "ld.relaxed.gpu.global.L1::no_allocate.v2."
#else
#define LOAD_POINT "ld.global.L1::no_allocate.v2."
#endif
INLINE T2 load(const global T2 *p) {
  T x, y;
  __asm__ volatile(LOAD_POINT PART_TYPE " {%0, %1}, [%2];" : PART_WRITTEN(x), PART_WRITTEN(y) : "l"(p));
  return (T2)(x, y);
}
INLINE void store(global T2 *p, T2 v) {
  __asm__ volatile("st.global.L1::no_allocate.v2." PART_TYPE " [%0], {%1, %2};"
                   ::"l"(p), PART_READ(v.x), PART_READ(v.y) : "memory");
}
#else
INLINE T2 load(const global T2 *p) { return *p; }
INLINE void store(global T2 *p, T2 v) { *p = v; }
#endif
