#include "v8/v8_stacks_gateway.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "v8/v8_symbols.h"

namespace tensorglass {
namespace {

constexpr int kExposeFramesAcrossSecurityOrigins = 1 << 8;
constexpr int kLazyLogging = 0, kDebugNaming = 1;
constexpr int kGcState = 1;
constexpr int kHeapSampleDepth = 64;

// v8::AllocationProfile::Node.
struct AllocationNode {
  struct Allocation {
    size_t size;
    unsigned count;
  };
  Local name, scriptName;
  int scriptId, startPosition, line, column;
  uint32_t id;
  std::vector<AllocationNode*> children;
  std::vector<Allocation> allocations;
};

// v8::AllocationProfile, with its virtual functions spelled out. As a class with no subclass in sight, the compiler
// would take each call for one of a pure virtual function.
struct AllocationProfile {
  struct Virtuals {
    const AllocationNode* (*root)(AllocationProfile*);
    void *samples, *destroy;
    void (*destroyAndFree)(AllocationProfile*);
  };
  const Virtuals* virtuals;
};

struct Functions : V8Symbols {
  TENSORGLASS_V8(currentTrace, "_ZN2v810StackTrace17CurrentStackTraceEPNS_7IsolateEiNS0_17StackTraceOptionsE",
                 Local(void*, int, int))
  TENSORGLASS_V8(frameCount, "_ZNK2v810StackTrace13GetFrameCountEv", int(Local))
  TENSORGLASS_V8(frameAt, "_ZNK2v810StackTrace8GetFrameEPNS_7IsolateEj", Local(Local, void*, unsigned))
  TENSORGLASS_V8(frameScriptId, "_ZNK2v810StackFrame11GetScriptIdEv", int(Local))
  TENSORGLASS_V8(frameScriptName, "_ZNK2v810StackFrame24GetScriptNameOrSourceURLEv", Local(Local))
  TENSORGLASS_V8(frameName, "_ZNK2v810StackFrame15GetFunctionNameEv", Local(Local))
  TENSORGLASS_V8(frameIsWasm, "_ZNK2v810StackFrame6IsWasmEv", bool(Local))
  TENSORGLASS_V8(frameLocation, "_ZNK2v810StackFrame11GetLocationEv", Position(Local))

  TENSORGLASS_V8(newString, "_ZN2v86String11NewFromUtf8EPNS_7IsolateEPKcNS_13NewStringTypeEi",
                 Local(void*, const char*, int, int))
  TENSORGLASS_V8(newProfiler,
                 "_ZN2v811CpuProfiler3NewEPNS_7IsolateENS_22CpuProfilingNamingModeENS_23CpuProfilingLoggingModeE",
                 void*(void*, int, int))
  TENSORGLASS_V8(setPeriod, "_ZN2v811CpuProfiler19SetSamplingIntervalEi", void(void*, int))
  TENSORGLASS_V8(startProfiling, "_ZN2v811CpuProfiler14StartProfilingENS_5LocalINS_6StringEEEb",
                 int(void*, Local, bool))
  TENSORGLASS_V8(stopProfiling, "_ZN2v811CpuProfiler13StopProfilingENS_5LocalINS_6StringEEE", void*(void*, Local))
  TENSORGLASS_V8(disposeProfiler, "_ZN2v811CpuProfiler7DisposeEv", void(void*))
  TENSORGLASS_V8(sampleCount, "_ZNK2v810CpuProfile15GetSamplesCountEv", int(void*))
  TENSORGLASS_V8(sampleNode, "_ZNK2v810CpuProfile9GetSampleEi", void*(void*, int))
  TENSORGLASS_V8(sampleMicros, "_ZNK2v810CpuProfile18GetSampleTimestampEi", int64_t(void*, int))
  TENSORGLASS_V8(sampleState, "_ZNK2v810CpuProfile14GetSampleStateEi", uint8_t(void*, int))
  TENSORGLASS_V8(nodeParent, "_ZNK2v814CpuProfileNode9GetParentEv", void*(void*))
  TENSORGLASS_V8(nodeScriptId, "_ZNK2v814CpuProfileNode11GetScriptIdEv", int(void*))
  TENSORGLASS_V8(nodeScriptName, "_ZNK2v814CpuProfileNode21GetScriptResourceNameEv", Local(void*))
  TENSORGLASS_V8(nodeName, "_ZNK2v814CpuProfileNode15GetFunctionNameEv", Local(void*))
  TENSORGLASS_V8(nodeLine, "_ZNK2v814CpuProfileNode13GetLineNumberEv", int(void*))
  TENSORGLASS_V8(nodeColumn, "_ZNK2v814CpuProfileNode15GetColumnNumberEv", int(void*))

  TENSORGLASS_V8(heapProfiler, "_ZN2v87Isolate15GetHeapProfilerEv", void*(void*))
  TENSORGLASS_V8(startHeapSampling, "_ZN2v812HeapProfiler25StartSamplingHeapProfilerEmiNS0_13SamplingFlagsE",
                 bool(void*, uint64_t, int, int))
  TENSORGLASS_V8(stopHeapSampling, "_ZN2v812HeapProfiler24StopSamplingHeapProfilerEv", void(void*))
  TENSORGLASS_V8(allocationProfile, "_ZN2v812HeapProfiler20GetAllocationProfileEv", AllocationProfile*(void*))
  TENSORGLASS_V8(collectAll, "_ZN2v87Isolate21LowMemoryNotificationEv", void(void*))
};

const Functions& v8() {
  static const Functions functions;
  return functions;
}

Local profileTitle(Isolate isolate) { return v8().newString(isolate.get(), "tensorglass", 0, -1); }

}  // namespace

bool hasStackFunctions() { return v8().areAllThere; }

int RunningFrame::scriptId() const { return v8().frameScriptId(frame_); }
Local RunningFrame::scriptName() const { return v8().frameScriptName(frame_); }
Local RunningFrame::functionName() const { return v8().frameName(frame_); }
bool RunningFrame::isWasm() const { return v8().frameIsWasm(frame_); }

// V8's API does not tell two functions of one name apart. The first field of its StackFrameInfo does: it points to the
// function's SharedFunctionInfo until the position is worked out, and then to the script. It is only ever compared.
uintptr_t RunningFrame::functionToken() const {
  constexpr ptrdiff_t kFirstField = sizeof(uintptr_t) - /*the tag of a heap pointer*/ 1;
  uintptr_t token = 0;
  std::memcpy(&token, *static_cast<char* const*>(frame_) + kFirstField, sizeof token);
  return token;
}

Position RunningFrame::position() const {
  const Position fromZero = v8().frameLocation(frame_);
  return {fromZero.line + 1, fromZero.column + 1};
}

std::vector<RunningFrame> currentStack(Isolate isolate, int maxDepth) {
  Local trace = v8().currentTrace(isolate.get(), maxDepth, kExposeFramesAcrossSecurityOrigins);
  const int count = trace ? v8().frameCount(trace) : 0;
  std::vector<RunningFrame> frames;
  frames.reserve(count);
  for (int index = 0; index < count; ++index) frames.emplace_back(v8().frameAt(trace, isolate.get(), index));
  return frames;
}

void CpuProfiler::start(Isolate isolate, int periodMicros) {
  profiler_ = v8().newProfiler(isolate.get(), kDebugNaming, kLazyLogging);
  v8().setPeriod(profiler_, periodMicros);
  v8().startProfiling(profiler_, profileTitle(isolate), /*records samples*/ true);
}

std::vector<CpuSample> CpuProfiler::stop(Isolate isolate) {
  void* profile = v8().stopProfiling(profiler_, profileTitle(isolate));
  std::vector<CpuSample> samples;
  for (int index = 0; profile && index < v8().sampleCount(profile); ++index) {
    if (v8().sampleState(profile, index) == kGcState) continue;
    CpuSample& sample = samples.emplace_back();
    sample.seconds = static_cast<double>(v8().sampleMicros(profile, index)) * 1e-6;
    for (void* node = v8().sampleNode(profile, index); node; node = v8().nodeParent(node)) {
      if (const int scriptId = v8().nodeScriptId(node); scriptId > 0) {
        const Position start{v8().nodeLine(node), v8().nodeColumn(node)};
        sample.frames.push_back({scriptId, v8().nodeScriptName(node), v8().nodeName(node), start});
      }
    }
    std::reverse(sample.frames.begin(), sample.frames.end());
  }
  v8().disposeProfiler(profiler_);  // and its profile
  profiler_ = nullptr;
  return samples;
}

bool startHeapSampling(Isolate isolate, double intervalBytes) {
  return v8().startHeapSampling(v8().heapProfiler(isolate.get()), static_cast<uint64_t>(intervalBytes),
                                kHeapSampleDepth, /*no flags*/ 0);
}

void stopHeapSampling(Isolate isolate) { v8().stopHeapSampling(v8().heapProfiler(isolate.get())); }

__attribute__((no_sanitize("undefined"))) std::vector<LiveAllocations> readHeapSamples(Isolate isolate,
                                                                                       size_t maxCount) {
  AllocationProfile* profile = v8().allocationProfile(v8().heapProfiler(isolate.get()));
  if (!profile) return {};
  const std::unique_ptr<AllocationProfile, void (*)(AllocationProfile*)> owner(profile,
                                                                               profile->virtuals->destroyAndFree);
  struct Visited {
    const AllocationNode* node;
    size_t parent;
  };
  std::vector<Visited> visited{{profile->virtuals->root(profile), 0}};
  std::vector<std::pair<double, size_t>> bytesByIndex;
  for (size_t index = 0; index < visited.size(); ++index) {
    const AllocationNode& node = *visited[index].node;
    double bytes = 0;
    for (const auto& [size, count] : node.allocations) bytes += static_cast<double>(size) * count;
    if (bytes > 0) bytesByIndex.emplace_back(bytes, index);
    for (const auto* child : node.children) visited.push_back({child, index});
  }
  std::sort(bytesByIndex.rbegin(), bytesByIndex.rend());
  bytesByIndex.resize(std::min(maxCount, bytesByIndex.size()));

  std::vector<LiveAllocations> largest;
  for (const auto& [bytes, innermost] : bytesByIndex) {
    LiveAllocations& live = largest.emplace_back(LiveAllocations{visited[innermost].node->id, bytes, {}});
    for (size_t index = innermost; index != 0; index = visited[index].parent) {
      const AllocationNode& node = *visited[index].node;
      live.frames.push_back({node.scriptId, node.scriptName, node.name, {node.line, node.column}});
    }
    std::reverse(live.frames.begin(), live.frames.end());
  }
  return largest;
}

void collectAllGarbage(Isolate isolate) { v8().collectAll(isolate.get()); }

}  // namespace tensorglass
