// What the relay and the watcher tell each other, over a socket.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <optional>

namespace tensorglass {

struct Message {
  enum Kind {
    kStarted,    // value: the job's pid
    kStopped,    // value: the signal
    kContinued,  // the job runs again
    kEnded,      // value: the wait status
    kWitnessed,  // value: a signal that the watcher got
    kCatchUp,    // from the relay, and sent back once every signal so far has been told
    kClosed,     // the other process has gone
  } kind;
  int value = 0;
};

inline void tell(int channel, Message message) {
  if (channel >= 0) send(channel, &message, sizeof message, MSG_NOSIGNAL);
}

// Does not wait.
inline std::optional<Message> nextMessage(int channel) {
  if (channel < 0) return std::nullopt;
  Message message;
  ssize_t length = recv(channel, &message, sizeof message, MSG_DONTWAIT);
  // A peer that left a message unread shows as one reset, ahead of what it had sent.
  if (length < 0 && errno == ECONNRESET) length = recv(channel, &message, sizeof message, MSG_DONTWAIT);
  if (length < 0) return std::nullopt;
  return length == 0 ? Message{Message::kClosed} : message;
}

// A negative descriptor is left out, and a negative time is no limit.
inline void waitForInput(int channel, int signals, int milliseconds) {
  pollfd inputs[] = {{channel, POLLIN, 0}, {signals, POLLIN, 0}};
  poll(inputs, 2, milliseconds);
}

inline Message messageOf(const siginfo_t& change) {
  switch (change.si_code) {
    case CLD_EXITED: return {Message::kEnded, change.si_status << 8};
    case CLD_KILLED:
    case CLD_DUMPED: return {Message::kEnded, change.si_status};
    case CLD_CONTINUED: return {Message::kContinued};
    default: return {Message::kStopped, change.si_status};
  }
}

// The next child that has ended, stopped or continued, without waiting. With `pid` 0, any child.
inline std::optional<siginfo_t> nextChange(pid_t pid = 0, int flags = 0) {
  siginfo_t change = {};
  waitid(pid ? P_PID : P_ALL, static_cast<id_t>(pid), &change, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | flags);
  return change.si_pid ? std::optional(change) : std::nullopt;
}

}  // namespace tensorglass
