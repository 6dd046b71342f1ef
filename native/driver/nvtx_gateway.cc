#include "driver/nvtx_gateway.h"

#include <cstdlib>

#include "driver/library.h"

namespace tensorglass {
namespace {

using Function = void (*)();

constexpr uint32_t kCallbacksTable = 1, kVersionTable = 3, kNvtxVersion = 3;
constexpr int kCoreModule = 1, kModules = 7;
constexpr size_t kRangeStart = 5, kRangeEnd = 7, kMaxSlots = 16;
// By module: none, core, CUDA, OpenCL, CUDA's runtime, domains, synchronisation.
constexpr unsigned kSlotCounts[kModules] = {0, 16, 9, 15, 7, 16, 7};

Function functions[kModules][kMaxSlots];
Function* slots[kModules][kMaxSlots + 1];

int getModuleTable(int module, Function*** table, unsigned* size) {
  if (module < kCoreModule || module >= kModules) return 0;
  for (size_t slot = 1; slot < kSlotCounts[module]; ++slot) slots[module][slot] = &functions[module][slot];
  if (table) *table = slots[module];
  if (size) *size = kSlotCounts[module];
  return 1;
}

const void* getExportTable(uint32_t id) {
  static const struct {
    size_t size;
    decltype(&getModuleTable) get;
  } callbacks{sizeof callbacks, getModuleTable};
  static const struct {
    size_t size;
    uint32_t version, reserved;
    void (*setToolVersion)(uint32_t);
  } version{sizeof version, kNvtxVersion, 0, [](uint32_t) {}};
  if (id == kCallbacksTable) return &callbacks;
  return id == kVersionTable ? &version : nullptr;
}

__attribute__((no_sanitize("undefined"))) bool loadTool() {
  const char* file = std::getenv("NVTX_INJECTION64_PATH");
  void* tool = file && *file ? Library(file).handle : nullptr;
  void* initialize = tool ? dlsym(tool, "InitializeInjectionNvtx2") : nullptr;
  if (!initialize || reinterpret_cast<int (*)(decltype(&getExportTable))>(initialize)(getExportTable) == 0)
    return false;
  return functions[kCoreModule][kRangeStart] && functions[kCoreModule][kRangeEnd];
}

}  // namespace

bool hasNvtxTool() {
  static const bool isLoaded = loadTool();
  return isLoaded;
}

uint64_t startNvtxRange(const char* name) {
  return hasNvtxTool() ? reinterpret_cast<uint64_t (*)(const char*)>(functions[kCoreModule][kRangeStart])(name) : 0;
}

void endNvtxRange(uint64_t range) {
  if (hasNvtxTool()) reinterpret_cast<void (*)(uint64_t)>(functions[kCoreModule][kRangeEnd])(range);
}

}  // namespace tensorglass
