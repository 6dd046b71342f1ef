#include "driver/v8_gateway.h"

#include <dlfcn.h>

#include <cstddef>

namespace tensorglass {
namespace {

// The start of v8::HeapStatistics, which has only ever grown at its end.
struct HeapStatistics {
  size_t total, executable, physical, available, used, limit, malloced, external;
  size_t later[56];
};

struct Functions {
  bool areAllThere = true;

  template <class Function>
  Function* find(const char* name) {
    void* found = dlsym(RTLD_DEFAULT, name);
    areAllThere &= found != nullptr;
    return reinterpret_cast<Function*>(found);
  }

  using Add = void(void*, Isolate::GcCallback, void*, int);
  using Remove = void(void*, Isolate::GcCallback, void*);

  void* (*current)() = find<void*()>("_ZN2v87Isolate10GetCurrentEv");
  void (*interrupt)(void*, Isolate::Interrupt, void*) =
      find<void(void*, Isolate::Interrupt, void*)>("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
  void (*heap)(void*, HeapStatistics*) =
      find<void(void*, HeapStatistics*)>("_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE");
  Add* addBefore = find<Add>("_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
  Add* addAfter = find<Add>("_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_");
  Remove* removeBefore =
      find<Remove>("_ZN2v87Isolate24RemoveGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_");
  Remove* removeAfter =
      find<Remove>("_ZN2v87Isolate24RemoveGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_");
};

const Functions& v8() {
  static const Functions functions;
  return functions;
}

}  // namespace

__attribute__((no_sanitize("undefined"))) Isolate Isolate::current() {
  Isolate isolate;
  if (v8().areAllThere) isolate.isolate_ = v8().current();
  return isolate;
}

__attribute__((no_sanitize("undefined"))) void Isolate::interrupt(Interrupt callback, void* data) const {
  v8().interrupt(isolate_, callback, data);
}

__attribute__((no_sanitize("undefined"))) HeapLevels Isolate::heap() const {
  HeapStatistics read{};
  v8().heap(isolate_, &read);
  const auto bytes = [](size_t count) { return static_cast<double>(count); };
  return {bytes(read.used), bytes(read.physical), bytes(read.limit), bytes(read.external)};
}

__attribute__((no_sanitize("undefined"))) void Isolate::addGcCallbacks(GcCallback before, GcCallback after,
                                                                       void* data) const {
  constexpr int kTypes = kScavenge | kMinorMarkSweep | kFullCollection;
  v8().addBefore(isolate_, before, data, kTypes);
  v8().addAfter(isolate_, after, data, kTypes);
}

__attribute__((no_sanitize("undefined"))) void Isolate::removeGcCallbacks(GcCallback before, GcCallback after,
                                                                          void* data) const {
  v8().removeBefore(isolate_, before, data);
  v8().removeAfter(isolate_, after, data);
}

}  // namespace tensorglass
