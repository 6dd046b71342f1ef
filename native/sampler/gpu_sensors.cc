#include "sampler/gpu_sensors.h"

#include <unistd.h>

#include "driver/threads.h"
#include "sampler/process_tree.h"

namespace tensorglass {
namespace {

// A reading stands for three periods, and at least this long, before it counts as a gap.
constexpr double kMinLifeSeconds = 0.35;
// The driver's utilization window is at most a second; a buffer older than this has stalled.
constexpr double kBufferLifeSeconds = 1.5;
constexpr double kBufferPeriodSeconds = 0.045;

}  // namespace

GpuSensors::GpuSensors(Books& books, const Drivers& drivers, size_t gpu, const GpuTarget& target, bool descendantsOnly)
    : books_(books),
      nvml_(drivers.nvml),
      gpu_(gpu),
      target_(target),
      descendantsOnly_(descendantsOnly),
      pool_(target.cudaDevice ? std::make_unique<PoolSubscription>(drivers.cuda, *target.cudaDevice) : nullptr) {}

Outcome GpuSensors::read(Sensor sensor, double periodSeconds) {
  if (lost_) return Outcome::kRetired;
  const double life = std::max(kMinLifeSeconds, 3 * periodSeconds);
  switch (sensor) {
    case Sensor::kMemory: return readMemory(life);
    case Sensor::kUtilization: return readUtilization(life);
    case Sensor::kEnergy: return readEnergy(life);
    case Sensor::kPower: return readPower(life);
    case Sensor::kPool: return readPool(life);
    case Sensor::kHealth: return readHealth(life);
    case Sensor::kProcesses: return readProcesses(life);
  }
  return Outcome::kRetired;
}

Outcome GpuSensors::fail(std::optional<GpuChannel> channel, Fault fault) {
  const double time = monotonicSeconds();
  std::lock_guard lock(books_.mutex);
  Ledger& ledger = books_.ledger;
  if (lost_) return Outcome::kRetired;
  if (isLost(fault)) {
    lost_ = true;
    books_.lost[gpu_] = fault;
    for (int each = 0; each < kGpuChannels; ++each) ledger.drop(at(static_cast<GpuChannel>(each)), time, fault);
    ledger.energy(gpu_).expire(time);
    return Outcome::kRetired;
  }
  if (isUnsupported(fault)) {
    if (channel) ledger.drop(at(*channel), time, fault);
    return Outcome::kRetired;
  }
  if (channel) ledger.explain(at(*channel), fault);
  return isNotReady(fault) ? Outcome::kSkipped : Outcome::kFailed;
}

template <class Read>
Outcome GpuSensors::poll(GpuChannel channel, double life, Read read) {
  const double time = monotonicSeconds();
  const Result<double> reading = read();
  if (reading.fault) return fail(channel, reading.fault);
  std::lock_guard lock(books_.mutex);
  if (lost_) return Outcome::kRetired;
  books_.ledger.hold(at(channel), time, reading.value, life);
  if (channel == kPower) books_.ledger.energy(gpu_).onPower(time, time, reading.value, life);
  return Outcome::kRead;
}

// Each buffered sample is the mean since the one before, so it lands on the time that it describes,
// where a polled value lags by a window. False when the buffer has nothing fresh.
template <class Book>
bool GpuSensors::drain(Buffer& buffer, int type, Book book) {
  const double now = monotonicSeconds();
  if (buffer.supported && now >= buffer.nextRead) {
    buffer.nextRead = now + kBufferPeriodSeconds;
    const auto samples = nvml_.samples(target_.card, type, buffer.newestMicros, buffer.scratch);
    if (isUnsupported(samples.fault)) buffer.supported = false;
    if (samples.fault && !isNotReady(samples.fault)) buffer.newestTime = -INFINITY;

    const double readAt = monotonicSeconds(), unixSeconds = readClock(CLOCK_REALTIME);
    std::lock_guard lock(books_.mutex);
    for (const BufferedSample& sample : samples.value) {
      const double age = unixSeconds - static_cast<double>(sample.unixMicros) * 1e-6;
      if (age < -kBufferPeriodSeconds || lost_) break;  // from the future: the wall clock was set back
      const double time = readAt - std::max(age, 0.0);
      const bool follows = time > buffer.newestTime && time - buffer.newestTime <= kBufferLifeSeconds;
      // The buffer reaches back seconds before the sampler began. Of that, only the newest value counts, if fresh.
      if (time > buffer.since || (&sample == &samples.value.back() && age < kBufferLifeSeconds)) {
        book(std::max(follows ? buffer.newestTime : time, buffer.since), std::max(time, buffer.since), sample.value);
      }
      buffer.newestMicros = sample.unixMicros;
      buffer.newestTime = time;
    }
  }
  return now - buffer.newestTime < kBufferLifeSeconds;
}

Outcome GpuSensors::readMemory(double life) {
  return poll(kMemoryUsed, life, [&] {
    const auto memory = nvml_.memory(target_.memory);
    return Result<double>{memory.value.usedBytes, memory.fault};
  });
}

Outcome GpuSensors::readUtilization(double life) {
  const bool buffered =
      drain(utilizationBuffer_, abi::kUtilizationSamples, [&](double from, double to, double percent) {
        books_.ledger.cover(at(kUtilization), from, to, percent, std::max(life, kBufferLifeSeconds));
      });
  return buffered ? Outcome::kRead : poll(kUtilization, life, [&] { return nvml_.utilization(target_.card); });
}

Outcome GpuSensors::readEnergy(double life) {
  const double time = monotonicSeconds();
  const auto joules = nvml_.energy(target_.card);
  if (isUnsupported(joules.fault)) hasEnergyCounter_ = false;
  if (joules.fault) return fail(std::nullopt, joules.fault);
  std::lock_guard lock(books_.mutex);
  if (lost_) return Outcome::kRetired;
  books_.ledger.energy(gpu_).onCounter(time, joules.value, life);
  return Outcome::kRead;
}

Outcome GpuSensors::readPower(double life) {
  // With no counter, energy is integrated from power, and the driver's 20 ms samples miss less.
  const bool buffered =
      !hasEnergyCounter_ && drain(powerBuffer_, abi::kPowerSamples, [&](double from, double to, double watts) {
        books_.ledger.cover(at(kPower), from, to, watts, std::max(life, kBufferLifeSeconds));
        books_.ledger.energy(gpu_).onPower(from, to, watts, std::max(life, kBufferLifeSeconds));
      });
  if (buffered) return Outcome::kRead;
  return poll(kPower, life, [&] {
    // The plain call is a one-second mean on Ampere and later.
    if (hasInstantPower_) {
      const auto instant = nvml_.instantPower(target_.card);
      if (!instant.fault || isLost(instant.fault)) return instant;
      hasInstantPower_ = isNotReady(instant.fault);
    }
    return nvml_.power(target_.card);
  });
}

Outcome GpuSensors::readHealth(double life) {
  static constexpr GpuChannel channels[] = {kTemperature, kSmClock, kMemoryClock, kThrottle};
  bool anyLeft = false;
  for (size_t i = 0; i < std::size(channels); ++i) {
    if (healthRetired_[i]) continue;
    const Outcome outcome = poll(channels[i], life, [&] {
      if (channels[i] == kTemperature) return nvml_.temperature(target_.card);
      if (channels[i] == kThrottle) return nvml_.throttleReasons(target_.card);
      return nvml_.clock(target_.card, channels[i] == kSmClock ? abi::kSmClock : abi::kMemoryClock);
    });
    healthRetired_[i] = outcome == Outcome::kRetired;
    anyLeft |= !healthRetired_[i];
  }
  return anyLeft ? Outcome::kRead : Outcome::kRetired;
}

Outcome GpuSensors::readProcesses(double life) {
  static const bool pidsMatch = inHostPidNamespace();
  const double time = monotonicSeconds();
  const auto processes = nvml_.processes(target_.memory);
  if (processes.fault) return fail(kProcessMemory, processes.fault);

  const int self = getpid();
  std::lock_guard lock(books_.mutex);
  if (lost_) return Outcome::kRetired;
  bool listed = false, jobListed = false;
  double own = 0, others = 0;
  for (const GpuProcess& process : processes.value) {
    const bool descendant = books_.descendants.count(process.pid) > 0;
    jobListed |= descendant || process.pid == self;
    if (descendantsOnly_ ? descendant : process.pid == self) {
      listed = true;
      own += process.bytes;
    } else if (!descendant) {
      others += process.bytes;
    }
  }
  const auto book = [&](GpuChannel channel, bool known, double bytes) {
    if (known && !std::isnan(bytes)) return books_.ledger.hold(at(channel), time, bytes, life);
    books_.ledger.drop(at(channel), time, {processes.fault.call, known ? kWithheld : kProcessNotListed});
  };
  book(kProcessMemory, listed, own);
  // Where the ids are not ours, an unknown process may well be this one.
  book(kOtherProcessMemory, jobListed || pidsMatch, others);
  return Outcome::kRead;
}

Outcome GpuSensors::readPool(double life) {
  const double time = monotonicSeconds();
  Result<PoolBytes> bytes{{}, {"cuInit", kNoCuda}};
  if (pool_) bytes.fault = pool_->joined() ? Fault{} : pool_->join();
  if (!bytes.fault) bytes = pool_->current();

  std::lock_guard lock(books_.mutex);
  if (bytes.fault) {
    if (!pool_ || !pool_->joined()) books_.ledger.explain(at(kPoolUsed), bytes.fault);
    const int code = bytes.fault.code;
    return code == kNoCuda || code == kNoSymbol || code == abi::kCudaNotSupported ? Outcome::kRetired
                                                                                  : Outcome::kFailed;
  }
  if (bytes.value.reserved > 0) poolInUse_ = true;
  if (poolInUse_) {
    books_.ledger.plot(at(kPoolUsed), time, bytes.value.used, life);
    books_.ledger.plot(at(kPoolReserved), time, bytes.value.reserved, life);
  }
  return Outcome::kSkipped;  // no sample of the card
}

std::optional<Result<PoolBytes>> GpuSensors::takePoolPeaks() {
  if (!pool_ || !pool_->joined() || lost_) return std::nullopt;
  return pool_->takePeaks();
}

void GpuSensors::bookPoolPeaks(const std::optional<Result<PoolBytes>>& peaks) {
  Ledger& ledger = books_.ledger;
  ledger.setPoolRead(gpu_, peaks && !peaks->fault);
  if (!peaks) return;
  if (peaks->fault) return ledger.explain(at(kPoolUsed), peaks->fault);
  if (!poolInUse_ && peaks->value.reserved == 0) return ledger.explain(at(kPoolUsed), {"", kPoolUnused});
  poolInUse_.store(true, std::memory_order_relaxed);
  ledger.fold(at(kPoolUsed), peaks->value.used);
  ledger.fold(at(kPoolReserved), peaks->value.reserved);
}

}  // namespace tensorglass
