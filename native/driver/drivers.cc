#include "driver/drivers.h"

#include "base/threads.h"

namespace tensorglass {
namespace {

std::atomic<const Drivers*> opened{nullptr};
Signal openedSignal;

void open() {
  CallWatch watch;
  auto* drivers = new Drivers;  // never freed: a thread may be stuck in a call through it
  drivers->cards.fault = drivers->nvml.init();
  if (!drivers->cards.fault) {
    drivers->version = drivers->nvml.driverVersion();
    drivers->cards = drivers->nvml.cards();
  }
  CallWatch::drainAtExit();
  const auto publish = [drivers] {
    opened = drivers;
    openedSignal.raise();
  };
  if (!drivers->cards.value.empty() && !drivers->cuda.isStarted()) publish();
  drivers->cudaDevices.fault = drivers->cards.value.empty() ? Fault{"cuInit", kNoCuda} : drivers->cuda.init();
  if (!drivers->cudaDevices.fault) drivers->cudaDevices = drivers->cuda.devices();
  CallWatch::drainAtExit();
  drivers->isCudaOpen = true;
  publish();
}

bool isCudaOpen() { return opened != nullptr && opened.load()->isCudaOpen; }

}  // namespace

std::optional<abi::CUdevice> Drivers::cudaDevice(int ordinal) const {
  if (!isCudaOpen || static_cast<size_t>(ordinal) >= cudaDevices.value.size()) return std::nullopt;
  return cudaDevices.value[ordinal].handle;
}

bool waitForCuda(double seconds) { return openedSignal.waitFor(seconds, isCudaOpen); }

const Drivers* openDrivers(double patienceSeconds, bool waitsForCuda) {
  static const double startedAt = (startThread("tg-open", open), monotonicSeconds());
  openedSignal.waitFor(startedAt + patienceSeconds - monotonicSeconds(), [&] { return waitsForCuda ? isCudaOpen() : opened != nullptr; });
  return opened;
}

const Drivers* openedDrivers() { return opened; }

}  // namespace tensorglass
