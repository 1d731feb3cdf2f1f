// Where the points lie in device memory between the passes, and how they are read and written.

// The width pass has layers of radix WIDTH_1, WIDTH_2 and 16, and leaves frequency k = a + WIDTH_1 (c + WIDTH_2 d)
// in row c + WIDTH_2 (a + WIDTH_1 d), so that neighbouring threads store neighbouring rows.
INLINE uint row_of(uint k) { return k / (WIDTH / 16) * (WIDTH / 16) + k % WIDTH_1 * WIDTH_2 + k / WIDTH_1 % WIDTH_2; }
INLINE uint frequency_of(uint row) {
  return row / (WIDTH / 16) * (WIDTH / 16) + row % WIDTH_2 * WIDTH_1 + row / WIDTH_2 % WIDTH_1;
}

// Memory is cut into patches of PATCH_ROWS by PATCH_COLUMNS points, so that passes along rows and along columns
// both meet several points at a time. Moving y on by a multiple of PATCH_COLUMNS moves PATCH_ROWS times as far.
INLINE uint at(uint row, uint y) {
  return row / PATCH_ROWS * (PATCH_ROWS * ROW_LENGTH) + y / PATCH_COLUMNS * (PATCH_ROWS * PATCH_COLUMNS) +
         row % PATCH_ROWS * PATCH_COLUMNS + y % PATCH_COLUMNS;
}

#if PTX  // The points stream past the L1 cache, which then keeps the twiddles.
INLINE T2 load(const global T2 *p) {
  double x, y;
  __asm__ volatile("ld.global.L1::no_allocate.v2.f64 {%0, %1}, [%2];" : "=d"(x), "=d"(y) : "l"(p));
  return (T2)(x, y);
}
INLINE void store(global T2 *p, T2 v) {
  __asm__ volatile("st.global.L1::no_allocate.v2.f64 [%0], {%1, %2};" ::"l"(p), "d"(v.x), "d"(v.y) : "memory");
}
#else
INLINE T2 load(const global T2 *p) { return *p; }
INLINE void store(global T2 *p, T2 v) { *p = v; }
#endif
