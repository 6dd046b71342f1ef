// The line that is given for a function is one of its own.
import { expect, test } from "vitest";
import { projectOf, runIn, runJob, SETUP } from "../../support/job.js";

test("a function into which V8 has inlined one of Node's keeps its own line", async () => {
  const { job } = await runJob(`const bytes = Buffer.alloc(4e6, 1), values = new Float32Array(1e6);
function decode() {
  for (let i = 0; i < values.length; i++) values[i] = bytes.readFloatBE(4 * i);
}
for (const end = Date.now() + 2500; Date.now() < end; ) decode();${"\n".repeat(1000)}`);
  expect(job.hotspots[0]).toMatchObject({ name: "decode", line: 4 });
});

test("a loader that knows a file by its path, as Babel's does, has its lines mapped", async () => {
  const folder = projectOf({
    "model.cjs": "exports.work = function work() {\n  SPIN(1500);\n};",
    "job.cjs": `${SETUP}
      const file = require.resolve("./model.cjs"), ADDED = 100;
      require.extensions[".cjs"] = (module, name) => module._compile("\\n".repeat(ADDED) + require("node:fs").readFileSync(name), name);
      const lineOf = (frame) => frame.getLineNumber() - (frame.getFileName() === file ? ADDED : 0);
      Error.prepareStackTrace = (error, frames) => error + frames.map((frame) => "\\n    at " + frame.getFileName() + ":" + lineOf(frame) + ":1").join("");
      require(file).work();`,
  });
  expect((await runIn(folder)).job.hotspots[0]).toMatchObject({ name: "work", line: 2 });
});
