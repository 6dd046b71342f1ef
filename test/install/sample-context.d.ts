// What the manual's samples take for granted.
declare const tf: typeof import("@tensorflow/tfjs");
declare const model: import("@tensorflow/tfjs").LayersModel;
declare const optimizer: import("@tensorflow/tfjs").Optimizer;
declare const xs: import("@tensorflow/tfjs").Tensor;
declare const ys: import("@tensorflow/tfjs").Tensor;
declare const batches: { xs: typeof xs; ys: typeof ys; sources: string[] }[];
declare const profiler: import("tensorglass").GpuProfiler;
declare const cluster: import("tensorglass").Cluster;
declare function load(batch: (typeof batches)[number]): void;
declare function train(batch?: (typeof batches)[number]): Promise<number>;
declare module "onnxruntime-node";
