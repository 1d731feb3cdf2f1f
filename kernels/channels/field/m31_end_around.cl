// The sums and products of m31.cl, where each reduction is an end-around carry: as 2^32 = 2, a carry out of 32 bits
// comes back as 2. A part is from 0 to 2 M, whether tight or loose.
#if END_AROUND

// Each of these takes two of NVIDIA's instructions, of which the first sets a predicate by its carry.
#if PTX
#define WITH_CARRY(name, plain, assembly)                                                     \
  INLINE T name(T a, T b) {                                                                   \
    __asm__("{ .reg .pred p; .reg .b32 c, s; " assembly " }" : "+r"(a) : "r"(b), "r"(one())); \
    return a;                                                                                 \
  }
#else
#define WITH_CARRY(name, plain, assembly) INLINE T name(T a, T b) { return plain; }
#endif
#define SET_CARRY "add.cc.u32 c, -1, 1;"
#define ADD_IF(test, more) \
  "addc.u32 c, 0, 0; setp." test ".u32 p, c, 0; @p mad.lo.u32 s, s, %2, " more "; mov.b32 %0, s;"
#define PLUS_2_IF_CARRIED ADD_IF("ne", "2")
#define LESS_2_UNLESS_CARRIED ADD_IF("eq", "-2")

// a + b and a - b. The sum has a carry in, or it could be 2 M + 1.
WITH_CARRY(m31_sum, a + b + 2 * (a + b + 1 <= a),
           SET_CARRY "addc.cc.u32 s, %0, %1; addc.u32 s, s, -1; addc.u32 %0, s, 0;")
WITH_CARRY(m31_difference, a - b - 2 * (a < b),
           SET_CARRY "not.b32 s, %1; addc.cc.u32 s, %0, s;" LESS_2_UNLESS_CARRIED)

// a + b + 1, which is from 1 to 2 M + 1, and the sum of two such numbers less 2. Unlike `m31_sum`, each can leave its
// second instruction to the multiplier.
WITH_CARRY(m31_sum_plus_1, a + b + 1 + 2 * (a + b + 1 <= a), SET_CARRY "addc.cc.u32 s, %0, %1;" PLUS_2_IF_CARRIED)
WITH_CARRY(m31_sum_less_2, a + b - 2 * (a + b >= a), "add.cc.u32 s, %0, %1;" LESS_2_UNLESS_CARRIED)

// a / 2 + b - 2 and 2 a + b - 2, which must not be below 0.
WITH_CARRY(m31_half_plus, a / 2 + b - 2 * (a / 2 + b >= b),
           "mad.hi.cc.u32 s, %0, 0x80000000, %1;" LESS_2_UNLESS_CARRIED)
WITH_CARRY(m31_twice_plus, 2 * a + b - 2 * (2 * a + b >= b), "mad.lo.cc.u32 s, %0, 2, %1;" LESS_2_UNLESS_CARRIED)

INLINE T2 add(T2 a, T2 b) { return (T2)(m31_sum(a.x, b.x), m31_sum(a.y, b.y)); }
INLINE T2 loose_add(T2 a, T2 b) { return add(a, b); }
INLINE T2 loose_sub(T2 a, T2 b) { return (T2)(m31_difference(a.x, b.x), m31_difference(a.y, b.y)); }
INLINE T2 pair_sum(T2 a, T2 b) { return (T2)(m31_sum_plus_1(a.x, b.x), m31_sum_plus_1(a.y, b.y)); }
INLINE T2 add_pair_sums(T2 a, T2 b) { return (T2)(m31_sum_less_2(a.x, b.x), m31_sum_less_2(a.y, b.y)); }
INLINE T2 with_room(T2 a) { return a; }
INLINE T folded(T a) { return a; }
INLINE T negated(T a, const int k) { return 2 * M31 - a; }

// a 2^shift, for a shift up to 30.
INLINE T rotated(T a, int shift) { return imad(a >> (31 - shift), -M31, imad(a, 1 << shift, 0)); }

INLINE Root as_root(T2 a) { return (Root)(root_part(reduced(a.x)), root_part(reduced(a.y))); }
INLINE T2 as_point(Root w) { return signed_parts(w) + M31; }

// A sum of products starts from LEAST, which is 2 mod M. One from -M^2 to M^2 starts from START.
#define LEAST (1UL << 32)
#define START (LEAST + (ulong)M31 * M31)

// The remainder of such a sum, which is below 2^63, and the same from twice the sum.
INLINE T remainder_of(ulong sum) { return m31_twice_plus(sum >> 32, sum); }
INLINE T halved(ulong sum) { return m31_half_plus(sum, sum >> 32); }

// start + a b + c d, or - c d. NVIDIA's assembler subtracts a whole sum for nothing.
INLINE ulong two_products(const ulong start, int a, int b, int c, int d, const bool minus) {
  return minus ? mul_signed(a, b) - mad_signed(c, d, -start) : mad_signed(a, b, mad_signed(c, d, start));
}

INLINE T2 twiddle(T2 a, Root w, const bool conjugated) {
  const int x = a.x - M31, y = a.y - M31;
  return (T2)(halved(two_products(2 * START, x, w.x, y, w.y, !conjugated)),
              halved(two_products(2 * START, y, w.x, x, w.y, conjugated)));
}

INLINE T scaled(T a, T j) { return halved(mad_unsigned(a, 2 * j, 2 * LEAST)); }
INLINE T dot_product(const T *parts, const T *constants, const int count) {
  T smaller[5];
  FOR(j, 5) if (j < count) smaller[j] = reduced(parts[j]);
  return halved(plus_products(2 * START, smaller, constants, count));
}

INLINE T2 mul_minus(T2 a, T2 b, T2 t) { return loose_sub(twiddle(a, as_root(b), false), t); }
INLINE T2 square_minus(T2 a, T2 t) {
  const int x = a.x - M31, y = a.y - M31;
  const T xy = remainder_of(mad_signed(x, y, START));
  return loose_sub((T2)(remainder_of(two_products(START, x, x, y, y, true)), m31_sum(xy, xy)), t);
}

#endif
