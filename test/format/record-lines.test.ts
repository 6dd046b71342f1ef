import fc from "fast-check";
import { expect, test } from "vitest";
import { toMetricsLine } from "../../src/format/record-lines.js";

test("a line of metrics is ASCII, and JSON.parse reads from it what was given", () => {
  const name = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("__proto__", 'a"b\\', "\ud800", "loss"));
  const entries = fc.uniqueArray(fc.tuple(name, fc.double()), { selector: ([key]) => key });
  const step = fc.option(fc.maxSafeNat(), { nil: undefined });
  const property = fc.property(entries, name, step, (all, phase, step) => {
    const line = toMetricsLine(1.5, { phase, step, values: Object.fromEntries(all) });
    expect(line).toMatch(/^[ -~]*\n$/);
    const { values, ...rest } = JSON.parse(line);
    expect(rest).toEqual({ type: "metrics", t: 1.5, phase, step });
    const stored = all.map(([key, value]) => [key, Number.isFinite(value) ? value + 0 : String(value)]);
    expect(new Map(Object.entries(values))).toEqual(new Map(stored));
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});
