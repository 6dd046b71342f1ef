import { cpSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../scripts/steps.mjs";
import { runNode, scratchDir } from "./process.js";

export const cliFile = join(root, "dist/cli.js");
export const cli = (args, options) => runNode([cliFile, ...args], options);

export async function reportOf(run) {
  const { stdout, stderr, code } = await cli(["report", run, "--json"]);
  if (code !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}

export function copyOfFixture() {
  const folder = scratchDir();
  cpSync(join(root, "test/fixtures/format-1"), folder, { recursive: true });
  return folder;
}

export const HOSTILE_NAMES = ["</script><img src=x onerror=alert(1)>", '=1+1,"x"', "\x1b[2J\x9b31m\nred"];
