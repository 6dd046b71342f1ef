// Stands where tfjs-node's binding and libtensorflow.so.2 would. It has the real CUDA build of TensorFlow's framework
// library make its GPU allocator, as making a device does, and allocates from that.
#include <node_api.h>

#include <cstdlib>
#include <cstring>
#include <vector>

struct Status {
  void* failure;
  char rest[120];
};

Status startCuda() asm("_ZN10tensorflow25ValidateGPUMachineManagerEv");
Status pairIds(int, int) asm(
    "_ZN10tensorflow12GpuIdManager28InsertTfPlatformDeviceIdPairENS_3gtl7IntTypeINS_15TfDeviceId_tag_EiEENS2_INS_"
    "21PlatformDeviceId_tag_EiEE");
void* processState(void*) asm("_ZN10tensorflow15GPUProcessState9singletonEPS0_");
void* gpuAllocator(void*, const void*, int, size_t, const std::vector<int>&) asm(
    "_ZN10tensorflow15GPUProcessState15GetGPUAllocatorERKNS_10GPUOptionsENS_3gtl7IntTypeINS_15TfDeviceId_tag_"
    "EiEEmRKSt6vectorIS7_SaIS7_EE");
void* allocateRaw(void*, size_t, size_t,
                  const void*) asm("_ZN10tensorflow12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE");
void deallocateRaw(void*, void*) asm("_ZN10tensorflow12BFCAllocator13DeallocateRawEPv");
extern char defaultOptions asm("_ZN10tensorflow29_GPUOptions_default_instance_E");

// conda-forge's CUDA build is of 2.6, whose allocator is laid out as that of 2.8 and 2.9.
extern "C" const char* TF_Version() { return getenv("TEST_TF_VERSION") ? getenv("TEST_TF_VERSION") : "2.9.1"; }

namespace {

void* allocator = nullptr;
std::vector<void*> blocks;

bool makeDevice(double limitBytes) {
  if (startCuda().failure || pairIds(0, 0).failure) return false;
  allocator = gpuAllocator(processState(nullptr), &defaultOptions, 0, static_cast<size_t>(limitBytes), {});
  return allocator != nullptr;
}

bool allocate(double bytes) {
  const uint64_t noAttributes[4] = {};
  blocks.push_back(allocateRaw(allocator, 64, static_cast<size_t>(bytes), noAttributes));
  return blocks.back() != nullptr;
}

bool freeLast(double) {
  deallocateRaw(allocator, blocks.back());
  blocks.pop_back();
  return true;
}

void define(napi_env env, napi_value exports, const char* name, bool (*body)(double)) {
  const auto call = [](napi_env env, napi_callback_info info) -> napi_value {
    napi_value argument;
    size_t count = 1;
    void* function;
    double number = 0;
    napi_get_cb_info(env, info, &count, &argument, nullptr, &function);
    napi_get_value_double(env, argument, &number);
    if (!reinterpret_cast<bool (*)(double)>(function)(number)) napi_throw_error(env, nullptr, "TensorFlow refused");
    return nullptr;
  };
  napi_value function;
  napi_create_function(env, name, NAPI_AUTO_LENGTH, call, reinterpret_cast<void*>(body), &function);
  napi_set_named_property(env, exports, name, function);
}

}  // namespace

NAPI_MODULE_INIT() {
  define(env, exports, "makeDevice", makeDevice);
  define(env, exports, "allocate", allocate);
  define(env, exports, "freeLast", freeLast);
  return exports;
}
