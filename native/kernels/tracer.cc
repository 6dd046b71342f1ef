#include "kernels/tracer.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "driver/drivers.h"

namespace tensorglass {
namespace {

constexpr double kPeriodSeconds = 1, kDriverPatienceSeconds = 5;
constexpr double kPeriodPerReportCost = 200;
constexpr int kFirstPauseMicros = 500, kLongestPauseMicros = 20000;
constexpr size_t kBufferBytes = size_t{1} << 20, kMaxLargeBuffers = 128, kSmallBufferBytes = size_t{1} << 14;
constexpr size_t kWakingInbox = size_t{1} << 14, kMaxInbox = size_t{1} << 17;
constexpr size_t kMaxWaitingSegments = size_t{1} << 20, kMaxWaitingLaunches = 100000;

// A forked child has none of the threads, and perhaps a lock that one of them held.
std::atomic<bool> isForked{false};

// A context may hold memory of which no record will come.
bool hasAnyContext() {
  const Drivers* drivers = openDrivers(kDriverPatienceSeconds);
  if (!drivers || !drivers->isCudaOpen) return true;
  const auto& devices = drivers->cudaDevices.value;
  return std::any_of(devices.begin(), devices.end(),
                     [&](const auto& each) { return drivers->cuda.hasContext(each.handle); });
}

}  // namespace

Tracer& Tracer::instance() {
  static auto* tracer = new Tracer;
  return *tracer;
}

uint64_t Tracer::widen(uint32_t correlation) const {
  const uint64_t highest = highestId_.load(std::memory_order_relaxed);
  if (highest == 0) return (uint64_t{1} << 32) + correlation;
  return highest + static_cast<int32_t>(correlation - static_cast<uint32_t>(highest));
}

void Tracer::called(void* /*unused*/, int domain, uint32_t callbackId, const void* data) {
  if (isForked) return;
  Tracer& tracer = instance();
  if (domain == abi::kCuptiStateDomain && callbackId == abi::kCuptiFatalError) {
    const int code = Cupti::fatalCodeOf(data);
    tracer.fatalCode_ = code != 0 ? code : kImplausible;
    return tracer.wake_.raise();
  }
  const auto correlation = domain == abi::kCuptiDriverDomain ? Cupti::enteredCall(data) : std::nullopt;
  try {
    if (correlation) tracer.noteCall(*correlation, tracer.cupti_->kindOf(callbackId));
  } catch (const std::exception&) {
    return;  // out of memory, which must not unwind into the driver
  }
}

void Tracer::noteCall(uint32_t correlation, CallKind kind) {
  const double now = monotonicSeconds();
  const std::lock_guard lock(launchMutex_);
  const uint64_t id = widen(correlation);
  if (id > highestId_.load(std::memory_order_relaxed)) highestId_.store(id, std::memory_order_relaxed);
  hasOtherThreadCalled_ |= std::this_thread::get_id() != joinedThread_;
  captures_ = std::max(0, captures_ + (kind == CallKind::kBeginCapture) - (kind == CallKind::kEndCapture));
  // What is captured into a graph runs only when that is launched.
  const bool isKernel = kind == CallKind::kKernel && captures_ == 0;
  const bool isLaunch = isKernel || (kind == CallKind::kWork && captures_ == 0);
  if (isLaunch && id > highestLaunchId_) highestLaunchId_ = id;
  kernelLaunches_ += isKernel;
  for (const Account& account : accounts_) {
    Segment& open = account->open_;
    if (id <= account->idBeforeOpen_) {
      ++account->misordered_;
      continue;
    }
    open.firstId = std::min(open.firstId, id);
    open.lastId = std::max(open.lastId, id);
    if (!isLaunch) continue;
    if (open.launches++ == 0) open.firstLaunch = now;
    open.lastLaunch = now;
    open.kernelLaunches += isKernel;
    if (open.isDetailed && account->launches_.size() < kMaxWaitingLaunches) account->launches_.push_back({id, now});
  }
}

// Refusing a buffer crashes older versions, so past the limit CUPTI gets small ones.
void Tracer::bufferRequested(uint8_t** buffer, size_t* size, size_t* maxRecords) {
  std::atomic<size_t>& lent = instance().lentBuffers_;
  *size = lent < kMaxLargeBuffers ? kBufferBytes : kSmallBufferBytes;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *maxRecords = 0;
  if (*buffer) ++lent;
}

void Tracer::bufferCompleted(abi::CuptiContext context, uint32_t stream, uint8_t* buffer, size_t /*size*/,
                             size_t validSize) {
  if (isForked) return;
  Tracer& tracer = instance();
  try {
    tracer.takeBuffer(buffer, validSize, tracer.cupti_->takeDroppedCount(context, stream));
  } catch (const std::exception&) {
    const std::lock_guard lock(tracer.inboxMutex_);
    ++tracer.lostBuffers_;
  }
  if (!buffer) return;
  std::free(buffer);
  --tracer.lentBuffers_;
}

// It is read here, on CUPTI's thread, since the names in it have no stated lifetime.
void Tracer::takeBuffer(uint8_t* buffer, size_t validSize, size_t dropped) {
  BufferRecords read;
  const std::vector<ActivityRecord>& records = read.activities;
  read.activities.reserve(validSize / 128);
  const bool isLost = buffer && cupti_->read(buffer, validSize, read);
  std::unordered_map<const char*, uint32_t> numbers;
  std::vector<Operation> operations;
  operations.reserve(records.size());
  for (const ActivityRecord& record : records) {
    const auto [known, isNew] = numbers.try_emplace(record.name);
    if (isNew) known->second = names_.numberOf(record.name);
    operations.push_back({static_cast<int64_t>(record.start), static_cast<int64_t>(record.end),
                          widen(record.correlation), record.bytes, known->second, record.stream,
                          static_cast<uint16_t>(record.device), record.kind, record.isInGraph, record.count});
  }
  const std::lock_guard lock(inboxMutex_);
  const bool fits = inbox_.size() + operations.size() <= kMaxInbox;
  if (fits) inbox_.insert(inbox_.end(), operations.begin(), operations.end());
  dropped_ += static_cast<double>(dropped + (fits ? 0 : operations.size()));
  lostBuffers_ += isLost;
  for (const auto& [address, bytes, correlation, device, isRelease] : read.memory) {
    if (memoryInbox_.size() == kMaxInbox) ++dropped_;
    if (memoryInbox_.size() < kMaxInbox)
      memoryInbox_.push_back({widen(correlation), address, bytes, device, isRelease});
  }
  uint64_t kernels = 0, highestId = highestRecordedId_;
  for (const Operation& operation : operations) {
    kernels += operation.kind == OperationKind::kKernel && !operation.isInGraph;
    highestId = std::max(highestId, operation.id);
  }
  kernelRecords_ += kernels;
  highestRecordedId_ = highestId;
  if (inbox_.size() >= kWakingInbox) wake_.raise();
}

Tracer::Account Tracer::addAccount() {
  [[maybe_unused]] static const int isForkSeen = pthread_atfork(nullptr, nullptr, [] { isForked = true; });
  const std::lock_guard lock(launchMutex_);
  const Account account = std::make_shared<KernelAccount>(highestId_);
  account->open_.start = monotonicSeconds();
  account->open_.lastId = account->idBeforeOpen_ = highestId_;
  accounts_.push_back(account);
  return account;
}

Fault Tracer::subscribe(const std::string& library) {
  if (isSubscribed_) return {};
  if (!cupti_) cupti_ = std::make_unique<Cupti>(library.c_str());
  const Fault fault = cupti_->subscribe(called, bufferRequested, bufferCompleted);
  isSubscribed_ = !fault;
  return fault;
}

Tracer::Account Tracer::join(const std::string& library, Fault& fault) {
  const std::unique_lock calling(callerMutex_, std::try_to_lock);
  fault = fatalFault();
  if (!fault && (!calling || isStarted_ || isSubscribed_ || isForked)) fault = {"cuptiSubscribe", kTracedAlready};
  if (fault) return nullptr;
  if (!cupti_) cupti_ = std::make_unique<Cupti>(library.c_str());
  fault = cupti_->checkMayFinalize();
  if (fault) return nullptr;
  {
    // Ids start again after cuptiFinalize.
    const std::lock_guard lock(launchMutex_);
    highestId_ = highestLaunchId_ = highestRecordedId_ = kernelLaunches_ = kernelRecords_ = 0;
    joinedThread_ = std::this_thread::get_id();
    hasOtherThreadCalled_ = false;
  }
  Account account = addAccount();
  fault = subscribe(library);
  if (!fault) fault = cupti_->enable(/*withMemory=*/false);
  if (!fault) return account;
  close(account);
  return nullptr;
}

Fault Tracer::leave(const Account& account) {
  const std::unique_lock calling(callerMutex_, std::try_to_lock);
  Fault fault = fatalFault();
  if (!fault && (!calling || isStarted_ || isForked)) fault = {"cuptiFinalize", kTracedAlready};
  if (!fault) {
    cupti_->disable();
    if (const std::lock_guard lock(launchMutex_); hasOtherThreadCalled_) fault = {"cuptiFinalize", kOtherThread};
  }
  if (!fault) fault = cupti_->flush(/*isForced=*/true);
  if (!fault) update(/*publishes=*/true, /*isDrained=*/false, {});
  if (!fault) fault = fatalFault();
  if (!fault) fault = cupti_->finalize();
  if (!fault) isSubscribed_ = false;
  close(account);
  return fault;
}

Fault Tracer::tryOut(const std::string& library, double timeoutSeconds) {
  Fault fault;
  open(library, timeoutSeconds, fault);
  const Drivers* drivers = openedDrivers();
  // A context that cannot be made, as on a full card, says nothing about CUPTI.
  if (const auto device = !fault && drivers ? drivers->cudaDevice(0) : std::nullopt) drivers->cuda.makeContext(*device);
  return fault ? fault : fatalFault();
}

Tracer::Account Tracer::open(const std::string& library, double timeoutSeconds, Fault& fault) {
  Account account = addAccount();
  account->followsAllocations_ = !hasAnyContext();
  if (!isStarted_.exchange(true)) startThread("tg-kernels", [this, library] { run(library); });
  const bool hasAnswered = ask(timeoutSeconds);
  std::unique_lock lock(launchMutex_);
  fault = hasAnswered ? startFault_ : Fault{"CUPTI", kNoAnswer};
  lock.unlock();
  if (!fault) return account;
  close(account);
  return nullptr;
}

void Tracer::close(const Account& account) {
  const std::lock_guard lock(launchMutex_);
  accounts_.erase(std::remove(accounts_.begin(), accounts_.end(), account), accounts_.end());
  wake_.raise();
}

int Tracer::addNode(KernelAccount& account, int parent) {
  const std::lock_guard lock(launchMutex_);
  // A section that begins after CUPTI has ended gets no figures.
  if (fatalCode_ != 0) return account.nodeCount_;
  account.newParents_.push_back(std::clamp(parent, 0, account.nodeCount_ - 1));
  return account.nodeCount_++;
}

void Tracer::cut(KernelAccount& account, int closedNode, int nextNode, bool isDetailed) {
  const double now = monotonicSeconds();
  const std::lock_guard lock(launchMutex_);
  // CUPTI has hung tg-kernels or ended, and nothing will be added up any more.
  if (account.closed_.size() >= kMaxWaitingSegments || fatalCode_ != 0) return;
  Segment& open = account.open_;
  open.node = std::clamp(closedNode, 0, account.nodeCount_ - 1);
  account.closed_.push_back(open);
  account.idBeforeOpen_ = open.lastId;
  open = {now,       0, open.lastLaunch, UINT64_MAX, open.lastId, 0, 0, std::clamp(nextNode, 0, account.nodeCount_ - 1),
          isDetailed};
}

bool Tracer::ask(double timeoutSeconds) {
  const uint32_t request = ++asked_;
  wake_.raise();
  return !isForked && done_.waitFor(timeoutSeconds, [&] { return static_cast<int32_t>(answered_ - request) >= 0; });
}

// CUPTI keeps a buffer for as long as a record in it is unfinished. Where another thread goes on launching it always
// keeps one, so counting is the second way to tell. Counting alone would not do, since some launches make no record.
bool Tracer::hasRecordsOf(uint64_t lastId, uint64_t kernelLaunches) const {
  return fatalCode_ != 0 || lentBuffers_ == 0 || (highestRecordedId_ >= lastId && kernelRecords_ >= kernelLaunches);
}

bool Tracer::drain(double timeoutSeconds, bool isLast) {
  const double deadline = monotonicSeconds() + timeoutSeconds;
  const uint64_t lastId = highestLaunchId_, kernelLaunches = kernelLaunches_;
  for (int pause = kFirstPauseMicros; !hasRecordsOf(lastId, kernelLaunches) && monotonicSeconds() < deadline;) {
    if (!ask(deadline - monotonicSeconds()) && isForked) return false;
    if (!hasRecordsOf(lastId, kernelLaunches)) usleep(std::exchange(pause, std::min(2 * pause, kLongestPauseMicros)));
  }
  const bool isWhole = hasRecordsOf(lastId, kernelLaunches);
  if (const std::lock_guard lock(launchMutex_); isLast && accounts_.size() == 1) wantsForcedFlush_ = true;
  return ask(isWhole ? timeoutSeconds : timeoutSeconds / 4) && isWhole;
}

KernelReport Tracer::reportOf(KernelAccount& account) {
  const std::lock_guard lock(account.mutex_);
  return account.report_;
}

std::vector<DetailedOperation> Tracer::takeDetail(KernelAccount& account) {
  const std::lock_guard lock(account.mutex_);
  return std::exchange(account.detail_, {});
}

bool Tracer::enable(Fault subscribed) {
  const Fault fault = subscribed ? subscribed : fatalCode_ != 0 ? fatalFault() : cupti_->enable(/*withMemory=*/true);
  const std::lock_guard lock(launchMutex_);
  startFault_ = fault;
  return !fault;
}

void Tracer::takeRecords(double now, bool isAsked) {
  const bool flushes = isAsked || now >= flushDue_, publishes = isAsked || (flushes && now >= reportDue_);
  const Fault fault = flushes ? cupti_->flush(isAsked && wantsForcedFlush_.exchange(false)) : Fault{};
  const double start = monotonicSeconds();
  update(publishes, isAsked, fault);
  if (flushes) flushDue_ = now + kPeriodSeconds;
  if (publishes) reportDue_ = now + kPeriodPerReportCost * (monotonicSeconds() - start);
}

void Tracer::run(const std::string& library) {
  const CallWatch watch(/*patient=*/true);
  // From now on this thread is the only caller.
  const std::lock_guard calling(callerMutex_);
  const bool isInWindow = isSubscribed_;
  const Fault subscribed = subscribe(library);
  if (!subscribed && !isInWindow) cupti_->useMonotonicClock();
  CallWatch::drainAtExit();
  bool isOn = false;
  for (;;) {
    const uint32_t seen = wake_.count(), request = asked_;
    const bool isAsked = request != answered_;
    std::unique_lock lock(launchMutex_);
    const bool isWanted = !accounts_.empty();
    lock.unlock();
    const double now = monotonicSeconds();
    if (fatalCode_ != 0) {
      // CUPTI has finalized itself, and must not be called.
      enable(subscribed);
      update(/*publishes=*/true, /*isDrained=*/false, fatalFault());
      isOn = false;
    } else if (isWanted && !isOn && isAsked) {
      isOn = enable(subscribed);
    } else if (!isWanted && std::exchange(isOn, false)) {
      cupti_->disable();
    } else if (isOn) {
      takeRecords(now, isAsked);
    }
    answered_ = request;
    done_.raise();
    wake_.waitUntil(seen, isOn ? std::max(flushDue_, now + 0.01) : now + 3600);
  }
}

void Tracer::update(bool publishes, bool isDrained, Fault fault) {
  // Operations first: each was launched before it came, so the segments that are taken after it hold it.
  taken_.clear();
  std::unique_lock inboxLock(inboxMutex_);
  taken_.swap(inbox_);
  const std::vector<MemoryChange> memory = std::exchange(memoryInbox_, {});
  const double dropped = std::exchange(dropped_, 0), lostBuffers = std::exchange(lostBuffers_, 0);
  inboxLock.unlock();
  const Result<uint64_t> clock = !publishes || fatalCode_ != 0 ? Result<uint64_t>{0, fatalFault()} : cupti_->now();
  const double now = monotonicSeconds();

  std::unique_lock lock(launchMutex_);
  const std::vector<Account> accounts = accounts_;
  lock.unlock();
  for (const Account& account : accounts) {
    // Time with no records must not pass for idle time.
    if (std::exchange(account->isFrozen_, fault && fault.code == fatalCode_)) continue;
    lock.lock();
    const std::vector<int> parents = std::exchange(account->newParents_, {});
    const std::vector<Segment> closed = std::exchange(account->closed_, {});
    const std::vector<Launch> launches = std::exchange(account->launches_, {});
    const Segment open = account->open_;
    const double misordered = account->misordered_;
    lock.unlock();

    KernelTotals& totals = account->totals_;
    for (const int parent : parents) totals.addNode(parent);
    totals.addSegments(closed, open, launches);
    totals.addMemory(memory);
    totals.addOperations(taken_, now);
    account->dropped_ += dropped;
    account->lostBuffers_ += lostBuffers;
    if (!publishes) continue;
    const auto tail = isDrained && !clock.fault ? std::optional(static_cast<int64_t>(clock.value)) : std::nullopt;
    const double offset = clock.fault ? NAN : 1e-9 * static_cast<double>(clock.value) - now;
    KernelReport report{totals.snapshot(now, tail),
                        account->dropped_,
                        account->lostBuffers_,
                        misordered,
                        offset,
                        account->followsAllocations_,
                        fault};
    const std::vector<DetailedOperation> detail = totals.takeDetail();
    const std::lock_guard reportLock(account->mutex_);
    account->report_ = std::move(report);
    account->detail_.insert(account->detail_.end(), detail.begin(), detail.end());
  }
}

}  // namespace tensorglass
