// What a process hands to a program that it starts: descriptors, signal state and limits.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tensorglass {

struct Program {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::vector<int> descriptors;  // those that stay open, under the same numbers
  uint64_t ignoredSignals = 0;   // bit n - 1 is signal n, as in /proc/self/status
  uint64_t blockedSignals = 0;
  rlim_t openFilesLimit = 0;  // the soft limit, or 0 to leave it
};

struct Started {
  pid_t pid;
  int error;  // the errno that kept the program from running, or 0
};

// Replaces this process. Returns only on failure, with the errno.
int become(const Program& program);

// The child waits for `beforeExec`, which the parent runs with the child's pid.
Started start(const Program& program, const std::function<void(pid_t)>& beforeExec);

// Lets go of all but standard error, so that a pipe or a lock ends when the job closes it.
void release(const std::vector<int>& descriptors);

}  // namespace tensorglass
