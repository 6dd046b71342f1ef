#include "record/mapped_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iterator>
#include <utility>

namespace tensorglass {
namespace {

// A signal handler reads these, so they have no lock.
struct Mapping {
  std::atomic<char*> start{nullptr};
  std::atomic<size_t> size{0};
};
Mapping mappings[1024];
struct sigaction earlierAction;

// Where a file system copies on write or lies across a network, a write to mapped memory can stall.
bool overwritesInPlace(int file) {
  constexpr long kSafe[] = {EXT4_SUPER_MAGIC, TMPFS_MAGIC, /*XFS*/ 0x58465342, /*overlay*/ 0x794c7630};
  struct statfs system{};
  return fstatfs(file, &system) == 0 && std::count(std::begin(kSafe), std::end(kSafe), system.f_type) > 0;
}

void onBusError(int number, siginfo_t* info, void* context) {
  const bool isFault = info->si_code > 0;
  const char* address = static_cast<char*>(info->si_addr);
  for (const Mapping& mapping : mappings) {
    char* start = mapping.start;
    if (!isFault || !start || address < start || address >= start + mapping.size) continue;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(start, mapping.size, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED) return;
  }
  // Any other SIGBUS does what it would have done.
  if (earlierAction.sa_handler == SIG_DFL || (earlierAction.sa_handler == SIG_IGN && isFault)) {
    (void)std::signal(number, SIG_DFL);
    (void)raise(number);
  } else if (earlierAction.sa_handler == SIG_IGN) {
    return;
  } else if (earlierAction.sa_flags & SA_SIGINFO) {
    earlierAction.sa_sigaction(number, info, context);
  } else {
    earlierAction.sa_handler(number);
  }
}

bool handleBusErrors() {
  struct sigaction action{};
  action.sa_sigaction = onBusError;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  return sigaction(SIGBUS, &action, &earlierAction) == 0;
}

}  // namespace

void* mapFile(int file, size_t size) {
  if (!overwritesInPlace(file) || fallocate(file, 0, 0, static_cast<off_t>(size)) != 0) return nullptr;
  static const bool isHandled = handleBusErrors();
  void* memory = isHandled ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  if (memory == MAP_FAILED) return nullptr;
  for (Mapping& mapping : mappings) {
    char* unused = nullptr;
    if (!mapping.start.compare_exchange_strong(unused, static_cast<char*>(memory))) continue;
    mapping.size = size;
    return memory;
  }
  munmap(memory, size);
  return nullptr;
}

void acceptBusErrors() {
  thread_local bool isAccepted = false;
  if (std::exchange(isAccepted, true)) return;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void unmapFile(void* memory, size_t size) {
  for (Mapping& mapping : mappings) {
    if (mapping.start != memory) continue;
    mapping.size = 0;
    mapping.start = nullptr;
  }
  munmap(memory, size);
}

}  // namespace tensorglass
