// Makes docs/report.png. The driver double replays an A100 that was busy half the time, and the sections follow its load.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { GpuProfiler, writeReport } from "tensorglass";
import { doubleEnv } from "../test/doubles/build.mjs";
import { readRecording, writeReplay } from "../test/doubles/recordings.mjs";
import { block, gpu } from "./bench/harness.mjs";
import { findProgram, root } from "./steps.mjs";

// The recording has no memory readings, so the double gives none.
const CARD = "name 0 Replay of an NVIDIA A100; fail nvmlDeviceGetMemoryInfo 3; fail nvmlDeviceGetMemoryInfo_v2 3";

if (!process.env.GPU_DOUBLE) {
  const env = { ...process.env, ...doubleEnv(CARD) };
  process.exit(spawnSync(process.execPath, [import.meta.filename], { env, stdio: "inherit" }).status);
}

const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
const { rows, edges } = readRecording(join(root, "../shared/recordings/a100-square-wave"));
writeReplay(rows, join(folder, "rows.txt"));
process.argv[1] = "replay-a100.mjs";
const profiler = new GpuProfiler({ runDir: join(folder, "run") });
const origin = performance.now();
gpu(`replay 0 ${join(folder, "rows.txt")}`);
const until = (name, edge) => profiler.measure(name, () => block(origin + 1000 * edge - performance.now()));
until("start-up", edges[0]);
for (let edge = 1; edge + 1 < edges.length; edge += 2)
  profiler.measure("step", () => [until("train", edges[edge]), until("data", edges[edge + 1])]);
profiler.stop();

const args = ["--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath: findProgram("chromium"), args });
const page = await browser.newPage({ viewport: { width: 1180, height: 2000 } });
await page.goto(`file://${writeReport(profiler.runDir)}#from=0.8&to=4.6&at=${edges[21] - 0.02}`);
const { y, height } = await page.locator(".of-lanes").boundingBox();
await page.screenshot({
  path: join(root, "docs/report.png"),
  clip: { x: 0, y: 0, width: 1180, height: y + height },
});
await browser.close();
rmSync(folder, { recursive: true });
