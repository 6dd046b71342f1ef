#include <signal.h>
#include <unistd.h>

#include "binding/binding.h"
#include "launch/relay.h"
#include "launch/signals.h"
#include "launch/watcher.h"

namespace tensorglass {
namespace {

template <class Convert>
auto toVector(Napi::Value value, Convert convert) {
  const auto array = value.As<Napi::Array>();
  std::vector<decltype(convert(value))> items;
  items.reserve(array.Length());
  for (uint32_t i = 0; i < array.Length(); ++i) items.push_back(convert(array.Get(i)));
  return items;
}

Program toProgram(Napi::Value value) {
  const auto object = value.As<Napi::Object>();
  const auto bytes = [](Napi::Value item) {
    const auto buffer = item.As<Napi::Buffer<char>>();
    return std::string(buffer.Data(), buffer.Length());
  };
  const auto mask = [&](const char* name) {
    return std::stoull(object.Get(name).As<Napi::String>().Utf8Value(), nullptr, 16);
  };
  return {toVector(object.Get("arguments"), bytes),
          toVector(object.Get("environment"), bytes),
          toVector(object.Get("descriptors"), [](Napi::Value item) { return item.As<Napi::Number>().Int32Value(); }),
          mask("ignoredSignals"),
          mask("blockedSignals"),
          static_cast<rlim_t>(object.Get("openFilesLimit").As<Napi::Number>().Int64Value())};
}

Napi::Number toNumber(const Napi::CallbackInfo& call, int value) { return Napi::Number::New(call.Env(), value); }

class Following : public Napi::AsyncWorker {
 public:
  Following(Napi::Env env, std::shared_ptr<Watcher> watcher)
      : AsyncWorker(env), result(env), watcher_(std::move(watcher)) {}

  const Napi::Promise::Deferred result;

 private:
  void Execute() override { status_ = watcher_->follow(); }
  void OnOK() override { result.Resolve(Napi::Number::New(Env(), status_)); }

  const std::shared_ptr<Watcher> watcher_;
  int status_ = 0;
};

Napi::Value createRelay(const Napi::CallbackInfo& info) {
  const auto relay = std::make_shared<Relay>();
  auto object = Napi::Object::New(info.Env());
  object["watchersChannel"] = relay->watchersChannel();
  define(object, "run", [relay](const Napi::CallbackInfo& call) {
    return toNumber(call, relay->run(toProgram(call[0]), toProgram(call[1])));
  });
  define(object, "become", [](const Napi::CallbackInfo& call) { return toNumber(call, become(toProgram(call[0]))); });
  return object;
}

Napi::Value createWatcher(const Napi::CallbackInfo& info) {
  const auto watcher = std::make_shared<Watcher>(static_cast<int>(numberAt(info, 0)), takeOverSignals(),
                                                 static_cast<pid_t>(numberAt(info, 1)));
  auto object = Napi::Object::New(info.Env());
  object["firstRealTimeSignal"] = SIGRTMIN;
  define(object, "startJob",
         [watcher](const Napi::CallbackInfo& call) { return toNumber(call, watcher->startJob(toProgram(call[0]))); });
  define(object, "follow", [watcher](const Napi::CallbackInfo& call) {
    auto* following = new Following(call.Env(), watcher);  // deletes itself
    following->Queue();
    return following->result.Promise();
  });
  define(object, "exit", [](const Napi::CallbackInfo& call) { _exit(static_cast<int>(numberAt(call, 0))); });
  return object;
}

}  // namespace

void exportLaunch(Napi::Object exports) {
  define(exports, "holdSignals", [](const Napi::CallbackInfo&) { close(takeOverSignals()); });
  define(exports, "createRelay", createRelay);
  define(exports, "createWatcher", createWatcher);
}

}  // namespace tensorglass
