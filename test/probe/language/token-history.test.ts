// Repeats as the hashes find them, against a plain comparison of the tokens.
import fc from "fast-check";
import { expect, test } from "vitest";
import { TokenHistory } from "../../../src/probe/adapters/token-history.js";

const MIN_REPEAT = 16;
let models = 0;

const sharedLength = (a, b) => {
  const differs = a.findIndex((token, at) => token !== b[at]);
  return differs < 0 ? a.length : differs;
};

function evaluate(history, position, tokens, batchSize, followsOutput = false) {
  for (let at = 0; at < tokens.length; at += batchSize) {
    const batch = tokens.slice(at, at + batchSize);
    history.write(position + at, batch, batch.length);
  }
  return history.judgePrompt(followsOutput, Infinity);
}

const text = (minLength, maxLength) => fc.array(fc.nat(150_000), { minLength, maxLength, size: "max" });

test("a prompt in a fresh context repeats the longest start that any earlier one had", () => {
  const prompts = fc.array(fc.tuple(fc.nat(2), fc.nat(120), text(1, 40)), { minLength: 1, maxLength: 12 });
  fc.assert(
    fc.property(
      fc.tuple(text(120, 120), text(120, 120), text(120, 120)),
      prompts,
      fc.integer({ min: 1, max: 64 }),
      (preambles, parts, batchSize) => {
        const [model, earlier] = [`model ${models++}`, []];
        for (const [which, length, rest] of parts) {
          const prompt = [...preambles[which].slice(0, length), ...rest];
          const tokens = Math.max(0, ...earlier.map((other) => sharedLength(prompt, other)));
          expect(evaluate(new TokenHistory(model, "freshContext"), 0, prompt, batchSize)).toEqual(
            tokens < MIN_REPEAT ? null : { cause: "freshContext", tokens },
          );
          earlier.push(prompt);
        }
      },
    ),
    { seed: 30, numRuns: 60 },
  );
});

test("what a shift moves to the start of a context is a repeat", () => {
  const distinct = fc.uniqueArray(fc.nat(150_000), { minLength: 100, maxLength: 300 });
  fc.assert(
    fc.property(distinct, fc.integer({ min: 1, max: 80 }), (held, dropped) => {
      const history = new TokenHistory(`model ${models++}`, "freshContext");
      expect(evaluate(history, 0, held, 512)).toBeNull();
      expect(evaluate(history, 1, held.slice(1 + dropped), 512, true)).toEqual({
        cause: "contextShift",
        tokens: held.length - 1 - dropped,
      });
    }),
    { seed: 30, numRuns: 60 },
  );
});
