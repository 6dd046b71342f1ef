// Why a reading is missing. src/probe/devices/driver-faults.ts turns a Fault into a sentence.
#pragma once

namespace tensorglass {

// Positive codes are the driver's own; these are the addon's.
enum OwnFault {
  kNotReadYet = -1,
  kNoSymbol = -2,
  kImplausible = -3,
  kProcessNotListed = -4,
  kWithheld = -5,
  kUnused = -6,
  kNoCuda = -7,
  kExiting = -8,
  kUnreadable = -9,
  kNoFramework = -10,
  kUnknownVersion = -11,
  kUnknownLayout = -12,
  kOtherAllocator = -13,
  kNoCpuStatistics = -14,
  kNoAnswer = -15,
  kNoActivity = -16,
  kCuptiTooOld = -17,
  kTracedAlready = -18,
  kOtherThread = -19,
};

struct Fault {
  const char* call = "";  // always a string literal
  int code = 0;

  explicit operator bool() const { return code != 0; }
};

template <class T>
struct Result {
  T value{};
  Fault fault;
};

}  // namespace tensorglass
