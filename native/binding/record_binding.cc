#include "binding/binding.h"
#include "record/mapped_file.h"
#include "record/run_writer.h"
#include "sampler/scheduler.h"

namespace tensorglass {
namespace {

using WriterHandle = Napi::External<std::weak_ptr<RunWriter>>;

// Shared by the functions of one appender object. After close() they do nothing.
struct File {
  std::shared_ptr<Appender> appender;
  std::weak_ptr<RunWriter> writer;
  std::shared_ptr<LastState> state;
};

Napi::Value keepState(File& file, const Napi::CallbackInfo& info) {
  const auto list = info[2].As<Napi::Array>();
  std::vector<std::string> names(list.Length());
  for (uint32_t i = 0; i < list.Length(); ++i) names[i] = list.Get(i).As<Napi::String>();
  if (file.appender) file.state = LastState::map(static_cast<int>(numberAt(info, 0)), numberAt(info, 1), names);
  if (!file.state) return info.Env().Null();
  file.appender->copyTo(file.state);
  const std::shared_ptr<double> cells = file.state->cells();
  return Napi::ArrayBuffer::New(info.Env(), cells.get(), kLastStateBytes, [cells](Napi::Env, void*) {});
}

Napi::Value mapAsBuffer(const Napi::CallbackInfo& info) {
  const auto size = static_cast<size_t>(numberAt(info, 1));
  void* memory = mapFile(static_cast<int>(numberAt(info, 0)), size);
  if (!memory) return info.Env().Null();
  return Napi::ArrayBuffer::New(info.Env(), memory, size, [size](Napi::Env, void* mapped) { unmapFile(mapped, size); });
}

Napi::Value createAppender(const Napi::CallbackInfo& info) {
  const auto file = std::make_shared<File>();
  file->appender = std::make_shared<Appender>(static_cast<int>(numberAt(info, 0)), numberAt(info, 1));

  auto object = Napi::Object::New(info.Env());
  const auto method = [&](const char* name, auto body) {
    define(object, name, [file, body](const Napi::CallbackInfo& call) {
      if (!file->appender) return Napi::Number::New(call.Env(), 0);
      const std::shared_ptr<Appender> appender = file->appender;
      body(*file, call);
      return Napi::Number::New(call.Env(), appender->error());
    });
  };
  method("append", [](File& self, const Napi::CallbackInfo& call) {
    if (call[0].IsString()) return self.appender->append(call[0].As<Napi::String>().Utf8Value());
    const auto bytes = call[0].As<Napi::Uint8Array>();
    self.appender->append({reinterpret_cast<const char*>(bytes.Data()), bytes.ByteLength()});
  });
  method("flush", [](File& self, const Napi::CallbackInfo& call) { self.appender->flush(numberAt(call, 0)); });
  method("close", [](File& self, const Napi::CallbackInfo&) {
    self.appender.reset();
    self.state.reset();
  });
  method("follow", [](File& self, const Napi::CallbackInfo& call) {
    if (const auto scheduler = Scheduler::find(static_cast<uint32_t>(numberAt(call, 0)))) {
      const auto writer = std::make_shared<RunWriter>(self.appender, numberAt(call, 1), self.state);
      self.writer = writer;
      if (self.state) scheduler->state().notes.copyTo(self.state->cells());
      scheduler->recordTo(writer);
    }
  });
  method("summarize", [](File& self, const Napi::CallbackInfo& call) {
    if (const auto writer = self.writer.lock()) writer->summarize(call[0].ToBoolean());
  });
  define(object, "keepState", [file](const Napi::CallbackInfo& call) { return keepState(*file, call); });
  define(object, "size", [file](const Napi::CallbackInfo& call) {
    return Napi::Number::New(call.Env(), file->appender ? static_cast<double>(file->appender->size()) : 0);
  });
  define(object, "isDeleted", [file](const Napi::CallbackInfo& call) {
    return Napi::Boolean::New(call.Env(), file->appender && file->appender->isDeleted());
  });
  define(object, "writer", [file](const Napi::CallbackInfo& call) {
    return WriterHandle::New(call.Env(), new std::weak_ptr<RunWriter>(file->writer),
                             [](Napi::Env, std::weak_ptr<RunWriter>* writer) { delete writer; });
  });
  return object;
}

}  // namespace

std::shared_ptr<RunWriter> writerOf(Napi::Value value) {
  return value.IsExternal() ? value.As<WriterHandle>().Data()->lock() : nullptr;
}

void exportRecord(Napi::Object exports) {
  define(exports, "createAppender", createAppender);
  define(exports, "mapFile", mapAsBuffer);
}

}  // namespace tensorglass
