import { expect, test } from "vitest";
import { GRADE } from "../../src/figures/grades.js";
import { gradeAt, hostFigures, valueAt } from "../../src/figures/reading.js";
import { Totals } from "../../src/figures/totals.js";

const PEAK = hostFigures.findIndex(({ name }) => name === "hostMemoryPeakBytes");

const readingOf = (bytes, grade) => ({
  seconds: 1,
  unsynchronized: false,
  uncounted: null,
  figures: hostFigures.flatMap((_, index) => (index === PEAK ? [bytes, grade] : [Number.NaN, GRADE.missing])),
});

const [borrowed, sampled] = [readingOf(900, GRADE.held), readingOf(5, GRADE.measured)];

test.each([
  ["first", [borrowed, sampled]],
  ["last", [sampled, borrowed]],
])("a peak that the %s repeat borrowed from outside never becomes its path's peak", (_, readings) => {
  const totals = new Totals();
  for (const reading of readings) totals.add(reading);
  expect([valueAt(totals.reading(), PEAK), gradeAt(totals.reading(), PEAK)]).toEqual([5, GRADE.measured]);
});
