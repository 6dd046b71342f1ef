// Builds the driver doubles into out/doubles, one folder for each kind of machine.
import { copyFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { isStale, nodeHeaders, nvidiaHeaders, root, run, toolsDir } from "../../scripts/steps.mjs";

export const doublesDir = join(root, "out/doubles");
export const controlFile = join(doublesDir, "control.node");
export const tensorFlowJobFile = join(doublesDir, "tensorflow_job.node");
export const leakyAddon = join(doublesDir, "leaky_addon.node");
export const cuptiDouble = join(doublesDir, "cupti/libcupti.so.13");
export const cudaJobFile = join(doublesDir, "cuda_job.node");
export const graphJobFile = join(doublesDir, "graph_job.node");
export const graphlessJobFile = join(doublesDir, "graphless_job.node");
export const nvtxReceiver = join(doublesDir, "nvtx_receiver.so");

export const cuptiFolders = { 12: join(toolsDir, "cupti12"), 13: join(toolsDir, "cupti13") };
export const cuptiHeaders = join(cuptiFolders[13], "targets/x86_64-linux/include");
export const hasCuptiDouble = existsSync(join(cuptiHeaders, "cupti.h"));

const cudaTensorFlow = join(toolsDir, "tensorflow-cuda/lib/libtensorflow_framework.so.2");
export const hasCudaTensorFlow = existsSync(cudaTensorFlow);

/** For a child process. `drivers` is "current", "old" or "nvml-only"; machine.cc has the commands for `setup`. */
export function doubleEnv(setup = "", drivers = "current") {
  return { LD_LIBRARY_PATH: join(doublesDir, drivers), GPU_DOUBLE: setup };
}

export function buildDoubles() {
  const sources = join(root, "test/doubles");
  const tools = [nvidiaHeaders, hasCuptiDouble && cuptiHeaders, hasCudaTensorFlow && cudaTensorFlow].filter(Boolean);
  if (!isStale(controlFile, [sources, join(root, "native/driver"), ...tools])) return;
  console.error(`Compiling the driver doubles against ${nvidiaHeaders ? "NVIDIA's" : "the project's"} headers…`);
  for (const folder of ["current", "old", "nvml-only", "cupti"])
    mkdirSync(join(doublesDir, folder), { recursive: true });

  const headers = nvidiaHeaders ? ["-DREAL_HEADERS", "-isystem", nvidiaHeaders] : ["-I", join(root, "native")];
  const compile = (source, output, ...flags) =>
    run(process.env.CXX ?? "c++", [
      ...["-std=c++17", "-O1", "-shared", "-fPIC", "-pthread", "-Wl,-z,nodelete", ...headers],
      ...[join(sources, source), "-o", join(doublesDir, output), ...flags],
    ]);
  const machine = [`-L${doublesDir}`, "-lmachine", `-Wl,-rpath,${doublesDir}`];
  compile("machine.cc", "libmachine.so");
  compile("nvml.cc", "current/libnvidia-ml.so.1", ...machine);
  compile("cuda.cc", "current/libcuda.so.1", ...machine);
  compile("nvml.cc", "old/libnvidia-ml.so.1", "-DOLD_DRIVER", ...machine);
  compile("cuda.cc", "old/libcuda.so.1", "-DOLD_DRIVER", ...machine);
  copyFileSync(join(doublesDir, "current/libnvidia-ml.so.1"), join(doublesDir, "nvml-only/libnvidia-ml.so.1"));
  const napi = ["-I", nodeHeaders, "-I", join(root, "node_modules/node-api-headers/include")];
  if (hasCudaTensorFlow) {
    const link = ["-Wl,-soname,libtensorflow.so.2", `-Wl,--disable-new-dtags,-rpath,${dirname(cudaTensorFlow)}`];
    compile("tensorflow_job.cc", "tensorflow_job.node", ...napi, cudaTensorFlow, ...link);
  }
  if (hasCuptiDouble) {
    const own = ["-O2", "-I", join(root, "test")];
    compile("cupti.cc", "cupti/libcupti.so.13", ...own, "-I", cuptiHeaders, "-ldl");
    compile("cuda_job.cc", "cuda_job.node", ...own, ...napi, cuptiDouble);
    compile("nvtx_receiver.cc", "nvtx_receiver.so");
  }
  const cuda = [`-L${join(doublesDir, "current")}`, "-l:libcuda.so.1"];
  compile("graph_job.cc", "graph_job.node", ...napi, ...cuda);
  compile("graph_job.cc", "graphless_job.node", "-DNO_GRAPHS", ...napi, ...cuda);
  compile("leaky_addon.cc", "leaky_addon.node", ...napi);
  compile("control.cc", "control.node", ...napi, ...machine);
}
