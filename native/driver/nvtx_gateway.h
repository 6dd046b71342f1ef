// Sends ranges to the tool, such as Nsight, that NVTX_INJECTION64_PATH names. NVTX has no library: each program hands
// the tool a table of function slots to fill. test/doubles/nvtx_receiver.cc does that by NVIDIA's header.
#pragma once

#include <cstdint>

namespace tensorglass {

// The first call loads the tool.
bool hasNvtxTool();
// Unlike push and pop, these ranges may overlap.
uint64_t startNvtxRange(const char* name);
void endNvtxRange(uint64_t range);

}  // namespace tensorglass
