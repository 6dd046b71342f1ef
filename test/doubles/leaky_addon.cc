// A Node addon whose `take(bytes, keeps)` writes to that much native memory, and frees it unless told to keep it.
#include <node_api.h>

#include <cstdlib>
#include <cstring>

namespace {

char* volatile lastBlock = nullptr;

napi_value take(napi_env env, napi_callback_info info) {
  napi_value arguments[2];
  size_t count = 2;
  uint32_t bytes = 0;
  bool keeps = false;
  napi_get_cb_info(env, info, &count, arguments, nullptr, nullptr);
  napi_get_value_uint32(env, arguments[0], &bytes);
  napi_get_value_bool(env, arguments[1], &keeps);
  lastBlock = static_cast<char*>(std::malloc(bytes));
  std::memset(lastBlock, 1, bytes);
  if (!keeps) std::free(lastBlock);
  return nullptr;
}

}  // namespace

NAPI_MODULE_INIT() {
  napi_value function = nullptr;
  napi_create_function(env, "take", NAPI_AUTO_LENGTH, take, nullptr, &function);
  napi_set_named_property(env, exports, "take", function);
  return exports;
}
