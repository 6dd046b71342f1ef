// For tests and benchmarks: writes a server's run of any length. The product's own size limit decides what is kept.
import { closeSync, mkdirSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { root } from "./steps.mjs";

const { outputFiles } = await build({
  entryPoints: [join(root, "src/probe/recording/size-limit.ts")],
  bundle: true,
  format: "esm",
  write: false,
});
const { SizeLimit, DEFAULT_MAX_RUN_BYTES } = await import(
  `data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString("base64")}`
);

export const START_UNIX_SECONDS = 1.7e9;
const round = (value) => Math.round(1e6 * value) / 1e6;

/** Uniform from 0 to 1. */
export function seededRandom(seed) {
  let state = (seed * 2654435761) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

/** Factors around 1 with a long tail. Most lie within `spread` of it, as a logarithm. */
export function logNormal(random, spread) {
  const factors = Float64Array.from({ length: 4096 }, () =>
    Math.exp(spread * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random())),
  );
  return () => factors[Math.floor(4096 * random())];
}

/**
 * `routes` has, by its name, each route's `rate(t)` of requests a second and the `seconds(t)` of its next request. With
 * `hasFailed(t)`, some fail, and with `unreadSeconds`, each has waited.
 */
export function generateServerRun(folder, { seconds, routes, limitBytes = DEFAULT_MAX_RUN_BYTES, worker }) {
  mkdirSync(folder, { recursive: true });
  const descriptor = openSync(join(folder, `rank-0${worker ? `.${worker}` : ""}.jsonl`), "w");
  const pending = [];
  const flush = () => writeFileSync(descriptor, pending.splice(0).join(""));
  let [receive, sampledUntil] = [null, 0];
  const sample = () => {
    const d = round(file.seconds - sampledUntil);
    if (d > 0) file.write("sample", { t: sampledUntil, d, v: [20.5, 2 ** 27, null] });
    sampledUntil = file.seconds;
  };
  const file = {
    seconds: 0,
    appender: { size: 0, summarize: () => {} },
    lineOf: (type, fields) => `${JSON.stringify({ type, t: file.seconds, ...fields })}\n`,
    write: (type, fields) => file.appendLine(file.lineOf(type, fields)),
    appendLine(line) {
      file.appender.size += line.length;
      if (pending.push(line) > 5000) flush();
    },
  };
  const sections = {
    addReceiver(receiver) {
      receive = receiver;
    },
  };
  const limit = new SizeLimit(file, limitBytes, sections, () => receive && sample());

  const header = {
    format: "tensorglass-run",
    version: 1,
    role: "process",
    id: `${worker}`,
    rank: 0,
    worldSize: 1,
    worker,
  };
  const machine = {
    host: "generated",
    pid: 100 + (worker ?? 0),
    command: ["serve"],
    node: "v20.19.0",
    intervalSeconds: 0.02,
  };
  file.write("header", {
    ...header,
    ...machine,
    startUnixSeconds: START_UNIX_SECONDS,
    gpus: [],
    gpuError: null,
    framework: null,
  });
  const all = Object.entries(routes).map(([name, route], id) => {
    file.write("path", { id, parent: null, name });
    file.write("callee", { id, kind: "request", name });
    return { ...route, id, owed: 0, span: { path: { id }, isRecorded: true } };
  });

  for (let t = 0; t < seconds; t++) {
    const [{ callSums }, rows] = [limit, []];
    for (const route of all) {
      route.owed += route.rate(t);
      const count = Math.floor(route.owed);
      route.owed -= count;
      for (let index = 0; index < count; index++) {
        const end = t + (index + 0.5) / count;
        const [d, hasFailed] = [route.seconds(end), route.hasFailed?.(end) ?? false];
        if (callSums) {
          callSums.add(route.id, d, (index % 5) / 1000, hasFailed);
          receive({ seconds: d, unwaited: 0, figures: [], uncounted: null }, route.span);
        } else rows.push([route.id, round(end - d), round(d), route.unreadSeconds ?? 0, Number(hasFailed)]);
      }
    }
    file.seconds = t + 1;
    if (!callSums) {
      rows.sort((a, b) => a[1] + a[2] - b[1] - b[2]);
      for (const [path, start, d] of rows) file.write("section", { t: start, d, path, v: [2 ** 27, null], q: "mm-" });
      file.write("calls", { rows });
      sample();
    }
    limit.tick();
  }
  limit.writeRound();
  file.write("end", {});
  flush();
  closeSync(descriptor);
  return folder;
}
