// The process's one subscriber to CUPTI, and the accounts that profilers keep with it.
//
// For full tracing only the thread tg-kernels calls CUPTI, and nobody waits for it without a deadline. For a window of
// sampled tracing the job's thread does, since only it knows that nothing is in flight. No lock that a callback takes
// is held across a call to CUPTI. The tracer is never destroyed, since CUPTI may call back during exit.
#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "base/threads.h"
#include "kernels/kernel_names.h"
#include "kernels/kernel_totals.h"

namespace tensorglass {

struct KernelReport {
  KernelSnapshot totals;
  double dropped = 0;               // records, by CUPTI or for lack of room here
  double lostBuffers = 0;           // whose number of records is not known
  double misordered = 0;            // launches with an id that belongs before their segment
  double clockOffsetSeconds = 0;    // CUPTI's clock, less the monotonic one
  bool followsAllocations = false;  // from the first that the process made
  Fault fault;                      // of the last flush, or the one that ended CUPTI
};

class KernelAccount {
 public:
  explicit KernelAccount(uint64_t idBefore) : totals_(idBefore) {}

 private:
  friend class Tracer;

  // Under the tracer's launch lock.
  Segment open_;
  uint64_t idBeforeOpen_ = 0;
  std::vector<Segment> closed_;
  std::vector<Launch> launches_;
  std::vector<int> newParents_;
  int nodeCount_ = 1;
  double misordered_ = 0;
  std::atomic<bool> followsAllocations_{false};

  // Under the lock of whoever calls CUPTI.
  bool isFrozen_ = false;
  KernelTotals totals_;
  double dropped_ = 0, lostBuffers_ = 0;

  std::mutex mutex_;
  KernelReport report_;
  std::vector<DetailedOperation> detail_;
};

class Tracer {
 public:
  using Account = std::shared_ptr<KernelAccount>;

  static Tracer& instance();

  // The first call chooses the library for good. Null, with `fault` set, where tracing cannot start.
  Account open(const std::string& library, double timeoutSeconds, Fault& fault);
  void close(const Account& account);

  // A window of sampled tracing. Call both on the thread that launches, while nothing is in flight. After a fault of
  // leave(), the account's report is void, and no window may follow.
  Account join(const std::string& library, Fault& fault);
  Fault leave(const Account& account);
  // Has CUPTI meet the card, and gives what it then says. For a process that is there for nothing else.
  Fault tryOut(const std::string& library, double timeoutSeconds);

  int addNode(KernelAccount& account, int parent);
  // Launches since the last cut were of `closedNode`, and those from now on are of `nextNode`.
  void cut(KernelAccount& account, int closedNode, int nextNode, bool isDetailed);

  // Waits for the records of all that has been launched, and has the reports brought up to date. False where that took
  // too long. It never waits for the context, which would ruin a graph that another thread is capturing.
  bool drain(double timeoutSeconds, bool isLast);
  static KernelReport reportOf(KernelAccount& account);
  static std::vector<DetailedOperation> takeDetail(KernelAccount& account);
  const KernelNames& names() const { return names_; }

 private:
  static void called(void* unused, int domain, uint32_t callbackId, const void* data);
  static void bufferRequested(uint8_t** buffer, size_t* size, size_t* maxRecords);
  static void bufferCompleted(abi::CuptiContext context, uint32_t stream, uint8_t* buffer, size_t size,
                              size_t validSize);
  void noteCall(uint32_t correlation, CallKind kind);
  Account addAccount();
  Fault subscribe(const std::string& library);
  Fault fatalFault() const { return {"cuptiFatalError", fatalCode_}; }
  void takeBuffer(uint8_t* buffer, size_t validSize, size_t dropped);
  uint64_t widen(uint32_t correlation) const;

  bool ask(double timeoutSeconds);
  bool hasRecordsOf(uint64_t lastId, uint64_t kernelLaunches) const;
  bool enable(Fault subscribed);
  void takeRecords(double now, bool isAsked);
  void run(const std::string& library);
  void update(bool publishes, bool isDrained, Fault fault);

  std::mutex callerMutex_;  // held by whoever calls CUPTI, and guards the next two
  std::unique_ptr<Cupti> cupti_;
  bool isSubscribed_ = false;
  std::atomic<int> fatalCode_{0};
  KernelNames names_;
  std::atomic<bool> isStarted_{false}, wantsForcedFlush_{false};
  std::atomic<uint32_t> asked_{0}, answered_{0};
  Signal wake_, done_;
  std::atomic<size_t> lentBuffers_{0};
  std::atomic<uint64_t> kernelLaunches_{0}, kernelRecords_{0}, highestLaunchId_{0}, highestRecordedId_{0};

  std::mutex launchMutex_;
  std::vector<Account> accounts_;
  std::atomic<uint64_t> highestId_{0};
  Fault startFault_;
  int captures_ = 0;  // that are under way
  std::thread::id joinedThread_;
  bool hasOtherThreadCalled_ = false;

  std::mutex inboxMutex_;
  std::vector<Operation> inbox_;
  std::vector<MemoryChange> memoryInbox_;
  double dropped_ = 0, lostBuffers_ = 0;
  double flushDue_ = 0, reportDue_ = 0;  // of tg-kernels alone
  std::vector<Operation> taken_;         // under callerMutex_
};

}  // namespace tensorglass
