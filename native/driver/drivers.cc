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
  drivers->cudaDevices.fault = drivers->cards.value.empty() ? Fault{"cuInit", kNoCuda} : drivers->cuda.init();
  if (!drivers->cudaDevices.fault) drivers->cudaDevices = drivers->cuda.devices();
  CallWatch::drainAtExit();
  opened = drivers;
  openedSignal.raise();
}

}  // namespace

const Drivers* openDrivers(double patienceSeconds) {
  static const double startedAt = (startThread("tg-open", open), monotonicSeconds());
  openedSignal.waitFor(startedAt + patienceSeconds - monotonicSeconds(), [] { return opened != nullptr; });
  return opened;
}

const Drivers* openedDrivers() { return opened; }

}  // namespace tensorglass
