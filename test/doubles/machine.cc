#include "machine.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cmath>
#include <fstream>
#include <iterator>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

namespace doubles {
namespace {

using Words = std::vector<std::string>;

template <class Clock>
double secondsOn() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

const double steadyZero = secondsOn<std::chrono::steady_clock>();
const double unixZero = secondsOn<std::chrono::system_clock>();

// SplitMix64, from 0 to 1.
double chance() {
  unsigned long long z = machine().chaosState += 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return static_cast<double>(z ^ (z >> 31)) / 0x1p64;
}

std::string uuidFor(const char* kind, size_t index) {
  char text[64];
  snprintf(text, sizeof text, "%s-%08zx-aaaa-bbbb-cccc-0123456789ab", kind, 0x11111111 * (index + 1));
  return text;
}

void setCards(Machine& m, size_t count) {
  m.devices.assign(m.cardCount = count, {});
  m.cudaOrder.clear();
  for (size_t i = 0; i < count; ++i) {
    m.devices[i].name = "Test Double GPU";
    m.devices[i].uuid = uuidFor("GPU", i);
    m.devices[i].bus = static_cast<double>(i + 1);
    m.cudaOrder.push_back(&m.devices[i]);
  }
}

double& field(Device& d, const std::string& name) {
  static const std::map<std::string, double Device::*> fields = {
      {"total", &Device::total},
      {"used", &Device::used},
      {"temperature", &Device::temperature},
      {"smClock", &Device::smClock},
      {"throttle", &Device::throttle},
      {"smActivity", &Device::smActivity},
      {"tensorActivity", &Device::tensorActivity},
      {"dramActivity", &Device::dramActivity},
      {"bus", &Device::bus},
      {"forbidden", &Device::forbidden},
      {"utilizationPeriod", &Device::utilizationPeriod},
      {"energyPeriod", &Device::energyPeriod},
      {"energyOffset", &Device::energyOffset},
      {"context", &Device::contextActive},
      {"retains", &Device::retains},
      {"readLoss", &Device::readLoss},
      {"counterGain", &Device::counterGain},
      {"strayWithin", &Device::strayWithin},
      {"dryAtIdle", &Device::dryAtIdle},
      {"spins", &Device::spins},
  };
  return d.*fields.at(name);
}

// Rows of "seconds utilization temperature clock watts", played from now on.
void replay(Device& d, const std::string& path) {
  std::ifstream rows(path);
  const double start = now();
  for (double time, utilization, watts; rows >> time >> utilization >> d.temperature >> d.smClock >> watts;) {
    d.utilization.set(start + time, utilization);
    d.power.set(start + time, watts);
  }
  d.utilizationPeriod = 0;  // the recording has the card's own windows in it
}

// The files of shared/h100/sensors, played so that the recording's `fromUnixSeconds` is now.
void replaySensors(Device& d, const std::string& stem, double fromUnixSeconds) {
  const double shift = now() - fromUnixSeconds;
  const auto rowsOf = [](const std::string& path) {
    std::ifstream file(path);
    std::string text{std::istreambuf_iterator<char>(file), {}};
    std::replace(text.begin(), text.end(), ',', ' ');
    return std::istringstream(text.substr(text.find('\n')));
  };
  auto buffered = rowsOf(stem + ".buffered.csv");
  for (double readAt, type, micros, value; buffered >> readAt >> type >> micros >> value;) {
    auto& samples = type == 0 ? d.powerSamples : d.utilizationSamples;
    const double time = 1e-6 * micros + shift;
    if (samples.empty() || time > samples.back().time) samples.push_back({time, value});
  }
  auto polled = rowsOf(stem + ".csv");
  for (double time, utilization, memory, milliwatts, instant, millijoules, readAt;
       polled >> time >> utilization >> memory >> milliwatts >> instant >> millijoules >> readAt;) {
    d.utilization.set(time + shift, utilization);
    d.memoryUtilization.set(time + shift, memory);
    d.polledPower.set(time + shift, milliwatts / 1000);
    d.counter.set(readAt + shift, millijoules / 1000);
  }
  d.utilizationPeriod = 0;
}

// What each call costs an H100 in CPU time, after a sleep, and how long its drivers take to open.
void spendAsH100(Machine& m, Device& d) {
  d.name = "NVIDIA H100 80GB HBM3";
  d.total = 81559 * 0x1p20;
  d.smActivity = 0;
  d.powerBufferSeconds = 0.7e-3;
  d.utilizationBufferSeconds = 1.4e-3;
  for (const auto& [call, seconds] : std::map<std::string, double>{{"nvmlDeviceGetUtilizationRates", 4e-6},
                                                                   {"nvmlDeviceGetPowerUsage", 4e-6},
                                                                   {"nvmlDeviceGetFieldValues", 4e-6},
                                                                   {"nvmlDeviceGetTotalEnergyConsumption", 3e-3},
                                                                   {"nvmlDeviceGetMemoryInfo_v2", 110e-6},
                                                                   {"nvmlDeviceGetComputeRunningProcesses_v2", 110e-6},
                                                                   {"nvmlGpmSampleGet", 250e-6}}) {
    m.rules[call].cpuSeconds = seconds;
  }
  Rule& start = m.rules["cuInit"];
  start.delaySeconds = 0.25;
  start.until = 1;
}

void shareWear(Device& d, const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT, 0600);
  if (file < 0 || ftruncate(file, sizeof(CounterWear)) != 0) throw std::invalid_argument("cannot open " + path);
  void* memory = mmap(nullptr, sizeof(CounterWear), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  d.wear = {static_cast<CounterWear*>(memory), [](CounterWear*) {}};
}

void allocate(Device& d, double bytes) {
  Pool& pool = d.pool;
  const double reserved = std::max(pool.reserved, std::ceil((pool.used += bytes) / 0x1p25) * 0x1p25);
  d.used += reserved - pool.reserved;
  pool.reserved = reserved;
  pool.usedPeak = std::max(pool.usedPeak, pool.used);
  pool.reservedPeak = std::max(pool.reservedPeak, reserved);
  d.contextActive = 1;
}

double run(Machine& m, const Words& w) {
  const auto number = [&](size_t i, double otherwise = NAN) { return i < w.size() ? std::stod(w[i]) : otherwise; };
  const auto device = [&](size_t i = 1) -> Device& { return m.devices.at(std::stoul(w.at(i))); };
  const auto misrule = [&](int code, double delaySeconds) {
    Rule& rule = m.rules[w.at(1)];
    rule.code = code;
    rule.delaySeconds = delaySeconds;
    rule.from = rule.calls + static_cast<long>(number(3, 0));
    rule.until = w.size() > 4 ? rule.from + static_cast<long>(number(4)) : LONG_MAX;
  };
  const std::string& verb = w.at(0);

  if (verb == "cards") {  // COUNT
    setCards(m, std::stoul(w.at(1)));
  } else if (verb == "mig") {  // CARD GPU_INSTANCE BYTES: adds the next device
    Device& instance = m.devices.emplace_back();
    instance.parent = &device();
    instance.name = device().name + " MIG";
    instance.uuid = uuidFor("MIG", m.devices.size() - 1);
    instance.gpuInstance = number(2);
    instance.total = number(3);
    device().instances.push_back(&instance);
  } else if (verb == "cuda") {  // DEVICE...: what CUDA sees, by ordinal
    m.cudaOrder.clear();
    for (size_t i = 1; i < w.size(); ++i) m.cudaOrder.push_back(&device(i));
  } else if (verb == "name") {  // DEVICE WORD...
    device().name = w.at(2);
    for (size_t i = 3; i < w.size(); ++i) device().name += " " + w[i];
  } else if (verb == "set") {  // DEVICE FIELD VALUE
    field(device(), w.at(2)) = number(3);
  } else if (verb == "get") {  // DEVICE FIELD
    return field(device(), w.at(2));
  } else if (verb == "utilization" || verb == "power") {  // DEVICE VALUE [SECONDS_FROM_NOW]
    (verb == "power" ? device().power : device().utilization).set(now() + number(3, 0), number(2));
  } else if (verb == "memoryUtilization") {  // the same
    device().memoryUtilization.set(now() + number(3, 0), number(2));
  } else if (verb == "process") {  // DEVICE PID|self BYTES
    device().processes[w.at(2) == "self" ? getpid() : std::stoul(w[2])] = std::stoull(w.at(3));
  } else if (verb == "allocate") {  // DEVICE BYTES: from the pool; negative frees
    allocate(device(), number(2));
  } else if (verb == "trim") {  // DEVICE: the pool gives back what is not in use
    device().used -= std::exchange(device().pool.reserved, 0);
    allocate(device(), 0);
  } else if (verb == "work") {  // DEVICE SECONDS: queues a kernel
    device().contextActive = 1;
    device().busyUntil = std::max(device().busyUntil, now()) + number(2);
  } else if (verb == "replay") {  // DEVICE FILE
    replay(device(), w.at(2));
  } else if (verb == "sensors") {  // DEVICE STEM FROM_UNIX_SECONDS
    replaySensors(device(), w.at(2), number(3));
  } else if (verb == "h100") {  // DEVICE
    spendAsH100(m, device());
  } else if (verb == "fail") {  // FUNCTION CODE [AFTER_CALLS [TIMES]]
    misrule(static_cast<int>(number(2)), 0);
  } else if (verb == "delay") {  // FUNCTION SECONDS [AFTER_CALLS [TIMES]]
    misrule(0, number(2));
  } else if (verb == "burn") {  // FUNCTION CPU_SECONDS
    m.rules[w.at(1)].cpuSeconds = number(2);
  } else if (verb == "quirks") {  // DEVICE: all of them, at their published sizes
    device().readLoss = 0.01;
    device().strayWithin = 0.05;
    device().dryAtIdle = device().spins = 1;
  } else if (verb == "share") {  // DEVICE FILE: reads wear the counter of every process that names the file
    shareWear(device(), w.at(2));
  } else if (verb == "counterReads") {  // DEVICE: of the counter and of instant power
    return device().wear ? static_cast<double>(device().wear->reads) : 0;
  } else if (verb == "strays") {  // DEVICE
    return static_cast<double>(device().strays);
  } else if (verb == "chaos") {  // RATE SEED: random errors, delays and absurd readings; also finds a lost GPU
    m.chaosRate = number(1);
    m.chaosState = std::stoull(w.at(2));
    m.lostCode = 0;
  } else if (verb == "calls") {  // FUNCTION
    return static_cast<double>(m.rules[w.at(1)].calls);
  } else if (verb == "nvmlCalls") {
    const auto add = [](long sum, const auto& rule) {
      return sum + (rule.first[0] == 'n' ? rule.second.calls.load() : 0);
    };
    return static_cast<double>(std::accumulate(m.rules.begin(), m.rules.end(), 0L, add));
  } else if (verb == "counter") {  // DEVICE
    return device().energyCounter(now());
  } else if (verb == "joules") {  // DEVICE: the truth behind the counter
    return device().power.integral(now());
  } else if (verb == "contextsCreated") {
    return m.contextsCreated;
  } else {
    throw std::invalid_argument("unknown command " + verb);
  }
  return 0;
}

double runAll(Machine& m, const std::string& script) {
  double answer = 0;
  std::istringstream lines(script);
  for (std::string line; std::getline(lines, line, ';');) {
    std::istringstream stream(line);
    const Words words{std::istream_iterator<std::string>(stream), {}};
    if (!words.empty()) answer = run(m, words);
  }
  return answer;
}

}  // namespace

double now() { return secondsOn<std::chrono::steady_clock>() - steadyZero; }
double unixSecondsAtZero() { return unixZero; }

void Trace::set(double time, double value) {
  while (steps_.back().time > time) steps_.pop_back();
  steps_.push_back({time, value, integral(time)});
}

const Trace::Step& Trace::stepAt(double time) const {
  return *--std::upper_bound(steps_.begin(), steps_.end(), time, [](double t, const Step& s) { return t < s.time; });
}

double Trace::integral(double time) const {
  const Step& step = stepAt(time);
  return step.integral + step.value * (time - step.time);
}

double Device::energyCounter(double time) const {
  if (!powerSamples.empty()) return counter.at(time);
  const double step = energyPeriod > 0 ? std::floor(time / energyPeriod) * energyPeriod : time;
  const double lost = wear ? 1e-6 * static_cast<double>(wear->lostMicrojoules) : 0;
  return energyOffset + counterGain * power.integral(step) - lost;
}

// Reads that come closer together than the loss can take no more than all of it.
void Device::wearCounter() {
  if (!wear) wear = std::make_shared<CounterWear>();
  const double time = now(), since = time - std::exchange(askedAt.try_emplace("wear", -1).first->second, time);
  ++wear->reads;
  wear->lostMicrojoules += std::lround(1e6 * power.at(time) * std::min(readLoss, since));
}

void burn(double cpuSeconds) {
  const auto used = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  for (const double end = used() + cpuSeconds; used() < end;) continue;
}

Machine& machine() {
  static Machine* instance = [] {
    auto* m = new Machine;
    setCards(*m, 1);
    if (const char* script = getenv("GPU_DOUBLE")) runAll(*m, script);
    return m;
  }();
  return *instance;
}

Rule& ruleFor(const char* function) {
  std::lock_guard lock(machine().mutex);
  return machine().rules[function];
}

int misbehave(Rule& rule, bool isNvml) {
  Machine& m = machine();
  const long call = rule.calls++;
  int code = 0;
  double delay = 0;
  if (call >= rule.from && call < rule.until) {
    code = rule.code;
    delay = rule.delaySeconds;
  } else if (m.chaosRate > 0 && chance() < m.chaosRate) {
    static const int nvmlCodes[] = {3, 4, 6, 7, 13, 15, 21, 25, 27, 999, 999, 999};
    static const int cudaCodes[] = {1, 3, 4, 201, 801, 900, 999};
    if (chance() < 0.3) {
      delay = std::pow(chance(), 4) * 0.01;
    } else {
      code = isNvml ? nvmlCodes[static_cast<size_t>(chance() * std::size(nvmlCodes))]
                    : cudaCodes[static_cast<size_t>(chance() * std::size(cudaCodes))];
    }
  }
  if (delay > 0) std::this_thread::sleep_for(std::chrono::duration<double>(delay));
  if (rule.cpuSeconds > 0) burn(rule.cpuSeconds);
  if (!isNvml) return code;
  if (code == 15) m.lostCode = code;  // a lost GPU stays lost, for every call
  return code ? code : m.lostCode.load();
}

unsigned long long garble(unsigned long long value) {
  return machine().chaosRate > 0 && chance() < machine().chaosRate ? ~0ULL - value % 1000 : value;
}

double command(const std::string& script) {
  std::lock_guard lock(machine().mutex);
  return runAll(machine(), script);
}

}  // namespace doubles
