// A server for tests and benchmarks: `node server-job.mjs WORKERS`. It prints its port, and ends at a request for /quit.
// /wait?ms= sleeps, /work?ms= computes, /stream sends three pieces, /fail answers 500 and /die kills its worker.
import cluster from "node:cluster";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const workers = Number(process.argv[2]) || 0;

function compute(ms) {
  let sum = 0;
  for (const end = performance.now() + ms; performance.now() < end; )
    for (let i = 0; i < 1000; i++) sum += Math.sqrt(i);
  return sum;
}

async function answer(request, response) {
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  const ms = Number(searchParams.get("ms"));
  if (pathname === "/die") process.kill(process.pid, "SIGKILL");
  if (pathname === "/quit") response.on("finish", () => (workers > 0 ? process.send("quit") : process.exit()));
  if (pathname === "/fail") response.statusCode = 500;
  if (pathname === "/wait") await sleep(ms);
  if (pathname === "/work") compute(ms);
  for (let piece = 0; pathname === "/stream" && piece < 3; piece++) {
    await sleep(ms);
    response.write("piece");
  }
  if (pathname === "/stream") await sleep(ms);
  response.end(`${process.pid}`);
}

if (workers > 0 && cluster.isPrimary) {
  let listening = 0;
  for (let count = 0; count < workers; count++) cluster.fork();
  cluster.on("listening", (_, { port }) => ++listening === workers && console.log(port));
  cluster.on("message", () => process.exit());
} else {
  const server = createServer(answer).listen(Number(process.env.PORT ?? 0), "127.0.0.1", () => {
    if (workers === 0) console.log(server.address().port);
  });
}
