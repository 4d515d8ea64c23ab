// The loops of `kernels.rs` in C with OpenMP offload, which a user might choose instead.
// `scripts/bundle-clang DIR` builds it. It prints a line for each row, as the Rust benchmark does.
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define PRAGMA(text) _Pragma(#text)
#define OFFLOAD(...) PRAGMA(omp target teams distribute parallel for __VA_ARGS__)

enum { N = 16384, CELLS = N * N, SIDE = 640, CALLS = 5 };

#define VECTOR_LOOPS(T)                                          \
  static void triad_##T(size_t n, T *b, T *c, T *a) {            \
    OFFLOAD()                                                    \
    for (size_t i = 0; i < n; i++) a[i] = b[i] + (T)0.4 * c[i];  \
  }                                                              \
  static T dot_##T(size_t n, T *x, T *y) {                       \
    T sum = 0;                                                   \
    OFFLOAD(reduction(+ : sum))                                  \
    for (size_t i = 0; i < n; i++) sum += x[i] * y[i];           \
    return sum;                                                  \
  }
VECTOR_LOOPS(float)
VECTOR_LOOPS(double)

static void matvec(int n, float *a, float *x, float *y) {
  OFFLOAD()
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int j = 0; j < n; j++) sum += a[i * n + j] * x[j];
    y[i] = sum;
  }
}

static void matvec_transposed(int n, float *a, float *x, float *y) {
  OFFLOAD()
  for (int j = 0; j < n; j++) {
    float sum = 0;
    for (int i = 0; i < n; i++) sum += a[i * n + j] * x[i];
    y[j] = sum;
  }
}

static void row_sums(int rows, int columns, float *a, float *sums) {
  OFFLOAD()
  for (int i = 0; i < rows; i++) {
    float sum = 0;
    for (int j = 0; j < columns; j++) sum += a[i * columns + j];
    sums[i] = sum;
  }
}

static void axis_sums(int outer, int middle, int inner, float *a, float *sums) {
  OFFLOAD(collapse(2))
  for (int i = 0; i < outer; i++)
    for (int k = 0; k < inner; k++) {
      float sum = 0;
      for (int j = 0; j < middle; j++) sum += a[(i * middle + j) * inner + k];
      sums[i * inner + k] = sum;
    }
}

static void jacobi(int n, float *u, float *next) {
  OFFLOAD(collapse(2))
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) {
      int at = i * n + j;
      next[at] = 0.25f * (u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
    }
}

static void seven_points(int n, float *u, float *next) {
  OFFLOAD(collapse(3))
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      for (int k = 1; k < n - 1; k++) {
        int at = (i * n + j) * n + k;
        float around = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] + u[at - n * n] + u[at + n * n];
        next[at] = 0.4f * u[at] + 0.1f * around;
      }
}

#define CONVOLUTION(K)                                                                     \
  static void convolve_##K(int n, float *image, float *weights, float *out) {              \
    OFFLOAD(collapse(2))                                                                   \
    for (int y = K / 2; y < n - K / 2; y++)                                                \
      for (int x = K / 2; x < n - K / 2; x++) {                                            \
        float sum = 0;                                                                     \
        for (int dy = 0; dy < K; dy++)                                                     \
          for (int dx = 0; dx < K; dx++)                                                   \
            sum += weights[dy * K + dx] * image[(y + dy - K / 2) * n + x + dx - K / 2];    \
        out[y * n + x] = sum;                                                              \
      }                                                                                    \
  }
CONVOLUTION(3)
CONVOLUTION(5)

static int clamp(int at, int last) { return at < 0 ? 0 : at > last ? last : at; }

static void clamped_blur(int n, float *image, float *out) {
  OFFLOAD(collapse(2))
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++) {
      float sum = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) sum += image[clamp(y + dy, n - 1) * n + clamp(x + dx, n - 1)];
      out[y * n + x] = sum * (1.0f / 9);
    }
}

static void transpose(int n, float *a, float *t) {
  OFFLOAD(collapse(2))
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) t[j * n + i] = a[i * n + j];
}

static void histogram(size_t n, uint8_t *bytes, uint32_t *bins) {
  OFFLOAD()
  for (size_t i = 0; i < n; i++) {
#pragma omp atomic
    bins[bytes[i]] += 1;
  }
}

// `step` takes in one term, and `result` is what is stored.
#define PRODUCT(name, In, Sum, start, step, result)                     \
  static void name(int batches, int n, In *a, In *b, Sum *c) {          \
    OFFLOAD(collapse(3))                                                \
    for (int batch = 0; batch < batches; batch++)                       \
      for (int i = 0; i < n; i++)                                       \
        for (int j = 0; j < n; j++) {                                   \
          In *x = a + batch * n * n, *y = b + batch * n * n;            \
          Sum sum = start;                                              \
          for (int k = 0; k < n; k++) step;                             \
          c[(batch * n + i) * n + j] = result;                          \
        }                                                               \
  }
#define MATMUL(name, In, Sum, left, right) PRODUCT(name, In, Sum, 0, sum += (Sum)x[left] * (Sum)y[right], sum)
MATMUL(matmul, float, float, i * n + k, k * n + j)
MATMUL(a_turned, float, float, k * n + i, k * n + j)
MATMUL(b_turned, float, float, i * n + k, j * n + k)
MATMUL(matmul_f16, _Float16, float, i * n + k, k * n + j)
MATMUL(matmul_bf16, __bf16, float, i * n + k, k * n + j)
MATMUL(matmul_f64, double, double, i * n + k, k * n + j)
PRODUCT(fused, float, float, 0, sum += x[i * n + k] * y[k * n + j], __builtin_fmaxf(0.5f * sum + y[j], 0))
PRODUCT(min_plus, float, float, __builtin_inff(), sum = __builtin_fminf(sum, x[i * n + k] + y[k * n + j]), sum)

static void increment(size_t n, float *x) {
  OFFLOAD(map(tofrom : x[:n]))
  for (size_t i = 0; i < n; i++) x[i] += 1;
}

static const char *card;

static int ascending(const void *left, const void *right) {
  double difference = *(const double *)left - *(const double *)right;
  return (difference > 0) - (difference < 0);
}

// `figure` is in terms of `seconds`: the median time of a call, or that of one very slow call.
#define ROW(name, size, call, figure, unit)                                                   \
  do {                                                                                        \
    double times[CALLS];                                                                      \
    int calls = 0;                                                                            \
    do {                                                                                      \
      double start = omp_get_wtime();                                                         \
      call;                                                                                   \
      times[calls++] = omp_get_wtime() - start;                                               \
    } while (calls < CALLS && times[0] < 1);                                                  \
    qsort(times, calls, sizeof *times, ascending);                                            \
    double seconds = times[calls / 2];                                                        \
    printf("result\t%s\t%s\tclang\t%s\t%.3f\t%s\t\t0\t0\n", name, size, card, figure, unit);  \
    fflush(stdout);                                                                           \
  } while (0)
#define STREAM(name, size, call, floats) ROW(name, size, call, 4e-9 * (floats) / seconds, "GB/s")
#define SQUARE(name, n, product, ...) ROW(name, #n, product(1, n, __VA_ARGS__), 2e-12 * n * n * n / seconds, "Top/s")
#define BATCH(count, n)                                                                        \
  ROW("matmul f32, batched", #count " of " #n "×" #n "×" #n, matmul(count, n, a, b, c),        \
      2e-12 * count * n * n * n / seconds, "Top/s")

// Floats in 1..2. Two together are a finite double, and each byte but the last two is random.
static float *random_floats(void) {
  static uint64_t state = 1;
  uint32_t *words = malloc(CELLS * sizeof *words);
  for (size_t at = 0; words && at < CELLS; at++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    words[at] = 0x3f800000 | state >> 41;
  }
  return (float *)words;
}

static void resident_rows(float *a, float *b, float *c, uint8_t *bytes) {
  double *x = (double *)a, *y = (double *)b, *z = (double *)c, all = CELLS;
  STREAM("triad f32", "2^28", triad_float(CELLS, a, b, c), 3 * all);
  STREAM("dot f32", "2^28", dot_float(CELLS, a, b), 2 * all);
  STREAM("triad f64", "2^27", triad_double(CELLS / 2, x, y, z), 3 * all);
  STREAM("dot f64", "2^27", dot_double(CELLS / 2, x, y), 2 * all);
  STREAM("matvec", "16384²", matvec(N, a, b, c), all);
  STREAM("matvec, transposed", "16384²", matvec_transposed(N, a, b, c), all);
  STREAM("row sums", "16384 × 16384", row_sums(N, N, a, c), all);
  STREAM("row sums, short rows", "8388608 × 32", row_sums(CELLS / 32, 32, a, c), all * 33 / 32);
  STREAM("row sums, few rows", "16 × 16777216", row_sums(16, CELLS / 16, a, c), all);
  STREAM("column sums", "1 × 16384 × 16384", axis_sums(1, N, N, a, c), all);
  STREAM("column sums, few columns", "1 × 16777216 × 16", axis_sums(1, CELLS / 16, 16, a, c), all);
  STREAM("middle-axis sums", "1024 × 64 × 4096", axis_sums(1024, 64, 4096, a, c), all * 65 / 64);
  STREAM("2-D Jacobi", "16384²", jacobi(N, a, c), 2 * all);
  STREAM("3-D stencil, 7 points", "640³", seven_points(SIDE, a, c), 2.0 * SIDE * SIDE * SIDE);
  STREAM("convolution 3 × 3", "16384²", convolve_3(N, a, b, c), 2 * all);
  STREAM("convolution 5 × 5", "16384²", convolve_5(N, a, b, c), 2 * all);
  STREAM("blur 3 × 3, clamped", "16384²", clamped_blur(N, a, c), 2 * all);
  STREAM("transpose", "16384²", transpose(N, a, c), 2 * all);
  STREAM("byte histogram", "2^28", histogram(CELLS, bytes, (uint32_t *)c), all / 4);
  SQUARE("matmul f32", 4096, matmul, a, b, c);
  SQUARE("matmul f32", 1024, matmul, a, b, c);
  SQUARE("matmul f32", 4097, matmul, a, b, c);
  SQUARE("matmul f32, a transposed", 4096, a_turned, a, b, c);
  SQUARE("matmul f32, b transposed", 4096, b_turned, a, b, c);
  SQUARE("matmul f32, bias and ReLU", 4096, fused, a, b, c);
  BATCH(64, 512);
  BATCH(4096, 64);
  BATCH(65536, 16);
  SQUARE("min-plus product f32", 4096, min_plus, a, b, c);
  SQUARE("matmul f16", 4096, matmul_f16, (_Float16 *)a, (_Float16 *)b, c);
  SQUARE("matmul bf16", 4096, matmul_bf16, (__bf16 *)a, (__bf16 *)b, c);
  SQUARE("matmul f64", 4096, matmul_f64, x, y, z);
  ROW("tiny region, launch and wait", "256",
      for (int call = 0; call < 200; call++) increment(256, c), 1e6 * seconds / 200, "µs");
}

int main(int count, char **arguments) {
  card = count > 1 ? arguments[1] : "an unnamed card";
  float *a = random_floats(), *b = random_floats(), *c = random_floats();
  uint8_t *bytes = malloc(CELLS);
  if (omp_get_num_devices() == 0 || !a || !b || !c || !bytes) {
    fputs("this needs a device, and 4 GiB of memory\n", stderr);
    return 1;
  }
  for (size_t at = 0; at < CELLS; at++) bytes[at] = ((uint8_t *)a)[4 * at];
  increment(1, c);  // Opens the device.
  STREAM("map(tofrom) of a Vec", "256 MiB", increment(CELLS / 4, c), CELLS / 2);
#pragma omp target data map(to : a[:CELLS], b[:CELLS], bytes[:CELLS]) map(alloc : c[:CELLS])
  resident_rows(a, b, c, bytes);
}
