#include "binding/binding.h"

namespace {

Napi::Object initialize(Napi::Env, Napi::Object exports) {
  tensorglass::exportDrivers(exports);
  tensorglass::exportKernels(exports);
  tensorglass::exportLaunch(exports);
  tensorglass::exportMemory(exports);
  tensorglass::exportRecord(exports);
  tensorglass::exportSampler(exports);
  tensorglass::exportSockets(exports);
  tensorglass::exportStacks(exports);
  tensorglass::exportStats(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(tensorglass, initialize)
