// The operations that the passes need of a channel, as in float/complex.cl, for either field. M is 2^FIELD - 1.
// A twiddle takes a point from loose to tight, and a butterfly back. Multiples of M in comments are for m61.cl.

INLINE T2 sub(T2 a, T2 b) { return with_room(loose_sub(a, b)); }
INLINE T2 tight(T2 a) { return (T2)(folded(a.x), folded(a.y)); }
INLINE T2 difference(T2 a, T2 b) { return tight(lifted(loose_sub(a, b), 2)); }  // of tight points
INLINE T2 mirrored(T2 a, const bool is_tight) { return (T2)(a.x, negated(a.y, is_tight ? 1 : 8)); }
INLINE T2 flipped(T2 a, uint flip, const bool is_tight) { return flip ? mirrored(a, is_tight) : a; }
INLINE Root mul(Root a, Root b) { return as_root(twiddle(as_point(a), b, false)); }

// -i a, for a loose a, and then a - i b and a + i b, left loose.
INLINE T2 turn(T2 a) { return (T2)(a.y, negated(a.x, 8)); }
INLINE T2 add_turned(T2 a, T2 b) { return (T2)(loose_add(a, b.yx).x, loose_sub(a, b.yx).y); }
INLINE T2 sub_turned(T2 a, T2 b) { return (T2)(loose_sub(a, b.yx).x, loose_add(a, b.yx).y); }

// a (1 - i) / sqrt(2), from at most 6 M to tight. As 2^FIELD = 1, the root of 1 / 2 is a power of two.
INLINE T2 turn_eighth(T2 a) {
  const T2 y = (T2)folded(a.y), sums = with_room(add_turned(y, with_room(a).xx));
  return (T2)(rotated(sums.x, FIELD / 2), rotated(lifted(sums, 7).y, FIELD / 2));
}

// A weight is a power of two whose exponent counts mod FIELD, where N has an inverse. So it is a rotation, by the
// sum of the parts that width/weights.cl describes. Unweighting rotates the other way.
typedef uint Weight;
INLINE Weight weight_of(Weight of_x, Weight of_y, uint start, const bool inverse) {
  return within_field(of_x + of_y + start);
}
