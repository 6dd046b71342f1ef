// Takes a Node process's signals away from Node, and reads them as data.
#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <optional>

namespace tensorglass {

// Blocks every signal in every thread, for good. Returns the descriptor to read them from.
int takeOverSignals();

// The next signal that came from outside, without waiting. Leaves out the kernel's news of children, and what this
// process or `partner` sent.
std::optional<signalfd_siginfo> nextSignal(int signals, pid_t partner);

// Has a blocked signal act on this process now, if it is pending.
void deliverPending(int number);

// Ends this process so that a shell reads the wait status `status`.
[[noreturn]] void exitAs(int status);

}  // namespace tensorglass
