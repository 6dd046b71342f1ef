// A Node addon of a job's own. `take(bytes, keeps)` writes to that much native memory, and frees it unless told to keep
// it. `spin(ms)` computes for that long. `poll(ms)` waits, and tells whether no signal cut the wait short.
#include <node_api.h>
#include <poll.h>

#include <chrono>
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

double firstNumber(napi_env env, napi_callback_info info) {
  napi_value argument = nullptr;
  size_t count = 1;
  double number = 0;
  napi_get_cb_info(env, info, &count, &argument, nullptr, nullptr);
  napi_get_value_double(env, argument, &number);
  return number;
}

napi_value spin(napi_env env, napi_callback_info info) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double, std::milli>(firstNumber(env, info));
  while (std::chrono::steady_clock::now() < end) continue;
  return nullptr;
}

napi_value waitInPoll(napi_env env, napi_callback_info info) {
  napi_value isWhole = nullptr;
  napi_get_boolean(env, poll(nullptr, 0, static_cast<int>(firstNumber(env, info))) == 0, &isWhole);
  return isWhole;
}

}  // namespace

NAPI_MODULE_INIT() {
  const auto define = [&](const char* name, napi_callback body) {
    napi_value function = nullptr;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, body, nullptr, &function);
    napi_set_named_property(env, exports, name, function);
  };
  define("take", take);
  define("spin", spin);
  define("poll", waitInPoll);
  return exports;
}
