// As server.mjs, with the model in the page's worker.mjs.
import { once } from "node:events";
import { createServer } from "node:http";
import { MessageChannel, Worker } from "node:worker_threads";

const worker = new Worker("./worker.mjs");
const pixels = new Float32Array(3 * 640 * 640);

function findText() {
  const { port1, port2 } = new MessageChannel();
  worker.postMessage({ pixels, reply: port2 }, [port2]);
  return once(port1, "message").finally(() => port1.close());
}

await findText();
createServer(async (request, response) => {
  if (request.url === "/text-boxes") await findText();
  else if (request.url !== "/health") response.writeHead(404);
  response.end();
}).listen(process.env.PORT, "127.0.0.1");
