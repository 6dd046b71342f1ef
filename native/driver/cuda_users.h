// Finds the libraries of this process that use CUDA beside TensorFlow. A wait for the whole context ruins a graph that
// any thread is capturing, and the driver cannot be asked whether one is.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tensorglass {

struct CudaUsers {
  std::vector<std::string> files;
  std::string capturing;  // the file of one that captures graphs, or empty
};

// Reads the files of the libraries that were loaded since the last call, so it is not for the job's thread.
CudaUsers findCudaUsers();
// For the job's thread. Where a library has been loaded since the last search, it starts one and gives nothing.
std::optional<CudaUsers> currentCudaUsers();
// What the last search found.
CudaUsers knownCudaUsers();

}  // namespace tensorglass
