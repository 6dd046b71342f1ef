#include "sampler/device_waiter.h"

#include "driver/cuda_users.h"

namespace tensorglass {
namespace {

// Edges come in bursts, and waking a thread costs more than this spin.
constexpr double kSpinSeconds = 30e-6;

template <class Condition>
bool spinUntil(Condition met) {
  const double deadline = monotonicSeconds() + kSpinSeconds;
  while (!met()) {
    if (monotonicSeconds() > deadline) return false;
  }
  return true;
}

}  // namespace

DeviceWaiter::DeviceWaiter(const Cuda& cuda, bool isAskedFor) {
  startThread("tg-sync", [state = state_, &cuda, isAskedFor] {
    CallWatch watch(/*patient=*/true);
    const auto asked = [&] { return state->requested.count() != state->finished.count(); };
    for (;;) {
      while (!spinUntil(asked) && !state->requested.waitFor(3600, asked)) {
      }
      if (state->stopped) return;
      const CudaUsers others = findCudaUsers();
      const bool mayWait = isAskedFor ? others.capturing.empty() : others.files.empty();
      bool succeeded = mayWait;
      const double start = monotonicSeconds();
      for (const abi::CUdevice device : state->devices) succeeded &= mayWait && !cuda.synchronize(device);
      state->busySeconds = monotonicSeconds() - start;
      state->succeeded = succeeded;
      state->finished.raise();
    }
  });
}

DeviceWaiter::~DeviceWaiter() {
  state_->stopped = true;
  state_->requested.raise();
}

bool DeviceWaiter::wait(const std::vector<abi::CUdevice>& devices, double timeoutSeconds) {
  const auto idle = [&] { return state_->requested.count() == state_->finished.count(); };
  if (!idle()) return false;
  state_->devices = devices;
  state_->requested.raise();
  return (spinUntil(idle) || state_->finished.waitFor(timeoutSeconds, idle)) && state_->succeeded;
}

}  // namespace tensorglass
