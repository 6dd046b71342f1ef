// control.node: lets a test in the same process send commands to the doubles.
#include <node_api.h>

#include "machine.h"

namespace {

napi_value command(napi_env env, napi_callback_info info) {
  napi_value script, answer = nullptr;
  size_t count = 1;
  char text[4096] = {};
  napi_get_cb_info(env, info, &count, &script, nullptr, nullptr);
  napi_get_value_string_utf8(env, script, text, sizeof text, nullptr);
  try {
    napi_create_double(env, doubles::command(text), &answer);
  } catch (const std::exception& error) {
    napi_throw_error(env, nullptr, (std::string(text) + ": " + error.what()).c_str());
  }
  return answer;
}

}  // namespace

NAPI_MODULE_INIT() {
  napi_value function;
  napi_create_function(env, "command", NAPI_AUTO_LENGTH, command, nullptr, &function);
  napi_set_named_property(env, exports, "command", function);
  return exports;
}
