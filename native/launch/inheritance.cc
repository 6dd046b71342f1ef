#include "launch/inheritance.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace tensorglass {
namespace {

std::vector<char*> pointersTo(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const auto& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<int> openDescriptors() {
  std::vector<int> descriptors;
  if (DIR* directory = opendir("/proc/self/fd")) {
    while (const dirent* entry = readdir(directory)) {
      if (entry->d_name[0] != '.') descriptors.push_back(atoi(entry->d_name));
    }
    closedir(directory);
  }
  return descriptors;
}

// Allocates when it is made and not in run(), since the child of a process with threads may not.
class Exec {
 public:
  explicit Exec(const Program& program) : program_(program) {}

  int run() const {
    for (const int descriptor : open_) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    for (const int descriptor : program_.descriptors) fcntl(descriptor, F_SETFD, 0);
    if (rlimit limit; program_.openFilesLimit > 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
      limit.rlim_cur = program_.openFilesLimit;
      setrlimit(RLIMIT_NOFILE, &limit);
    }
    sigset_t blocked;
    sigemptyset(&blocked);
    for (int number = 1; number <= 64; ++number) {
      signal(number, (program_.ignoredSignals >> (number - 1)) & 1 ? SIG_IGN : SIG_DFL);
      if ((program_.blockedSignals >> (number - 1)) & 1) sigaddset(&blocked, number);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
    execvpe(arguments_[0], arguments_.data(), environment_.data());
    return errno;
  }

 private:
  const Program& program_;
  const std::vector<char*> arguments_ = pointersTo(program_.arguments);
  const std::vector<char*> environment_ = pointersTo(program_.environment);
  const std::vector<int> open_ = openDescriptors();
};

}  // namespace

int become(const Program& program) { return Exec(program).run(); }

Started start(const Program& program, const std::function<void(pid_t)>& beforeExec) {
  const Exec exec(program);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return {-1, errno};
  const pid_t pid = fork();
  int error = pid < 0 ? errno : 0;
  if (pid == 0) {
    close(ends[0]);
    if (recv(ends[1], &error, sizeof error, 0) > 0) error = exec.run();
    send(ends[1], &error, sizeof error, MSG_NOSIGNAL);
    _exit(error == ENOENT ? 127 : 126);
  }
  close(ends[1]);
  if (pid > 0) {
    beforeExec(pid);
    send(ends[0], &error, sizeof error, MSG_NOSIGNAL);
    // A successful exec closes the other end, and nothing is read.
    while (recv(ends[0], &error, sizeof error, 0) < 0 && errno == EINTR) continue;
  }
  close(ends[0]);
  return {pid, error};
}

void release(const std::vector<int>& descriptors) {
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int descriptor : descriptors) {
    if (descriptor < STDERR_FILENO && nothing >= 0) dup2(nothing, descriptor);
    if (descriptor > STDERR_FILENO) close(descriptor);
  }
  if (nothing >= 0) close(nothing);
}

}  // namespace tensorglass
