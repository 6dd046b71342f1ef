// Waits for the server. Then one client for each path sends it that many requests, one after another.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";

const { values, positionals: paths } = parseArgs({ options: { requests: { type: "string" } }, allowPositionals: true });
const { PORT } = process.env;

for (const deadline = Date.now() + 60_000; ; await sleep(50)) {
  const socket = connect(PORT, "127.0.0.1");
  const error = await once(socket, "connect").then(
    () => void socket.destroy(),
    (refusal) => refusal,
  );
  if (!error) break;
  if (Date.now() > deadline) throw error;
}

async function ask(path) {
  const response = await fetch(`http://127.0.0.1:${PORT}${path}`);
  const body = await response.text();
  if (!response.ok) throw new Error(`${path}: ${body}`);
}

async function client(path) {
  for (let sent = 0; sent < Number(values.requests); sent++) await ask(path);
}

await Promise.all(paths.map(client));
