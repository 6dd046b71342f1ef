// A file as memory, and references that keep nothing alive.
#include "binding/binding.h"
#include "record/mapped_file.h"

namespace tensorglass {
namespace {

Napi::Value fileAsBuffer(const Napi::CallbackInfo& info) {
  const auto size = static_cast<size_t>(numberAt(info, 1));
  void* memory = mapFile(static_cast<int>(numberAt(info, 0)), size);
  if (!memory) return info.Env().Null();
  return Napi::ArrayBuffer::New(info.Env(), memory, size, [size](Napi::Env, void* data) { unmapFile(data, size); });
}

// A WeakRef keeps its target until the running task ends, which in a loop that never yields is never.
Napi::Value watchLife(const Napi::CallbackInfo& info) {
  const auto reference = std::make_shared<Napi::ObjectReference>(Napi::Weak(info[0].As<Napi::Object>()));
  return Napi::Function::New(info.Env(), [reference](const Napi::CallbackInfo& call) {
    return Napi::Boolean::New(call.Env(), !reference->Value().IsEmpty());
  });
}

}  // namespace

void exportMemory(Napi::Object exports) {
  define(exports, "mapFile", fileAsBuffer);
  define(exports, "watchLife", watchLife);
}

}  // namespace tensorglass
