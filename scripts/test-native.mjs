// Builds the native tests with cmake-js and runs them under ASan with UBSan, then under TSan.
import { existsSync } from "node:fs";
import { machine } from "node:os";
import { join } from "node:path";
import { cuptiHeaders, hasCuptiDouble } from "../test/doubles/build.mjs";
import { root, run, tool, toolsDir } from "./steps.mjs";

process.chdir(root);

const headers = [join(toolsDir, "headers/include"), "/usr/include"].find((at) =>
  existsSync(join(at, "doctest/doctest.h")),
);
if (!headers || !hasCuptiDouble) {
  console.error("Skipped: the native tests need doctest and cupti.h. Run scripts/install-test-tools.sh.");
  process.exit(process.env.CI === "true" ? 1 : 0);
}

for (const [name, sanitizers] of Object.entries({ asan: "address,undefined", tsan: "thread" })) {
  console.error(`Native tests under ${sanitizers}…`);
  const out = join(root, "out", name);
  const settings = [`--CDSANITIZE=${sanitizers}`, `--CDTEST_HEADERS=${headers}`, `--CDCUPTI_HEADERS=${cuptiHeaders}`];
  tool("cmake-js", ["compile", "--out", out, "--config", "Debug", "--parallel", "2", ...settings], { quiet: true });
  // Sanitizers of GCC 12 and older cannot cope with the address randomisation of new kernels.
  run("setarch", [machine(), "-R", join(out, "native_tests")], {
    env: { ...process.env, LD_LIBRARY_PATH: `${out}:${out}/Debug` },
  });
}
