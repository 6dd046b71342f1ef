// Knows which driver call each background thread is in, so that a hang can be named, and so that
// exit does not tear a driver down under a call.
#pragma once

#include <atomic>

namespace tensorglass {

struct PendingCall {
  const char* name = nullptr;
  double seconds = 0;
};

// Lives on the stack of each background thread that calls a driver.
class CallWatch {
 public:
  // A `patient` thread waits for the GPU, so its long calls are not hangs.
  explicit CallWatch(bool patient = false);
  ~CallWatch();
  CallWatch(const CallWatch&) = delete;
  CallWatch& operator=(const CallWatch&) = delete;

  // False once the process is exiting: the call must not be made.
  static bool enter(const char* name);
  static void leave();

  // The call, of any profiler in the process, that has been running for longest.
  static PendingCall oldest();

  // Call after a driver has initialised: exit handlers run last first, so this one precedes the driver's.
  static void drainAtExit();

 private:
  const bool patient_;
  std::atomic<const char*> name_{nullptr};
  std::atomic<double> since_{0};
};

}  // namespace tensorglass
