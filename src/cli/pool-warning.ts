export const POOL_WARNING =
  "With TF_GPU_ALLOCATOR=cuda_malloc_async, TensorFlow 2.9 aborts on tf.node.loadSavedModel, on tfjs in a second thread, and on a card without memory pools. Peaks are exact without it.";
