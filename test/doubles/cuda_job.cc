// cuda_job.node: an addon that launches work on the double of libcupti, and steers it.
#include <node_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "doubles/cupti.h"

namespace {

napi_value command(napi_env env, napi_callback_info info) {
  napi_value script = nullptr, answer = nullptr;
  size_t count = 1, length = 0;
  napi_get_cb_info(env, info, &count, &script, nullptr, nullptr);
  napi_get_value_string_utf8(env, script, nullptr, 0, &length);
  std::string text(length, '\0');
  napi_get_value_string_utf8(env, script, text.data(), length + 1, nullptr);
  if (text == "fork") {
    const pid_t child = fork();
    if (child == 0) _exit(static_cast<int>(doubles::cuptiCommand("launch 1 cuLaunchKernel")));
    int status = -1;
    waitpid(child, &status, 0);
    napi_create_double(env, status, &answer);
  } else {
    napi_create_double(env, doubles::cuptiCommand(text), &answer);
  }
  return answer;
}

}  // namespace

NAPI_MODULE_INIT() {
  napi_value function = nullptr;
  napi_create_function(env, "command", NAPI_AUTO_LENGTH, command, nullptr, &function);
  napi_set_named_property(env, exports, "command", function);
  return exports;
}
