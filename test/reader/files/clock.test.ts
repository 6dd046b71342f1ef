import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { buildReport } from "../../../src/reader/report.js";
import { runJob } from "../../support/job.js";

test("a step of the wall clock between the starts of two processes changes no time, unless they are on two machines", async () => {
  const { out, report } = await runJob("model.predict(xs);");
  const file = join(out, "rank-0.jsonl");
  const stepped = readFileSync(file, "utf8").replace(/(?<="startUnixSeconds":)[\d.]+/, (start) => start - 3600);
  writeFileSync(file, stepped);
  const { durationSeconds, startedAt } = report;
  expect(buildReport(new RunModel(out))).toMatchObject({ durationSeconds, startedAt });
  writeFileSync(file, stepped.replace(/"host":"/, '"host":"another-'));
  expect(new RunModel(out).seconds).toBeGreaterThan(3590);
});
