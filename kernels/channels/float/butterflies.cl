// Short DFTs in floating point, in natural order: u[k] = sum over j of u[j] exp(-2 pi i j k / n).
// n is at most 16, or 18, 21 or 24.

INLINE void fft2(T2 *u) {
  const T2 t = u[0];
  u[0] = t + u[1];
  u[1] = t - u[1];
}

INLINE void fft4(T2 *u) {
  const T2 a = u[0] + u[2], b = u[0] - u[2], c = u[1] + u[3], d = turn(u[1] - u[3]);
  u[0] = a + c;
  u[1] = b + d;
  u[2] = a - c;
  u[3] = b - d;
}

// Joins the DFTs of the even and the odd inputs. Each root of unity is split as k (1 + i t), or k (t + i),
// so that it costs one multiply-add for t and joins k to the sum that follows.
INLINE void join_halves(T2 *u, const T2 *even, const T2 *odd, const int half_n) {
  const T cos_16th = 0.92387953251128675613, tan_16th = 0.41421356237309504880;
  FOR(i, 8) if (i < half_n) {
    const int angle = i * 8 / half_n, rest = angle % 4;  // in sixteenths of a turn
    const T2 v = angle < 4 ? odd[i] : turn(odd[i]);
    const T2 p = rest == 0   ? v
                 : rest == 1 ? axpy(tan_16th, turn(v), v)
                 : rest == 2 ? v + turn(v)
                             : axpy(tan_16th, v, turn(v));
    T k = rest == 2 ? SQRT_HALF : cos_16th;
    if (ON_GCN) HIDE_SCALAR(k);  // beside a literal, a multiply-add would overwrite its summand, which needs a copy
    u[i] = rest ? axpy(k, p, even[i]) : even[i] + p;
    u[i + half_n] = rest ? axpy(-k, p, even[i]) : even[i] - p;
  }
}

#define DOUBLED(N, HALF)                                           \
  INLINE void fft##N(T2 *u) {                                      \
    T2 even[HALF], odd[HALF];                                      \
    FOR(i, HALF) { even[i] = u[2 * i]; odd[i] = u[2 * i + 1]; }    \
    fft##HALF(even);                                               \
    fft##HALF(odd);                                                \
    join_halves(u, even, odd, HALF);                               \
  }

DOUBLED(8, 4)
DOUBLED(16, 8)

// An odd prime n. Entry m - 1 of the tables is for the angle 2 pi m / n. The greatest sine stands as it is, and the
// others as fractions of it: it multiplies their sum, in the last multiply-add.
INLINE void fft_prime(T2 *u, const int n, const T *cosines, const T *sines) {
  const int pairs = n / 2, greatest = (n + 1) / 4;
  const T2 first = u[0];
  T2 sums[6], differences[6];
  FOR(j, 6) if (j < pairs) {
    sums[j] = u[j + 1] + u[n - 1 - j];
    differences[j] = turn(u[j + 1] - u[n - 1 - j]);
    u[0] += sums[j];
  }
  FOR(k, 6) if (k < pairs) {
    T2 even = first, odd;
    FOR(j, 6) if (j < pairs) {
      const int m = (j + 1) * (k + 1) % n;
      if (m == greatest) odd = differences[j];
      if (m == n - greatest) odd = -differences[j];
    }
    FOR(j, 6) if (j < pairs) {
      const int m = (j + 1) * (k + 1) % n, folded = m <= pairs ? m : n - m;
      even = axpy(cosines[folded - 1], sums[j], even);
      if (folded != greatest) odd = axpy(m <= pairs ? sines[folded - 1] : -sines[folded - 1], differences[j], odd);
    }
    u[k + 1] = axpy(sines[greatest - 1], odd, even);
    u[n - 1 - k] = axpy(-sines[greatest - 1], odd, even);
  }
}

INLINE void fft3(T2 *u) {
  const T cosines[] = {-0.5};
  const T sines[] = {0.8660254037844386};
  fft_prime(u, 3, cosines, sines);
}

INLINE void fft5(T2 *u) {
  const T cosines[] = {0.30901699437494745, -0.8090169943749475};
  const T sines[] = {0.9510565162951535, 0.6180339887498949};
  fft_prime(u, 5, cosines, sines);
}

INLINE void fft7(T2 *u) {
  const T cosines[] = {0.6234898018587335, -0.2225209339563144, -0.9009688679024191};
  const T sines[] = {0.8019377358048383, 0.9749279121818236, 0.4450418679126288};
  fft_prime(u, 7, cosines, sines);
}

INLINE void fft11(T2 *u) {
  const T cosines[] = {0.8412535328311812, 0.41541501300188644, -0.14231483827328514,
                            -0.6548607339452851, -0.9594929736144974};
  const T sines[] = {0.5462003494572025, 0.9189859472289947, 0.9898214418809327,
                          0.7635211184333676, 0.2846296765465703};
  fft_prime(u, 11, cosines, sines);
}

INLINE void fft13(T2 *u) {
  const T cosines[] = {0.8854560256532099, 0.5680647467311558, 0.12053668025532305,
                            -0.3546048870425356, -0.7485107481711011, -0.970941817426052};
  const T sines[] = {0.46813641357442515, 0.8290284164543157, 0.992708874098054,
                          0.941883634852104, 0.6679930798878865, 0.2410733605106461};
  fft_prime(u, 13, cosines, sines);
}

// Three by three. Counting the last input as -1 rather than 8, and so on, leaves one root of unity and its conjugate.
INLINE void fft9(T2 *u) {
  const T2 root = (T2)((T)0.766044443118978, (T)-0.6427876096865394);
  T2 g[3][3], h[3];
  FOR(b, 3) {
    FOR(a, 3) g[b][a] = u[(3 * a + (b == 2 ? 8 : b)) % 9];
    fft3(g[b]);
  }
  FOR(k, 3) {
    FOR(b, 3) h[b] = b && k ? mul(g[b][k], b == k ? root : conjugate(root)) : g[b][k];
    fft3(h);
    FOR(m, 3) u[(3 * m + (k == 2 ? 8 : k)) % 9] = h[m];
  }
}

COPRIME(6, 2, 3)
COPRIME(10, 2, 5)
COPRIME(12, 3, 4)
COPRIME(14, 2, 7)
COPRIME(15, 3, 5)
COPRIME(18, 2, 9)
COPRIME(21, 3, 7)
COPRIME(24, 3, 8)

INLINE void fft1(T2 *u) {}
