// A job whose time has known parts, which it measures by its own clock and prints. The argument chooses the shape.
import { spawn } from "node:child_process";
import { pbkdf2 } from "node:crypto";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

const seconds = {};
let total = 0;

async function timed(name, work) {
  const start = performance.now();
  await work();
  seconds[name] = (seconds[name] ?? 0) + (performance.now() - start) / 1000;
}

function decode() {
  for (const end = performance.now() + 14; performance.now() < end; )
    for (let k = 0; k < 2e4; k++) globalThis.sink = (globalThis.sink * 31 + k) | 0;
}

function score() {
  for (const end = performance.now() + 7; performance.now() < end; )
    for (let k = 0; k < 2e4; k++) globalThis.sink = (globalThis.sink * 33 + k) | 0;
}

async function serve(count, pauseMs, answer) {
  const server = createServer(async (_, response) => {
    const start = performance.now();
    await answer();
    await timed("idle", () => sleep(9));
    response.on("finish", () => (total += (performance.now() - start) / 1000)).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  for (let n = 0; n < count; n++) {
    const [response] = await once(get(`http://127.0.0.1:${server.address().port}/work`), "response");
    await once(response.resume(), "end");
    await sleep(pauseMs);
  }
  server.close().closeAllConnections();
}

const PYTHON = `import sys, time
for line in sys.stdin:
    end = time.time() + 0.02
    while time.time() < end: pass
    print(flush=True)`;

const SHAPES = {
  async loop() {
    const tf = createRequire(import.meta.url)("@tensorflow/tfjs");
    const model = tf.sequential({ layers: [tf.layers.dense({ units: 1, inputShape: [4] })] });
    const x = tf.ones([1, 4]);
    const start = performance.now();
    for (let n = 0; n < 300; n++) {
      model.predict(x).dispose();
      await timed("decode", decode);
      await timed("score", score);
      await timed("idle", () => sleep(9));
    }
    total = (performance.now() - start) / 1000;
  },
  quietServer: () =>
    serve(200, 70, async () => {
      await timed("decode", decode);
      await timed("score", score);
    }),
  nativeThreads: () =>
    serve(200, 5, async () => {
      await timed("score", score);
      await timed("native threads", () => promisify(pbkdf2)("a", "b", 80_000, 32, "sha256"));
    }),
  async pythonChild() {
    const child = spawn("python3", ["-c", PYTHON]);
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    await serve(200, 5, async () => {
      await timed("score", score);
      child.stdin.write("\n");
      await timed("child process python", () => lines.next());
    });
    child.stdin.end();
  },
};

await SHAPES[process.argv[2]]();
console.log(JSON.stringify({ total, seconds }));
