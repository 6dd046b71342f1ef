// Finds the libraries of this process that use CUDA beside TensorFlow. A wait for the whole context ruins a graph that
// any thread is capturing, and the driver cannot be asked whether one is.
#pragma once

#include <string>

namespace tensorglass {

// Each is the file of such a library, or empty.
struct CudaUsers {
  std::string any;
  std::string capturing;
};

// Reads the files of the libraries that were loaded since the last call, so it is not for the job's thread.
CudaUsers findCudaUsers();
// What the last search found.
CudaUsers knownCudaUsers();

}  // namespace tensorglass
