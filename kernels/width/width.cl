// The width pass. A work-group takes a strip back from the transform over x, rounds, carries and weights it, and
// transforms it again. short_carry.cl does all of that at once, and long_carry.cl in two halves.
// The number type's file in types/ has defined the rounding and the carry: see types/fp64.cl.

#define WIDTH_CELLS CELLS(WIDTH * COLUMNS)

// The pass reads what came `out` of the middle and writes what goes `in`, which may be one buffer. Each argument costs
// the host time in every launch, so there are few.
#define WIDTH_ARGUMENTS global uchar *in, const global uchar *out, TABLE_ARGUMENTS
#define WIDTH_MEMORY local AnyCell cells[WIDTH_CELLS]; NEAR_SCALES

// What the host reads back after a stretch of work.
typedef struct {
  int roundoff;  // the worst, times 2^31
  int stalled;   // a group gave up waiting for its carries
} Status;

// Weights one column of a thread's digits, and takes it through its first butterflies.
INLINE void start_column(Points *points, const Rounded *digits, const Scales scales, uint me, const int column,
                         const bool pin) {
  FOR(a, WIDTH_1) {
    Word parts[2];
    FOR(i, 2) weight_word(parts + i, digits[a * RUN + 2 * column + i], scales, a * WIDTH_THREADS + me, 2 * column + i);
    set_point(points, a * COLUMNS + column, parts, parts + 1);
  }
  first_butterflies(points, column, pin);
}
