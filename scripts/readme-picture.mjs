// Makes docs/report.png from a run that was recorded on an H100.
import { cpSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { writeReport } from "tensorglass";
import { findProgram, root } from "./steps.mjs";

const [run, folder] = [join(root, "../shared/h100/runs/tfjs-slow-data"), mkdtempSync(join(tmpdir(), "tensorglass-"))];
for (const name of readdirSync(run)) cpSync(join(run, name), join(folder, name));

const args = ["--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath: findProgram("chromium"), args });
const page = await browser.newPage({ viewport: { width: 1280, height: 2000 } });
await page.goto(`file://${writeReport(folder)}#at=5`);
const { y, height } = await page.getByRole("group", { name: "GPU power" }).boundingBox();
await page.screenshot({ path: join(root, "docs/report.png"), clip: { x: 0, y: 0, width: 1280, height: y + height } });
await browser.close();
rmSync(folder, { recursive: true });
