import { GpuProfiler, GpuStatsHook, joinCluster, TrainingMonitor } from "tensorglass";
import { freePort, serverProgram, startServer } from "../valkey.mjs";
import { block, interleave, quiet, report, spread, timeMs } from "./harness.mjs";

function withServer(body) {
  return {
    async run() {
      if (!serverProgram) return console.log("  skipped: needs valkey-server");
      const server = await startServer(await freePort());
      const info = async (name) => Number(String(await server.command("INFO")).match(`${name}:(\\d+)`)[1]);
      const joinAll = async (worldSize) => {
        const join = (rank) =>
          joinCluster({ url: server.url, rank, worldSize, runId: `${worldSize}`, timeoutMs: 60_000 });
        const ranks = [await join(0)];
        // In waves that the server's listen queue can hold.
        while (ranks.length < worldSize) {
          const wave = Array.from(
            { length: Math.min(64, worldSize - ranks.length) },
            (_, index) => ranks.length + index,
          );
          ranks.push(...(await Promise.all(wave.map(join))));
        }
        return ranks;
      };
      await body({ info, joinAll }).finally(server.kill);
    },
  };
}

const profiler = () => new GpuProfiler({ ...quiet, sync: false });
const closeAll = (ranks) => Promise.all(ranks.map((cluster) => cluster.close()));

async function hookCost({ joinAll }) {
  const ranks = await joinAll(4);
  const shared = profiler();
  const monitors = ranks.map(
    (cluster) => new TrainingMonitor({ profiler: shared, cluster, hooks: [new GpuStatsHook({ everyN: 10 })] }),
  );
  const [reporting, printing, quietSteps] = [[], [], []];
  for (let round = 0; round < 60; round++) {
    const times = [];
    for (let step = 0; step < 10; step++) {
      block(5);
      for (const other of monitors.slice(1)) other.step().end();
      const start = performance.now();
      monitors[0].step().end();
      times.push(performance.now() - start);
    }
    reporting.push(times[9]);
    printing.push(Math.max(...times.slice(0, 9)));
    quietSteps.push(spread(times).median);
  }
  report("the monitor's time in an ordinary step", quietSteps, "ms");
  report("in a step that reports, on rank 0 of 4", reporting, "ms", { atMost: 1 });
  report("in the later step that prints the table", printing, "ms", { atMost: 1 });
  await closeAll(ranks);
}

async function tableAtScale({ info, joinAll }) {
  const traffic = async () => (await info("total_net_input_bytes")) + (await info("total_net_output_bytes"));
  let smallest;
  for (const worldSize of [8, 64, 1024]) {
    const ranks = await joinAll(worldSize);
    const shared = profiler();
    let printed;
    const logger = { ...quiet.logger, info: (table) => printed(table) };
    const monitors = ranks.map(
      (cluster) => new TrainingMonitor({ profiler: shared, cluster, logger, hooks: [new GpuStatsHook({ everyN: 1 })] }),
    );
    const table = () =>
      new Promise((resolve, reject) => {
        printed = (text) =>
          text.includes(`over ${worldSize.toLocaleString("en")} ranks`) ? resolve() : reject(new Error(text));
        for (const monitor of monitors) monitor.step().end();
      });
    const rounds = Math.max(20, 4096 / worldSize);
    const [asking, before] = [await traffic(), await traffic()];
    const { ms } = await interleave(rounds - 1, { ms: () => timeMs(table) });
    const perRank = {
      ms: spread(ms).median / worldSize,
      bytes: ((await traffic()) - 2 * before + asking) / rounds / (worldSize - 1),
    };
    smallest ??= perRank;
    report(`${worldSize} ranks: from the step to the table`, ms, "ms");
    report("  time per rank, beside 8 ranks", perRank.ms / smallest.ms, "×", { atMost: 1 });
    report("  traffic per rank that sends", perRank.bytes, "bytes", { atMost: Math.ceil(1.02 * smallest.bytes) });
    shared.stop();
    await closeAll(ranks);
  }
}

async function serverMemory({ info, joinAll }) {
  const ranks = await joinAll(4);
  const after = async (rounds) => {
    for (let round = 0; round < rounds; round++)
      await Promise.all(ranks.map((cluster) => cluster.allReduce({ loss: 0.5 })));
    // The server trims its clients' buffers once they are idle.
    block(6000);
    return (await info("used_memory")) / 1024;
  };
  await info("used_memory"); // the first INFO makes the server allocate its statistics
  const [early, late] = [await after(1000), await after(9000)];
  report("the server's memory after 1,000 rounds", early, "KB");
  report("growth by 10,000", (100 * (late - early)) / early, "%", { atMost: 1 });
  await closeAll(ranks);
}

export const benchmarks = {
  "cluster: cost of GpuStatsHook": withServer(hookCost),
  "cluster: the table at scale": withServer(tableAtScale),
  "cluster: the server's memory": withServer(serverMemory),
};
