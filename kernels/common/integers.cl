// Integer operations that both fields and the checksum build on.

#define M31 0x7fffffffu
#define M61 0x1fffffffffffffffUL

// a b + c. NVIDIA's compiler often takes the plain form for a product of 64 bits by 64, and its assembler cuts
// `mad.wide` into a product and two additions. It joins this pair into one instruction, which takes as long as five
// additions. So a product by a power of two is `plus_shifted`, in two.
#if PTX
#define MAD_WIDE(type)                                                                                           \
  __asm__("{ .reg .b32 l, h; mov.b64 {l, h}, %0; mad.lo.cc." type " l, %1, %2, l; madc.hi." type " h, %1, %2, h;" \
          " mov.b64 %0, {l, h}; }" : "+l"(c) : "r"(a), "r"(b))
INLINE ulong mad_signed(int a, int b, ulong c) { MAD_WIDE("s32"); return c; }
INLINE ulong mad_unsigned(uint a, uint b, ulong c) { MAD_WIDE("u32"); return c; }
INLINE long mul_signed(int a, int b) {
  long product;
  __asm__("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
}
INLINE ulong plus_shifted(ulong a, uint b, const int shift) {
  __asm__("{ .reg .b64 t; cvt.u64.u32 t, %1; shl.b64 t, t, %2; add.u64 %0, %0, t; }" : "+l"(a) : "r"(b), "r"(shift));
  return a;
}
#else  // AMD's compiler would add a constant c last, in two more instructions
INLINE ulong mad_signed(int a, int b, ulong c) { c += (long)a * b; HIDE(c); return c; }
INLINE ulong mad_unsigned(uint a, uint b, ulong c) { c += (ulong)a * b; HIDE(c); return c; }
INLINE long mul_signed(int a, int b) { return (long)a * b; }
INLINE ulong plus_shifted(ulong a, uint b, const int shift) { return a + ((ulong)b << shift); }
#endif

// Shifts by less than 64 bits. OpenCL takes the length of a shift mod 64, which costs an instruction.
#if PTX
#define SHIFT(name, Type, plain, assembly) \
  INLINE Type name(Type a, uint n) { __asm__(assembly " %0, %0, %1;" : "+l"(a) : "r"(n)); return a; }
#else
#define SHIFT(name, Type, plain, assembly) INLINE Type name(Type a, uint n) { return plain; }
#endif
SHIFT(shift_up, ulong, a << n, "shl.b64")
SHIFT(shift_down, ulong, a >> n, "shr.u64")
SHIFT(signed_shift_down, long, a >> n, "shr.s64")

// The high half of (high, low) shifted up, and its low half shifted down, by less than 32 bits.
#if PTX
#define FUNNEL(name, plain, assembly)                                              \
  INLINE uint name(uint high, uint low, uint n) {                                  \
    __asm__(assembly ".wrap.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(n)); \
    return low;                                                                    \
  }
#else
#define FUNNEL(name, plain, assembly) INLINE uint name(uint high, uint low, uint n) { return plain; }
#endif
FUNNEL(funnel_up, high << n | low >> 1 >> (31 - n), "shf.l")
FUNNEL(funnel_down, upsample(high, low) >> (n & 31), "shf.r")
