import { cpSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { root } from "../../scripts/steps.mjs";
import { runNode, scratchDir } from "./process.js";

export const cliFile = join(root, "dist/cli.js");
export const cli = (args, options) => runNode([cliFile, ...args], options);

/** What `report --json` prints. It is worked out here, which spares a process for each run. */
export async function reportOf(run) {
  const { RunModel, buildReport } = createRequire(import.meta.url)("../../dist/report.js");
  return JSON.parse(JSON.stringify(buildReport(new RunModel(run))));
}

export function copyOfFixture() {
  const folder = scratchDir();
  cpSync(join(root, "test/fixtures/format-1"), folder, { recursive: true });
  return folder;
}

export const HOSTILE_NAMES = ["</script><img src=x onerror=alert(1)>", '=1+1,"x"', "\x1b[2J\x9b31m\nred"];
