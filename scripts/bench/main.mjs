// Runs each benchmark in a process of its own. Arguments choose benchmarks by a part of their name.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";
import { GpuProfiler } from "tensorglass";
import { doubleEnv } from "../../test/doubles/build.mjs";
import { quiet } from "./harness.mjs";

const BUSY_CARD = "utilization 0 90 -5; power 0 300 -5; set 0 used 2e9; set 0 context 1; process 0 self 2000000000";

const card = new GpuProfiler(quiet).stop().gpu.device;
console.log(`${cpus().length} × ${cpus()[0].model}, Node ${process.version}, ${card?.name ?? "no GPU"}`);
console.log("Each figure is a median, with its 95% confidence interval in brackets.");

const wanted = process.argv.slice(2);
for (const file of readdirSync(new URL(".", import.meta.url)).filter((name) => name.endsWith(".bench.mjs"))) {
  const { benchmarks } = await import(`./${file}`);
  for (const [name, { needsDouble }] of Object.entries(benchmarks)) {
    if (wanted.length > 0 && !wanted.some((part) => name.includes(part))) continue;
    const onDouble = needsDouble || !card;
    console.log(`\n${name} (${onDouble ? "driver double" : card.name})`);
    const source = `await (await import(${JSON.stringify(new URL(file, import.meta.url))})).benchmarks[${JSON.stringify(name)}].run()`;
    const { status } = spawnSync(process.execPath, ["--expose-gc", "-e", `(async () => { ${source} })()`], {
      cwd: fileURLToPath(new URL("../..", import.meta.url)),
      env: { ...process.env, ...(onDouble && doubleEnv(BUSY_CARD)) },
      stdio: "inherit",
    });
    if (status !== 0) process.exitCode = 1;
  }
}
