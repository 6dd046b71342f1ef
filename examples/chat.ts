// Serves a tiny language model on loopback, and streams its answers to several clients. It has no code of tensorglass's:
//   npm ci --ignore-scripts --prefix test/llama
//   npm run build && node dist/cli.js run -- node out/examples/chat.js
// With --forget, it clears each sequence after its answer, which is a common mistake.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

const [CLIENTS, QUESTIONS, SEQUENCES] = [8, 12, 4];
const PREAMBLE = "You answer questions about our shop, briefly and politely. ".repeat(10);

async function loadLibrary() {
  try {
    return await import(createRequire(new URL("../../test/llama/", import.meta.url)).resolve("node-llama-cpp"));
  } catch (cause) {
    throw new Error("This example needs node-llama-cpp: npm ci --ignore-scripts --prefix test/llama", { cause });
  }
}

const { getLlama, LlamaCompletion } = await loadLibrary();
const llama = await getLlama({ gpu: false, build: "never", maxThreads: 1, logLevel: "error" });

// The model has random weights, so its answers mean nothing.
const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
const { writeGguf } = await import(new URL("../../scripts/tiny-gguf.mjs", import.meta.url).href);
writeGguf(join(folder, "shop.gguf"), { width: 256, layers: 4 });
const model = await llama.loadModel({ modelPath: join(folder, "shop.gguf") });
const context = await model.createContext({ contextSize: 1024, sequences: SEQUENCES });

const free = Array.from({ length: SEQUENCES }, () => context.getSequence());
const waiting: ((sequence: unknown) => void)[] = [];

const server = createServer(async (request, response) => {
  const prompt = PREAMBLE + (await text(request));
  const sequence = free.pop() ?? (await new Promise((give) => waiting.push(give)));
  const completion = new LlamaCompletion({ contextSequence: sequence });
  await completion.generateCompletion(prompt, { maxTokens: 60, onTextChunk: (chunk: string) => response.write(chunk) });
  response.end();
  if (process.argv.includes("--forget")) await sequence.clearHistory();
  const next = waiting.shift();
  if (next) next(sequence);
  else free.push(sequence);
});
await once(server.listen(0, "127.0.0.1"), "listening");

async function ask(client: number) {
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/ask`;
  for (let question = 0; question < QUESTIONS; question++)
    await (await fetch(url, { method: "POST", body: `${client}.${question}: When do you open?` })).text();
}

await Promise.all(Array.from({ length: CLIENTS }, (_, client) => ask(client)));
console.log(`${CLIENTS} clients got ${CLIENTS * QUESTIONS} answers.`);
server.close();
server.closeAllConnections();
await llama.dispose();
rmSync(folder, { recursive: true });
