// Where the parities of a square's words pass from one width pass to the next: see width/parity.cl.
//
// With PARITY, the buffer `in` has after its points a word of state, and two sets of bits. The width pass writes the
// set that the state names and reads the other, and the height pass changes the state.

#define STATE_SET 1
#define STATE_SQUARED 2  // the last product was a square

#define PARITY_STATE(in) (*(global uint *)((in) + (ulong)POINTS * POINT_BYTES))
#define PARITY_BITS(in, state) ((global ushort *)(&PARITY_STATE(in) + 32) + ((state) & STATE_SET) * (POINTS / 8))

INLINE void note_product(const global uchar *in, const bool is_square) {
  if (PARITY && get_global_id(0) == 0) {
    PARITY_STATE(in) = is_square ? (PARITY_STATE(in) ^ STATE_SET) | STATE_SQUARED : 0;
  }
}
