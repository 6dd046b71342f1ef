// The machine that both driver doubles show. Tests steer it with command(), or set it up through
// the environment variable GPU_DOUBLE. machine.cc lists the commands.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace doubles {

// Since the double was loaded.
double now();
double unixSecondsAtZero();

// A quantity that changes in steps, with its whole history.
class Trace {
 public:
  explicit Trace(double value) : steps_{{-1000, value, 0}} {}
  void set(double time, double value);
  double at(double time) const { return stepAt(time).value; }
  double integral(double time) const;
  double mean(double from, double to) const { return (integral(to) - integral(from)) / (to - from); }

 private:
  struct Step {
    double time, value, integral;
  };
  const Step& stepAt(double time) const;
  std::vector<Step> steps_;
};

struct Pool {
  double used = 0, usedPeak = 0, reserved = 0, reservedPeak = 0;
};

// What reading a card's energy counter has done to it. It may lie in a file that several processes share.
struct CounterWear {
  std::atomic<long> reads{0}, lostMicrojoules{0};
};

struct Device {
  std::string name, uuid;
  Device* parent = nullptr;  // of a MIG instance
  std::vector<Device*> instances;
  double total = 24 * 0x1p30, used = 0, driverReserved = 256 * 0x1p20;
  double temperature = 40, smClock = 1410, memoryClock = 1215, throttle = 0;
  double smActivity = -1, tensorActivity = 0, dramActivity = 0;  // below 0, the card is older than Hopper
  double bus = 0, gpuInstance = 0, forbidden = 0;
  // As on a real card, sensors refresh in steps. A period of 0 makes one follow at once.
  double utilizationPeriod = 0.2, energyPeriod = 0.1, energyOffset = 0;
  Trace utilization{0}, memoryUtilization{0}, power{60};
  std::map<unsigned, unsigned long long> processes;
  Pool pool;
  double contextActive = 0, retains = 0, busyUntil = 0;

  // Quirks that real cards have shown, all off at first. docs/development.md has their sources.
  double readLoss = 0;     // seconds of energy that each read of the counter or of instant power takes off the counter
  double counterGain = 1;  // the counter's rate over the power's
  double strayWithin = 0;  // power or energy that is asked for again this soon is by turns refused, 0 and right
  double dryAtIdle = 0;    // the buffer gets no utilization sample while the card is idle
  double spins = 0;        // a wait for the card keeps a core busy
  double powerBufferSeconds = 0, utilizationBufferSeconds = 0;  // of CPU, for one read
  // Of a recording: the driver's own samples, which take the place of those worked out from `power` and `utilization`.
  struct Sample {
    double time, value;
  };
  std::vector<Sample> powerSamples, utilizationSamples;
  Trace polledPower{0}, counter{0};
  std::shared_ptr<CounterWear> wear;
  std::map<std::string, double> askedAt;
  long strays = 0;

  // What the counter shows, in joules.
  double energyCounter(double time) const;
  void wearCounter();
};

// How one driver function misbehaves.
struct Rule {
  std::atomic<long> calls{0};
  std::atomic<long> from{0}, until{0};  // calls in this range get the two below
  std::atomic<int> code{0};
  std::atomic<double> delaySeconds{0};
  std::atomic<double> cpuSeconds{0};  // of every call
};

struct Machine {
  std::mutex mutex;
  std::deque<Device> devices;  // cards, then MIG instances
  size_t cardCount = 0;
  std::vector<Device*> cudaOrder;
  std::map<std::string, Rule> rules;
  std::atomic<int> lostCode{0};
  std::atomic<double> chaosRate{0};
  std::atomic<unsigned long long> chaosState{0};
  double contextsCreated = 0;
};

Machine& machine();
Rule& ruleFor(const char* function);

// Counts the call, sleeps if it should, and returns the error code it should give.
int misbehave(Rule& rule, bool isNvml);
// Keeps this thread busy until it has used that much CPU.
void burn(double cpuSeconds);
// `value`, or under chaos sometimes one that no card could give.
unsigned long long garble(unsigned long long value);

// Commands are separated by ";". Returns the last one's answer.
double command(const std::string& script);

}  // namespace doubles

#define DOUBLE_CALL(Result, isNvml)                                           \
  static doubles::Rule& rule = doubles::ruleFor(__func__);                    \
  if (const int code = doubles::misbehave(rule, isNvml)) return Result(code); \
  std::lock_guard lock(doubles::machine().mutex)
