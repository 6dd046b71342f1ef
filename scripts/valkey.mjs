// For tests and benchmarks: a real server on a free loopback port.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { createClient } from "@redis/client";
import { findProgram } from "./steps.mjs";

export const serverProgram = findProgram("valkey-server", "redis-server");

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

export async function startServer(port, ...flags) {
  const child = spawn(serverProgram, ["--bind", "127.0.0.1", "--save", "", "--port", port, ...flags], {
    cwd: tmpdir(),
  });
  const exited = once(child, "exit");
  let output = "";
  await new Promise((resolve, reject) => {
    child.stdout.on("data", (text) => {
      output += text;
      if (/Ready to accept/i.test(output)) resolve();
    });
    exited.then(() => reject(new Error(output)));
  });
  const url = `redis://127.0.0.1:${port}`;
  return {
    url,
    port,
    child,
    kill: () => child.kill("SIGKILL") && exited,
    async command(...words) {
      const client = await createClient({ url }).connect();
      return client.sendCommand(words).finally(() => client.destroy());
    },
  };
}
