// graph_job.node: another user of CUDA beside TensorFlow. It captures graphs on a thread of its own, and aborts as
// llama.cpp does when a capture is ruined. With NO_GRAPHS it only starts the driver.
#include <node_api.h>

#include <chrono>
#include <cstdlib>
#include <thread>

extern "C" {
int cuInit(unsigned flags);
int cuStreamBeginCapture_v2(void* stream, int mode);
int cuStreamEndCapture(void* stream, void** graph);
}

NAPI_MODULE_INIT() {
  cuInit(0);
#ifndef NO_GRAPHS
  std::thread([] {
    for (void* graph = nullptr;;) {
      cuStreamBeginCapture_v2(nullptr, 0);
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      if (cuStreamEndCapture(nullptr, &graph) != 0) std::abort();
    }
  }).detach();
#endif
  return exports;
}
