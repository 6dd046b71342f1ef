#include "driver/cupti_gateway.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/clock.h"

namespace tensorglass {
namespace {

constexpr uint32_t kFirstFinalizingVersion = 130000;
constexpr int kKinds[] = {abi::kCuptiKernel, abi::kCuptiCopy, abi::kCuptiMemset, abi::kCuptiPeerCopy};

template <class Field>
Field fieldAt(const void* record, size_t offset) {
  Field field;
  std::memcpy(static_cast<void*>(&field), static_cast<const char*>(record) + offset, sizeof field);
  return field;
}

OperationKind directionOf(uint8_t kind) {
  if (kind == abi::kCuptiHostToDevice || kind == abi::kCuptiHostToArray) return OperationKind::kHostToDevice;
  if (kind == abi::kCuptiDeviceToHost || kind == abi::kCuptiArrayToHost) return OperationKind::kDeviceToHost;
  if (kind >= abi::kCuptiArrayToArray && kind <= abi::kCuptiDeviceToDevice) return OperationKind::kDeviceToDevice;
  return kind == abi::kCuptiPeerToPeer ? OperationKind::kPeerToPeer : OperationKind::kOtherCopy;
}

CallKind kindOfCall(std::string_view name) {
  const auto begins = [&](auto... prefixes) { return (... || (name.rfind(prefixes, 0) == 0)); };
  if (begins("cuLaunchHostFunc")) return CallKind::kOther;
  if (begins("cuLaunchCooperativeKernelMultiDevice")) return CallKind::kWork;
  if (begins("cuLaunch")) return CallKind::kKernel;
  if (begins("cuGraphLaunch", "cuMemcpy", "cuMemset")) return CallKind::kWork;
  // A mapped block gets its record in the call that grants access to it.
  if (begins("cuMemAlloc", "cuMemFree", "cuMemCreate", "cuMemRelease", "cuMemMap", "cuMemUnmap", "cuMemSetAccess"))
    return CallKind::kMemory;
  if (begins("cuStreamBeginCapture")) return CallKind::kBeginCapture;
  return begins("cuStreamEndCapture") ? CallKind::kEndCapture : CallKind::kOther;
}

uint64_t monotonicNanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1000000000 + static_cast<uint64_t>(time.tv_nsec);
}

void decode(const void* record, size_t size, BufferRecords& out) {
  const auto word = [&](size_t offset) { return fieldAt<uint32_t>(record, offset); };
  const auto wide = [&](size_t offset) { return fieldAt<uint64_t>(record, offset); };
  const int kind = fieldAt<int>(record, 0);
  if (kind == abi::kCuptiKernel) {
    out.activities.push_back({OperationKind::kKernel, wide(abi::kCuptiStart), wide(abi::kCuptiEnd), 0,
                              word(abi::kCuptiKernelCorrelation), word(abi::kCuptiKernelDevice),
                              word(abi::kCuptiKernelStream), fieldAt<const char*>(record, abi::kCuptiKernelName),
                              word(abi::kCuptiKernelGraph) != 0});
  } else if (kind == abi::kCuptiMemory) {
    const int operation = fieldAt<int>(record, abi::kCuptiMemoryOperation);
    if (word(abi::kCuptiMemoryKind) != abi::kCuptiDeviceMemory) return;
    if (operation != abi::kCuptiAllocation && operation != abi::kCuptiRelease) return;
    out.memory.push_back({wide(abi::kCuptiMemoryAddress), wide(abi::kCuptiMemoryBytes),
                          word(abi::kCuptiMemoryCorrelation), word(abi::kCuptiMemoryDevice),
                          operation == abi::kCuptiRelease});
  } else if (kind == abi::kCuptiCopy || kind == abi::kCuptiMemset || kind == abi::kCuptiPeerCopy) {
    const uint32_t count = kind == abi::kCuptiCopy && size > abi::kCuptiCopyCount ? word(abi::kCuptiCopyCount) : 1;
    out.activities.push_back(
        {kind == abi::kCuptiMemset ? OperationKind::kMemset
                                   : directionOf(fieldAt<uint8_t>(record, abi::kCuptiCopyKind)),
         wide(abi::kCuptiStart), wide(abi::kCuptiEnd), wide(abi::kCuptiCopyBytes),
         word(kind == abi::kCuptiPeerCopy ? abi::kCuptiPeerCopyCorrelation : abi::kCuptiCopyCorrelation),
         word(abi::kCuptiCopyDevice), word(abi::kCuptiCopyStream), nullptr, false, std::max(count, 1u)});
  }
}

}  // namespace

Fault Cupti::subscribe(abi::CuptiCallback called, abi::CuptiRequest request, abi::CuptiComplete complete) {
  if (const Fault fault = cuptiSubscribe(&subscriber_, called, nullptr)) return fault;
  for (uint32_t id = callbackIds_.empty() ? 1 : kMaxCallbackId; id < kMaxCallbackId; ++id) {
    const char* name = nullptr;
    if (cuptiGetCallbackName(abi::kCuptiDriverDomain, id, &name) || !name) continue;
    kinds_[id] = kindOfCall(name);
    if (kinds_[id] != CallKind::kOther) callbackIds_.push_back(id);
  }
  if (callbackIds_.empty()) return {"cuptiGetCallbackName", kImplausible};
  // Versions that have no such callback refuse it.
  cuptiEnableCallback(1, subscriber_, abi::kCuptiStateDomain, abi::kCuptiFatalError);
  return cuptiActivityRegisterCallbacks(request, complete);
}

void Cupti::useMonotonicClock() { isMonotonic_ = !cuptiActivityRegisterTimestampCallback(monotonicNanoseconds); }

Fault Cupti::checkMayFinalize() const {
  uint32_t version = 0;
  const Fault fault = cuptiGetVersion(&version);
  return fault || version >= kFirstFinalizingVersion ? fault : Fault{fault.call, kCuptiTooOld};
}

// CUPTI may refuse the id of a call that no longer exists, so only a refusal of all is a fault.
Fault Cupti::enableCallbacks(bool isOn) const {
  Fault last;
  bool anyWorked = false;
  for (const uint32_t id : callbackIds_) {
    last = cuptiEnableCallback(isOn ? 1 : 0, subscriber_, abi::kCuptiDriverDomain, id);
    anyWorked |= !last;
  }
  return anyWorked ? Fault{} : last;
}

Fault Cupti::enable(bool withMemory) const {
  Fault fault = enableCallbacks(true);
  for (const int kind : kKinds) {
    if (!fault) fault = cuptiActivityEnable(kind);
  }
  // Kernels are worth tracing also where allocations cannot be.
  if (!fault && withMemory) cuptiActivityEnable(abi::kCuptiMemory);
  if (fault) disable();
  return fault;
}

void Cupti::disable() const {
  for (const int kind : kKinds) cuptiActivityDisable(kind);
  cuptiActivityDisable(abi::kCuptiMemory);
  enableCallbacks(false);
}

Result<uint64_t> Cupti::now() const {
  if (isMonotonic_) return {monotonicNanoseconds(), {}};
  Result<uint64_t> time;
  time.fault = cuptiGetTimestamp(&time.value);
  return time;
}

size_t Cupti::takeDroppedCount(abi::CuptiContext context, uint32_t stream) const {
  size_t count = 0;
  return cuptiActivityGetNumDroppedRecords(context, stream, &count) ? 0 : count;
}

// A record's size is the distance to the next, since version numbers do not tell the layouts apart.
Fault Cupti::read(uint8_t* buffer, size_t validSize, BufferRecords& out) const {
  for (abi::CuptiRecord* record = nullptr; validSize > 0;) {
    const auto* previous = reinterpret_cast<const uint8_t*>(record);
    const Fault fault = cuptiActivityGetNextRecord(buffer, validSize, &record);
    const bool isEnd = fault.code == abi::kCuptiNoMoreRecords;
    const uint8_t* next = isEnd ? buffer + validSize : fault ? previous : reinterpret_cast<const uint8_t*>(record);
    if (previous) decode(previous, next - previous, out);
    if (fault) return isEnd ? Fault{} : fault;
  }
  return {};
}

int Cupti::fatalCodeOf(const void* data) { return fieldAt<int>(data, abi::kCuptiStateResult); }

std::optional<uint32_t> Cupti::enteredCall(const void* data) {
  if (fieldAt<int>(data, abi::kCuptiCallSite) != abi::kCuptiCallEntered) return std::nullopt;
  return fieldAt<uint32_t>(data, abi::kCuptiCallCorrelation);
}

}  // namespace tensorglass
