import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { RecordCursor } from "../../../src/reader/files/record-cursor.js";
import { EmptyRunError, RunFolder } from "../../../src/reader/files/run-folder.js";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { buildReport } from "../../../src/reader/report.js";
import { pageDataOf } from "../../../src/views/page/page-data.js";
import { scratchDir } from "../../support/process.js";
import { randomRun } from "../../support/random-run.mjs";

const viewsOf = (model) => JSON.stringify([buildReport(model), pageDataOf(model, [])]);

/** A generated file's lines, each with its line break. */
const linesOf = (options) =>
  readFileSync(join(generateRun(scratchDir(), options), "rank-0.jsonl"), "utf8").split(/(?<=\n)/);

const utf16 = (text) => Buffer.from(text, "utf16le");

test.each([
  ["UTF-8", "\n", Buffer.from],
  ["UTF-8 with a BOM and CRLF", "\r\n", (text) => Buffer.from(`\ufeff${text}`)],
  ["UTF-8 with CR", "\r", Buffer.from],
  ["UTF-16 with a BOM and CRLF", "\r\n", (text) => utf16(`\ufeff${text}`)],
  ["UTF-16 with no BOM", "\n", utf16],
  ["big-endian UTF-16 with CRLF", "\r\n", (text) => utf16(text).swap16()],
])("a file in %s that grows byte by byte gives each record once", (_, lineBreak, encode) => {
  const records = [
    { type: "path", t: 0, id: 0, parent: null, name: "données 😀" },
    { type: "end", t: 1 },
  ];
  const lines = [linesOf({ seconds: 0 })[0].trim(), JSON.stringify(records[0]), "damaged", JSON.stringify(records[1])];
  const file = join(scratchDir(), "rank-0.jsonl");
  const [folder, cursor] = [new RunFolder(file), new RecordCursor(file)];
  const [read, headers] = [[], new Set()];
  encode(lines.join(lineBreak) + lineBreak).forEach((byte, index) => {
    appendFileSync(file, Uint8Array.of(byte));
    read.push(...cursor.read(index + 1));
    try {
      headers.add(folder.scan().files[0].header);
    } catch (error) {
      expect(error).toBeInstanceOf(EmptyRunError);
    }
  });
  expect(read).toEqual(records);
  expect([...headers]).toEqual([JSON.parse(lines[0])]);
  expect(cursor.warnings).toEqual(["rank-0.jsonl: skipped 1 damaged line (line 3). The rest was read."]);
});

test("a run that is read in any pieces gives, at each point, the report and the charts of reading it whole", () => {
  const scratch = scratchDir();
  let count = 0;
  const pieces = fc.array(fc.record({ file: fc.nat(), percent: fc.nat(100), isRead: fc.boolean() }), {
    maxLength: 20,
    size: "max",
  });
  const property = fc.property(randomRun, pieces, (files, schedule) => {
    const folder = join(scratch, `${count++}`);
    mkdirSync(folder);
    const unwritten = files.map(({ bytes }) => bytes);
    const rest = files.map((_, file) => ({ file, percent: 100, isRead: file % 3 === 0 })).toReversed();
    let model: RunModel | undefined;
    for (const { file, percent, isRead } of [...schedule, ...rest]) {
      const index = file % files.length;
      const length = Math.ceil((unwritten[index].length * percent) / 100);
      appendFileSync(join(folder, files[index].name), unwritten[index].subarray(0, length));
      unwritten[index] = unwritten[index].subarray(length);
      if (!isRead) continue;
      let whole: RunModel;
      try {
        whole = new RunModel(folder);
      } catch (error) {
        if (error instanceof EmptyRunError) continue;
        throw error;
      }
      const earlier = model && buildReport(model);
      const earlierText = JSON.stringify(earlier);
      model ??= new RunModel(folder);
      model.update();
      expect(viewsOf(model)).toBe(viewsOf(whole));
      expect(JSON.stringify(earlier)).toBe(earlierText);
    }
    expect(model?.run.files).toHaveLength(files.length);
  });
  fc.assert(property, { seed: 12, numRuns: Number(process.env.FUZZ_RUNS ?? 25), endOnFailure: true });
}, 900_000);

test("an update reads only what is new, and counts once the time that two profilers of one process both sample", () => {
  const folder = scratchDir();
  const [first, second] = [join(folder, "rank-0.jsonl"), join(folder, "rank-0.2.jsonl")];
  const profilers = [
    { file: first, lines: linesOf({ seconds: 300, sensors: () => ({ cpu: 100 }) }) },
    {
      file: second,
      lines: linesOf({
        seconds: 400,
        sensors: () => ({ cpu: 500 }),
        step: null,
        header: { id: "second", startUnixSeconds: 1.7e9 + 0.01 },
      }),
    },
  ];
  for (const { file, lines } of profilers) writeFileSync(file, lines.splice(0, 5).join(""));
  const model = new RunModel(folder);
  for (let second = 10; second <= 410; second += 10) {
    profilers.forEach(({ file, lines }, index) => {
      // What has been read is spoiled, so reading it again would show. The second profiler is always a little ahead.
      const [header, ...old] = readFileSync(file, "utf8").split(/(?<=\n)/);
      const due = lines.findIndex((line) => JSON.parse(line).t > second + index);
      const added = lines.splice(0, due < 0 ? lines.length : due);
      writeFileSync(file, header + old.join("").replaceAll("{", "?") + added.join(""));
    });
    model.update();
  }
  const { state, warnings, processes } = buildReport(model);
  expect({ state, warnings }).toEqual({ state: "finished", warnings: [] });
  expect(processes).toMatchObject([{ cpuMeanPercent: { value: expect.closeTo((300 * 100 + 100 * 500) / 400, 6) } }]);
  expect(processes[0].sections[0]).toMatchObject({ path: "step", count: 300 });
});

test("a file that starts earlier and appears late moves the run's clock", () => {
  const folder = generateRun(scratchDir(), { seconds: 2, rank: 1 });
  const model = new RunModel(folder);
  writeFileSync(join(folder, "rank-0.jsonl"), '{"type":"hea');
  model.update();
  expect(buildReport(model)).toMatchObject({
    warnings: ["rank-0.jsonl is empty, and was skipped."],
    processes: [{ rank: 1 }],
  });
  generateRun(folder, { seconds: 2, header: { startUnixSeconds: 1.7e9 - 10 } });
  model.update();
  expect(model.warnings).toEqual([]);
  expect(model.processes.map(({ samples }) => samples.series.rows[0].start)).toEqual([0, 10]);
});

test.each([
  ["is cut short", (text) => text.slice(0, 2000), { state: "killed" }],
  [
    "is replaced by a longer one",
    () => linesOf({ seconds: 9, header: { id: "new" } }).join(""),
    { durationSeconds: expect.closeTo(9) },
  ],
  [
    "goes on in a line that looked whole",
    (text) => `${text}}\n`,
    { state: "killed", warnings: [expect.stringContaining("1 damaged line")] },
  ],
])("a file that %s is read anew", (_, change, expected) => {
  const file = join(scratchDir(), "rank-0.jsonl");
  const text = linesOf({ seconds: 5 }).join("").trimEnd();
  writeFileSync(file, text);
  const model = new RunModel(file);
  expect(buildReport(model).state).toBe("finished");
  writeFileSync(file, change(text));
  model.update();
  expect(buildReport(model)).toMatchObject(expected);
  expect(viewsOf(model)).toBe(viewsOf(new RunModel(file)));
});
