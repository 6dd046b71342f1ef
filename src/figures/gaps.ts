// Why a channel has no value, where a live profiler and a stored run must say the same.

/** Why there are no tensors or kernels. */
export const NO_FRAMEWORK = "TensorFlow.js is not loaded in this process.";
export const POOL_UNUSED = "CUDA's memory pool is not in use.";
export const NO_ALLOCATOR = "Only the allocator of tfjs-node can be read, and this process has not started it.";
