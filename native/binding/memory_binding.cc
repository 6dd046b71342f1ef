// A file as memory, and references that keep nothing alive.
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include <algorithm>

#include "binding/binding.h"

namespace tensorglass {
namespace {

// Where a file system copies on write or lies across a network, a write to mapped memory can stall, or raise SIGBUS.
bool overwritesInPlace(int file) {
  constexpr long kSafe[] = {EXT4_SUPER_MAGIC, TMPFS_MAGIC, /*XFS*/ 0x58465342, /*overlay*/ 0x794c7630};
  struct statfs system{};
  return fstatfs(file, &system) == 0 && std::count(std::begin(kSafe), std::end(kSafe), system.f_type) > 0;
}

Napi::Value mapFile(const Napi::CallbackInfo& info) {
  const int file = static_cast<int>(numberAt(info, 0));
  const auto size = static_cast<size_t>(numberAt(info, 1));
  if (!overwritesInPlace(file) || fallocate(file, 0, 0, static_cast<off_t>(size)) != 0) return info.Env().Null();
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return info.Env().Null();
  return Napi::ArrayBuffer::New(info.Env(), memory, size, [size](Napi::Env, void* data) { munmap(data, size); });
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
  define(exports, "mapFile", mapFile);
  define(exports, "watchLife", watchLife);
}

}  // namespace tensorglass
