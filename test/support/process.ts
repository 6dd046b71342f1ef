import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deserialize } from "node:v8";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { doubleEnv } from "../doubles/build.mjs";

// The machine's own GPU settings and ranks must not leak into a test.
const cleanEnv = Object.fromEntries(
  Object.entries(process.env).filter(
    ([key]) =>
      !/^(CUDA_|RANK$|LOCAL_|NODE_RANK|GROUP_|WORLD_SIZE|MASTER_|SLURM_|O?MPI_|PMIX?_|PALS_|JOB_COMPLETION_INDEX|TENSORGLASS_(?!TOOLS))/.test(
        key,
      ),
  ),
);

/** `output` grows as the program prints. With an `input` of null, its standard input stays open. */
export function start(command, args, { env = {}, cwd = root, input = "", timeout = 110_000, detached = false } = {}) {
  const settings = {
    cwd,
    env: { ...cleanEnv, ...env },
    extendEnv: false,
    input: input ?? undefined,
    timeout,
    detached,
  };
  const child = execa(command, args, {
    ...settings,
    killSignal: "SIGKILL",
    forceKillAfterDelay: false,
    reject: false,
    buffer: false,
  });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  const done = child.then(({ exitCode, signal, code: errno, cause }) => {
    if (exitCode === undefined && !signal) throw cause ?? new Error(errno);
    return { code: exitCode ?? null, signal: signal ?? null, ...output };
  });
  return { child, output, done };
}

export const runProgram = (command, args, options) => start(command, args, options).done;
export const runNode = (args, options) => runProgram(process.execPath, args, options);

const MARK = "\nscenario-result:";

/** Node's arguments for running `body`. It is copied as text, so it may use only its argument (scenario-kit.mjs). */
export function scenarioArgs(body, input = null) {
  const source = `
    import { kit } from ${JSON.stringify(join(root, "test/support/scenario-kit.mjs"))};
    const result = await (${body})({ ...kit, input: ${JSON.stringify(input)} });
    const encoded = kit.require("node:v8").serialize(result).toString("base64");
    if (result !== undefined) process.stdout.write(${JSON.stringify(MARK)} + encoded);`;
  return ["--expose-gc", "--input-type=module", "-e", source];
}

export function resultOf({ code, signal, stdout, stderr }) {
  if (code !== 0) throw new Error(`The scenario ended with ${code ?? signal}:\n${stderr}`);
  return deserialize(Buffer.from(stdout.split(MARK)[1], "base64"));
}

export async function inProcess(body, { env = {}, input = null } = {}) {
  return resultOf(await runNode(scenarioArgs(body, input), { env }));
}

/** Drivers are opened once per process, so each scenario gets its own. */
export function onDouble(setup, body, { drivers = "current", env = {}, input = null } = {}) {
  return inProcess(body, { input, env: { ...doubleEnv(setup, drivers), ...env } });
}

export function scratchDir() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
