// Jobs that run models, end well, and must or must not get "No problems found".

import { expect, test } from "vitest";
import { runIn } from "../../support/job.js";
import { describeOnnx } from "../../support/onnx.js";
import { replayJobs } from "../../support/recordings.js";
import { onnxProject, setUp } from "./support.js";

const runModel = (code, options = {}) => {
  const job = `${setUp()} (async () => { const session = await ort.InferenceSession.create("tiny.onnx");\n${code}\n})();`;
  return runIn(onnxProject({ "job.cjs": job }), undefined, options);
};
const textOf = ({ report }) => report.findings.map(({ title, evidence }) => `${title}. ${evidence}`);

describeOnnx("a model", () => {
  test.each([
    [10, [`25% of a model's runs failed. Of 40 runs of "tiny", 10 threw an error.`]],
    [1, []],
  ])("with %i of 40 errors that the job catches", async (failing, expected) => {
    const ran = await runModel(`const wrong = { x: new ort.Tensor(new Float32Array(5), [1, 5]) };
      for (let i = 0; i < 40; i++) await session.run(i < ${failing} ? wrong : rows()).catch(() => {});`);
    expect(textOf(ran)).toEqual(expected);
  });

  test.each([
    ["NaN", [/^A model produced.*of "tiny", in run 3 of its session: y has \d NaN.*Of its inputs, x has 4 NaN/]],
    ["2", []],
  ])("under --nan, given %s in its third run", async (value, expected) => {
    const ran = await runModel(
      `for (const value of [1, 1, ${value}, ${value}]) { const feeds = rows(); feeds.x.data.fill(value); await session.run(feeds); }`,
      { flags: ["--nan"] },
    );
    expect(textOf(ran)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  });

  test("has no measured time of garbage collection for the start-up, most of which was not seen", async () => {
    const { sections } = await runModel("await session.run(rows());");
    expect(sections["start-up"].gcSeconds.quality).toBe("estimated");
    expect(sections["run (tiny)"].gcSeconds.quality).toBe("measured");
  });

  test.each([
    ["sends", "for (const end = Date.now() + 20; Date.now() < end; ) socket.write(chunk);", []],
    [
      "computes",
      "for (const end = Date.now() + 20; Date.now() < end; ) for (let k = 0; k < 2e4; k++) chunk[1] ^= k;",
      ["slowCode"],
    ],
  ])("in a server whose handler mostly %s", async (_, work, kinds) => {
    replayJobs();
    const ran = await runModel(`const net = require("node:net"), chunk = Buffer.alloc(64);
      const server = net.createServer((socket) => socket.setNoDelay().on("data", async function handle() {
        await session.run(rows()); ${work} socket.write("!"); }));
      await new Promise((done) => server.listen(0, "127.0.0.1", done));
      const client = net.connect(server.address().port, "127.0.0.1");
      let count = 0;
      client.on("data", (data) => data.at(-1) === 33 && (++count < 80 ? client.write("x") : process.exit())).write("x");`);
    expect(ran.kinds).toEqual(kinds);
  });
});
