#include "driver/cupti_gateway.h"

#include <cstring>
#include <string_view>

namespace tensorglass {
namespace {

// CUDA 13 has some 850 driver calls.
constexpr uint32_t kMaxCallbackId = 2048;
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

std::optional<ActivityRecord> decode(const void* record) {
  const auto word = [&](size_t offset) { return fieldAt<uint32_t>(record, offset); };
  const auto wide = [&](size_t offset) { return fieldAt<uint64_t>(record, offset); };
  const int kind = fieldAt<int>(record, 0);
  if (kind == abi::kCuptiKernel) {
    return {{OperationKind::kKernel, wide(abi::kCuptiStart), wide(abi::kCuptiEnd), 0,
             word(abi::kCuptiKernelCorrelation), word(abi::kCuptiKernelDevice), word(abi::kCuptiKernelStream),
             fieldAt<const char*>(record, abi::kCuptiKernelName)}};
  }
  // Another user of CUPTI in this process may have enabled further kinds.
  if (kind != abi::kCuptiCopy && kind != abi::kCuptiMemset && kind != abi::kCuptiPeerCopy) return std::nullopt;
  return {
      {kind == abi::kCuptiMemset ? OperationKind::kMemset : directionOf(fieldAt<uint8_t>(record, abi::kCuptiCopyKind)),
       wide(abi::kCuptiStart), wide(abi::kCuptiEnd), wide(abi::kCuptiCopyBytes),
       word(kind == abi::kCuptiPeerCopy ? abi::kCuptiPeerCopyCorrelation : abi::kCuptiCopyCorrelation),
       word(abi::kCuptiCopyDevice), word(abi::kCuptiCopyStream), nullptr}};
}

}  // namespace

Fault Cupti::subscribe(abi::CuptiCallback launched, abi::CuptiRequest request, abi::CuptiComplete complete) {
  isKernel_.assign(kMaxCallbackId, false);
  if (const Fault fault = cuptiSubscribe(&subscriber_, launched, nullptr)) return fault;
  for (uint32_t id = 1; id < kMaxCallbackId; ++id) {
    const char* name = nullptr;
    if (cuptiGetCallbackName(abi::kCuptiDriverDomain, id, &name) || !name) continue;
    const auto begins = [&](std::string_view prefix) {
      return std::string_view(name).substr(0, prefix.size()) == prefix;
    };
    if (begins("cuLaunch") || begins("cuGraphLaunch") || begins("cuMemcpy") || begins("cuMemset")) {
      callbackIds_.push_back(id);
    }
    isKernel_[id] = begins("cuLaunchKernel");
  }
  if (callbackIds_.empty()) return {"cuptiGetCallbackName", kImplausible};
  return cuptiActivityRegisterCallbacks(request, complete);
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

Fault Cupti::enable() const {
  Fault fault = enableCallbacks(true);
  for (const int kind : kKinds) {
    if (!fault) fault = cuptiActivityEnable(kind);
  }
  if (fault) disable();
  return fault;
}

void Cupti::disable() const {
  for (const int kind : kKinds) cuptiActivityDisable(kind);
  enableCallbacks(false);
}

Result<uint64_t> Cupti::now() const {
  Result<uint64_t> time;
  time.fault = cuptiGetTimestamp(&time.value);
  return time;
}

size_t Cupti::takeDroppedCount(abi::CuptiContext context, uint32_t stream) const {
  size_t count = 0;
  return cuptiActivityGetNumDroppedRecords(context, stream, &count) ? 0 : count;
}

Fault Cupti::read(uint8_t* buffer, size_t validSize, std::vector<ActivityRecord>& out) const {
  for (abi::CuptiRecord* record = nullptr; validSize > 0;) {
    const Fault fault = cuptiActivityGetNextRecord(buffer, validSize, &record);
    if (fault) return fault.code == abi::kCuptiNoMoreRecords ? Fault{} : fault;
    if (const auto decoded = decode(record)) out.push_back(*decoded);
  }
  return {};
}

std::optional<uint32_t> Cupti::enteredCall(const void* data) {
  if (fieldAt<int>(data, abi::kCuptiCallSite) != abi::kCuptiCallEntered) return std::nullopt;
  return fieldAt<uint32_t>(data, abi::kCuptiCallCorrelation);
}

}  // namespace tensorglass
