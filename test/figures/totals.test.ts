import { describe, expect, test } from "vitest";
import { GRADE } from "../../src/figures/grades.js";
import { gradeAt, hostFigures, valueAt } from "../../src/figures/reading.js";
import { Totals } from "../../src/figures/totals.js";

const PEAK = hostFigures.findIndex(({ name }) => name === "hostMemoryPeakBytes");

const readingOf = (bytes, grade) => ({
  seconds: 1,
  unwaited: 0,
  uncounted: null,
  figures: hostFigures.flatMap((_, index) => (index === PEAK ? [bytes, grade] : [Number.NaN, GRADE.missing])),
});

const sampled = readingOf(500, GRADE.measured);

describe.each(["first", "last"])("a peak that the %s repeat borrowed from outside", (which) => {
  test.each([
    ["never becomes its path's peak, but makes that an estimate", 900, GRADE.short],
    ["leaves its path's peak measured where it is about the same", 505, GRADE.measured],
    ["leaves its path's peak measured where it is lower", 100, GRADE.measured],
  ])("%s", (_, bytes, grade) => {
    const totals = new Totals();
    const borrowed = readingOf(bytes, GRADE.held);
    for (const reading of which === "first" ? [borrowed, sampled] : [sampled, borrowed]) totals.add(reading);
    expect([valueAt(totals.reading(), PEAK), gradeAt(totals.reading(), PEAK)]).toEqual([500, grade]);
  });
});
