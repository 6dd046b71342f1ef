#include "binding/binding.h"
#include "sampler/sampler.h"

namespace tensorglass {
namespace {

// Section edges pass everything through one Float64Array, which costs a fraction of N-API's
// arguments and objects. src/profiler/reading.ts mirrors this layout.
struct Exchange {
  TensorCells tensors;
  double window, path, sync;
  double stateVersion;
  double length;  // of the reading, which follows this struct
};

constexpr size_t kReadingHeader = 3;  // seconds, ticks, unsynchronized; then value and grade of each figure
constexpr size_t kExchangeDoubles = sizeof(Exchange) / sizeof(double);

size_t encodedLength(size_t figures) { return kReadingHeader + 2 * figures; }

void encode(const Measurement& measurement, double* out) {
  *out++ = measurement.seconds;
  *out++ = measurement.ticks;
  *out++ = measurement.unsynchronized;
  for (const Figure& figure : measurement.figures) {
    *out++ = figure.value;
    *out++ = figure.grade;
  }
}

// Shared by the functions of one sampler object, and gone when they are collected or their
// environment ends. After stop() they do nothing.
struct Handle {
  Napi::Reference<Napi::Float64Array> keepAlive;
  Exchange* exchange = nullptr;
  size_t readingCapacity = 0;
  std::unique_ptr<Sampler> sampler;  // last, so that it stops before the array is let go

  void publish(const Measurement* measurement) {
    exchange->stateVersion = sampler->stateVersion();
    exchange->length = measurement ? static_cast<double>(encodedLength(measurement->figures.size())) : 0;
    if (measurement) encode(*measurement, reinterpret_cast<double*>(exchange + 1));
  }
};

void begin(Handle& handle) {
  handle.exchange->window = handle.sampler->begin(handle.exchange->sync != 0, static_cast<int>(handle.exchange->path));
  handle.publish(nullptr);
}

void end(Handle& handle) {
  const Exchange& in = *handle.exchange;
  handle.publish(handle.sampler->end(static_cast<int>(in.window), static_cast<int>(in.path), in.sync != 0));
}

void peek(Handle& handle) {
  handle.publish(handle.sampler->peek(static_cast<int>(handle.exchange->window), handle.exchange->sync != 0));
}

Napi::Value attach(Handle& handle, const Napi::CallbackInfo& info) {
  const Drivers* drivers = openedDrivers();
  const auto list = info[0].As<Napi::Array>();
  if (!drivers || encodedLength(kHostFigures + list.Length() * kGpuFigures) > handle.readingCapacity) {
    throw Napi::RangeError::New(info.Env(), "cannot attach these GPUs");
  }
  std::vector<GpuTarget> targets;
  for (uint32_t i = 0; i < list.Length(); ++i) {
    const auto item = list.Get(i).As<Napi::Object>();
    const auto index = [&](const char* key) { return item.Get(key).As<Napi::Number>().Uint32Value(); };
    const Card& card = drivers->cards.value.at(index("card"));
    GpuTarget target{card.handle, card.handle, std::nullopt};
    if (!item.Get("instance").IsNull()) target.memory = card.instances.at(index("instance")).handle;
    if (!item.Get("cudaOrdinal").IsNull())
      target.cudaDevice = drivers->cudaDevices.value.at(index("cudaOrdinal")).handle;
    targets.push_back(target);
  }
  handle.sampler->attach(*drivers, targets);
  return {};
}

Napi::Value refresh(Handle& handle, const Napi::CallbackInfo& info) {
  handle.sampler->refresh(numberAt(info, 0), numberAt(info, 1));
  return {};
}

Napi::Array numbersToJs(Napi::Env env, const std::vector<double>& numbers) {
  return toArray(env, numbers, [](double number) { return number; });
}

Napi::Value totalsToJs(const Napi::CallbackInfo& info, const Totals* totals) {
  if (!totals || totals->count() == 0) return info.Env().Null();
  const Measurement combined = totals->combined();
  std::vector<double> reading(encodedLength(combined.figures.size()));
  encode(combined, reading.data());
  auto object = Napi::Object::New(info.Env());
  object["count"] = totals->count();
  object["minSeconds"] = totals->minSeconds();
  object["p50Seconds"] = totals->quantile(0.5);
  object["p95Seconds"] = totals->quantile(0.95);
  object["p99Seconds"] = totals->quantile(0.99);
  object["maxSeconds"] = totals->maxSeconds();
  object["reading"] = numbersToJs(info.Env(), reading);
  return object;
}

Napi::Value totals(Handle& handle, const Napi::CallbackInfo& info) {
  return totalsToJs(info, handle.sampler->totals(static_cast<int>(numberAt(info, 0))));
}

Napi::Value timeline(Handle& handle, const Napi::CallbackInfo& info) {
  return toArray(info.Env(), handle.sampler->timeline(), [&](const Row& row) {
    auto array = Napi::Float64Array::New(info.Env(), 2 + row.values.size());
    array[0] = row.start;
    array[1] = row.seconds;
    std::copy(row.values.begin(), row.values.end(), array.Data() + 2);
    return array;
  });
}

Napi::Value state(Handle& handle, const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const SamplerState state = handle.sampler->state();
  const auto faultToJs = [&](Fault fault) { return toJs(env, fault); };
  auto object = Napi::Object::New(env);
  object["faults"] = toArray(env, state.faults, faultToJs);
  object["values"] = numbersToJs(env, state.values);
  object["lost"] = toArray(env, state.lost, faultToJs);
  return object;
}

// For another thread's sampler: its present values, its energy so far, and the totals of its first paths.
Napi::Value observeSampler(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const auto lanes = Lanes::find(static_cast<uint32_t>(numberAt(info, 0)));
  if (!lanes) return env.Null();
  std::vector<Totals> totals;
  std::vector<double> joules;
  {
    Books& books = lanes->books;
    std::lock_guard lock(books.mutex);
    const size_t count = std::min(books.totals.size(), static_cast<size_t>(numberAt(info, 1)));
    totals.assign(books.totals.begin(), books.totals.begin() + static_cast<ptrdiff_t>(count));
    for (size_t gpu = 0; gpu < books.ledger.gpuCount(); ++gpu) {
      const EnergyMark mark = books.ledger.energy(gpu).mark(monotonicSeconds());
      joules.push_back(mark.covered > 0 ? mark.joules : NAN);
    }
  }
  auto object = Napi::Object::New(env);
  object["values"] = numbersToJs(env, readState(*lanes).values);
  object["joules"] = numbersToJs(env, joules);
  object["totals"] = toArray(env, totals, [&](const Totals& each) { return totalsToJs(info, &each); });
  return object;
}

Napi::Value createSampler(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const auto settings = info[0].As<Napi::Object>();
  auto array = info[1].As<Napi::Float64Array>();
  if (array.ElementLength() < kExchangeDoubles + encodedLength(kHostFigures)) {
    throw Napi::RangeError::New(env, "the exchange array is too short");
  }
  const auto handle = std::make_shared<Handle>();
  handle->keepAlive = Napi::Persistent(array);
  handle->exchange = reinterpret_cast<Exchange*>(array.Data());
  handle->readingCapacity = array.ElementLength() - kExchangeDoubles;

  SamplerOptions options;
  options.intervalSeconds = settings.Get("intervalSeconds").As<Napi::Number>();
  options.syncTimeoutSeconds = settings.Get("syncTimeoutSeconds").As<Napi::Number>();
  options.descendantsOnly = settings.Get("descendantsOnly").As<Napi::Boolean>();
  options.tensors = &handle->exchange->tensors;
  handle->sampler = std::make_unique<Sampler>(options);

  auto object = Napi::Object::New(env);
  const auto action = [&](const char* name, void (*body)(Handle&)) {
    define(object, name, [handle, body](const Napi::CallbackInfo&) {
      if (handle->sampler) body(*handle);
    });
  };
  const auto method = [&](const char* name, Napi::Value (*body)(Handle&, const Napi::CallbackInfo&)) {
    define(object, name, [handle, body](const Napi::CallbackInfo& call) {
      return handle->sampler ? body(*handle, call) : call.Env().Null();
    });
  };
  action("beginRun", [](Handle& self) { self.exchange->window = self.sampler->beginRun(); });
  action("begin", begin);
  action("end", end);
  action("peek", peek);
  object["id"] = handle->sampler->id();
  action("flushJournal", [](Handle& self) { self.sampler->flushJournal(); });
  action("readHost", [](Handle& self) { self.sampler->readHost(); });
  action("stop", [](Handle& self) {
    self.sampler.reset();
    self.keepAlive.Reset();
  });
  method("attach", attach);
  method("refresh", refresh);
  method("totals", totals);
  method("timeline", timeline);
  method("state", state);
  return object;
}

}  // namespace

void exportSampler(Napi::Object exports) {
  define(exports, "createSampler", createSampler);
  define(exports, "observeSampler", observeSampler);
  define(exports, "now",
         [](const Napi::CallbackInfo& info) { return Napi::Number::New(info.Env(), monotonicSeconds()); });
}

}  // namespace tensorglass
