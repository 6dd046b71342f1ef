// Calls a JS function on its own thread when a deadline has passed, even while that thread runs a loop that never
// yields.
#include <cmath>
#include <mutex>

#include "base/threads.h"
#include "binding/binding.h"
#include "driver/v8_gateway.h"

namespace tensorglass {
namespace {

constexpr double kLongestSleepSeconds = 3600;

class Alarm : public std::enable_shared_from_this<Alarm> {
 public:
  Alarm(Isolate isolate, Napi::Function callback) : isolate_(isolate), env_(callback.Env()) {
    napi_create_reference(env_, callback, 1, &callback_);
    napi_add_env_cleanup_hook(env_, stopWithEnvironment, this);
  }

  void set(double seconds) {
    due_ = monotonicSeconds() + seconds;
    changed_.raise();
  }

  // On the JS thread.
  void stop() {
    const std::lock_guard lock(mutex_);
    if (!isolate_) return;
    isolate_ = {};
    napi_delete_reference(env_, callback_);
    napi_remove_env_cleanup_hook(env_, stopWithEnvironment, this);
    changed_.raise();
  }

  void run() {
    for (;;) {
      const uint32_t seen = changed_.count();
      {
        const std::lock_guard lock(mutex_);
        if (!isolate_) return;
        if (monotonicSeconds() >= due_) {
          due_ = INFINITY;
          isolate_.interrupt(ring, new std::shared_ptr<Alarm>(shared_from_this()));
        }
      }
      changed_.waitUntil(seen, std::min(due_.load(), monotonicSeconds() + kLongestSleepSeconds));
    }
  }

 private:
  static void stopWithEnvironment(void* alarm) { static_cast<Alarm*>(alarm)->stop(); }

  static void ring(void* /*isolate*/, void* data) {
    const std::unique_ptr<std::shared_ptr<Alarm>> held(static_cast<std::shared_ptr<Alarm>*>(data));
    const Alarm& alarm = **held;
    // An alarm that was set anew while the interrupt waited has been answered.
    if (!alarm.isolate_ || alarm.due_ != INFINITY) return;
    napi_handle_scope scope = nullptr;
    if (napi_open_handle_scope(alarm.env_, &scope) != napi_ok) return;
    napi_value callback = nullptr, ignored = nullptr;
    napi_get_reference_value(alarm.env_, alarm.callback_, &callback);
    // A plain call runs none of the job's queued tasks, and what it throws must not reach the interrupted code.
    if (napi_call_function(alarm.env_, callback, callback, 0, nullptr, &ignored) != napi_ok) {
      napi_get_and_clear_last_exception(alarm.env_, &ignored);
    }
    napi_close_handle_scope(alarm.env_, scope);
  }

  std::mutex mutex_;
  Isolate isolate_;  // none once stopped; written by the JS thread, with the mutex held
  napi_env env_;
  napi_ref callback_ = nullptr;
  std::atomic<double> due_{INFINITY};
  Signal changed_;
};

Napi::Value createAlarm(const Napi::CallbackInfo& info) {
  const Isolate isolate = Isolate::current();
  if (!isolate) return info.Env().Null();
  const auto alarm = std::make_shared<Alarm>(isolate, info[0].As<Napi::Function>());
  if (!startThread("tg-alarm", [alarm] { alarm->run(); })) {
    alarm->stop();
    return info.Env().Null();
  }
  auto object = Napi::Object::New(info.Env());
  define(object, "set", [alarm](const Napi::CallbackInfo& call) { alarm->set(numberAt(call, 0)); });
  define(object, "stop", [alarm](const Napi::CallbackInfo&) { alarm->stop(); });
  return object;
}

}  // namespace

void exportInterrupt(Napi::Object exports) { define(exports, "createAlarm", createAlarm); }

}  // namespace tensorglass
