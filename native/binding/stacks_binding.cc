#include <dlfcn.h>

#include "binding/binding.h"
#include "v8/heap_tracer.h"
#include "v8/stack_sampler.h"

namespace tensorglass {
namespace {

constexpr size_t kMaxTextBytes = 1000;

std::vector<std::string> textsOf(Napi::Value value) {
  const auto array = value.As<Napi::Array>();
  std::vector<std::string> texts;
  texts.reserve(array.Length());
  for (uint32_t i = 0; i < array.Length(); ++i) texts.push_back(array.Get(i).As<Napi::String>());
  return texts;
}

// libuv's count of idle time includes a wait that is under way, and may be read from any thread.
std::function<bool()> idleCheckOf(Napi::Env env) {
  const auto idleNanos = reinterpret_cast<uint64_t (*)(uv_loop_s*)>(dlsym(RTLD_DEFAULT, "uv_metrics_idle_time"));
  uv_loop_s* loop = nullptr;
  if (!idleNanos || napi_get_uv_event_loop(env, &loop) != napi_ok) return nullptr;
  return [idleNanos, loop] {
    const uint64_t before = idleNanos(loop);
    // Some clocks count in steps longer than these calls take.
    for (const double start = monotonicSeconds(); monotonicSeconds() == start;) continue;
    return idleNanos(loop) != before;
  };
}

// Stops the sampler before its thread's isolate and event loop go, whichever way that thread ends.
class SamplerOwner {
 public:
  SamplerOwner(napi_env env, std::shared_ptr<StackSampler> started) : sampler(std::move(started)), env_(env) {
    napi_add_env_cleanup_hook(env_, stopWithEnvironment, this);
  }
  ~SamplerOwner() { stop(); }
  SamplerOwner(const SamplerOwner&) = delete;
  SamplerOwner& operator=(const SamplerOwner&) = delete;

  void stop() {
    if (std::exchange(isStopped_, true)) return;
    napi_remove_env_cleanup_hook(env_, stopWithEnvironment, this);
    napi_handle_scope scope = nullptr;
    napi_open_handle_scope(env_, &scope);
    sampler->stop();
    napi_close_handle_scope(env_, scope);
  }

  const std::shared_ptr<StackSampler> sampler;

 private:
  static void stopWithEnvironment(void* self) { static_cast<SamplerOwner*>(self)->stop(); }

  napi_env env_;
  bool isStopped_ = false;
};

// Shared by the functions of one sink object.
struct SinkHandle {
  std::shared_ptr<SamplerOwner> owner;
  Napi::Reference<Napi::Float64Array> cells;
  std::shared_ptr<StackSink> sink;  // null once closed
  SiteId nextSite = kMarks;
  bool isActive = false;

  ~SinkHandle() { setActive(false); }

  void setActive(bool wanted) {
    if (std::exchange(isActive, wanted) == wanted) return;
    if (wanted) return owner->sampler->add(sink);
    owner->sampler->remove(sink);
  }
};

Napi::Value createSink(const std::shared_ptr<SamplerOwner>& owner, const Napi::CallbackInfo& info) {
  auto cells = info[0].As<Napi::Float64Array>();
  if (cells.ByteLength() < sizeof(PlaceCells)) throw Napi::RangeError::New(info.Env(), "too few cells");
  const auto handle = std::make_shared<SinkHandle>();
  handle->owner = owner;
  handle->cells = Napi::Persistent(cells);
  handle->sink = std::make_shared<StackSink>(reinterpret_cast<PlaceCells*>(cells.Data()), writerOf(info[1]));

  auto object = Napi::Object::New(info.Env());
  const auto method = [&](const char* name, std::string (*body)(SinkHandle&, const Napi::CallbackInfo&)) {
    define(object, name, [handle, body](const Napi::CallbackInfo& call) {
      return Napi::String::New(call.Env(), handle->sink ? body(*handle, call) : "");
    });
  };
  const auto action = [&](const char* name, void (*body)(SinkHandle&, const Napi::CallbackInfo&)) {
    define(object, name, [handle, body](const Napi::CallbackInfo& call) {
      if (handle->sink) body(*handle, call);
    });
  };
  action("addPlace", [](SinkHandle& self, const Napi::CallbackInfo& call) {
    std::string path = call[0].As<Napi::String>();
    const auto lock = self.owner->sampler->lock();
    self.sink->addPlace(std::move(path));
  });
  action("movePlace", [](SinkHandle& self, const Napi::CallbackInfo& call) {
    const auto integerAt = [&](size_t index) { return call[index].As<Napi::Number>().Int32Value(); };
    const auto lock = self.owner->sampler->lock();
    self.sink->movePlace(integerAt(0), integerAt(1), numberAt(call, 2));
  });
  action("setActive", [](SinkHandle& self, const Napi::CallbackInfo& call) { self.setActive(call[0].ToBoolean()); });
  action("close", [](SinkHandle& self, const Napi::CallbackInfo&) {
    self.setActive(false);
    self.sink.reset();
    self.cells.Reset();
  });
  method("take", [](SinkHandle& self, const Napi::CallbackInfo&) { return self.owner->sampler->take(*self.sink); });
  method("newSites",
         [](SinkHandle& self, const Napi::CallbackInfo&) { return self.owner->sampler->newSites(self.nextSite); });
  return object;
}

Napi::Value createStackSampler(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const StackSampler::Options options{Isolate::current(), scriptRulesOf(info[0]), numberAt(info, 1),
                                      info[2].ToBoolean(), idleCheckOf(env)};
  if (!options.isolate || !hasStackFunctions() || !options.isLoopIdle) return env.Null();
  const auto sampler = std::make_shared<StackSampler>(options);
  if (!sampler->start()) return env.Null();
  const auto owner = std::make_shared<SamplerOwner>(env, sampler);

  auto object = Napi::Object::New(env);
  define(object, "createSink", [owner](const Napi::CallbackInfo& call) { return createSink(owner, call); });
  define(object, "stop", [owner](const Napi::CallbackInfo&) { owner->stop(); });
  return object;
}

}  // namespace

ScriptRules scriptRulesOf(Napi::Value value) {
  const auto rules = value.As<Napi::Object>();
  const auto readText = [env = static_cast<napi_env>(value.Env())](Local text) {
    char bytes[kMaxTextBytes];
    size_t length = 0;
    if (text) napi_get_value_string_utf8(env, static_cast<napi_value>(text), bytes, sizeof bytes, &length);
    return std::string(bytes, length);
  };
  return {readText, textsOf(rules.Get("own")), textsOf(rules.Get("adapted"))};
}

void exportStacks(Napi::Object exports) {
  define(exports, "createStackSampler", createStackSampler);
  define(exports, "yieldCpuProfiler", [](const Napi::CallbackInfo&) { RunningProfile::yieldToJob(); });
  define(exports, "yieldHeapProfiler", [](const Napi::CallbackInfo&) { HeapTracer::yieldToJob(); });
}

}  // namespace tensorglass
