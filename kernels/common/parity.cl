// Where the parities of a square's words pass from one width pass to the next: see width/parity.cl.
//
// With PARITY, the buffer `in` has after its points a word of state, and two sets of bits. The width pass writes the
// set that the state names and reads the other, and the height pass changes the state.

#define STATE_SET 1
#define STATE_SQUARED 2  // the last product was a square

#if JOINED  // another work-group of the same launch has written them
#define PARITY_MEMORY volatile global
#else
#define PARITY_MEMORY global
#endif

#define PARITY_STATE(in) (*(PARITY_MEMORY uint *)((in) + (ulong)POINTS * POINT_BYTES))
#define PARITY_BITS(in, state) ((PARITY_MEMORY ushort *)(&PARITY_STATE(in) + 32) + ((state) & STATE_SET) * (POINTS / 8))

INLINE void note_product(const global uchar *in, bool is_first_thread, const bool is_square) {
  if (PARITY && is_first_thread) {
    PARITY_STATE(in) = is_square ? (PARITY_STATE(in) ^ STATE_SET) | STATE_SQUARED : 0;
  }
}
