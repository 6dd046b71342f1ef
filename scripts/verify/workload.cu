// workload.node: known allocations and loads, made through the CUDA runtime in the profiler's own process.
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <node_api.h>

#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void spinFor(unsigned long long length) {
  for (const unsigned long long start = nanoseconds(); nanoseconds() - start < length;) {
  }
}

__global__ void doNothing() {}

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

std::vector<void*> blocks;
cudaEvent_t started, ended;

// Asks the driver, since any call to the runtime could itself make the context.
double hasContext(double) {
  using GetState = int (*)(int, unsigned*, int*);
  const auto getState =
      reinterpret_cast<GetState>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  if (!getState || getState(0, &flags, &active) != 0) throw std::runtime_error("cuDevicePrimaryCtxGetState failed");
  return active;
}

double allocate(double bytes) {
  blocks.push_back(nullptr);
  check(cudaMallocAsync(&blocks.back(), static_cast<size_t>(bytes), 0));
  return 0;
}

double freeLast(double) {
  check(cudaFreeAsync(blocks.back(), 0));
  blocks.pop_back();
  return 0;
}

// Returns at once, with the kernel still running.
double launch(double seconds) {
  if (!started) {
    check(cudaEventCreate(&started));
    check(cudaEventCreate(&ended));
  }
  check(cudaEventRecord(started));
  spinFor<<<128, 128>>>(static_cast<unsigned long long>(seconds * 1e9));
  check(cudaGetLastError());
  check(cudaEventRecord(ended));
  return 0;
}

double launchEmpty(double count) {
  for (int i = 0; i < count; ++i) doNothing<<<1, 1>>>();
  return 0;
}

// Four threads launch that many kernels each.
double launchFromThreads(double count) {
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i) threads.emplace_back(launchEmpty, count);
  for (std::thread& thread : threads) thread.join();
  return 0;
}

std::thread capturer;
std::atomic<bool> isCapturing{false};
std::atomic<int> ruinedCaptures{0};

// Captures graphs on a thread of its own, as llama.cpp does.
double startCapturing(double) {
  isCapturing = true;
  capturer = std::thread([] {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    while (isCapturing) {
      cudaGraph_t graph = nullptr;
      cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
      for (int i = 0; i < 300; ++i) doNothing<<<1, 1, 0, stream>>>();
      if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) ++ruinedCaptures;
      if (graph) cudaGraphDestroy(graph);
    }
    cudaStreamDestroy(stream);
  });
  return 0;
}

// Gives how many captures were ruined.
double stopCapturing(double) {
  isCapturing = false;
  capturer.join();
  return ruinedCaptures.exchange(0);
}

// Sets that many bytes, and copies as many to the device, on it, and back.
double copy(double bytes) {
  const auto size = static_cast<size_t>(bytes);
  std::vector<char> host(size);
  char* device = nullptr;
  check(cudaMalloc(&device, 2 * size));
  check(cudaMemset(device, 1, size));
  check(cudaMemcpy(device, host.data(), size, cudaMemcpyHostToDevice));
  check(cudaMemcpy(device + size, device, size, cudaMemcpyDeviceToDevice));
  check(cudaMemcpy(host.data(), device + size, size, cudaMemcpyDeviceToHost));
  check(cudaFree(device));
  return 0;
}

// Plain device memory, which no pool knows of.
double allocatePlain(double bytes) {
  blocks.push_back(nullptr);
  check(cudaMalloc(&blocks.back(), static_cast<size_t>(bytes)));
  return 0;
}

double freeLastPlain(double) {
  check(cudaFree(blocks.back()));
  blocks.pop_back();
  return 0;
}

// Waits for the device, and gives the last kernel's seconds by CUDA's events.
double finish(double) {
  float milliseconds = 0;
  check(cudaDeviceSynchronize());
  if (started) check(cudaEventElapsedTime(&milliseconds, started, ended));
  return milliseconds / 1000.0;
}

napi_value call(napi_env env, napi_callback_info info) {
  napi_value argument, result = nullptr;
  size_t count = 1;
  void* function;
  double number = 0;
  napi_get_cb_info(env, info, &count, &argument, nullptr, &function);
  napi_get_value_double(env, argument, &number);
  try {
    napi_create_double(env, reinterpret_cast<double (*)(double)>(function)(number), &result);
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, error.what());
  }
  return result;
}

void define(napi_env env, napi_value exports, const char* name, double (*body)(double)) {
  napi_value function;
  napi_create_function(env, name, NAPI_AUTO_LENGTH, call, reinterpret_cast<void*>(body), &function);
  napi_set_named_property(env, exports, name, function);
}

}  // namespace

NAPI_MODULE_INIT() {
  define(env, exports, "hasContext", hasContext);
  define(env, exports, "allocate", allocate);
  define(env, exports, "freeLast", freeLast);
  define(env, exports, "allocatePlain", allocatePlain);
  define(env, exports, "freeLastPlain", freeLastPlain);
  define(env, exports, "launch", launch);
  define(env, exports, "startCapturing", startCapturing);
  define(env, exports, "stopCapturing", stopCapturing);
  define(env, exports, "launchEmpty", launchEmpty);
  define(env, exports, "launchFromThreads", launchFromThreads);
  define(env, exports, "copy", copy);
  define(env, exports, "finish", finish);
  return exports;
}
