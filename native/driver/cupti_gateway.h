// The only way to CUPTI. It never unloads the library, which has crashed jobs.
#pragma once

#include <array>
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
  bool isInGraph = false;
  uint32_t count = 1;  // one record may stand for a batch of copies
};

// A block of device memory that was allocated or released.
struct MemoryRecord {
  uint64_t address, bytes;
  uint32_t correlation, device;
  bool isRelease;
};

struct BufferRecords {
  std::vector<ActivityRecord> activities;
  std::vector<MemoryRecord> memory;
};

// What a driver call does, as far as tracing cares.
enum class CallKind : uint8_t {
  kOther,
  kKernel,  // makes one record of a kernel, unless it is captured into a graph
  kWork,    // a graph's launch, a copy or a memset
  kMemory,
  kBeginCapture,
  kEndCapture,
};

class Cupti {
 public:
  explicit Cupti(const char* file) : library_(file) {}

  // `called` is told of each driver call that has a CallKind, on the thread that makes it, and of a fatal error.
  Fault subscribe(abi::CuptiCallback called, abi::CuptiRequest request, abi::CuptiComplete complete);
  // Records then have times of the monotonic clock, which no step of the wall clock disturbs. Call it once at most,
  // before anything is enabled.
  void useMonotonicClock();
  Fault enable(bool withMemory) const;
  void disable() const;
  // Older versions have crashed in finalize().
  Fault checkMayFinalize() const;
  // Leaves CUDA as if it had never been traced. No thread may have work in flight, or be in a call.
  Fault finalize() const { return cuptiFinalize(); }
  // Unforced, it withholds each buffer that has an unfinished record.
  Fault flush(bool isForced) const { return cuptiActivityFlushAll(isForced ? abi::kCuptiFlushForced : 0); }
  Result<uint64_t> now() const;
  size_t takeDroppedCount(abi::CuptiContext context, uint32_t stream) const;
  // Appends the records of a buffer. A fault means that the rest of it is lost.
  Fault read(uint8_t* buffer, size_t validSize, BufferRecords& out) const;

  // The correlation id, where a callback's data is of a call that begins.
  static std::optional<uint32_t> enteredCall(const void* data);
  // The code in the data of a fatal error.
  static int fatalCodeOf(const void* data);
  CallKind kindOf(uint32_t callbackId) const {
    return callbackId < kinds_.size() ? kinds_[callbackId] : CallKind::kOther;
  }

 private:
  // CUDA 13 has some 850 driver calls.
  static constexpr uint32_t kMaxCallbackId = 2048;

  Fault enableCallbacks(bool isOn) const;

  abi::CuptiSubscriber subscriber_ = nullptr;
  std::vector<uint32_t> callbackIds_;
  std::array<CallKind, kMaxCallbackId> kinds_{};
  bool isMonotonic_ = false;
  Library library_;
  Symbol<int()> cuptiFinalize{library_, "cuptiFinalize"};
  TENSORGLASS_CUPTI_FUNCTIONS(TENSORGLASS_SYMBOL)
};

}  // namespace tensorglass
