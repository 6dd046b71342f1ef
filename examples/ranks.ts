// Starts a server and four training processes on shards of MNIST, one of them slowed, and has the slow one named.
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { fileURLToPath } from "node:url";

const program = ["valkey-server", "redis-server"].find((name) => spawnSync(name, ["--version"]).status === 0);
if (!program) {
  console.error("This needs valkey-server or redis-server on PATH. Get one with `apt install redis-server`,");
  console.error("`brew install valkey` or `micromamba install -c conda-forge valkey-server`.");
  process.exit(1);
}

const probe = createServer().listen(0, "127.0.0.1");
await once(probe, "listening");
const { port } = probe.address() as AddressInfo;
await once(probe.close(), "close");

const children: ChildProcess[] = [
  spawn(program, ["--port", `${port}`, "--bind", "127.0.0.1", "--save", ""], { stdio: "ignore" }),
];
process.on("exit", () => {
  for (const child of children) child.kill();
});

const exits = [0, 1, 2, 3].map((rank) => {
  const env = { ...process.env, RANK: `${rank}`, WORLD_SIZE: "4", TENSORGLASS_URL: `redis://127.0.0.1:${port}` };
  const child = spawn(process.execPath, [fileURLToPath(new URL("rank.js", import.meta.url))], {
    env,
    stdio: "inherit",
  });
  children.push(child);
  return once(child, "exit");
});
process.exit((await Promise.all(exits)).every(([code]) => code === 0) ? 0 : 1);
