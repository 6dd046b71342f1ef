// Waits for GPUs to finish their work, on a thread of its own so that the wait has a deadline.
#pragma once

#include <memory>

#include "driver/cuda_gateway.h"
#include "driver/threads.h"

namespace tensorglass {

class DeviceWaiter {
 public:
  DeviceWaiter(const Cuda& cuda, std::vector<abi::CUdevice> devices);
  ~DeviceWaiter();
  DeviceWaiter(const DeviceWaiter&) = delete;
  DeviceWaiter& operator=(const DeviceWaiter&) = delete;

  // False on an error or at the deadline, and at once while an earlier wait is still going.
  bool wait(double timeoutSeconds);

 private:
  struct State {
    Signal requested, finished;
    std::atomic<bool> succeeded{false}, stopped{false};
  };

  const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace tensorglass
