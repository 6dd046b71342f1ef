// Builds the hardware check's two native helpers.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { findProgram, root, run } from "../steps.mjs";

const out = join(root, "out/verify");
const source = (name) => join(root, "scripts/verify", name);

const nvcc = findProgram("nvcc");

export const hasNvcc = () => nvcc !== undefined;

export function compileWorkload(architecture = "native") {
  mkdirSync(out, { recursive: true });
  const flags = ["-shared", "-Xcompiler", "-fPIC", `-arch=${architecture}`, "-ldl"];
  const headers = join(root, "node_modules/node-api-headers/include");
  run(nvcc, [...flags, "-I", headers, source("workload.cu"), "-o", join(out, "workload.node")]);
  return join(out, "workload.node");
}

export function compileProbe() {
  mkdirSync(out, { recursive: true });
  const driver = ["nvml_gateway", "call_watch"].map((name) => join(root, `native/driver/${name}.cc`));
  const flags = ["-std=c++17", "-O2", "-I", join(root, "native"), "-o", join(out, "sensor_probe")];
  run("c++", [...flags, source("sensor_probe.cc"), ...driver, "-pthread", "-ldl"]);
  return join(out, "sensor_probe");
}
