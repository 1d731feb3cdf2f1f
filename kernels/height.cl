// The height pass. A work-group takes the lines of frequencies k and -k through the transform over y, multiplies
// point by point, and takes them back. A line is a whole row when the middle is merged, and else a part of one.
//
// With y = (a * HEIGHT_2 + c) * 8 + d, the layers run over a, c and d, and the tile is indexed [a][c][line][d].
// Each layer's twiddles come before its butterflies and include the twiddle between the passes. Line -k is conjugated
// on loading: it then takes the same twiddles as line k, and the two values that a real FFT pairs meet in one thread.

#define LINE (HEIGHT_1 * HEIGHT_2 * 8)
#define LINES (WORDS / 2 / LINE)
#define FIRSTS (HEIGHT_2 * 16 / HEIGHT_THREADS)  // butterflies of the first layer that a thread takes
#define PAIRS (HEIGHT_1 * HEIGHT_2)              // threads that have work in the last layer
#define SECONDS ((PAIRS + 15) / 16 * 16)         // and in the second

// A group's twiddles: for the first layer [a], for the second [a][c], and its part of those for the last [d].
#define TRIG_SECOND HEIGHT_1
#define TRIG_LAST (TRIG_SECOND + SECONDS)
#define TRIG_SIZE (TRIG_LAST + 8)

#define HEIGHT_ARGUMENTS \
  global T2 *restrict data, const global T2 *restrict line_trig, const global T2 *restrict last_trig

// The second layer's twiddles are fetched early, beside the points, where local memory has room for them.
#if PAD
#define HEIGHT_MEMORY local Cell cells[CELLS(SECONDS * 16)]; local T2 near_trig[CELLS(SECONDS)]
#define SECOND_TRIG(n) near_trig[CELLS(me / 16 * 16) + (n)]
#else
#define HEIGHT_MEMORY local Cell cells[SECONDS * 16]; local T2 *near_trig = 0
#define SECOND_TRIG(n) trig[TRIG_SECOND + me / 16 * 16 + (n)]
#endif

typedef enum { SQUARE, KEEP, MULTIPLY } Operation;

// u[d] is the DFT at some frequency f, and u[8 + d] the conjugate of that at -f. With s the root of unity of f and
// t = (1 + s) / 4 * (u - v) (u' - v'), the product of (u, v) and (u', v') is (u u' - t, v v' - t).
// `root` is s for d = 0, and each d turns it by an eighth. A spectrum lies as the threads hold it.
INLINE void pointwise(T2 *u, T2 root, const global T2 *spectrum, const Operation operation) {
  T2 *v = u + 8;
  const T2 quarters[2] = {root * 0.25, (root + turn(root)) * (0.25 * M_SQRT1_2)};
  FOR(d, 8) {
    T2 s = quarters[d % 2];
    FOR(i, 3) if (i < d / 2) s = turn(s);
    s.x += 0.25;
    if (operation == SQUARE) {
      const T2 t = mul(square(u[d] - v[d]), s);
      u[d] = square_minus(u[d], t);
      v[d] = square_minus(v[d], t);
    } else {
      const T2 other_u = load(spectrum + d * PAIRS), other_v = load(spectrum + (8 + d) * PAIRS);
      const T2 t = mul(mul(u[d] - v[d], other_u - other_v), s);
      u[d] = mul_minus(u[d], other_u, t);
      v[d] = mul_minus(v[d], other_v, t);
    }
  }
}

// There are LINES / 2 + 1 groups, in the order of the rows in memory. Lines 0 and LINES / 2 pair with themselves.
INLINE void height(HEIGHT_ARGUMENTS, global T2 *spectrum, local Cell *cells, local T2 *near_trig,
                   const Operation operation) {
  const uint me = get_local_id(0), group = get_group_id(0);
  const uint own = group / WIDTH * WIDTH + frequency_of(group % WIDTH), opposite = (LINES - own) % LINES;
  const bool mirrored = me % 16 >= 8;
  const uint k = mirrored ? opposite : own;
  const double sign = mirrored ? -1 : 1;
  global T2 *line = data + at(row_of(k % WIDTH), k / WIDTH * LINE + me / 16 * 8 + me % 8);
  const global T2 *trig = line_trig + group * TRIG_SIZE;
  const Hold first = strided(me, HEIGHT_1 * FIRSTS, HEIGHT_THREADS, true);
  const Hold second = strided(me, 16, 16, SECONDS == HEIGHT_THREADS || me < SECONDS);
  const Hold last = strided(me, 16, 1, PAIRS == HEIGHT_THREADS || me < PAIRS);
  T2 u[16];

  FOR(n, HEIGHT_1 * FIRSTS) u[n] = load(line + n * (HEIGHT_THREADS / 2 * PATCH_ROWS));
  if (PAD && second.busy) near_trig[CELLS(me)] = trig[TRIG_SECOND + me];
  FOR(n, HEIGHT_1 * FIRSTS) {
    u[n].y *= sign;
    if (n >= FIRSTS) u[n] = mul(u[n], trig[n / FIRSTS]);
  }
  INTERLEAVED(u, HEIGHT_1, FIRSTS, FORWARD);
  exchange(u, cells, first, second, HEIGHT_THREADS, HEIGHT_THREADS);

  if (second.busy) {
    FOR(n, 16) if (n % HEIGHT_2) u[n] = mul(u[n], SECOND_TRIG(n));
    CONSECUTIVE(u, HEIGHT_2, 16 / HEIGHT_2, FORWARD);
  }
  exchange(u, cells, second, last, 16, HEIGHT_THREADS);

  if (last.busy) {
    T2 w[8];
    FOR(d, 8) if (d) w[d] = mul(last_trig[d * PAIRS + me], trig[TRIG_LAST + d]);
    FOR(n, 16) if (n % 8) u[n] = mul(u[n], w[n % 8]);
    CONSECUTIVE(u, 8, 2, FORWARD);
    if (operation != SQUARE) spectrum += group * (16 * PAIRS) + me;
    if (operation == KEEP) {
      FOR(n, 16) store(spectrum + n * PAIRS, u[n]);
    } else {
      pointwise(u, w[1], spectrum, operation);
      CONSECUTIVE(u, 8, 2, INVERSE);
      FOR(n, 16) if (n % 8) u[n] = mul(u[n], conjugate(w[n % 8]));
    }
  }
  if (operation == KEEP) return;
  exchange(u, cells, last, second, 16, HEIGHT_THREADS);

  if (second.busy) {
    CONSECUTIVE(u, HEIGHT_2, 16 / HEIGHT_2, INVERSE);
    FOR(n, 16) if (n % HEIGHT_2) u[n] = mul(u[n], conjugate(SECOND_TRIG(n)));
  }
  exchange(u, cells, second, first, HEIGHT_THREADS, HEIGHT_THREADS);

  INTERLEAVED(u, HEIGHT_1, FIRSTS, INVERSE);
  if (mirrored && opposite == own) return;
  FOR(n, HEIGHT_1 * FIRSTS) {
    if (n >= FIRSTS) u[n] = mul(u[n], conjugate(trig[n / FIRSTS]));
    u[n].y *= sign;
    store(line + n * (HEIGHT_THREADS / 2 * PATCH_ROWS), u[n]);
  }
}

KERNEL(HEIGHT_THREADS) void height_square(HEIGHT_ARGUMENTS) {
  HEIGHT_MEMORY;
  height(data, line_trig, last_trig, 0, cells, near_trig, SQUARE);
}

// Stops half way and keeps the spectrum, for `height_multiply` to multiply by.
KERNEL(HEIGHT_THREADS) void height_keep(HEIGHT_ARGUMENTS, global T2 *restrict spectrum) {
  HEIGHT_MEMORY;
  height(data, line_trig, last_trig, spectrum, cells, near_trig, KEEP);
}

KERNEL(HEIGHT_THREADS) void height_multiply(HEIGHT_ARGUMENTS, global T2 *restrict spectrum) {
  HEIGHT_MEMORY;
  height(data, line_trig, last_trig, spectrum, cells, near_trig, MULTIPLY);
}
