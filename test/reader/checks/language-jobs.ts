// Jobs of node-llama-cpp with one known fault each, as in scoreboard-jobs.ts. Their code begins on line 2.
const MID = { width: 256, layers: 4 };
const repeat = (count) => `for (let n = 0; n < ${count}; n++)`;

export const LANGUAGE_JOBS = {
  "contexts that are never disposed": {
    kind: "leak",
    shape: MID,
    says: [
      /^Contexts leak at job\.mjs:3/,
      /Of 40 contexts of "tiny", 40 were not disposed \(each reserves 2\d\.\d MB\)/,
    ],
    job: (mended) => `const model = await load(); ${repeat(40)} {
      const context = await model.createContext({ contextSize: 4096 });
      await complete(context.getSequence(), textOf(9, n + 1), 300); ${mended ? "await context.dispose();" : ""} }`,
  },
  "models that are never disposed": {
    kind: "leak",
    shape: MID,
    says: [/^Models leak at job\.mjs:1/, 'Of 16 loads of "tiny", 16 were not disposed'],
    neverSays: /Contexts leak|Sequences leak/,
    job: (mended) => `${repeat(16)} { const model = await load();
      await complete((await model.createContext({ contextSize: 512 })).getSequence(), textOf(9, n + 1), 400); ${mended ? "await model.dispose();" : ""} }`,
  },
  "sequences that are never given back": {
    kind: "leak",
    says: [/^Sequences leak at job\.mjs:3/, "none was left for the next call"],
    job: (
      mended,
    ) => `const context = await (await load()).createContext({ contextSize: 256, sequences: 3 }); ${repeat(6)} try {
      const sequence = context.getSequence(); await complete(sequence, textOf(9, n + 1), 9); ${mended ? "await sequence.dispose(); await new Promise((done) => setTimeout(done, 20));" : ""} } catch {}`,
  },
  "the same preamble in a fresh context": {
    kind: "repeatedPrompt",
    shape: MID,
    says: [
      /^A prompt is evaluated again in a fresh context at job\.mjs:1/,
      /That was 17,4\d\d of the 18,080 prompt tokens/,
    ],
    job: (mended) => `const model = await load(); let sequence; ${repeat(30)} {
      sequence ??= (await model.createContext({ contextSize: 1024 })).getSequence(); await complete(sequence, textOf(600) + n, 8);
      ${mended ? "" : "await sequence.context.dispose(); sequence = null;"} }`,
  },
  "the same preamble after a cleared history": {
    kind: "repeatedPrompt",
    shape: MID,
    says: ["after a cleared history", "clearHistory()"],
    job: (mended) => `const sequence = (await (await load()).createContext({ contextSize: 1024 })).getSequence();
      ${repeat(30)} { await complete(sequence, textOf(600) + n, 8); ${mended ? "" : "await sequence.clearHistory();"} }`,
  },
  "texts that are embedded twice": {
    kind: "repeatedPrompt",
    shape: MID,
    says: ["for the very same input", "30 times", "Keep the result of each input"],
    job: (mended) => `const context = await (await load()).createEmbeddingContext({ contextSize: 512 });
      ${repeat(mended ? 30 : 60)} await context.getEmbeddingFor(textOf(200) + textOf(100, 2 + (n % 30)));`,
  },
  "notes that are sorted again and again": {
    kind: "repeatedPrompt",
    shape: MID,
    says: ["for the very same input", "drop the duplicates"],
    neverSays: /clearHistory/,
    job: (mended) => `const sequence = (await (await load()).createContext({ contextSize: 1024 })).getSequence();
      ${repeat(mended ? 10 : 50)} await complete(sequence, textOf(100) + textOf(300, 2 + (n % 10)), 2);`,
  },
  "the library's four threads on two cores": {
    kind: "tooManyThreads",
    says: [/^4 threads compete for 2 cores/, "maxThreads: 2"],
    job: (mended) => `llama.maxThreads = ${mended ? 2 : 4};
      await complete((await (await load()).createContext({ contextSize: 256 })).getSequence(), "text", 9);`,
  },
  "a completion that overflows its context": {
    kind: "repeatedPrompt",
    shape: MID,
    says: ["after each context shift", "a contextSize that holds the prompt and the answer"],
    job: (
      mended,
    ) => `const sequence = (await (await load()).createContext({ contextSize: ${mended ? 1024 : 256} })).getSequence();
      await complete(sequence, textOf(180), 800, { temperature: 2, topK: 10, seed: 1 });`,
  },
  "a context of the model's whole length": {
    kind: "oversizedContext",
    shape: MID,
    says: [
      /^A context is far larger than its use at job\.mjs:2/,
      "room for 32,768 tokens",
      "was 150 tokens",
      "contextSize: 1024",
    ],
    job: (
      mended,
    ) => `const sequence = (await (await load()).createContext(${mended ? "{ contextSize: 1024 }" : ""})).getSequence();
      ${repeat(6)} await complete(sequence, textOf(100, n + 1), 50);`,
  },
  "a model that is loaded for each answer": {
    kind: "reloadedModel",
    shape: MID,
    says: [/^A model is loaded again and again at job\.mjs:1/, "Call loadModel() once"],
    job: (
      mended,
    ) => `let model; ${repeat(150)} { model ??= await load(); const context = await model.createContext({ contextSize: 256 });
      await complete(context.getSequence(), textOf(5, n + 1), 2); await context.dispose(); ${mended ? "" : "await model.dispose(); model = null;"} }`,
  },
  "a context that the memory cannot hold": {
    kind: "outOfMemory",
    shape: MID,
    says: [
      /^No memory was left for a context of "tiny" at job\.mjs:3/,
      /The job held .*1 context of "tiny"/,
      "a smaller contextSize, or fewer sequences",
    ],
    job: (
      mended,
    ) => `await llama.setRamCap(1e8); const model = await load(); await model.createContext({ contextSize: 256 });
      await model.createContext({ contextSize: ${mended ? 256 : 32768} });`,
  },
};
