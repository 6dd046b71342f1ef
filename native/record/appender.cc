#include "record/appender.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace tensorglass {
namespace {

constexpr size_t kMaxPendingBytes = 64 << 20;

int writeAll(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return 0;
}

}  // namespace

struct Appender::Shared {
  int file = -1;
  std::mutex mutex;  // guards the next three, and is never held across a write
  std::string pending;
  uint64_t appended = 0;
  std::shared_ptr<LastState> state;
  std::atomic<uint64_t> written{0};
  std::atomic<int> error{0};
  std::atomic<bool> closing{false}, isDeleted{false};
  Signal wake, progress;

  ~Shared() {
    if (file >= 0) close(file);
  }

  // False once another program has cut the file short. What follows would have no header, and no names for its ids.
  bool isWhole() {
    struct stat status{};
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return true;
    isDeleted = status.st_nlink == 0;
    return static_cast<uint64_t>(status.st_size) >= written;
  }

  void run(double delaySeconds) {
    for (std::string bytes;; bytes.clear()) {
      const uint32_t seen = wake.count();
      const bool last = closing;
      {
        std::lock_guard lock(mutex);
        bytes.swap(pending);
      }
      if (const int failure = isWhole() ? writeAll(file, bytes) : ESTALE) error = failure;
      written += bytes.size();
      progress.raise();
      if (last || error) return;
      wake.waitUntil(seen, monotonicSeconds() + delaySeconds);
    }
  }
};

Appender::Appender(int file, double delaySeconds) : shared_(std::make_shared<Shared>()) {
  shared_->file = fcntl(file, F_DUPFD_CLOEXEC, 3);
  if (shared_->file < 0) throw std::system_error(errno, std::generic_category());
  if (!startThread("tg-write", [shared = shared_, delaySeconds] { shared->run(delaySeconds); })) {
    throw std::system_error(EAGAIN, std::generic_category(), "no thread for writing");
  }
}

Appender::~Appender() {
  shared_->closing = true;
  shared_->wake.raise();
}

void Appender::copyTo(std::shared_ptr<LastState> state) {
  std::lock_guard lock(shared_->mutex);
  shared_->state = std::move(state);
}

void Appender::append(std::string_view bytes, bool turnsCheckpoint) {
  std::lock_guard lock(shared_->mutex);
  if (shared_->pending.size() > kMaxPendingBytes && !shared_->error) shared_->error = ENOBUFS;
  if (shared_->error) bytes = {};
  if (shared_->state) shared_->state->copyText(shared_->appended, bytes, turnsCheckpoint);
  shared_->pending += bytes;
  shared_->appended += bytes.size();
  // The last state has room for only so much that is not yet written.
  if (shared_->pending.size() > kLastTextBytes / 4) shared_->wake.raise();
}

void Appender::flush(double timeoutSeconds) {
  std::unique_lock lock(shared_->mutex);
  const uint64_t wanted = shared_->appended;
  lock.unlock();
  shared_->wake.raise();
  shared_->progress.waitFor(timeoutSeconds, [&] { return shared_->written >= wanted || shared_->error; });
}

uint64_t Appender::size() const {
  std::lock_guard lock(shared_->mutex);
  return shared_->appended;
}

bool Appender::isDeleted() const { return shared_->isDeleted; }

int Appender::error() const { return shared_->error; }

}  // namespace tensorglass
