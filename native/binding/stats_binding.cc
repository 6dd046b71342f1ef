#include <cstring>

#include "binding/binding.h"
#include "stats/reduce.h"

namespace tensorglass {
namespace {

// reduce(values, out): fills `out` with the fields of Moments. False for a kind of array it does not know.
Napi::Value reduce(const Napi::CallbackInfo& info) {
  auto type = napi_int8_array;
  size_t count = 0;
  void* data = nullptr;
  auto out = info[1].As<Napi::Float64Array>();
  const bool isArray = napi_get_typedarray_info(info.Env(), info[0], &type, &count, &data, nullptr, nullptr) == napi_ok;
  if (!isArray || out.ByteLength() != sizeof(Moments)) return Napi::Boolean::New(info.Env(), false);

  Moments moments;
  switch (type) {
    case napi_float32_array: reduceFloats(static_cast<float*>(data), count, moments); break;
    case napi_float64_array: reducePortable(static_cast<double*>(data), count, moments); break;
    case napi_int32_array: reducePortable(static_cast<int32_t*>(data), count, moments); break;
    case napi_uint8_array: reducePortable(static_cast<uint8_t*>(data), count, moments); break;
    default: return Napi::Boolean::New(info.Env(), false);
  }
  std::memcpy(out.Data(), &moments, sizeof moments);
  return Napi::Boolean::New(info.Env(), true);
}

}  // namespace

void exportStats(Napi::Object exports) { define(exports, "reduce", reduce); }

}  // namespace tensorglass
