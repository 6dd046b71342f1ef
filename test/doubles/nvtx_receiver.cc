// A tool for NVTX_INJECTION64_PATH, by NVIDIA's header. It prints each range's start and end.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cinttypes>
#include <cstdio>

namespace {

nvtxRangeId_t lastRange = uint64_t{1} << 60;

nvtxRangeId_t start(const char* name) {
  std::printf("start %" PRIu64 " %s\n", ++lastRange, name);
  (void)std::fflush(stdout);
  return lastRange;
}

void end(nvtxRangeId_t range) {
  std::printf("end %" PRIu64 "\n", range);
  (void)std::fflush(stdout);
}

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t getTable) {
  const auto* version = static_cast<const NvtxExportTableVersionInfo*>(getTable(NVTX_ETID_VERSIONINFO));
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(getTable(NVTX_ETID_CALLBACKS));
  if (version->struct_size < sizeof *version || version->version != NVTX_VERSION) return 0;
  version->SetInjectionNvtxVersion(NVTX_VERSION);
  // A real tool fills every slot of every module.
  const unsigned sizes[] = {NVTX_CBID_CORE_SIZE,   NVTX_CBID_CUDA_SIZE,  NVTX_CBID_OPENCL_SIZE,
                            NVTX_CBID_CUDART_SIZE, NVTX_CBID_CORE2_SIZE, NVTX_CBID_SYNC_SIZE};
  NvtxFunctionTable table = nullptr;
  for (int module = NVTX_CB_MODULE_SYNC; module >= NVTX_CB_MODULE_CORE; --module) {
    unsigned size = 0;
    if (!callbacks->GetModuleFunctionTable(static_cast<NvtxCallbackModule>(module), &table, &size)) return 0;
    if (size != sizes[module - 1]) return 0;
    for (unsigned slot = 1; slot < size; ++slot) *table[slot] = nullptr;
  }
  *table[NVTX_CBID_CORE_RangeStartA] = reinterpret_cast<NvtxFunctionPointer>(start);
  *table[NVTX_CBID_CORE_RangeEnd] = reinterpret_cast<NvtxFunctionPointer>(end);
  return 1;
}
