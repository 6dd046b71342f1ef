#include "driver/tensorflow_gateway.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace tensorglass {
namespace {

constexpr const char* kFramework = "libtensorflow_framework.so.2";
constexpr const char* kCallName = "TensorFlow's allocator";
constexpr int kMaxDevices = 64;

// absl::optional<AllocatorStats>, with room to spare. Like Status, it comes back through a hidden pointer.
struct OptionalStats {
  uint8_t hasValue;
  int64_t allocations, inUse, peak, largest;
  uint8_t hasLimit;
  int64_t limit;
  char rest[456];
};

// A failed one is never freed, which happens once in a process.
struct Status {
  void* failure;
  char rest[120];
};

// Never closed, so that the library outlasts every reader.
void* loaded(const char* file) { return dlopen(file, RTLD_LAZY | RTLD_NOLOAD); }

bool isKnownVersion() {
  void* library = loaded("libtensorflow.so.2");
  const auto version = reinterpret_cast<const char* (*)()>(library ? dlsym(library, "TF_Version") : nullptr);
  const std::string_view start = std::string_view(version ? version() : "").substr(0, 4);
  return start == "2.8." || start == "2.9.";
}

}  // namespace

struct BfcAllocator::Calls {
  template <class Pointer>
  Pointer find(const char* name) {
    void* address = dlsym(library, name);
    complete &= address != nullptr;
    return reinterpret_cast<Pointer>(address);
  }

  void* library;
  bool complete = true;

  OptionalStats (*getStats)(void*) = find<decltype(getStats)>("_ZN10tensorflow12BFCAllocator8GetStatsEv");
  bool (*clearStats)(void*) = find<decltype(clearStats)>("_ZN10tensorflow12BFCAllocator10ClearStatsEv");
  void** bfcTable = find<void**>("_ZTVN10tensorflow12BFCAllocatorE");
  void** gpuBfcTable = find<void**>("_ZTVN10tensorflow15GPUBFCAllocatorE");

  void* (*processState)() = find<decltype(processState)>("_ZN10tensorflow12ProcessState9singletonEv");
  void* (*cpuAllocator)(void*, int) = find<decltype(cpuAllocator)>("_ZN10tensorflow12ProcessState15GetCPUAllocatorEi");

  Status (*toCudaOrdinal)(int, int*) = find<decltype(toCudaOrdinal)>(
      "_ZN10tensorflow12GpuIdManager20TfToPlatformDeviceIdENS_3gtl7IntTypeINS_15TfDeviceId_tag_EiEEPNS2_INS_"
      "21PlatformDeviceId_tag_EiEE");
  void* (*gpuProcessState)(void*) = find<decltype(gpuProcessState)>("_ZN10tensorflow15GPUProcessState9singletonEPS0_");
  void* (*gpuAllocator)(void*, const void*, int, size_t, const std::vector<int>&) = find<decltype(gpuAllocator)>(
      "_ZN10tensorflow15GPUProcessState15GetGPUAllocatorERKNS_10GPUOptionsENS_3gtl7IntTypeINS_15TfDeviceId_tag_"
      "EiEEmRKSt6vectorIS7_SaIS7_EE");
  const void* defaultGpuOptions = find<const void*>("_ZN10tensorflow29_GPUOptions_default_instance_E");
};

// TensorFlow's own types stand behind these pointers.
__attribute__((no_sanitize("undefined"))) Result<AllocatorBytes> BfcAllocator::read() const {
  const OptionalStats stats = calls_->getStats(object_);
  const bool isPlausible = stats.hasValue == 1 && stats.hasLimit == 1 && stats.inUse >= 0 &&
                           stats.inUse <= stats.peak && stats.peak <= stats.limit && stats.limit > 0;
  if (!isPlausible) return {{}, {kCallName, kUnknownLayout}};
  return {{static_cast<double>(stats.inUse), static_cast<double>(stats.peak), static_cast<double>(stats.limit)}, {}};
}

__attribute__((no_sanitize("undefined"))) void BfcAllocator::resetPeak() const { calls_->clearStats(object_); }

namespace {

Result<BfcAllocator> checked(const BfcAllocator::Calls& calls, void* object) {
  // An object points past the first two words of its class's table.
  void** table = object ? *static_cast<void***>(object) : nullptr;
  if (table != calls.bfcTable + 2 && table != calls.gpuBfcTable + 2) return {{}, {kCallName, kOtherAllocator}};
  const BfcAllocator allocator(&calls, object);
  return {allocator, allocator.read().fault};
}

__attribute__((no_sanitize("undefined"))) std::vector<DeviceAllocator> findAllocators() {
  const auto failure = [](int code) {
    return std::vector<DeviceAllocator>{{DeviceAllocator::kCpu, {{}, {kCallName, code}}}};
  };
  void* library = loaded(kFramework);
  if (!library || !isKnownVersion()) return failure(kUnknownVersion);
  static const BfcAllocator::Calls calls{library};
  if (!calls.complete) return failure(kUnknownLayout);

  std::vector<DeviceAllocator> found;
  for (int id = 0; id < kMaxDevices; ++id) {
    // The ordinal is written only for a GPU that TensorFlow has made. Asking for another's allocator would abort.
    int ordinal = DeviceAllocator::kCpu;
    calls.toCudaOrdinal(id, &ordinal);
    if (ordinal < 0) break;
    void* object = calls.gpuAllocator(calls.gpuProcessState(nullptr), calls.defaultGpuOptions, id, 0, {});
    found.push_back({ordinal, checked(calls, object)});
  }
  if (!found.empty()) return found;
  if (!std::getenv("TF_CPU_ALLOCATOR_USE_BFC")) return failure(kNoCpuStatistics);
  constexpr int kAnyNumaNode = -1;
  Result<BfcAllocator> cpu = checked(calls, calls.cpuAllocator(calls.processState(), kAnyNumaNode));
  if (cpu.fault.code == kOtherAllocator) cpu.fault.code = kNoCpuStatistics;
  return {{DeviceAllocator::kCpu, cpu}};
}

}  // namespace

bool isTensorFlowLoaded() { return loaded(kFramework) != nullptr; }

const std::vector<DeviceAllocator>& tensorFlowAllocators() {
  // Never destroyed, since threads may read it during exit.
  static const auto* allocators = new std::vector<DeviceAllocator>(findAllocators());
  return *allocators;
}

}  // namespace tensorglass
