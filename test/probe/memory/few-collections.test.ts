// What is said of a heap that V8 has collected only a few times, in a run of 60 steps of a second each.
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { buildReport } from "../../../src/reader/report.js";
import { scratchDir } from "../../support/process.js";

const MB = 2 ** 20;

/** `liveAt` and `garbageAt` give MB by the second. A collection frees the garbage so far. */
function verdictOf(liveAt, garbageAt, collectedAt) {
  const sinceLast = (t) => garbageAt(t) - garbageAt(collectedAt.findLast((at) => at < t) ?? 0);
  const levelAt = (t) => (20 + liveAt(t) + sinceLast(t)) * MB;
  const extra = Array.from({ length: 59 }, (_, index) => index + 1).map((t) =>
    collectedAt.includes(t)
      ? { type: "collected", t, heapBytes: (20 + liveAt(t)) * MB, bufferBytes: 0, freedBytes: sinceLast(t) * MB }
      : { type: "scavenged", t, heapBytes: levelAt(t) },
  );
  // The generator's samples have no heap of their own, and a worker's is judged beside the resident memory.
  const folder = generateRun(scratchDir(), {
    header: { thread: 1 },
    sensors: (t) => ({ hostMemory: levelAt(t) }),
    extra,
  });
  const model = new RunModel(folder);
  const { processes } = buildReport(model);
  const leak = processes[0].hostLeaks.find(({ kind }) => kind === "heap");
  if (leak) return Math.round(leak.bytesPerStep / MB);
  return /^The JS heap .* not judged.*--leak-sites full/.test(model.hostGrowthOf(model.processes[0]).remark)
    ? "not judged"
    : "clear";
}

const none = () => 0;
const by = (mb) => (t) => mb * t;
/** A bounded buffer: from when it is full, what it takes in pushes as much out. */
const fullAt = (seconds) => [(t) => 5 * Math.min(t, seconds), (t) => 5 * Math.max(0, t - seconds)];

test.each([
  ["a large leak between two collections", by(5), none, [8, 40], 5],
  ["a leak beside as much garbage, over ever longer gaps", by(5), by(5), [1, 3, 8, 20, 52], 5],
  ["a buffer that filled up in the last such gap", ...fullAt(36), [1, 3, 8, 20, 55], "not judged"],
  ["a small leak between two collections", by(1), none, [8, 40], "not judged"],
  ["a small leak over many collections", by(1), none, [8, 18, 28, 38, 48, 58], 1],
  ["a leak with no collection", by(1), none, [], "not judged"],
  ["garbage with no collection", none, by(1), [], "not judged"],
  ["garbage that a collection has freed", none, by(5), [8, 40], "clear"],
  ["a buffer that was full before the second collection", ...fullAt(32), [8, 55], "not judged"],
  ["a buffer that filled up after the last of many collections", ...fullAt(19), [3, 7, 11, 15, 19], "not judged"],
  ["a buffer that has been collected since it was full", ...fullAt(20), [8, 25, 50], "clear"],
  ["a cache that levels off", fullAt(30)[0], none, [5, 30], "clear"],
  ["data that is loaded at one stroke", (t) => (t > 45 ? 200 : 0), none, [8, 58], "not judged"],
  ["a level heap", none, none, [], "clear"],
])("%s", (_, liveAt, garbageAt, collectedAt, verdict) => {
  expect(verdictOf(liveAt, garbageAt, collectedAt)).toBe(verdict);
});
