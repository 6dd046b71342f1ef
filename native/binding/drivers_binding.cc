#include "binding/binding.h"
#include "driver/cuda_users.h"
#include "driver/drivers.h"

namespace tensorglass {
namespace {

template <class Identified>
Napi::Object identityOf(Napi::Env env, const Identified& device) {
  auto object = Napi::Object::New(env);
  object["uuid"] = device.uuid;
  object["name"] = device.name;
  object["totalBytes"] = device.totalBytes.fault ? env.Null() : Napi::Number::New(env, device.totalBytes.value);
  return object;
}

Napi::Object cardToJs(Napi::Env env, const Card& card) {
  auto object = identityOf(env, card);
  object["index"] = card.index;
  object["pciBusId"] = card.pciBusId;
  object["fault"] = toJs(env, card.fault);
  object["instances"] = toArray(env, card.instances, [&](const MigInstance& instance) {
    auto item = identityOf(env, instance);
    item["gpuInstance"] = instance.gpuInstance;
    item["computeInstance"] = instance.computeInstance;
    return item;
  });
  return object;
}

Napi::Value inventory(const Napi::CallbackInfo& info) {
  const Napi::Env env = info.Env();
  const Drivers* drivers = openDrivers(numberAt(info, 0), info[1].ToBoolean());
  if (!drivers) return env.Null();
  auto object = Napi::Object::New(env);
  object["driverVersion"] = drivers->version;
  object["nvmlLoadError"] = drivers->nvml.loadError();
  object["nvmlFault"] = toJs(env, drivers->cards.fault);
  object["cards"] = toArray(env, drivers->cards.value, [&](const Card& card) { return cardToJs(env, card); });
  object["cudaLoadError"] = drivers->cuda.loadError();
  const bool isCudaOpen = drivers->isCudaOpen;
  const auto cudaDevices = isCudaOpen ? drivers->cudaDevices : Result<std::vector<CudaDevice>>{};
  object["isCudaOpen"] = isCudaOpen;
  object["cudaFault"] = toJs(env, cudaDevices.fault);
  object["cudaUuids"] = toArray(env, cudaDevices.value, [](const CudaDevice& device) { return device.uuid; });
  return object;
}

Napi::Value pendingCall(const Napi::CallbackInfo& info) {
  const PendingCall call = CallWatch::oldest();
  if (!call.name) return info.Env().Null();
  auto object = Napi::Object::New(info.Env());
  object["call"] = call.name;
  object["seconds"] = call.seconds;
  return object;
}

}  // namespace

Napi::Value toJs(Napi::Env env, Fault fault) {
  if (!fault) return env.Null();
  auto object = Napi::Object::New(env);
  object["call"] = fault.call;
  object["code"] = fault.code;
  return object;
}

void exportDrivers(Napi::Object exports) {
  define(exports, "inventory", inventory);
  define(exports, "pendingCall", pendingCall);
  define(exports, "cudaLibraries", [](const Napi::CallbackInfo& info) -> Napi::Value {
    const auto users = currentCudaUsers();
    if (!users) return info.Env().Null();
    return toArray(info.Env(), users->files, [](const std::string& file) { return file; });
  });
  define(exports, "capturingLibrary",
         [](const Napi::CallbackInfo& info) { return Napi::String::New(info.Env(), knownCudaUsers().capturing); });
}

}  // namespace tensorglass
