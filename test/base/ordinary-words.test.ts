import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { describeError, storableMessage } from "../../src/probe/recording/failure-records.js";
import { projectOf, runIn } from "../support/job.js";
import { describeWithShared } from "../support/tools.js";

test.each([
  "Error when checking : expected dense_Dense1_input to have shape [null,784] but got array with shape [32,28,28].",
  "Cannot read properties of undefined (reading 'length')",
  "the tensor should have 150528 values but has 50176",
  "Loss is NaN after LeakyReLU and DepthwiseConv2dNativeBackpropInput",
  "model.predictOnBatch is not a function",
  "Argument 'x' passed to tf.matMul() must be a Tensor, but got float32; can't go on after 2.5 s, at 1e-7 or 80%!",
  "ERR_WORKER_OUT_OF_MEMORY: pass --max-old-space-size",
  "Größe überschritten: 内存不足",
])("keeps %s", (text) => expect(storableMessage(text)).toBe(text));

test.each([
  ["Key (email)=(jane.doe@example.com) already exists", "Key (***) already exists"],
  ["no user jane.doe on db.internal.example.com:5432", "no user *** on ***"],
  ["connect ECONNREFUSED 10.0.0.1:80, or [fe80::1]", "connect ECONNREFUSED ***, or [***]"],
  ["POST https://hooks.example.com/T0A/x?user=jane,bob failed.", "POST *** failed."],
  ["open '/home/jane/notes'.", "open '***'."],
  [`open "/home/jane/Jane Doe tax return.pdf", can't`, `open "***", can't`],
  ["got sk-proj-Ab3dEf6hIj9kLm2n and hf_AbCdEfGhIjKlMnOp", "got *** and ***"],
  ["ssn 123-45-6789, card 4111 1111 1111 1111, order 4829130, at 37.774929", "ssn ***, card ***, order ***, at ***"],
  ["id 550e8400-e29b-41d4-a716-446655440000 or deadbeefcafe or qzkfwmtrbxhv", "id *** or *** or ***"],
  ["password=hunter", "password=***"],
])("masks %s", (text, stored) => expect(storableMessage(text)).toBe(stored));

test("no random token is kept, whatever surrounds it", () => {
  const token = fc
    .tuple(fc.uint8Array({ minLength: 12, maxLength: 48 }), fc.constantFrom("hex", "base64", "base64url"))
    .map(([seed, encoding]) => process.getBuiltinModule("node:crypto").hash("sha256", seed, encoding).slice(0, 32));
  const around = fc.constantFrom(" ", '"', "'", "=", ": ", "(", ")", ",", "\n", ".", "");
  fc.assert(
    fc.property(token, around, around, (secret, before, after) => {
      expect(storableMessage(`bad${before}${secret}${after}`)).not.toContain(secret.slice(4, 20));
    }),
    { seed: 26, numRuns: 2000 },
  );
});

test("an error's class and code stay whole", () => {
  const error = Object.assign(new Error("order 2350512 is there"), { name: "PGx509Error", code: "2350512" });
  expect(describeError(error).message).toBe("PGx509Error: order *** is there (2350512)");
  expect(describeError("to jane@example.com").message).toBe("to ***");
});

test("a missing module keeps its name, and a frame that a message quotes is not the error's line", () => {
  const missing = Object.assign(new Error("Cannot find module '@tensorflow/tfjs-node'"), { code: "MODULE_NOT_FOUND" });
  expect(describeError(missing).message).toContain("'@tensorflow/tfjs-node'");
  expect(describeError(new Error("failed\n    at ask (/home/jane/x.js:1:2)")).site.file).toBe(import.meta.filename);
});

describeWithShared(
  "cases/personal-data-stored.cjs",
  "a server that is asked for, and dies of, personal data",
  (file) => {
    test("has none of it in its run or its page", async () => {
      const { out, report } = await runIn(projectOf({ "job.cjs": readFileSync(file, "utf8") }));
      expect(report.findings[0].evidence).toMatch(/^Error: Incorrect API key provided: \*\*\*/);
      const stored = readdirSync(out).map((name) => readFileSync(join(out, name), "latin1"));
      expect(stored.join()).not.toMatch(/jane|horse|qzkfw|sk-proj|hf_Ab|123-45|T0AA/);
    });
  },
);
