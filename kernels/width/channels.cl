// Each transform in both fields, one after the other, so that a thread works on one at a time.

typedef T_61 T;
typedef T2_61 T2;
typedef Root_61 Root;
typedef Cell_61 Cell;

// A buffer or table holds so many elements for M61, and then as many of half the size for M31.
#define SMALL(elements, count) ((global uint2 *)((elements) + (count)))

INLINE void width_forward(Word *words, local Cell *cells, global T2 *in, const global Root *trig, uint strip, uint me,
                          bool keep) {
  ulong large[32];
  uint small[32];
  FOR(k, 32) { large[k] = words[k].large; small[k] = words[k].small; }
  width_forward_31(small, (local uint2 *)cells, SMALL(in, POINTS), SMALL(trig, WIDTH_TRIG), strip, me, keep);
  barrier(CLK_LOCAL_MEM_FENCE);
  width_forward_61(large, cells, in, trig, strip, me, keep);
}

INLINE void width_back(Word *words, local Cell *cells, const global T2 *out, const global Root *trig, uint strip,
                       uint me) {
  ulong large[32];
  uint small[32];
  width_back_61(large, cells, out, trig, strip, me);
  barrier(CLK_LOCAL_MEM_FENCE);
  width_back_31(small, (local uint2 *)cells, SMALL(out, POINTS), SMALL(trig, WIDTH_TRIG), strip, me);
  FOR(k, 32) { words[k].large = large[k]; words[k].small = small[k]; }
}

// Where the fields have work-groups of their own, the quicker ones come last.
INLINE void height(HEIGHT_ARGUMENTS, const Operands slots, local Cell *cells, local Root *near_trig,
                   const Operation operation) {
  if (!FIELDS_APART || get_group_id(0) < HEIGHT_GROUPS) {
    height_61(in, out, line_trig, last_trig, slots, cells, near_trig, operation);
    if (FIELDS_APART) return;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  height_31(SMALL(in, POINTS), SMALL(out, POINTS), SMALL(line_trig, HEIGHT_GROUPS * TRIG_SIZE),
            SMALL(last_trig, LAST_TRIG), slots, (local uint2 *)cells, (local uint2 *)near_trig, operation);
}

#if !MERGED_MIDDLE
INLINE void middle(global T2 *points, const Layout patch, const global Root *trig, const bool inverse) {
  middle_61(points, patch, trig, inverse);
  middle_31(SMALL(points, POINTS), patch, SMALL(trig, MIDDLE_TRIG), inverse);
}
#endif
