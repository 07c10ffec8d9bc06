// A stand-in for the CUDA driver and cuBLAS, which runs pipe's own kernels on the CPU.
//
// It refuses what their manuals forbid, hands out memory full of NaN between guarded margins, and
// rounds TF32 operands. It runs a graph's nodes as far out of order as their dependencies allow.
// STAND_IN_GPUS, STAND_IN_MIB and STAND_IN_SM describe its cards, and STAND_IN_FAULTY spoils their
// products. The name of each call that does or awaits work is appended to the file STAND_IN_CALLS.

#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __float_as_uint std::bit_cast<unsigned>
static thread_local struct { unsigned x; } blockIdx, blockDim, threadIdx;
#include "kernels.cu"

namespace {

enum Status { OK = 0, NO_MEMORY = 2, NO_DEVICE = 100, NO_CONTEXT = 201, NOT_FOUND = 500 };
constexpr int MAJOR = 75, HAS_POOL = 115;
constexpr size_t MARGIN = 4096;

size_t setting(const char* name, size_t otherwise) {
  return getenv(name) ? atol(getenv(name)) : otherwise;
}

void require(bool condition, const char* what) {
  if (!condition) fprintf(stderr, "stand-in: %s\n", what), abort();
}

// A context is its card's number plus 1.
thread_local size_t context;
std::mutex lock;
struct Allocation { size_t bytes, context; };
std::map<char*, Allocation> allocations;

size_t available() {
  size_t bytes = setting("STAND_IN_MIB", 8192) << 20;
  for (auto [_, it] : allocations) bytes -= it.context == context ? it.bytes : 0;
  return bytes;
}

// As the driver's memory is.
void* aligned(size_t bytes) { return aligned_alloc(256, (bytes + 255) / 256 * 256); }

// The sizes of the page-locked blocks, by their address.
std::map<char*, size_t> locked;

bool is_locked(const void* address) {
  std::lock_guard guard(lock);
  auto after = locked.upper_bound((char*)address);
  return after != locked.begin() && (--after, (char*)address < after->first + after->second);
}

void require_within(const void* start, size_t bytes) {
  std::lock_guard guard(lock);
  auto after = allocations.upper_bound((char*)start);
  require(after != allocations.begin(), "an address is in no allocation");
  auto [first, it] = *--after;
  require((char*)start + bytes <= first + it.bytes, "an access runs past its allocation");
  require(it.context == context, "an address is of another card");
}

void note(const char* call) {
  static FILE* file = getenv("STAND_IN_CALLS") ? fopen(getenv("STAND_IN_CALLS"), "a") : nullptr;
  if (file) fprintf(file, "%s\n", call), fflush(file);
}

using Work = std::function<void()>;

// A node's handle is its position in its graph.
struct Node { Work work; std::vector<size_t> after; };
using Graph = std::vector<Node>;

// This thread's capture, and the nodes that its next one follows.
thread_local Graph* capture;
thread_local std::vector<size_t> last_nodes;

int enqueue(const char* call, Work work) {
  note(call);
  if (!capture) return work(), OK;
  capture->push_back({std::move(work), last_nodes});
  return last_nodes = {capture->size() - 1}, OK;
}

// The last node first, each after only those that it must follow.
void run(const Graph& graph, size_t node, std::vector<bool>& done) {
  if (done[node]) return;
  for (size_t earlier : graph[node].after) run(graph, earlier, done);
  graph[node].work(), done[node] = true;
}

using Launcher = Work (*)(unsigned, unsigned, void**);

template <class... Parameter, size_t... index>
auto copy(void (*)(Parameter...), void** arguments, std::index_sequence<index...>) {
  return std::tuple<Parameter...>(*(Parameter*)arguments[index]...);
}

template <class... Parameter> constexpr auto indices(void (*)(Parameter...)) {
  return std::index_sequence_for<Parameter...>();
}

// Backwards, so that no kernel can rely on the order of its threads.
template <auto kernel> Work launch(unsigned blocks, unsigned threads, void** arguments) {
  return [=, values = copy(kernel, arguments, indices(kernel))] {
    blockDim.x = threads;
    for (blockIdx.x = blocks; blockIdx.x--;)
      for (threadIdx.x = threads; threadIdx.x--;) std::apply(kernel, values);
  };
}

#define ENTRY(name) {#name, launch<name>},
const std::map<std::string, Launcher> KERNELS = {
#include "entries.h"
};

enum { R_32F = 0, R_16BF = 14, COMPUTE_32F = 68, COMPUTE_32F_FAST_TF32 = 77 };

// A `rows × columns` operand, counted down the columns.
std::vector<float> operand(const char* start, int type, int compute, bool transposed, long rows,
                           long columns, long pitch) {
  const long height = transposed ? columns : rows, width = transposed ? rows : columns;
  const long size = type == R_16BF ? 2 : 4;
  require(pitch >= height && (size_t)start % size == 0, "an operand overlaps itself, or is askew");
  require_within(start, size * ((width - 1) * pitch + height));
  std::vector<float> values(rows * columns);
  for (long column = 0; column < columns; column++)
    for (long row = 0; row < rows; row++) {
      const long at = transposed ? row * pitch + column : column * pitch + row;
      unsigned bits = type == R_16BF ? ((unsigned short*)start)[at] << 16 : ((unsigned*)start)[at];
      // Cut off, which is the worse of the two ways to round. A NaN stays one.
      if (compute == COMPUTE_32F_FAST_TF32) bits &= ~0x1fffu;
      values[column * rows + row] = std::bit_cast<float>(bits);
    }
  return values;
}

}  // namespace

extern "C" {

// NVRTC asks the driver for this, and does without it.
int cuGetExportTable(const void** table, const void*) { return *table = nullptr, NO_DEVICE; }
int cuInit(unsigned) { return setting("STAND_IN_GPUS", 1) ? OK : NO_DEVICE; }
int cuDeviceGetCount(int* count) { return *count = setting("STAND_IN_GPUS", 1), OK; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, OK; }
int cuDeviceGetName(char* name, int size, int) { return snprintf(name, size, "stand-in"), OK; }
int cuDeviceGetAttribute(int* value, int attribute, int) {
  const size_t capability = setting("STAND_IN_SM", 90);
  if (attribute == HAS_POOL) return *value = capability >= 80, OK;
  return *value = attribute == MAJOR ? capability / 10 : capability % 10, OK;
}
int cuDevicePrimaryCtxRetain(size_t* handle, int device) { return *handle = device + 1, OK; }
int cuCtxSetCurrent(size_t handle) { return note(__func__), context = handle, OK; }
int cuStreamCreate(size_t* stream, unsigned) { return *stream = context, context ? OK : NO_CONTEXT; }
int cuStreamSynchronize(size_t stream) {
  require(!capture, "a stream is waited for during its capture");
  return note(__func__), stream == context ? OK : NO_CONTEXT;
}
int cuStreamDestroy_v2(size_t) { return OK; }

int cuModuleLoadData(const void** module, const char* image) {
  require(context && !memcmp(image, "\177ELF", 4), "no context, or no machine code");
  return *module = &KERNELS, OK;
}

int cuModuleGetFunction(Launcher* function, const void*, const char* name) {
  return KERNELS.contains(name) ? (*function = KERNELS.at(name), OK) : NOT_FOUND;
}

int cuLaunchKernel(Launcher function, unsigned blocks, unsigned, unsigned, unsigned threads,
                   unsigned, unsigned, unsigned, size_t stream, void** arguments, void**) {
  require(stream == context && blocks > 0 && threads <= 1024, "a launch is not valid");
  return enqueue(__func__, function(blocks, threads, arguments));
}

int cuStreamBeginCapture_v2(size_t stream, int) {
  require(stream == context && !capture, "a capture cannot begin");
  return last_nodes.clear(), capture = new Graph, OK;
}

int cuStreamUpdateCaptureDependencies(size_t, size_t* nodes, size_t count, unsigned replaces) {
  require(capture && replaces == 1, "no capture, or dependencies are added");
  return last_nodes.assign(nodes, nodes + count), OK;
}

int cuStreamGetCaptureInfo_v2(size_t, int* status, void*, void*, size_t** nodes, size_t* count) {
  return *status = !!capture, *nodes = last_nodes.data(), *count = last_nodes.size(), OK;
}

int cuStreamEndCapture(size_t, Graph** graph) { return *graph = std::exchange(capture, nullptr), OK; }
int cuGraphInstantiateWithFlags(Graph** copy, Graph* graph, size_t) { return *copy = new Graph(*graph), OK; }
int cuGraphDestroy(Graph* graph) { return delete graph, OK; }
int cuGraphExecDestroy(Graph* graph) { return delete graph, OK; }

int cuGraphLaunch(Graph* graph, size_t stream) {
  require(stream == context && !capture, "a graph cannot be launched");
  std::vector<bool> done(graph->size());
  for (size_t node = graph->size(); node--;) run(*graph, node, done);
  return note(__func__), OK;
}

int cuMemGetInfo_v2(size_t* free, size_t* total) {
  std::lock_guard guard(lock);
  return *free = *total = available(), OK;
}

int cuMemAlloc_v2(char** address, size_t bytes) {
  std::lock_guard guard(lock);
  require(context && bytes && !capture, "memory cannot be allocated");
  note(__func__);
  if (bytes > available()) return NO_MEMORY;
  *address = (char*)memset(aligned(bytes + 2 * MARGIN), 0xff, bytes + 2 * MARGIN) + MARGIN;
  allocations[*address] = {bytes, context};
  return OK;
}

int cuMemFree_v2(char* address) {
  std::lock_guard guard(lock);
  const size_t bytes = allocations.at(address).bytes;
  for (size_t at = 0; at < MARGIN; at++)
    require((unsigned char)(address[-1 - at] & address[bytes + at]) == 0xff, "a margin was written");
  return allocations.erase(address), free(address - MARGIN), OK;
}

int cuMemAllocAsync(char** address, size_t bytes, size_t) { return cuMemAlloc_v2(address, bytes); }
int cuMemFreeAsync(char* address, size_t) { return cuMemFree_v2(address); }

int cuMemHostAlloc(char** address, size_t bytes, unsigned) {
  std::lock_guard guard(lock);
  return locked[*address = (char*)aligned(bytes)] = bytes, OK;
}

int cuMemFreeHost(char* address) {
  std::lock_guard guard(lock);
  return locked.erase(address), free(address), OK;
}

int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, size_t) {
  return require_within(to, bytes), enqueue(__func__, [=] { memset(to, value, bytes); });
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, size_t bytes, size_t) {
  require(!capture, "a copy is captured");
  note(is_locked(from) ? __func__ : "a copy from pageable memory");
  return require_within(to, bytes), memcpy(to, from, bytes), OK;
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, size_t) {
  require(!capture, "a copy is captured");
  return note(__func__), require_within(from, bytes), memcpy(to, from, bytes), OK;
}

int cublasCreate_v2(size_t* handle) { return *handle = context, OK; }
int cublasSetStream_v2(size_t, size_t) { return OK; }
int cublasSetWorkspace_v2(size_t, char* start, size_t bytes) {
  require((size_t)start % 256 == 0 && bytes >= 16384, "a workspace is askew, or too small");
  return require_within(start, bytes), OK;
}

int cublasDestroy_v2(size_t) { return OK; }

int cublasGemmStridedBatchedEx(size_t handle, int transpose_a, int transpose_b, int m, int n, int k,
                               const float* alpha, const char* a, int type_a, int pitch_a,
                               long stride_a, const char* b, int type_b, int pitch_b, long stride_b,
                               const float* beta, float* c, int type_c, int pitch_c, long stride_c,
                               int count, int compute, int) {
  const bool plain = type_a == R_32F && compute == COMPUTE_32F;
  const bool tensor = (type_a == R_32F && compute == COMPUTE_32F_FAST_TF32) ||
                      (type_a == R_16BF && compute == COMPUTE_32F);
  require(handle == context && type_a == type_b && type_c == R_32F, "a product is not valid");
  require(plain || (tensor && setting("STAND_IN_SM", 90) >= 80), "the card lacks that arithmetic");
  require(pitch_c >= m && (count == 1 || stride_c >= (long)n * pitch_c), "results overlap");
  require(count == 1 || (stride_a && stride_b), "a batch has no stride");
  require(plain || (pitch_a | pitch_b) % 8 == 0, "tensor cores are given rows that are askew");
  const long size = type_a == R_16BF ? 2 : 4;
  const float factor = *alpha * (setting("STAND_IN_FAULTY", 0) ? 1.05f : 1.0f);
  return enqueue(__func__, [=, old = *beta] {
    for (long index = 0; index < count; index++) {
      auto left = operand(a + size * index * stride_a, type_a, compute, transpose_a, m, k, pitch_a);
      auto right = operand(b + size * index * stride_b, type_b, compute, transpose_b, k, n, pitch_b);
      require_within(c + index * stride_c, 4 * ((n - 1l) * pitch_c + m));
      std::vector<float> sums(m);
      for (long column = 0; column < n; column++) {
        sums.assign(m, 0.0f);
        for (long term = 0; term < k; term++)
          for (long row = 0; row < m; row++) sums[row] += left[term * m + row] * right[column * k + term];
        float* to = c + index * stride_c + column * pitch_c;
        for (long row = 0; row < m; row++) to[row] = factor * sums[row] + (old ? old * to[row] : 0);
      }
    }
  });
}

}  // extern "C"
