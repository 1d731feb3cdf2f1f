// The channel M61: x + i y mod M = 2^61 - 1.
//
// A part is any 64 bits, and is reduced only when it has to be. It is *tight* from 0 to M, give or take 2^56, and
// *loose* from 0 to 8 M. Sums and differences wrap around: adding a multiple of M brings them back into range.

#define FIELD 61

typedef ulong T;
typedef ulong2 T2;

// A twiddle, with each part as low + 2^31 high, -2^30 <= low < 2^30 and -2^29 <= high < 2^29.
typedef int4 Root;

// The roots of unity of owl/gpu/fft/fields.py. For an odd order they have no imaginary part. With r such a root, entry
// m - 1 of a table is (r^m + r^-m) / 2 or (r^m - r^-m) / 2.
constant T ROOT_16[] = {0x177fdf85ee633b8d, 0x004e41bf1063bd76};
constant T ROOT_3 = 0x172b8c568d954adb;
constant T ROOT_9[] = {0x0f4e174e936804d5, 0x1f4437d88b5c9c11};  // and its inverse
constant T COSINES_7[] = {0x0ae1567a444f485a, 0x189d5b35ef87d431, 0x0c814e4fcc28e373};
constant T SINES_7[] = {0x054aad79d3d2fdb7, 0x16a74d6ae80b27b7, 0x0b8b722332382c90};
constant T COSINES_11[] = {0x101a6789ea5f0528, 0x154c15aada9139f2, 0x038cbc3ee8038ddf, 0x01b5c7a424b48b77,
                           0x0556fee82e57a78e};
constant T SINES_11[] = {0x0f5a86a762c16488, 0x13485c28f4ec3e08, 0x1cce8b89ca3a1af7, 0x1fbaa52c8c882c98,
                         0x0c631af2660982a3};

INLINE T2 add(T2 a, T2 b) { return a + b; }
INLINE T2 loose_add(T2 a, T2 b) { return a + b; }
INLINE T2 loose_sub(T2 a, T2 b) { return a - b; }
INLINE T2 with_room(T2 a) { return a; }  // for one more sum
INLINE T2 lifted(T2 a, const int k) { return a + k * M61; }
INLINE T negated(T a, const int k) { return k * M61 - a; }  // for a up to k M

// A sum of two points, and a sum of two such sums. The first may be off by a constant, as in m31_end_around.cl, so it
// is only for `add_pair_sums`, or to be subtracted from another.
INLINE T2 pair_sum(T2 a, T2 b) { return a + b; }
INLINE T2 add_pair_sums(T2 a, T2 b) { return a + b; }

// From loose to at most M + 7.
INLINE T folded(T a) { return (a & M61) + (a >> 61); }

// a 2^shift, from loose to tight for a shift up to 52.
INLINE T rotated(T a, const int shift) { return (a << shift & M61) + (a >> (61 - shift)); }

// From tight, or up to 2^59 more.
INLINE Root as_root(T2 a) {
  const T x = folded(a.x + (1UL << 60) + (1 << 30)), y = folded(a.y + (1UL << 60) + (1 << 30));
  return (Root)(x & M31, x >> 31, y & M31, y >> 31) - (Root)(1 << 30, 1 << 29, 1 << 30, 1 << 29);
}

INLINE T2 as_point(Root w) { return as_ulong2((convert_long2(w.odd) << 31) + convert_long2(w.even)) + M61; }  // loose

// A sum of products, as ones + 2^30 highs. Both start from a multiple of M, so that they end above zero.
typedef struct {
  ulong ones, highs;
} Sum;

INLINE Sum sum_from(T ones, T highs) { const Sum sum = {ones, highs}; return sum; }

// The sum and a b, where 2^62 = 2. The product comes between the two shifts, or NVIDIA's assembler makes them dearer.
INLINE T total(Sum sum, int a, int b) {
  return folded(plus_shifted(mad_signed(a, b, plus_shifted(sum.ones, sum.highs >> 32, 1)), sum.highs, 30));
}

// From loose to low + 2^30 high, with low < 2^30 + 8 and high < 2^31.
INLINE int2 limbs(T a) { return (int2)(((uint)a & M31 >> 1) + (uint)(a >> 61), (uint)(a >> 30) & M31); }

// With a part of a root, one product is at most M in `ones` and 1.5 M in `highs`. A sum has room for two.
INLINE Sum no_products(void) { return sum_from(3 * M61, 4 * M61); }
INLINE Sum plus_three_quarters(Sum sum, int2 a, int2 w) {
  return sum_from(mad_signed(a.x, w.x, sum.ones), mad_signed(a.y, w.x, mad_signed(a.x, 2 * w.y, sum.highs)));
}
INLINE Sum plus_product(Sum sum, int2 a, int2 w) {
  sum = plus_three_quarters(sum, a, w);
  return sum_from(mad_signed(a.y, w.y, sum.ones), sum.highs);
}
INLINE T last_product(Sum sum, int2 a, int2 w) { return total(plus_three_quarters(sum, a, w), a.y, w.y); }

// a w, or a times the conjugate of w: from loose to at most M + 7, in three products.
INLINE T2 twiddle(T2 a, Root w, const bool conjugated) {
  const int2 x = limbs(a.x), y = limbs(a.y), more = w.lo + w.hi, less = w.lo - w.hi;
  const Sum both = plus_product(no_products(), conjugated ? y - x : x - y, w.hi);
  return (T2)(last_product(both, x, conjugated ? more : less), last_product(both, y, conjugated ? less : more));
}

// a j, and a sum of such products, for constants: from loose to tight. A Sum has room for the products with all the
// cosines or sines of one order, whose limbs are small enough and differ in sign.
INLINE T scaled(T a, T j) { return last_product(no_products(), limbs(a), as_root((T2)j).lo); }
INLINE T dot_product(const T *parts, const T *constants, const int count) {
  Sum sum = no_products();
  FOR(j, 4) if (j < count - 1) sum = plus_product(sum, limbs(parts[j]), as_root((T2)constants[j]).lo);
  return last_product(sum, limbs(parts[count - 1]), as_root((T2)constants[count - 1]).lo);
}

// The pointwise products take parts of at most M + 7, as low + 2^31 high. They come out times 2^30, which makes
// low low' + 2 high high' + 2^31 (low high' + high low') a Sum. No low is above 2^31 - 1, nor a high above 2^30, so
// what is subtracted just stays within what a Sum starts from.
INLINE uint2 halves(T a) { return (uint2)((uint)a & M31, a >> 31); }
INLINE T2 as_product(T2 a) { return (T2)(rotated(a.x, 30), rotated(a.y, 30)); }

// 2^30 (a b + c d) - t, or the same with - c d.
INLINE T two_products(uint2 a, uint2 b, uint2 c, uint2 d, T t, const bool minus) {
  const T highs = mad_unsigned(2 * a.y, b.y, mad_unsigned(a.x, b.x, minus ? 4 * M61 : M61));
  const T ones = mad_unsigned(a.y, b.x, mad_unsigned(a.x, b.y, (minus ? 3 * M61 : M61) - t));
  const int2 e = as_int2(minus ? -c : c);
  const T more = minus ? mad_signed(-2 * c.y, d.y, highs) : mad_unsigned(2 * c.y, d.y, highs);
  return total(sum_from(mad_signed(e.x, d.y, ones), mad_signed(e.x, d.x, more)), e.y, d.x);
}

// 2^30 a b - t
INLINE T2 mul_minus(T2 a, T2 b, T2 t) {
  const uint2 ax = halves(a.x), ay = halves(a.y), bx = halves(b.x), by = halves(b.y);
  return (T2)(two_products(ax, bx, ay, by, t.x, true), two_products(ax, by, ay, bx, t.y, false));
}

// 2^30 a^2 - t
INLINE T2 square_minus(T2 a, T2 t) {
  const uint2 x = halves(a.x), y = halves(a.y), xx = 2 * x, yy = 2 * y;
  const T x_highs = mad_unsigned(x.y, xx.y, mad_unsigned(x.x, x.x, 4 * M61));
  const Sum real = sum_from(mad_unsigned(x.x, xx.y, 3 * M61 - t.x),
                            mad_signed(y.y, -yy.y, mad_signed(y.x, -y.x, x_highs)));
  const Sum cross = sum_from(mad_unsigned(xx.x, y.y, M61 - t.y),
                             mad_unsigned(xx.y, yy.y, mad_unsigned(xx.x, y.x, M61)));
  return (T2)(total(real, y.x, -yy.y), total(cross, -y.x, -xx.y));
}

// A rotation by up to 2 FIELD - 1, as `weighted` and `unweighted` take it.
INLINE uint within_field(uint rotation) { return min(rotation, rotation - FIELD); }

// A digit times 2^rotation, and a loose part divided by that, which is at most M + 7.
INLINE T weighted(long digit, uint rotation) {
  return (shift_up(digit, rotation) & M61) + signed_shift_down(digit, 61 - rotation);
}
INLINE T unweighted(T a, uint rotation) { return folded(shift_down(a, rotation) + (shift_up(a, 61 - rotation) & M61)); }

// The PTX type and constraints of a real or imaginary part, for access.cl.
#define PART_TYPE "u64"
#define PART_READ "l"
#define PART_WRITTEN "=l"
#define PART_CHANGED "+l"
