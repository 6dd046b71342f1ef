#include "v8/v8_gateway.h"

#include <cstddef>
#include <cstdlib>

#include "v8/v8_symbols.h"

namespace tensorglass {
namespace {

// The start of v8::HeapStatistics, which has only ever grown at its end.
struct HeapStatistics {
  size_t total, executable, physical, available, used, limit, malloced, external;
  size_t later[56];
};

struct Functions : V8Symbols {
  using Add = void(void*, Isolate::GcCallback, void*, int);
  using Remove = void(void*, Isolate::GcCallback, void*);

  TENSORGLASS_V8(version, "_ZN2v82V810GetVersionEv", const char*())
  TENSORGLASS_V8(current, "_ZN2v87Isolate10GetCurrentEv", void*())
  TENSORGLASS_V8(interrupt, "_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_", void(void*, Isolate::Interrupt, void*))
  TENSORGLASS_V8(heap, "_ZN2v87Isolate17GetHeapStatisticsEPNS_14HeapStatisticsE", void(void*, HeapStatistics*))
  TENSORGLASS_V8(addBefore, "_ZN2v87Isolate21AddGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_",
                 Add)
  TENSORGLASS_V8(addAfter, "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_S2_",
                 Add)
  TENSORGLASS_V8(removeBefore, "_ZN2v87Isolate24RemoveGCPrologueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_",
                 Remove)
  TENSORGLASS_V8(removeAfter, "_ZN2v87Isolate24RemoveGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEPvES4_",
                 Remove)
};

const Functions& v8() {
  static const Functions functions;
  return functions;
}

}  // namespace

Isolate Isolate::current() {
  Isolate isolate;
  if (v8().areAllThere) isolate.isolate_ = v8().current();
  return isolate;
}

bool Isolate::isLastResort(int gcFlags) {
  // Before V8 14 the last resort has no flag of its own. From then on, a heap snapshot also collects all.
  constexpr int kCollectAllGarbage = 16, kLastResort = 128;
  return (gcFlags & (std::atoi(v8().version()) >= 14 ? kLastResort : kCollectAllGarbage)) != 0;
}

void Isolate::interrupt(Interrupt callback, void* data) const { v8().interrupt(isolate_, callback, data); }

HeapLevels Isolate::heap() const {
  HeapStatistics read{};
  v8().heap(isolate_, &read);
  const auto bytes = [](size_t count) { return static_cast<double>(count); };
  return {bytes(read.used), bytes(read.physical), bytes(read.limit), bytes(read.external)};
}

void Isolate::addGcCallbacks(GcCallback before, GcCallback after, void* data) const {
  constexpr int kTypes = kScavenge | kMinorMarkSweep | kFullCollection;
  v8().addBefore(isolate_, before, data, kTypes);
  v8().addAfter(isolate_, after, data, kTypes);
}

void Isolate::removeGcCallbacks(GcCallback before, GcCallback after, void* data) const {
  v8().removeBefore(isolate_, before, data);
  v8().removeAfter(isolate_, after, data);
}

}  // namespace tensorglass
