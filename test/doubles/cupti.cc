// libcupti, with the records and callback data of NVIDIA's own headers. CUPTI_DOUBLE has commands to run as it loads.
//
//   launch ID CALL [other]        a driver call, on this thread or another
//   record KIND ID START NS STREAM BYTES [NAME]    KIND: kernel, memset, HtoD, DtoH, DtoD or PtoP
//   run NS [NAME]                 launches a kernel, which starts when the GPU is free. Until it ends, only a forced
//                                 flush hands any record over
//   move KIND BYTES               the same for a copy or a memset
//   burst COUNT                   that many launches and records, as fast as they go
//   shuffle SEED                  hands records over in random order, and only when flushed
//   hold 1|0                      hands nothing over meanwhile
//   drop N, zero N                loses every Nth record, or its times
//   steal                         another profiler takes the records
//   fail FUNCTION CODE, hang FUNCTION, crash FUNCTION
//   reader FILE                   has that real libcupti walk the buffers
//   allocate ADDRESS BYTES, release ADDRESS    a call, and its record of device memory
//   batch COUNT                   later copies stand for that many each
//   play STEM                     the callbacks and raw buffers of a recording in shared/h100/cupti
//   h100                          joining, leaving and each traced launch spend what they do there
//   version N, fatal CODE         what cuptiGetVersion gives; CUPTI finalizes itself, and any later call aborts
//   leap SECONDS                  the wall clock steps
//   calls FUNCTION                answers how often it was called
#include "doubles/cupti.h"

#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#if CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel11;
#else
using KernelRecord = CUpti_ActivityKernel9;
#endif

namespace {

constexpr int kHang = -1, kCrash = -2;
constexpr size_t kRecordsABuffer = 4000;

struct Work {
  std::string kind;
  uint32_t id = 0, stream = 0;
  uint64_t start = 0, end = 0, bytes = 0;
  const std::string* name = nullptr;
  uint64_t address = 0;
};

#define CALL(name) {#name, CUPTI_DRIVER_TRACE_CBID_##name}
const std::map<std::string, uint32_t> kCalls = {
    CALL(cuCtxSynchronize),
    CALL(cuGraphLaunch),
    CALL(cuLaunchCooperativeKernel),
    CALL(cuLaunchHostFunc),
    CALL(cuLaunchKernel),
    CALL(cuLaunchKernelEx),
    CALL(cuMemAlloc_v2),
    CALL(cuMemCreate),
    CALL(cuMemFree_v2),
    CALL(cuMemMap),
    CALL(cuMemRelease),
    CALL(cuMemSetAccess),
    CALL(cuMemUnmap),
    CALL(cuMemcpyAsync),
    CALL(cuMemcpyDtoDAsync_v2),
    CALL(cuMemcpyDtoHAsync_v2),
    CALL(cuMemcpyHtoDAsync_v2),
    CALL(cuMemcpyHtoD_v2),
    CALL(cuMemsetD32_v2),
    CALL(cuMemsetD8Async),
    CALL(cuStreamBeginCapture_v2),
    CALL(cuStreamEndCapture),
};

struct State {
  std::mutex mutex, delivering;
  std::atomic<CUpti_CallbackFunc> callback{nullptr};
  std::atomic<bool> enabledCalls[CUPTI_DRIVER_TRACE_CBID_SIZE] = {};
  std::atomic<decltype(&cuptiActivityGetNextRecord)> reader{nullptr};
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<int> kinds;
  std::set<std::string> names;
  std::vector<Work> done;
  std::map<std::string, int> faults, calls;
  unsigned seed = 0, dropEvery = 0, zeroEvery = 0, recorded = 0;
  size_t dropped = 0;
  bool holds = false, isStolen = false;
  uint32_t lastId = 0, version = CUPTI_API_VERSION, batch = 1;
  std::atomic<bool> spends{false}, tellsOfFatalError{false}, hasEnded{false};
  std::atomic<size_t> kernelStride{sizeof(KernelRecord)};
  std::atomic<CUpti_TimestampCallbackFunc> clock{nullptr};
  std::atomic<int64_t> leap{0};
  uint64_t freeAt = 0, finishesAt = 0;
  // Taken at a launch, for the records that are not finished.
  std::pair<uint8_t*, size_t> held;
};

State& state() {
  static auto* instance = new State;
  return *instance;
}

uint64_t unixNanoseconds() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// From the wall clock as it would be with no leap, to CUPTI's.
int64_t clockShift() {
  if (!state().clock) return state().leap;
  static const auto shift = static_cast<int64_t>(state().clock.load()() - unixNanoseconds());
  return shift;
}

void spend(std::chrono::nanoseconds length) {
  for (const auto end = std::chrono::steady_clock::now() + length;
       state().spends && std::chrono::steady_clock::now() < end;)
    continue;
}

int countCall(const char* function) {
  const std::lock_guard lock(state().mutex);
  ++state().calls[function];
  return state().faults[function];
}

CUptiResult misbehave(const char* function) {
  const int code = countCall(function);
  if (state().hasEnded) abort();
  if (code == kCrash) (void)raise(SIGSEGV);
  if (code == kCrash) abort();  // where the thread blocks signals
  while (code == kHang) sleep(1000);
  return static_cast<CUptiResult>(code);
}

template <class Record>
size_t put(uint8_t* at, const Work& work, CUpti_ActivityKind kind, Record record) {
  record.kind = kind;
  record.start = work.start;
  record.end = work.end;
  record.streamId = work.stream;
  record.correlationId = work.id;
  std::memcpy(at, &record, sizeof record);
  return sizeof record;
}

size_t write(uint8_t* at, const Work& work, std::map<const std::string*, std::string>& names) {
  if (work.kind == "kernel") {
    KernelRecord record{};
    record.name = names.try_emplace(work.name, *work.name).first->second.c_str();
    return put(at, work, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, record);
  }
  if (work.kind == "allocate" || work.kind == "release") {
    CUpti_ActivityMemory4 record{};
    record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
    record.memoryOperationType = work.kind == "allocate" ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION
                                                         : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    record.correlationId = work.id;
    record.address = work.address;
    record.bytes = work.bytes;
    std::memcpy(at, &record, sizeof record);
    return sizeof record;
  }
  if (work.kind == "memset") {
    CUpti_ActivityMemset4 record{};
    record.bytes = work.bytes;
    return put(at, work, CUPTI_ACTIVITY_KIND_MEMSET, record);
  }
  if (work.kind == "PtoP") {
    CUpti_ActivityMemcpyPtoP4 record{};
    record.bytes = work.bytes;
    record.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
    return put(at, work, CUPTI_ACTIVITY_KIND_MEMCPY2, record);
  }
  CUpti_ActivityMemcpy6 record{};
  record.copyCount = state().batch;
  record.bytes = work.bytes;
  record.copyKind = work.kind == "HtoD"   ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                    : work.kind == "DtoH" ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
                                          : CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
  return put(at, work, CUPTI_ACTIVITY_KIND_MEMCPY, record);
}

void deliver(size_t atLeast, bool isForced) {
  State& s = state();
  const std::lock_guard order(s.delivering);
  std::unique_lock lock(s.mutex);
  if (s.holds || !s.request || s.done.size() < atLeast) return;
  if (!isForced && unixNanoseconds() < s.finishesAt) return;
  std::vector<Work> all = std::exchange(s.done, {});
  auto held = std::exchange(s.held, {});
  if (s.seed != 0) std::shuffle(all.begin(), all.end(), std::mt19937(s.seed));
  lock.unlock();
  for (size_t next = 0; next < all.size() || held.first;) {
    auto [buffer, size] = std::exchange(held, {});
    size_t maxRecords = 0, used = 0;
    if (!buffer) s.request(&buffer, &size, &maxRecords);
    // Names last only as long as their buffer.
    std::map<const std::string*, std::string> names;
    for (size_t count = 0; next < all.size() && count < kRecordsABuffer && used + sizeof(KernelRecord) <= size;
         ++count) {
      used += write(buffer + used, all[next++], names);
    }
    s.complete(nullptr, 0, buffer, size, used);
    for (auto& [key, name] : names) std::fill(name.begin(), name.end(), '?');
  }
}

void launch(uint32_t id, uint32_t call) {
  CUpti_CallbackData data{};
  data.correlationId = id;
  for (const CUpti_ApiCallbackSite site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    data.callbackSite = site;
    if (state().enabledCalls[call]) state().callback.load()(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, call, &data);
  }
}

void record(Work work) {
  State& s = state();
  std::unique_lock lock(s.mutex);
  if (s.kinds.empty() || s.isStolen) return;
  // A time near 0 is one that a test has made up, on no clock.
  const int64_t shift = work.start > unixNanoseconds() / 2 ? clockShift() : 0;
  work.start += shift;
  work.end += shift;
  ++s.recorded;
  if (s.zeroEvery != 0 && s.recorded % s.zeroEvery == 0) work.start = work.end = 0;
  if (s.dropEvery != 0 && s.recorded % s.dropEvery == 0) {
    ++s.dropped;
  } else {
    s.done.push_back(std::move(work));
  }
  const bool isFull = s.done.size() >= kRecordsABuffer && s.seed == 0;
  lock.unlock();
  if (isFull) deliver(kRecordsABuffer, true);
}

const std::string* nameFrom(std::istream& words) {
  std::string name;
  std::getline(words >> std::ws, name);
  const std::lock_guard lock(state().mutex);
  return &*state().names.insert(name.empty() ? "_Z6kernelPfi" : name).first;
}

void runNext(Work work, uint64_t nanoseconds, uint64_t now) {
  std::unique_lock lock(state().mutex);
  work.id = state().lastId += 3;
  work.start = std::max(state().freeAt, now);
  work.end = state().freeAt = work.start + nanoseconds;
  const bool isTraced = !state().kinds.empty();
  lock.unlock();
  spend(std::chrono::nanoseconds(isTraced ? 6200 : 4100));
  launch(work.id, work.name ? CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel : CUPTI_DRIVER_TRACE_CBID_cuMemcpyAsync);
  record(std::move(work));
}

void holdBufferUntilFree(bool isLong) {
  State& s = state();
  const std::lock_guard lock(s.mutex);
  // Brief work counts as done at once, unless it has to queue.
  if (s.kinds.empty() || s.isStolen || (!isLong && unixNanoseconds() >= s.finishesAt)) return;
  size_t maxRecords = 0;
  if (!s.held.first) s.request(&s.held.first, &s.held.second, &maxRecords);
  s.finishesAt = s.freeAt;
}

// The fields of a recording's rows are kind, start, end, correlation, stream or thread, graph, bytes and name.
void play(const std::string& stem) {
  State& s = state();
  std::ifstream rows(stem + ".csv");
  std::map<std::string, std::string> names;
  std::vector<std::string> nameNumbers;
  for (std::string line; std::getline(rows, line);) {
    std::vector<std::string> fields;
    std::istringstream cells(line);
    for (std::string cell; std::getline(cells, cell, ',');) fields.push_back(cell);
    if (fields[0] == "name") names[fields[6]] = fields[7];
    if (fields[0] == "kernel") nameNumbers.push_back(fields[7]);
    if (fields[0] == "call" && kCalls.count(fields[7]) > 0) launch(std::stoul(fields[3]), kCalls.at(fields[7]));
  }
  std::ifstream buffers(stem + ".buffers", std::ios::binary);
  s.kernelStride = sizeof(CUpti_ActivityKernel10);
  auto number = nameNumbers.begin();
  for (uint64_t length = 0; buffers.read(reinterpret_cast<char*>(&length), sizeof length);) {
    uint8_t* buffer = nullptr;
    size_t size = 0, maxRecords = 0;
    s.request(&buffer, &size, &maxRecords);
    if (length > size) abort();
    buffers.read(reinterpret_cast<char*>(buffer), static_cast<std::streamsize>(length));
    for (CUpti_Activity* each = nullptr; cuptiActivityGetNextRecord(buffer, length, &each) == CUPTI_SUCCESS;) {
      if (each->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        reinterpret_cast<CUpti_ActivityKernel10*>(each)->name = names.at(*number++).c_str();
    }
    s.complete(nullptr, 0, buffer, size, length);
  }
  s.kernelStride = sizeof(KernelRecord);
}

void forgetSubscriber() {
  State& s = state();
  s.kinds.clear();
  s.done.clear();
  for (auto& isEnabled : s.enabledCalls) isEnabled = false;
  s.callback = nullptr;
  s.request = nullptr;
  s.lastId = 0;
}

void endFatally(int code) {
  CUpti_StateData data{};
  data.notification.result = static_cast<CUptiResult>(code);
  if (state().tellsOfFatalError)
    state().callback.load()(nullptr, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
  const std::lock_guard lock(state().mutex);
  forgetSubscriber();
  state().hasEnded = true;
}

double runWork(const std::string& verb, std::istream& words) {
  uint64_t number = 0;
  if (verb == "launch") {
    std::string call, thread;
    words >> number >> call >> thread;
    const auto body = [&] { launch(static_cast<uint32_t>(number), kCalls.at(call)); };
    thread.empty() ? body() : std::thread(body).join();
  } else if (verb == "record") {
    Work work;
    words >> work.kind >> number >> work.start >> work.end >> work.stream >> work.bytes;
    work.id = static_cast<uint32_t>(number);
    work.end += work.start;
    work.name = nameFrom(words);
    record(work);
  } else if (verb == "allocate" || verb == "release") {
    Work work{verb};
    words >> work.address >> work.bytes;
    work.id = state().lastId += 3;
    launch(work.id, kCalls.at(verb == "allocate" ? "cuMemAlloc_v2" : "cuMemFree_v2"));
    record(work);
  } else if (verb == "play") {
    std::string stem;
    std::getline(words >> std::ws, stem);
    play(stem);
  } else if (verb == "fatal") {
    words >> number;
    endFatally(static_cast<int>(number));
  } else if (verb == "move") {
    Work work;
    words >> work.kind >> work.bytes;
    runNext(work, 1000, unixNanoseconds());
    holdBufferUntilFree(false);
  } else {
    words >> number;
    const std::string* name = nameFrom(words);
    const uint64_t now = unixNanoseconds();
    for (uint64_t count = verb == "run" ? 1 : number; count > 0; --count) {
      runNext({"kernel", 0, 7, 0, 0, 0, name}, verb == "run" ? number : 200, now);
    }
    holdBufferUntilFree(verb == "run");
  }
  return 0;
}

double run(const std::string& line) {
  State& s = state();
  std::istringstream words(line);
  std::string verb, word;
  words >> verb;
  static const std::set<std::string> workVerbs{"launch",   "record",  "run",  "move", "burst",
                                               "allocate", "release", "play", "fatal"};
  if (workVerbs.count(verb) > 0) return runWork(verb, words);
  const std::lock_guard lock(s.mutex);
  if (verb == "shuffle") words >> s.seed;
  if (verb == "hold") words >> s.holds;
  if (verb == "drop") words >> s.dropEvery;
  if (verb == "zero") words >> s.zeroEvery;
  if (verb == "version") words >> s.version;
  if (verb == "batch") words >> s.batch;
  if (verb == "h100") s.spends = true;
  if (int64_t seconds = 0; verb == "leap" && words >> seconds) s.leap += seconds * 1000000000;
  if (verb == "steal") s.isStolen = true;
  if (verb == "fail" && words >> word) words >> s.faults[word];
  if ((verb == "hang" || verb == "crash") && words >> word) s.faults[word] = verb == "hang" ? kHang : kCrash;
  if (verb == "reader" && words >> word) {
    void* real = dlopen(word.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    s.reader = reinterpret_cast<decltype(&cuptiActivityGetNextRecord)>(real ? dlsym(real, "cuptiActivityGetNextRecord")
                                                                            : nullptr);
    return s.reader != nullptr;
  }
  return verb == "calls" && words >> word ? s.calls[word] : 0;
}

[[gnu::constructor]] void setUp() {
  if (const char* script = std::getenv("CUPTI_DOUBLE")) doubles::cuptiCommand(script);
}

}  // namespace

double doubles::cuptiCommand(const std::string& script) {
  std::istringstream lines(script);
  double answer = 0;
  for (std::string line; std::getline(lines, line);) answer = run(line);
  return answer;
}

#define CUPTI_CALL                                                   \
  if (const CUptiResult result = misbehave(__func__)) return result; \
  State& s = state();                                                \
  std::unique_lock lock(s.mutex)

CUptiResult cuptiGetTimestamp(uint64_t* timestamp) {
  CUPTI_CALL;
  *timestamp = unixNanoseconds() + clockShift();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t* version) {
  CUPTI_CALL;
  *version = s.version;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp) {
  CUPTI_CALL;
  if (s.clock.exchange(funcTimestamp)) abort();  // a second call corrupts the times
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  CUPTI_CALL;
  if (unixNanoseconds() < s.finishesAt || s.version < 130000) abort();
  spend(std::chrono::milliseconds(4));
  forgetSubscriber();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* /*userdata*/) {
  CUPTI_CALL;
  spend(std::chrono::milliseconds(10));
  *subscriber = reinterpret_cast<CUpti_SubscriberHandle>(&s);
  return s.callback.exchange(callback) ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain /*domain*/, uint32_t cbid, const char** name) {
  for (const auto& [call, id] : kCalls) {
    *name = call.c_str();
    if (id == cbid) return CUPTI_SUCCESS;
  }
  return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle /*subscriber*/, CUpti_CallbackDomain domain,
                                CUpti_CallbackId cbid) {
  CUPTI_CALL;
  (domain == CUPTI_CB_DOMAIN_STATE ? s.tellsOfFatalError : s.enabledCalls[cbid]) = enable != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted) {
  CUPTI_CALL;
  s.request = funcBufferRequested;
  s.complete = funcBufferCompleted;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  CUPTI_CALL;
  s.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  CUPTI_CALL;
  s.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  CUPTI_CALL;
  lock.unlock();
  deliver(0, flag != 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*streamId*/, size_t* dropped) {
  CUPTI_CALL;
  *dropped = std::exchange(s.dropped, 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t validBufferSizeBytes, CUpti_Activity** record) {
  if (const auto reader = state().reader.load()) return reader(buffer, validBufferSizeBytes, record);
  uint8_t* next = buffer;
  if (*record) {
    const CUpti_ActivityKind kind = (*record)->kind;
    next = reinterpret_cast<uint8_t*>(*record) +
           (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? state().kernelStride.load()
            : kind == CUPTI_ACTIVITY_KIND_MEMORY2         ? sizeof(CUpti_ActivityMemory4)
            : kind == CUPTI_ACTIVITY_KIND_MEMSET          ? sizeof(CUpti_ActivityMemset4)
            : kind == CUPTI_ACTIVITY_KIND_MEMCPY2         ? sizeof(CUpti_ActivityMemcpyPtoP4)
                                                          : sizeof(CUpti_ActivityMemcpy6));
  }
  if (next >= buffer + validBufferSizeBytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}
