import { appendFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { RecordCursor } from "../../../src/reader/files/record-cursor.js";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { Steps } from "../../../src/reader/model/steps.js";
import { scratchDir } from "../../support/process.js";

const fileOf = (options) => join(generateRun(scratchDir(), options), "rank-0.jsonl");

test.each([
  ["UTF-8", (text) => Buffer.from(text)],
  [
    "UTF-8 with a BOM, CRLF and no last line break",
    (text) => Buffer.from(`\ufeff${text.trim().replaceAll("\n", "\r\n")}`),
  ],
  ["UTF-16 with CR", (text) => Buffer.from(text.replaceAll("\n", "\r"), "utf16le")],
])("any time of a file in %s that grew in any pieces reads again as it was written", (_, encode) => {
  const long = { type: "section", t: 3, d: 1400, path: 0, v: [1, 1], q: "mmm" };
  const source = fileOf({ seconds: 1500, step: () => ({ metrics: { ["données 😀".repeat(9)]: 1 } }) });
  const text = `${readFileSync(source, "utf8")}${JSON.stringify(long)}\n`;
  const timed = text
    .trim()
    .split("\n")
    .map(JSON.parse)
    .filter(({ type }) => ["sample", "section", "metrics"].includes(type));
  const bytes = encode(text);
  const pieces = fc.array(fc.nat(bytes.length), { maxLength: 30, size: "max" });
  const property = fc.property(pieces, fc.nat(1500), fc.nat(700), (cuts, from, seconds) => {
    writeFileSync(source, "");
    const cursor = new RecordCursor(source);
    for (const cut of [...cuts.sort((a, b) => a - b), bytes.length]) {
      appendFileSync(source, bytes.subarray(statSync(source).size, cut));
      [...cursor.read(cut)];
    }
    const expected = timed.filter(({ t, d = 0 }) => t <= from + seconds && t + d >= from);
    expect(JSON.stringify([...cursor.between(from, from + seconds)])).toBe(JSON.stringify(expected));
    expect(cursor.bytesBetween(700, 701)).toBeLessThan(bytes.length / 2);
  });
  fc.assert(property, { seed: 17, numRuns: 8 });
});

test("a second run in the same file is not read again as the first", () => {
  const file = fileOf({ seconds: 2 });
  const own = new RecordCursor(file);
  const expected = [...own.read(statSync(file).size)].filter(({ type }) => type === "sample");
  appendFileSync(file, readFileSync(file));
  const cursor = new RecordCursor(file);
  [...cursor.read(statSync(file).size)];
  expect([...cursor.between(0, 9)].filter(({ type }) => type === "sample")).toEqual(expected);
});

test.each([
  ["logs each step", (line) => line, (step) => [step, step]],
  ["logs no steps", (line) => (line.includes('"metrics"') ? "" : line), (step) => [step, step]],
  [
    "logs every tenth",
    (line) => (/"step":\d*[1-9],/.test(line) ? "" : line),
    (step) => [10 * Math.ceil(step / 10) - 9, 10 * Math.ceil(step / 10)],
  ],
])("in a long job that %s, each moment has its step", (_, keep, expectedOf) => {
  const file = fileOf({ seconds: 1200, step: () => ({ data: 0.01, train: 0.0399 }) });
  writeFileSync(file, readFileSync(file, "utf8").split("\n").map(keep).join("\n"));
  const steps = new Steps(new RunModel(file).processes[0]);
  const property = fc.property(fc.integer({ min: 1, max: 23_990 }), (step) => {
    const { first, last } = steps.between(0.05 * (step - 0.5), 0.05 * (step - 0.5));
    expect([first, last]).toEqual(expectedOf(step));
  });
  fc.assert(property, { seed: 3, numRuns: 30 });
});
