// What the kernels share. Each takes its number of threads first. No thread waits for another or
// adds to what another writes, so no result depends on the order in which they run.
//
// A kernel's pointers, views and gates are `const` if it only reads their memory. The order of the
// kernels in a graph is worked out from that.

typedef unsigned long long u64;
typedef unsigned int u32;

#define KERNEL extern "C" __global__ void
#define DEVICE static __device__ __forceinline__
#define THREAD(id)                                                                                 \
  const u64 id = (u64)blockIdx.x * blockDim.x + threadIdx.x;                                       \
  if (id >= threads) return

// `Format` in layout.rs.
enum Format { F32, BF16, BF16_IN_F32 };

// N values in a row, which one instruction loads or stores.
template <class T, u32 N> struct alignas(N * sizeof(T)) Run { T at[N]; };

template <class T, u32 N> DEVICE Run<T, N>& run_at(const void* values, u64 index) {
  return *(Run<T, N>*)((T*)values + index);
}

DEVICE u32 nearest_bf16(float value) {
  const u32 bits = __float_as_uint(value);
  return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <u32 N> DEVICE void store(void* values, u64 index, Run<float, N> run, u32 format) {
  if (format == F32) {
    run_at<float, N>(values, index) = run;
  } else if (format == BF16) {
    Run<unsigned short, N> halves;
    for (u32 n = 0; n < N; n++) halves.at[n] = nearest_bf16(run.at[n]);
    run_at<unsigned short, N>(values, index) = halves;
  } else {
    Run<u32, N> words;
    for (u32 n = 0; n < N; n++) words.at[n] = nearest_bf16(run.at[n]) << 16;
    run_at<u32, N>(values, index) = words;
  }
}

// The same draws as `Draws` in draws.rs.
DEVICE u64 at(u64 draws, u64 index) {
  u64 x = draws + (index + 1) * 0x9e3779b97f4a7c15ull;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebull;
  return x ^ (x >> 31);
}

DEVICE bool keeps(u64 draws, u32 element, float rate) {
  u32 x = element * 0x9e3779b1u + (u32)draws;
  x = (x ^ (x >> 16)) * 0x21f0aaadu ^ (u32)(draws >> 32);
  x = (x ^ (x >> 15)) * 0x735a2d97u;
  return (int)(x >> 8) >= (int)(rate * 16777216.0f);
}

DEVICE float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

// One level of a sum. Each block of `length` values becomes `width`, the sums of every `width`th.
KERNEL fold(u64 threads, u64 length, u64 width, const float* values, const float* factors,
            float* sums, u32 add) {
  THREAD(id);
  const u64 start = id / width * length;
  double sum = add ? sums[id] : 0.0f;
  // Eight loads are under way at once.
  for (u64 first = id % width; first < length; first += 8 * width) {
    float terms[8];
#pragma unroll
    for (u32 k = 0; k < 8; k++) {
      const u64 index = first + k * width;
      terms[k] = index < length ? values[start + index] : 0.0f;
      if (factors && index < length) terms[k] *= factors[start + index];
    }
#pragma unroll
    for (u32 k = 0; k < 8; k++) sum += terms[k];
  }
  sums[id] = sum;
}
