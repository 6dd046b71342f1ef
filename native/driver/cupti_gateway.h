// The only way to CUPTI. It never unsubscribes, finalises or unloads: ids would restart, and each has crashed jobs.
#pragma once

#include <optional>
#include <vector>

#include "driver/cupti_abi.h"
#include "driver/library.h"

namespace tensorglass {

enum class OperationKind : uint8_t {
  kKernel,
  kMemset,
  kHostToDevice,
  kDeviceToHost,
  kDeviceToDevice,
  kPeerToPeer,
  kOtherCopy,
};
constexpr size_t kOperationKinds = 7;

// A kernel, a copy or a memset. Times are nanoseconds on CUPTI's clock.
struct ActivityRecord {
  OperationKind kind;
  uint64_t start, end, bytes;
  uint32_t correlation, device, stream;
  const char* name;  // of a kernel; it may not outlast its buffer
};

class Cupti {
 public:
  explicit Cupti(const char* file) : library_(file) {}

  // Once. `launched` is called for each driver call that queues work, on the thread that makes it.
  Fault subscribe(abi::CuptiCallback launched, abi::CuptiRequest request, abi::CuptiComplete complete);
  Fault enable() const;
  void disable() const;
  // Unforced, it withholds each buffer that has an unfinished record.
  Fault flush(bool isForced) const { return cuptiActivityFlushAll(isForced ? abi::kCuptiFlushForced : 0); }
  Result<uint64_t> now() const;
  size_t takeDroppedCount(abi::CuptiContext context, uint32_t stream) const;
  // Appends the records of a buffer. A fault means that the rest of it is lost.
  Fault read(uint8_t* buffer, size_t validSize, std::vector<ActivityRecord>& out) const;

  // The correlation id, where a callback's data is of a call that begins.
  static std::optional<uint32_t> enteredCall(const void* data);
  // Such a call always makes a record, unless it is captured into a graph.
  bool launchesOneKernel(uint32_t callbackId) const { return callbackId < isKernel_.size() && isKernel_[callbackId]; }

 private:
  Fault enableCallbacks(bool isOn) const;

  abi::CuptiSubscriber subscriber_ = nullptr;
  std::vector<uint32_t> callbackIds_;
  std::vector<bool> isKernel_;
  Library library_;
  TENSORGLASS_CUPTI_FUNCTIONS(TENSORGLASS_SYMBOL)
};

}  // namespace tensorglass
