// Each part of the addon adds its functions to the module's exports. src/probe/addon types them.
#pragma once

#include <napi.h>

#include "base/fault.h"

namespace tensorglass {

void exportDrivers(Napi::Object exports);
void exportKernels(Napi::Object exports);
void exportLaunch(Napi::Object exports);
void exportMemory(Napi::Object exports);
void exportRecord(Napi::Object exports);
void exportSampler(Napi::Object exports);
void exportSockets(Napi::Object exports);
void exportStacks(Napi::Object exports);
void exportStats(Napi::Object exports);

class RunWriter;
struct ScriptRules;

// From what an appender's `writer()` gave. Null for null, and once the writer's sampler has stopped.
std::shared_ptr<RunWriter> writerOf(Napi::Value value);
ScriptRules scriptRulesOf(Napi::Value value);

// `{ call, code }`, or null for success.
Napi::Value toJs(Napi::Env env, Fault fault);

template <class Item, class Convert>
Napi::Array toArray(Napi::Env env, const std::vector<Item>& items, Convert convert) {
  auto array = Napi::Array::New(env, items.size());
  for (uint32_t i = 0; i < items.size(); ++i) array[i] = convert(items[i]);
  return array;
}

template <class Body>
void define(Napi::Object object, const char* name, Body body) {
  object[name] = Napi::Function::New(object.Env(), std::move(body), name);
}

inline double numberAt(const Napi::CallbackInfo& info, size_t index) {
  return info[index].As<Napi::Number>().DoubleValue();
}

}  // namespace tensorglass
