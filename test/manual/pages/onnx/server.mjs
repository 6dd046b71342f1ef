// Finds where an image has text. The model runs on the thread that serves, which is the fault.
import { createServer } from "node:http";
import ort from "onnxruntime-node";

const session = await ort.InferenceSession.create("text-boxes.onnx", { intraOpNumThreads: 1 });
const x = new ort.Tensor(new Float32Array(3 * 640 * 640), [1, 3, 640, 640]);

createServer(async (request, response) => {
  if (request.url === "/text-boxes") await session.run({ x });
  else if (request.url !== "/health") response.writeHead(404);
  response.end();
}).listen(process.env.PORT, "127.0.0.1");
