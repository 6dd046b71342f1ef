// The generations of transformers.js, which go through the same records as those of node-llama-cpp.
import { expect, test } from "vitest";
import { runIn } from "../../support/job.js";
import { describeOnnx } from "../../support/onnx.js";
import { runNode } from "../../support/process.js";
import { replayJobs } from "../../support/recordings.js";
import { LOAD_DECODER, tinyDecoder } from "../../support/tiny-decoder.js";
import { countsOf, onnxProject } from "../serving/support.js";

const FORMS = {
  "job.mjs": (code) => `import * as lib from "@huggingface/transformers"; ${LOAD_DECODER}\n${code}`,
  "job.cjs": (code) =>
    `const lib = require("@huggingface/transformers"); (async () => { ${LOAD_DECODER}\n${code} })();`,
};

async function run(code, file = "job.mjs") {
  const folder = onnxProject({ ...tinyDecoder, [file]: FORMS[file](code) });
  const result = await runIn(folder, [file]);
  return { ...result, folder, tokens: result.job.generations[0] };
}

describeOnnx("transformers.js", () => {
  test.each(Object.keys(FORMS))(
    "has the tokens of a pipeline in %s, and its model's runs in their phases",
    async (file) => {
      const { tokens, job } = await run(
        `await generator(textOf(30), { max_new_tokens: 7 }); await generator(textOf(11, 2), { max_new_tokens: 5 });`,
        file,
      );
      expect(tokens).toMatchObject({
        framework: "transformers.js",
        count: 2,
        promptTokens: 41,
        outputTokens: 12,
        repeatedTokens: 0,
      });
      expect([tokens.firstToken.count, tokens.betweenTokens.count, tokens.contextPeakTokens]).toEqual([2, 10, 36]);
      expect(countsOf(job.sections)).toMatchObject({
        [`generate (${tokens.model})/prefill/run (${tokens.model})`]: 2,
        [`generate (${tokens.model})/decode/run (${tokens.model})`]: 10,
      });
      expect(tokens.memory.weightsHostBytes).toMatchObject({ value: null, reason: expect.any(String) });
    },
  );

  test("counts each row of a batch without its padding, and calls that overlap", async () => {
    const { tokens } = await run(`await Promise.all([generator([textOf(20), textOf(8, 2)], { max_new_tokens: 4 }),
      generator(textOf(5, 3), { max_new_tokens: 9 })]);`);
    expect(tokens).toMatchObject({ count: 2, promptTokens: 33, outputTokens: 17 });
  });

  test("gives the same outputs and errors as without tensorglass", async () => {
    const { stdout, folder, tokens } = await run(`const stop = new lib.InterruptableStoppingCriteria(), pieces = [];
      const streamer = new lib.TextStreamer(tokenizer, { skip_prompt: true, callback_function() {}, token_callback_function: (ids) => pieces.push(String(ids)) === 3 && stop.interrupt() });
      const stopped = await generator(textOf(9), { max_new_tokens: 50, streamer, stopping_criteria: stop });
      const error = await model.generate({ input_ids: new lib.Tensor("int64", [99n], [1, 1]), max_new_tokens: 2 }).catch(String);
      console.log(JSON.stringify([await generator(textOf(12), { max_new_tokens: 9 }), stopped, pieces, error]));`);
    const alone = await runNode(["job.mjs"], { cwd: folder });
    expect(JSON.parse(stdout.split("\n")[0])).toEqual(JSON.parse(alone.stdout));
    expect(tokens).toMatchObject({ count: 3, failed: 1, outputTokens: 3 + 9 });
  });

  test("a chat that evaluates its whole history each turn is found, and its advice works", async () => {
    replayJobs();
    const chat = (keepsCache) => `let text = textOf(300), past_key_values = null;
      for (let turn = 0; turn < 25; turn++) {
        const answer = await model.generate({ ...tokenizer(text), max_new_tokens: 4, return_dict_in_generate: true, past_key_values });
        text = tokenizer.decode(answer.sequences.tolist()[0]) + textOf(6, turn + 2); ${keepsCache ? "({ past_key_values } = answer);" : ""} }`;
    const faulty = await run(chat(false));
    expect(faulty.report.findings).toMatchObject([
      {
        kind: "repeatedPrompt",
        title: expect.stringContaining("job.mjs:4"),
        advice: expect.stringContaining("past_key_values"),
      },
    ]);
    // Each later turn adds six tokens, and the last of the answer before it.
    const fresh = 300 + 24 * 7;
    expect(faulty.tokens.promptTokens - faulty.tokens.repeatedTokens).toBe(fresh);
    const mended = await run(chat(true));
    expect([mended.kinds, mended.tokens.promptTokens, mended.tokens.repeatedTokens]).toEqual([[], fresh, 0]);
  });
});
