// Waits for GPUs to finish their work, on a thread of its own so that the wait has a deadline.
#pragma once

#include <memory>

#include "base/threads.h"
#include "driver/cuda_gateway.h"

namespace tensorglass {

class DeviceWaiter {
 public:
  // It never waits beside a library that captures graphs, and beside any other user of CUDA only where `isAskedFor`.
  DeviceWaiter(const Cuda& cuda, bool isAskedFor);
  ~DeviceWaiter();
  DeviceWaiter(const DeviceWaiter&) = delete;
  DeviceWaiter& operator=(const DeviceWaiter&) = delete;

  // False where it may not wait, on an error or at the deadline, and at once while an earlier wait is still going.
  bool wait(const std::vector<abi::CUdevice>& devices, double timeoutSeconds);
  // Of the last wait that succeeded: its time in the driver, without the hand-over between threads.
  double busySeconds() const { return state_->busySeconds; }

 private:
  struct State {
    Signal requested, finished;
    std::vector<abi::CUdevice> devices;  // written only between two requests
    std::atomic<bool> succeeded{false}, stopped{false};
    std::atomic<double> busySeconds{0};
  };

  const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tensorglass
