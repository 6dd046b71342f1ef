import fc from "fast-check";
import { expect, test } from "vitest";
import { keepingLastMatch } from "../../src/base/last-match.js";

const NAMES = ["input", "lastMatch", "leftContext", "rightContext", "$1", "$2", "$3", "$4"];

test("the last match reads as before, whatever was matched meanwhile", () => {
  const aText = fc.string({ unit: fc.constantFrom("a", "b", "7", "\n", "😀") });
  const aPattern = fc.constantFrom(/(a+)(x)?(b*)/, /(?<=(.))\d(?=(.*))/s, /b|$/, /^(.*)$/m);
  fc.assert(
    fc.property(aText, aPattern, (text, pattern) => {
      fc.pre(pattern.test(text));
      const before = NAMES.map((name) => RegExp[name]);
      keepingLastMatch(() => /(o)(t)(h)(e)r/.test("another"));
      const after = NAMES.map((name) => RegExp[name]);
      expect(after).toEqual(before);
    }),
    { seed: 4, numRuns: 300 },
  );
});
