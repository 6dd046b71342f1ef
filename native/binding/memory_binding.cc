// References that keep nothing alive.
#include "binding/binding.h"

namespace tensorglass {
namespace {

// A WeakRef keeps its target until the running task ends, which in a loop that never yields is never.
Napi::Value watchLife(const Napi::CallbackInfo& info) {
  const auto reference = std::make_shared<Napi::ObjectReference>(Napi::Weak(info[0].As<Napi::Object>()));
  return Napi::Function::New(info.Env(), [reference](const Napi::CallbackInfo& call) {
    return Napi::Boolean::New(call.Env(), !reference->Value().IsEmpty());
  });
}

}  // namespace

void exportMemory(Napi::Object exports) { define(exports, "watchLife", watchLife); }

}  // namespace tensorglass
