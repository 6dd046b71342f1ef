// Runs clang-format and clang-tidy on the C++ files. With --write, it only formats them.
import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { root, run, toolsDir } from "./steps.mjs";

// The first is generated, and the rest are older than these checks.
const EXEMPT =
  `native/base/catalogue.h native/binding/binding.h native/binding/drivers_binding.cc native/binding/module.cc
  native/binding/stats_binding.cc
  native/driver/call_watch.cc native/driver/call_watch.h native/driver/cuda_abi.h native/driver/cuda_gateway.cc
  native/driver/cuda_gateway.h native/driver/drivers.cc native/driver/drivers.h native/driver/library.h
  native/driver/nvml_abi.h native/driver/nvml_gateway.cc native/driver/nvml_gateway.h native/record/appender.cc
  native/record/appender.h native/record/run_writer.cc native/record/run_writer.h
  native/sampler/device_waiter.cc native/sampler/device_waiter.h
  native/sampler/gauge.h
  native/sampler/timeline.cc native/sampler/timeline.h native/stats/reduce.cc native/stats/reduce.h
  scripts/bench/bare_timer.cc scripts/bench/plain_read.cc scripts/verify/sensor_probe.cc
  test/doubles/control.cc test/doubles/cuda.cc test/doubles/headers.h test/doubles/machine.cc
  test/doubles/machine.h test/doubles/nvml.cc test/native/abi_check.cc test/native/main.cc
  test/native/reduce_test.cc test/native/sampler_test.cc`.split(/\s+/);

process.chdir(root);
const clang = (name) => join(toolsDir, "clang/bin", name);
if (!existsSync(clang("clang-tidy"))) {
  console.error("Skipped: the C++ checks need clang-format and clang-tidy. Run scripts/install-test-tools.sh.");
  process.exit(process.env.CI === "true" ? 1 : 0);
}

const files = ["native", "test/native", "test/doubles", "scripts"]
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
  .filter((file) => /\.(cc|h)$/.test(file) && !EXEMPT.includes(file));

const writes = process.argv.includes("--write");
run(clang("clang-format"), [...(writes ? ["-i"] : ["--dry-run", "--Werror"]), ...files]);
if (writes) process.exit(0);

const systemFolders = [
  "node_modules/node-addon-api",
  "node_modules/node-api-headers/include",
  join(toolsDir, "headers/include"),
  ...["cupti13", "headers"].map((name) => join(toolsDir, name, "targets/x86_64-linux/include")),
];
const flags = [
  ...["-std=c++17", "-Inative", "-Itest", "-DNAPI_VERSION=8", "-DNAPI_CPP_EXCEPTIONS"],
  // GCC 12's std::inplace_merge calls a function that the same library deprecates.
  "-Wno-deprecated-declarations",
  ...systemFolders.flatMap((folder) => ["-isystem", folder]),
];
// A header is checked within the sources that include it.
const headers = files.filter((file) => file.endsWith(".h")).join("|");
const sources = files.filter((file) => file.endsWith(".cc"));

async function checkRemaining() {
  for (let file = sources.pop(); file; file = sources.pop()) {
    try {
      await promisify(execFile)(clang("clang-tidy"), ["--quiet", `--header-filter=${headers}`, file, "--", ...flags]);
    } catch (error) {
      console.error(error.stdout || error.message);
      process.exitCode = 1;
    }
  }
}

await Promise.all(Array.from({ length: availableParallelism() }, checkRemaining));
