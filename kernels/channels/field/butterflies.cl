// Short DFTs in either field, in natural order: u[k] = sum over j of u[j] r^(j k), where r has order n.
// They take tight points, and give loose ones between M and 7 M. m61.cl defines tight and loose.

INLINE void fft1(T2 *u) { u[0] = lifted(u[0], 2); }

INLINE void fft2(T2 *u) {
  const T2 t = lifted(u[0], 2);
  u[0] = loose_add(t, u[1]);
  u[1] = loose_sub(t, u[1]);
}

// The outputs of fft4 lie between 2 M and 6 M.
INLINE void fft4(T2 *u) {
  const T2 a = lifted(pair_sum(u[0], u[2]), 2), b = lifted(sub(u[0], u[2]), 4);
  const T2 c = pair_sum(u[1], u[3]), d = sub(u[1], u[3]);
  u[0] = add_pair_sums(a, c);
  u[1] = add_turned(b, d);
  u[2] = lifted(loose_sub(a, c), 2);
  u[3] = sub_turned(b, d);
}

// a times the 16th root of unity to the n, from what fft4 gives to tight.
INLINE T2 turn_sixteenths(T2 a, const int n) {
  const Root root = as_root((T2)(ROOT_16[0], ROOT_16[1]));
  FOR(i, 3) if (i < (n + 1) / 4) a = turn(a);
  return n % 2 ? twiddle(a, root, n % 4 == 3) : n % 4 ? turn_eighth(a) : tight(a);
}

INLINE void fft8(T2 *u) {
  T2 even[4], odd[4];
  FOR(i, 4) { even[i] = u[2 * i]; odd[i] = u[2 * i + 1]; }
  fft4(even);
  fft4(odd);
  FOR(i, 4) {
    const T2 a = with_room(even[i]), b = turn_sixteenths(odd[i], i % 2 * 2);
    u[i] = i < 2 ? loose_add(a, b) : add_turned(a, b);
    u[i + 4] = i < 2 ? loose_sub(a, b) : sub_turned(a, b);
  }
}

INLINE void fft16(T2 *u) {
  T2 g[4][4], h[4];
  FOR(b, 4) {
    FOR(a, 4) g[b][a] = u[4 * a + b];
    fft4(g[b]);
  }
  FOR(k, 4) {
    FOR(b, 4) h[b] = turn_sixteenths(g[b][k], b * k);
    fft4(h);
    FOR(m, 4) u[4 * m + k] = h[m];
  }
}

INLINE T2 scaled_point(T2 a, T k) { return (T2)(scaled(a.x, k), scaled(a.y, k)); }

// 1 + r + r^2 = 0 leaves one product.
INLINE void fft3(T2 *u) {
  const T2 a = lifted(u[0], 3), b = u[1], c = u[2], t = scaled_point(lifted(loose_sub(b, c), 2), ROOT_3);
  u[0] = loose_add(add(a, b), c);
  u[1] = loose_add(sub(a, c), t);
  u[2] = loose_sub(sub(a, b), t);
}

// Three by three. Counting the last input as -1 rather than 8, and so on, leaves one root of unity and its inverse.
INLINE void fft9(T2 *u) {
  T2 g[3][3], h[3];
  FOR(b, 3) {
    FOR(a, 3) g[b][a] = u[(3 * a + (b == 2 ? 8 : b)) % 9];
    fft3(g[b]);
  }
  FOR(k, 3) {
    FOR(b, 3) h[b] = b && k ? scaled_point(g[b][k], ROOT_9[b != k]) : tight(g[b][k]);
    fft3(h);
    FOR(m, 3) u[(3 * m + (k == 2 ? 8 : k)) % 9] = h[m];
  }
}

// The sum over j of terms[j - 1] times the entry of the table for j k. The terms and the sum are tight.
INLINE T2 weighted_sum(const T2 *terms, const int n, const int k, constant T *table, const bool is_odd) {
  T factors[5], xs[5], ys[5];
  FOR(j, 5) if (j < n / 2) {
    const int m = (j + 1) * k % n;
    factors[j] = m <= n / 2 ? table[m - 1] : is_odd ? negated(table[n - m - 1], 1) : table[n - m - 1];
    xs[j] = terms[j].x;
    ys[j] = terms[j].y;
  }
  return (T2)(dot_product(xs, factors, n / 2), dot_product(ys, factors, n / 2));
}

INLINE void fft_prime(T2 *u, const int n, constant T *cosines, constant T *sines) {
  const T2 first = lifted(u[0], 2);
  T2 sums[5], differences[5];
  u[0] = lifted(u[0], 1);
  FOR(j, 5) if (j < n / 2) {
    sums[j] = tight(lifted(loose_add(u[j + 1], u[n - 1 - j]), 1));
    differences[j] = lifted(sub(u[j + 1], u[n - 1 - j]), 2);
    u[0] = add(u[0], sums[j]);
  }
  FOR(k, 6) if (k && k <= n / 2) {
    const T2 even = add(first, weighted_sum(sums, n, k, cosines, false));
    const T2 odd = weighted_sum(differences, n, k, sines, true);
    u[k] = loose_add(even, odd);
    u[n - k] = loose_sub(even, odd);
  }
}

INLINE void fft7(T2 *u) { fft_prime(u, 7, COSINES_7, SINES_7); }
INLINE void fft11(T2 *u) { fft_prime(u, 11, COSINES_11, SINES_11); }

COPRIME(6, 2, 3)
COPRIME(12, 3, 4)
COPRIME(14, 2, 7)
COPRIME(18, 2, 9)
COPRIME(21, 3, 7)
COPRIME(24, 3, 8)
