// Compiles only if the project's declarations agree with NVIDIA's real cupti.h, for every version of each record.
#include <cupti.h>

#include <type_traits>

#include "driver/cupti_abi.h"
#include "our_types.h"

namespace abi = tensorglass::abi;

template <>
struct Ours<CUpti_SubscriberHandle> {
  using Type = abi::CuptiSubscriber;
};
template <>
struct Ours<CUcontext> {
  using Type = abi::CuptiContext;
};
template <>
struct Ours<CUpti_Activity> {
  using Type = abi::CuptiRecord;
};

#define SAME_FUNCTION(name, ...) static_assert(std::is_same_v<Ours<decltype(name)>::Type, int(__VA_ARGS__)>, #name);
#define SAME_VALUE(ours, real) static_assert(static_cast<long long>(abi::ours) == static_cast<long long>(real))
#define FIELD(field, offset, bytes) \
  static_assert(offsetof(Record, field) == (offset) && sizeof(Record::field) == (bytes))

TENSORGLASS_CUPTI_FUNCTIONS(SAME_FUNCTION)

template <class Record>
struct Timed {
  FIELD(kind, 0, 4);
  FIELD(start, abi::kCuptiStart, 8);
  FIELD(end, abi::kCuptiEnd, 8);
};

template <class Record>
struct Kernel : Timed<Record> {
  FIELD(deviceId, abi::kCuptiKernelDevice, 4);
  FIELD(streamId, abi::kCuptiKernelStream, 4);
  FIELD(correlationId, abi::kCuptiKernelCorrelation, 4);
  FIELD(name, abi::kCuptiKernelName, 8);
  FIELD(graphId, abi::kCuptiKernelGraph, 4);
};

template <class Record, size_t Correlation = abi::kCuptiCopyCorrelation>
struct Memset : Timed<Record> {
  FIELD(bytes, abi::kCuptiCopyBytes, 8);
  FIELD(deviceId, abi::kCuptiCopyDevice, 4);
  FIELD(streamId, abi::kCuptiCopyStream, 4);
  FIELD(correlationId, Correlation, 4);
};

template <class Record, size_t Correlation = abi::kCuptiCopyCorrelation>
struct Copy : Memset<Record, Correlation> {
  FIELD(copyKind, abi::kCuptiCopyKind, 1);
};

template <class Record>
struct Call {
  FIELD(callbackSite, abi::kCuptiCallSite, 4);
  FIELD(correlationId, abi::kCuptiCallCorrelation, 4);
};

template <class Record>
struct Memory {
  FIELD(memoryOperationType, abi::kCuptiMemoryOperation, 4);
  FIELD(memoryKind, abi::kCuptiMemoryKind, 4);
  FIELD(correlationId, abi::kCuptiMemoryCorrelation, 4);
  FIELD(address, abi::kCuptiMemoryAddress, 8);
  FIELD(bytes, abi::kCuptiMemoryBytes, 8);
  FIELD(deviceId, abi::kCuptiMemoryDevice, 4);
};

template struct Memory<CUpti_ActivityMemory2>;
template struct Memory<CUpti_ActivityMemory3>;
template struct Memory<CUpti_ActivityMemory4>;
static_assert(offsetof(CUpti_ActivityMemcpy6, copyCount) == abi::kCuptiCopyCount);
static_assert(sizeof(CUpti_ActivityMemcpy4) <= abi::kCuptiCopyCount &&
              sizeof(CUpti_ActivityMemcpy5) <= abi::kCuptiCopyCount);
static_assert(offsetof(CUpti_StateData, notification.result) == abi::kCuptiStateResult);
static_assert(std::is_same_v<decltype(cuptiFinalize), CUptiResult()>);
template struct Kernel<CUpti_ActivityKernel6>;
template struct Kernel<CUpti_ActivityKernel7>;
template struct Kernel<CUpti_ActivityKernel8>;
template struct Kernel<CUpti_ActivityKernel9>;
#if CUPTI_API_VERSION >= 130000
template struct Kernel<CUpti_ActivityKernel10>;
template struct Kernel<CUpti_ActivityKernel11>;
#endif
template struct Copy<CUpti_ActivityMemcpy4>;
template struct Copy<CUpti_ActivityMemcpy5>;
template struct Copy<CUpti_ActivityMemcpy6>;
template struct Copy<CUpti_ActivityMemcpyPtoP3, abi::kCuptiPeerCopyCorrelation>;
template struct Copy<CUpti_ActivityMemcpyPtoP4, abi::kCuptiPeerCopyCorrelation>;
template struct Memset<CUpti_ActivityMemset3>;
template struct Memset<CUpti_ActivityMemset4>;
template struct Call<CUpti_CallbackData>;

SAME_VALUE(kCuptiNoMoreRecords, CUPTI_ERROR_MAX_LIMIT_REACHED);
SAME_VALUE(kCuptiDriverDomain, CUPTI_CB_DOMAIN_DRIVER_API);
SAME_VALUE(kCuptiStateDomain, CUPTI_CB_DOMAIN_STATE);
SAME_VALUE(kCuptiFatalError, CUPTI_CBID_STATE_FATAL_ERROR);
SAME_VALUE(kCuptiMemory, CUPTI_ACTIVITY_KIND_MEMORY2);
SAME_VALUE(kCuptiAllocation, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
SAME_VALUE(kCuptiRelease, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
SAME_VALUE(kCuptiDeviceMemory, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
SAME_VALUE(kCuptiCallEntered, CUPTI_API_ENTER);
SAME_VALUE(kCuptiFlushForced, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME_VALUE(kCuptiCopy, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME_VALUE(kCuptiMemset, CUPTI_ACTIVITY_KIND_MEMSET);
SAME_VALUE(kCuptiKernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME_VALUE(kCuptiPeerCopy, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME_VALUE(kCuptiHostToDevice, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
SAME_VALUE(kCuptiDeviceToHost, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
SAME_VALUE(kCuptiHostToArray, CUPTI_ACTIVITY_MEMCPY_KIND_HTOA);
SAME_VALUE(kCuptiArrayToHost, CUPTI_ACTIVITY_MEMCPY_KIND_ATOH);
SAME_VALUE(kCuptiArrayToArray, CUPTI_ACTIVITY_MEMCPY_KIND_ATOA);
SAME_VALUE(kCuptiDeviceToDevice, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
SAME_VALUE(kCuptiPeerToPeer, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
static_assert(CUPTI_DRIVER_TRACE_CBID_SIZE < 2048);

// The codes that src/probe/devices/driver-faults.ts explains by number.
static_assert(CUPTI_ERROR_INVALID_DEVICE == 2 && CUPTI_ERROR_NOT_COMPATIBLE == 14 && CUPTI_ERROR_NOT_INITIALIZED == 15);
static_assert(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES == 35 && CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED == 39);
static_assert(CUPTI_ERROR_UNKNOWN == 999);
