import { appendFileSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { comparedRunOf } from "../../../src/reader/compare/compare.js";
import { sideBySideOf } from "../../../src/reader/compare/side-by-side.js";
import { RunError } from "../../../src/reader/files/lines.js";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { buildReport } from "../../../src/reader/report.js";
import { toCsv } from "../../../src/views/export/csv.js";
import { toJson } from "../../../src/views/export/json.js";
import { toPerfetto } from "../../../src/views/export/perfetto.js";
import { contentOf, placesOf, renderPage } from "../../../src/views/page/html.js";
import { pageDataOf } from "../../../src/views/page/page-data.js";
import { formatSideBySide } from "../../../src/views/terminal/comparison-text.js";
import { formatReport } from "../../../src/views/terminal/report-text.js";
import { copyOfFixture } from "../../support/cli.js";
import { scratchDir } from "../../support/process.js";

const reportOf = (run) => buildReport(new RunModel(run));

/** The fixture, with rank 0's file rewritten. */
function rewritten(change, folder = copyOfFixture()) {
  const file = join(folder, "rank-0.jsonl");
  writeFileSync(file, change(readFileSync(file, "utf8")));
  return folder;
}

test("the fixture of format 1 opens whole", () => {
  const folder = copyOfFixture();
  const report = reportOf(folder);
  const lines = (rank) =>
    readFileSync(join(folder, `rank-${rank}.jsonl`), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const trainSeconds = lines(1)
    .filter(({ type, path }) => type === "section" && path === 2)
    .reduce((sum, { d }) => sum + d, 0);
  expect(report).toMatchObject({ state: "killed", warnings: [], command: ["node", "train.js"] });
  expect(report.findings.map(({ kind }) => kind)).toEqual(["failed", "nonFinite", "cpuBackend", "leak", "slowRank"]);
  expect(report.gpus).toMatchObject([
    {
      name: "Test Double GPU",
      allocatedPeakBytes: { value: 2 ** 30 },
      utilizationMeanPercent: { value: expect.closeTo(75) },
    },
  ]);
  expect(report.processes).toMatchObject([
    {
      rank: 0,
      state: "finished",
      metrics: [{ name: "loss", count: 4, nonFinite: 2, last: 2 }],
      leaks: [{ bytesPerStep: 160 }],
    },
    { rank: 1, state: "killed", ops: [{ flops: 8000 }, { flops: 8000 }] },
  ]);
  expect(report.processes[1].sections).toMatchObject([
    { path: "step", count: 12 },
    { path: "step/données", count: 12 },
    { path: "step/train", totalSeconds: { value: expect.closeTo(trainSeconds, 9) } },
    { path: "checkpoint", count: 0, unfinished: 1 },
  ]);
});

const utf16 = (text) => Buffer.from(text, "utf16le");

test.each([
  ["a BOM", (text) => `\ufeff${text}`],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["CR", (text) => text.replaceAll("\n", "\r")],
  ["blank lines", (text) => `\n${text.replaceAll("\n", " \n\t\n")}`],
  ["no last line break", (text) => text.trimEnd()],
  ["UTF-16", (text) => utf16(`\ufeff${text}`)],
  ["UTF-16 with no BOM", utf16],
  ["big-endian UTF-16", (text) => utf16(`\ufeff${text}`).swap16()],
  ["Latin-1", (text) => Buffer.from(text, "latin1")],
  ["a torn last line", (text) => `${text}{"type":"sample","t":1.4,"d":0.2,"v":[1`],
  ["unknown records and fields", (text) => `${text.replaceAll('"t":', '"new":[],"t":')}{"type":"constructor"}\n`],
])("a file with %s gives the same report", (_, change) => {
  expect(reportOf(rewritten(change))).toEqual(reportOf(copyOfFixture()));
});

test("a damaged line is reported with its number, and the rest is read", () => {
  const damage = (text) =>
    text
      .split("\n")
      .toSpliced(2, 0, "\0\0\0", "", '{"type":"section","t":1,"d":"slow"}', '{"type":"End ","t":1}')
      .join("\r\n");
  const report = reportOf(rewritten(damage));
  expect(report.warnings).toEqual(["rank-0.jsonl: skipped 3 damaged lines (line 3, 5, 6). The rest was read."]);
  expect(report.processes).toEqual(reportOf(copyOfFixture()).processes);
});

test("a copy of a file, or a second run pasted into it, is not counted twice", () => {
  const folder = copyOfFixture();
  const { processes } = reportOf(folder);
  copyFileSync(join(folder, "rank-0.jsonl"), join(folder, "rank-0 copy.jsonl"));
  appendFileSync(join(folder, "rank-1.jsonl"), readFileSync(join(folder, "rank-1.jsonl")));
  expect(reportOf(folder)).toMatchObject({
    processes,
    warnings: [expect.stringContaining("is a copy"), expect.stringContaining("another run begins")],
  });
});

test.each([
  [(text) => text.replace('"version":1', '"version":2'), /run format 2, and this tensorglass reads up to 1. Upgrade/],
  [() => "epoch,loss\n1,0.5\n", /is not a tensorglass run: line 1 is not a run's header/],
  [(text) => JSON.stringify(JSON.parse(text.split("\n")[0]), null, 2), /has been reformatted/],
  [(text) => text.replace('"rank":0', '"rank":"x"'), /the header on line 1 is damaged: "rank" is wrong/],
  [(text) => text.replace('"mig":false,', ""), /the header on line 1 is damaged: "gpus.0.mig" is wrong or missing/],
  [(text) => text.replace('"rank":0', '"rank":NaN'), /the header on line 1 is damaged: it is not valid JSON/],
  [gzipSync, /compressed with gzip. Unpack it/],
  [(text) => text + "x".repeat(17 * 2 ** 20), /line \d+ is longer than 16 MiB/],
])("refuses: %#", (change, message) => expect(() => reportOf(rewritten(change))).toThrow(message));

test("says so where there is no run", () => {
  const folder = scratchDir();
  expect(() => reportOf(join(folder, "nothing"))).toThrow(/does not exist/);
  expect(() => reportOf(folder)).toThrow(/has no rank-N.jsonl/);
  writeFileSync(join(folder, "rank-0.jsonl"), "");
  expect(() => reportOf(folder)).toThrow(/is empty/);
});

test("ranks merge on one clock", () => {
  const later = (text) => text.replace(/(?<="startUnixSeconds":)[\d.]+/, (start) => Number(start) + 100);
  const [first, second] = new RunModel(rewritten(later)).processes;
  expect(first.start - second.start).toBeCloseTo(100, 0);
});

test("any damage ends in a report or a refusal, never in a crash or a figure that is not a number", () => {
  const folder = copyOfFixture();
  const tokens = readFileSync(join(folder, "rank-0.jsonl"), "utf8").split(/(-?\d[\d.e-]*|"[^"]*"|null|true|false|\n)/);
  const odd = fc.constantFrom(
    "null",
    "-1",
    "0",
    "1e29",
    "1e999",
    "1e-320",
    "0.5",
    "99999",
    '""',
    '"__proto__"',
    '"NaN"',
    "[]",
    "{}",
    "[[]]",
    "true",
    "\n",
    "",
  );
  const edits = fc.array(fc.tuple(fc.nat(tokens.length - 1), fc.oneof({ arbitrary: odd, weight: 9 }, fc.string())), {
    maxLength: 60,
    size: "max",
  });
  const plain = { width: 80, bold: String, alarm: String };
  const property = fc.property(edits, (changes) => {
    const damaged = [...tokens];
    for (const [index, text] of changes) damaged[index | 1] = text;
    rewritten(() => damaged.join(""), folder);
    try {
      const model = new RunModel(folder);
      const report = buildReport(model);
      JSON.stringify(report, (key, value) => {
        if (typeof value === "number" && !Number.isFinite(value)) throw new Error(`${key} is ${value}`);
        return value;
      });
      const runs = [model, model].map(comparedRunOf);
      const all = sideBySideOf(runs, ["a", "b"], { thresholdPercent: 10, only: [] });
      expect(formatReport(report, plain) + formatSideBySide(all, [report, report])).not.toContain("undefined");
      expect(renderPage(contentOf(model, report, pageDataOf(model, placesOf(report))))).toContain("</html>");
      for (const pieces of [toJson(model.run), toPerfetto(model.run)]) JSON.parse([...pieces].join(""));
      expect([...toCsv(model.run, "sections")].length).toBeGreaterThan(1);
    } catch (error) {
      if (!(error instanceof RunError)) throw error;
    }
  });
  fc.assert(property, { seed: 7, numRuns: Number(process.env.FUZZ_RUNS ?? 200) });
}, 900_000);
