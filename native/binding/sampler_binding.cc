#include "base/profiler_cpu.h"
#include "binding/binding.h"
#include "sampler/sampler.h"
#include "v8/heap_tracer.h"

namespace tensorglass {
namespace {

// Shared by the functions of one sampler object, and gone when they are collected or their environment ends. After
// stop() they do nothing.
struct Handle {
  Napi::Reference<Napi::Float64Array> keepAlive, heapCells;
  std::weak_ptr<HeapTracer> heapTracer;
  double* exchange = nullptr;        // as src/probe/addon/exchange.ts lays it out
  std::vector<double> cells;         // of one reading
  std::shared_ptr<JsHeap> heap;      // null where none is watched
  std::unique_ptr<Sampler> sampler;  // last, so that it stops before the arrays are let go

  ~Handle() {
    try {
      if (sampler) sampler->scheduler().finishRecords();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of memory, which costs the last records
    }
    if (heap) heap->detach();
  }

  // The sampler and the heap let go of the arrays before those are let go.
  void stop() {
    if (heap) heap->detach();
    sampler.reset();
    keepAlive.Reset();
    heapCells.Reset();
  }

  int integer(Slot slot) const { return static_cast<int>(exchange[slot]); }
  Wait wait() const { return static_cast<Wait>(integer(kSlotWait)); }

  void publishReading(const Measurement& measurement) {
    cells.clear();
    ReadingQueue::append(cells, measurement);
    std::copy(cells.begin(), cells.end(), exchange + kSlotReadings);
  }

  void publishEdge() const {
    const Sampler::LatestEdge& edge = sampler->latestEdge();
    exchange[kSlotTime] = edge.time;
    exchange[kSlotUnwaited] = static_cast<double>(edge.unwaited);
    exchange[kSlotSeconds] = edge.waitSeconds;
    exchange[kSlotStateVersion] = sampler->stateVersion();
  }
};

void beginRun(Handle& handle) {
  handle.exchange[kSlotSpan] = handle.sampler->beginRun();
  handle.publishEdge();
}

void begin(Handle& handle) {
  double* exchange = handle.exchange;
  exchange[kSlotSpan] = handle.sampler->begin(handle.wait(), handle.integer(kSlotPath), exchange[kSlotArgument]);
  handle.publishEdge();
}

void end(Handle& handle) {
  const bool isWanted = handle.exchange[kSlotArgument] != 0;
  handle.sampler->end(handle.integer(kSlotSpan), handle.integer(kSlotPath), handle.wait(), isWanted);
  handle.publishEdge();
}

void noteCall(Handle& handle) {
  const double* exchange = handle.exchange;
  const NoteKind kind = exchange[kSlotArgument] != 0 ? NoteKind::kFailedCall : NoteKind::kCall;
  handle.sampler->scheduler().note({kind, Unwaited::kNo, handle.integer(kSlotPath), exchange[kSlotTime],
                                    exchange[kSlotSeconds], exchange[kSlotWait]});
}

void peek(Handle& handle) {
  handle.publishReading(handle.sampler->peek(handle.integer(kSlotSpan), handle.wait()));
  handle.publishEdge();
}

void peekEnded(Handle& handle) {
  SharedState& state = handle.sampler->scheduler().state();
  const auto lock = state.lock();
  const Measurement* measurement = state.held.find(handle.exchange[kSlotTime], state.spans);
  handle.exchange[kSlotReadingCount] = measurement ? 1 : 0;
  if (measurement) handle.publishReading(*measurement);
}

void takeReadings(Handle& handle) {
  SharedState& state = handle.sampler->scheduler().state();
  if (handle.exchange[kSlotArgument] != 0) state.lock();
  const size_t count = state.readings.take(handle.exchange + kSlotReadings, kExchangeLength - kSlotReadings);
  handle.exchange[kSlotReadingCount] = static_cast<double>(count);
}

// A function of no arguments, by N-API's own calls. The C++ wrapper would fetch arguments and allocate at each edge.
void defineAction(Napi::Object object, const char* name, const std::shared_ptr<Handle>& handle, void (*body)(Handle&)) {
  struct Action {
    std::shared_ptr<Handle> handle;
    void (*body)(Handle&);
  };
  const napi_callback call = [](napi_env env, napi_callback_info info) -> napi_value {
    void* data = nullptr;
    napi_get_cb_info(env, info, nullptr, nullptr, nullptr, &data);
    const Action& action = *static_cast<Action*>(data);
    try {
      if (action.handle->sampler) action.body(*action.handle);
    } catch (const std::exception& error) {
      napi_throw_error(env, nullptr, error.what());
    }
    return nullptr;
  };
  auto* action = new Action{handle, body};
  napi_value function = nullptr;
  napi_create_function(object.Env(), name, NAPI_AUTO_LENGTH, call, action, &function);
  Napi::Function(object.Env(), function).AddFinalizer([](Napi::Env, Action* ended) { delete ended; }, action);
  object[name] = function;
}

Napi::Value attach(Handle& handle, const Napi::CallbackInfo& info) {
  const Drivers* drivers = openedDrivers();
  const auto list = info[0].As<Napi::Array>();
  if (!drivers || list.Length() > kMaxGpus) throw Napi::RangeError::New(info.Env(), "cannot attach these GPUs");
  std::vector<GpuTarget> targets;
  for (uint32_t i = 0; i < list.Length(); ++i) {
    const auto item = list.Get(i).As<Napi::Object>();
    const auto index = [&](const char* key) { return item.Get(key).As<Napi::Number>().Uint32Value(); };
    const Card& card = drivers->cards.value.at(index("card"));
    GpuTarget target{drivers, card.uuid, card.uuid, card.handle, card.handle};
    if (!item.Get("instance").IsNull()) {
      const MigInstance& instance = card.instances.at(index("instance"));
      target.uuid = instance.uuid;
      target.memory = instance.handle;
      target.gpuInstance = instance.gpuInstance;
    }
    if (!item.Get("cudaOrdinal").IsNull()) target.cudaOrdinal = static_cast<int>(index("cudaOrdinal"));
    targets.push_back(target);
  }
  handle.sampler->attach(targets);
  return {};
}

Napi::Value refresh(Handle& handle, const Napi::CallbackInfo& info) {
  handle.sampler->scheduler().refresh(numberAt(info, 0), numberAt(info, 1));
  return {};
}

Napi::Value publishHeapTo(Handle& handle, const Napi::CallbackInfo& info) {
  auto cells = info[0].As<Napi::Float64Array>();
  JsHeap* heap = handle.heap.get();
  if (!heap || cells.ElementLength() < kHeapCells) return {};
  heap->publishTo(cells.Data());
  handle.heapCells = Napi::Persistent(cells);
  return {};
}

Napi::Value traceHeap(Handle& handle, const Napi::CallbackInfo& info) {
  JsHeap* heap = handle.heap.get();
  if (!heap) return {};
  heap->observe(nullptr);
  if (!info[0].IsObject()) return {};
  const auto settings = info[0].As<Napi::Object>();
  const auto isOn = [&](const char* name) { return settings.Get(name).ToBoolean() && hasStackFunctions(); };
  HeapTracer::Options options{Isolate::current(), writerOf(settings.Get("writer")),
                              scriptRulesOf(settings.Get("rules")), isOn("samples"), isOn("forcesCollections")};
  if (!options.file) return {};
  const auto tracer = std::make_shared<HeapTracer>(std::move(options));
  handle.heapTracer = tracer;
  heap->observe(tracer);
  return {};
}

Napi::Value takeSurvivors(Handle& handle, const Napi::CallbackInfo& info) {
  const auto tracer = handle.heapTracer.lock();
  const auto lines = tracer ? tracer->takeSurvivors() : std::vector<std::string>();
  return toArray(info.Env(), lines, [](const std::string& line) { return line; });
}

template <class Number>
Napi::Array numbersToJs(Napi::Env env, const std::vector<Number>& numbers) {
  return toArray(env, numbers, [](Number number) { return static_cast<double>(number); });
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

Napi::Value stateToJs(Napi::Env env, Scheduler& scheduler) {
  const SamplerState state = readState(scheduler);
  const auto faultToJs = [&](Fault fault) { return toJs(env, fault); };
  auto object = Napi::Object::New(env);
  object["faults"] = toArray(env, state.faults, faultToJs);
  object["values"] = numbersToJs(env, state.values);
  object["lost"] = toArray(env, state.lost, faultToJs);
  object["joules"] = numbersToJs(env, state.joules);
  return object;
}

Napi::Value state(Handle& handle, const Napi::CallbackInfo& info) {
  return stateToJs(info.Env(), handle.sampler->scheduler());
}

Napi::Value observeSampler(const Napi::CallbackInfo& info) {
  const auto scheduler = Scheduler::find(static_cast<uint32_t>(numberAt(info, 0)));
  return scheduler ? stateToJs(info.Env(), *scheduler) : info.Env().Null();
}

Napi::Value processes(Handle& handle, const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  JobProcesses& job = handle.sampler->processes();
  std::unique_lock lock(job.mutex);
  const std::vector<int> descendants(job.recentDescendants.begin(), job.recentDescendants.end());
  const std::vector<std::pair<std::pair<std::string, int>, OtherProcess>> others(job.others.begin(), job.others.end());
  lock.unlock();

  auto object = Napi::Object::New(env);
  object["descendants"] = numbersToJs(env, descendants);
  object["hasHadSeveral"] = handle.sampler->hasHadSeveralProcesses();
  object["endedChildPeakBytes"] = handle.sampler->endedChildPeakBytes();
  object["others"] = toArray(env, others, [&](const auto& entry) {
    auto other = Napi::Object::New(env);
    other["uuid"] = entry.first.first;
    other["pid"] = entry.first.second;
    other["peakBytes"] = entry.second.peakBytes;
    other["seconds"] = entry.second.seconds;
    return other;
  });
  return object;
}

Napi::Value createSampler(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const auto settings = info[0].As<Napi::Object>();
  auto array = info[1].As<Napi::Float64Array>();
  if (array.ElementLength() != kExchangeLength) {
    throw Napi::RangeError::New(env, "the addon was built from another catalogue; run `npm rebuild tensorglass`");
  }
  const auto handle = std::make_shared<Handle>();
  handle->keepAlive = Napi::Persistent(array);
  handle->exchange = array.Data();

  SamplerOptions options;
  options.intervalSeconds = settings.Get("intervalSeconds").As<Napi::Number>();
  options.syncTimeoutSeconds = settings.Get("syncTimeoutSeconds").As<Napi::Number>();
  options.isSyncAskedFor = settings.Get("sync").ToBoolean();
  options.descendantsOnly = settings.Get("descendantsOnly").As<Napi::Boolean>();
  options.countsSharedPagesOnce = settings.Get("countsSharedPagesOnce").As<Napi::Boolean>();
  options.tensorCells = handle->exchange;
  options.followsLauncher = settings.Get("followsLauncher").As<Napi::Boolean>();
  if (const Isolate isolate = Isolate::current(); isolate && settings.Get("watchesHeap").ToBoolean()) {
    handle->heap = std::make_shared<JsHeap>(isolate);
    handle->heap->attach();
    options.ofJsThread = {{handle->heap}, {handle->heap}};
  }
  handle->sampler = std::make_unique<Sampler>(options);

  auto object = Napi::Object::New(env);
  const auto action = [&](const char* name, void (*body)(Handle&)) { defineAction(object, name, handle, body); };
  const auto method = [&](const char* name, Napi::Value (*body)(Handle&, const Napi::CallbackInfo&)) {
    define(object, name, [handle, body](const Napi::CallbackInfo& call) {
      return handle->sampler ? body(*handle, call) : call.Env().Null();
    });
  };
  object["id"] = handle->sampler->scheduler().id();
  action("beginRun", beginRun);
  action("begin", begin);
  action("backdate",
         [](Handle& self) { self.sampler->backdate(self.integer(kSlotSpan), self.exchange[kSlotSeconds]); });
  action("end", end);
  action("noteCall", noteCall);
  action("peek", peek);
  action("peekEnded", peekEnded);
  action("releaseHeld", [](Handle& self) { self.sampler->scheduler().releaseHeld(self.exchange[kSlotArgument] != 0); });
  action("takeReadings", takeReadings);
  action("noteFrameworkDevices", [](Handle& self) { self.sampler->noteFrameworkDevices(); });
  action("flushRecords", [](Handle& self) { self.sampler->scheduler().flushRecords(); });
  action("readHost", [](Handle& self) { self.sampler->scheduler().host().readHostNow(); });
  action("readHeap", [](Handle& self) {
    if (self.heap) self.heap->readNow();
  });
  action("stop", [](Handle& self) { self.stop(); });
  method("attach", attach);
  method("publishHeapTo", publishHeapTo);
  method("traceHeap", traceHeap);
  method("takeSurvivors", takeSurvivors);
  method("refresh", refresh);
  method("timeline", timeline);
  method("state", state);
  method("processes", processes);
  return object;
}

// The names of the channels and figures, in the order that the addon was compiled with.
Napi::Value layout(const Napi::CallbackInfo& info) {
  const auto namesOf = [&](const auto& specs) {
    std::vector<std::string> names;
    for (const auto& spec : specs) names.emplace_back(spec.name);
    return toArray(info.Env(), names, [](const std::string& name) { return name; });
  };
  auto object = Napi::Object::New(info.Env());
  object["hostChannels"] = namesOf(kHostChannelSpecs);
  object["gpuChannels"] = namesOf(kGpuChannelSpecs);
  object["hostFigures"] = namesOf(kHostFigureSpecs);
  object["gpuFigures"] = namesOf(kGpuFigureSpecs);
  object["gradeLetters"] = kGradeLetters;
  object["exchangeLength"] = static_cast<double>(kExchangeLength);
  return object;
}

}  // namespace

void exportSampler(Napi::Object exports) {
  define(exports, "createSampler", createSampler);
  define(exports, "observeSampler", observeSampler);
  define(exports, "layout", layout);
  define(exports, "countAsProfilerThread", [](const Napi::CallbackInfo&) { countAsProfilerThread(); });
  define(exports, "now",
         [](const Napi::CallbackInfo& info) { return Napi::Number::New(info.Env(), monotonicSeconds()); });
}

}  // namespace tensorglass
