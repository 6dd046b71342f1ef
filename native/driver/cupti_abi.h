// The part of CUPTI's binary interface that the addon uses. From 11.2 to 13, records have only grown at their ends.
// test/native/cupti_abi_check.cc holds every line of it against NVIDIA's headers of 12 and 13.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorglass::abi {

constexpr int kCuptiNoMoreRecords = 12;
constexpr int kCuptiDriverDomain = 1, kCuptiStateDomain = 6;
constexpr uint32_t kCuptiFatalError = 1;
constexpr int kCuptiCallEntered = 0;
constexpr uint32_t kCuptiFlushForced = 1;

// Kinds of record. The plain kind for kernels would make them run one at a time.
constexpr int kCuptiCopy = 1, kCuptiMemset = 2, kCuptiKernel = 10, kCuptiPeerCopy = 22, kCuptiMemory = 49;

constexpr int kCuptiAllocation = 1, kCuptiRelease = 2, kCuptiDeviceMemory = 3;

// Kinds of copy. An array lies on the device.
constexpr uint8_t kCuptiHostToDevice = 1, kCuptiDeviceToHost = 2, kCuptiHostToArray = 3, kCuptiArrayToHost = 4;
constexpr uint8_t kCuptiArrayToArray = 5, kCuptiDeviceToDevice = 8, kCuptiPeerToPeer = 10;

// Offsets in bytes.
constexpr size_t kCuptiCallSite = 0, kCuptiCallCorrelation = 64;
constexpr size_t kCuptiStart = 16, kCuptiEnd = 24;
constexpr size_t kCuptiKernelDevice = 40, kCuptiKernelStream = 48, kCuptiKernelCorrelation = 92, kCuptiKernelName = 104;
constexpr size_t kCuptiCopyKind = 4, kCuptiCopyBytes = 8, kCuptiCopyDevice = 32, kCuptiCopyStream = 40;
constexpr size_t kCuptiCopyCorrelation = 44, kCuptiPeerCopyCorrelation = 60;
constexpr size_t kCuptiKernelGraph = 156, kCuptiStateResult = 0;
constexpr size_t kCuptiCopyCount = 88;  // only in a record that is longer than this
constexpr size_t kCuptiMemoryOperation = 4, kCuptiMemoryKind = 8, kCuptiMemoryCorrelation = 12;
constexpr size_t kCuptiMemoryAddress = 16, kCuptiMemoryBytes = 24, kCuptiMemoryDevice = 52;

using CuptiSubscriber = struct CuptiSubscriberOpaque*;
using CuptiContext = struct CuptiContextOpaque*;
using CuptiRecord = struct CuptiRecordOpaque;
using CuptiCallback = void (*)(void*, int domain, uint32_t id, const void* data);
using CuptiClock = uint64_t (*)();
using CuptiRequest = void (*)(uint8_t** buffer, size_t* size, size_t* maxRecords);
using CuptiComplete = void (*)(CuptiContext, uint32_t stream, uint8_t* buffer, size_t size, size_t validSize);

}  // namespace tensorglass::abi

// X(exported symbol, parameter types...)
#define TENSORGLASS_CUPTI_FUNCTIONS(X)                                     \
  X(cuptiGetVersion, uint32_t*)                                            \
  X(cuptiActivityRegisterTimestampCallback, abi::CuptiClock)               \
  X(cuptiGetTimestamp, uint64_t*)                                          \
  X(cuptiSubscribe, abi::CuptiSubscriber*, abi::CuptiCallback, void*)      \
  X(cuptiGetCallbackName, int, uint32_t, const char**)                     \
  X(cuptiEnableCallback, uint32_t, abi::CuptiSubscriber, int, uint32_t)    \
  X(cuptiActivityRegisterCallbacks, abi::CuptiRequest, abi::CuptiComplete) \
  X(cuptiActivityEnable, int)                                              \
  X(cuptiActivityDisable, int)                                             \
  X(cuptiActivityFlushAll, uint32_t)                                       \
  X(cuptiActivityGetNextRecord, uint8_t*, size_t, abi::CuptiRecord**)      \
  X(cuptiActivityGetNumDroppedRecords, abi::CuptiContext, uint32_t, size_t*)
