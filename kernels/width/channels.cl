// Takes a strip through the transform over x in each channel of the number type, one channel after the other.

#define HELD_WORDS (2 * POINTS_PER_THREAD)
#define WIDTH_TRIG (WIDTH + WIDTH_2 * WIDTH_3 + WIDTH_THREADS)  // twiddles for each channel

// A weighted word, with a member for each channel.
#define WORD_MEMBER(name, index, offset) T_##name name;
typedef struct {
  CHANNELS(WORD_MEMBER)
} Word;

// The widest channel comes first on the way back and last on the way forward, when the fewest others are in registers.
INLINE void strip_back(Word *words, local AnyCell *cells, const global uchar *out, const global uchar *trig, uint strip,
                       uint me) {
#define BACK_IN(name, index, offset)                                                                \
  {                                                                                                 \
    T2_##name u[POINTS_PER_THREAD];                                                                 \
    if (index) barrier(CLK_LOCAL_MEM_FENCE);                                                        \
    width_back_##name(u, (local Cell_##name *)cells, SECTION(T2_##name, out, offset, POINTS),       \
                      SECTION(Root_##name, trig, offset, WIDTH_TRIG), strip, me);                   \
    FOR_POINTS(n) { words[2 * n].name = u[n].x; words[2 * n + 1].name = u[n].y; }                   \
  }
  CHANNELS(BACK_IN)
}

INLINE void strip_forward(const Word *words, local AnyCell *cells, global uchar *in, const global uchar *trig,
                          uint strip, uint me, bool keep) {
#define FORWARD_IN(name, index, offset)                                                             \
  {                                                                                                 \
    T2_##name u[POINTS_PER_THREAD];                                                                 \
    FOR_POINTS(n) u[n] = (T2_##name)(words[2 * n].name, words[2 * n + 1].name);                     \
    width_forward_##name(u, (local Cell_##name *)cells, SECTION(T2_##name, in, offset, POINTS),     \
                         SECTION(Root_##name, trig, offset, WIDTH_TRIG), strip, me, keep);          \
    if (index) barrier(CLK_LOCAL_MEM_FENCE);                                                        \
  }
  CHANNELS_REVERSED(FORWARD_IN)
}
