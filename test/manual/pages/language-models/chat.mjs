// Streams a model's answers to two clients at most. It clears each sequence after its answer, which is the fault.
import { createServer } from "node:http";
import { getLlama, LlamaCompletion } from "node-llama-cpp";

const PREAMBLE = "You answer questions about our shop, briefly and politely. ".repeat(10);

const llama = await getLlama({ gpu: false, build: "never", maxThreads: 1, logLevel: "error" });
const model = await llama.loadModel({ modelPath: "shop.gguf" });
const context = await model.createContext({ contextSize: 1024, sequences: 2 });
const free = [context.getSequence(), context.getSequence()];
let order = 0;

createServer(async (request, response) => {
  if (request.url !== "/ask") return response.writeHead(404).end();
  const sequence = free.pop();
  const completion = new LlamaCompletion({ contextSequence: sequence });
  const onTextChunk = (chunk) => response.write(chunk);
  await completion.generateCompletion(`${PREAMBLE}Where is order ${++order}?`, { maxTokens: 30, onTextChunk });
  await sequence.clearHistory();
  free.push(sequence);
  response.end();
}).listen(process.env.PORT, "127.0.0.1");
