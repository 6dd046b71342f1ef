import { readFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { GpuProfiler, GpuStatsHook, TrainingMonitor } from "tensorglass";
import { expect, test, vi } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { freePort } from "../../../scripts/valkey.mjs";
import {
  all,
  describeWithServer,
  join,
  joinAll,
  range,
  resultsOf,
  resumed,
  server,
  soon,
  startRanks,
} from "../../support/cluster.js";
import { silent } from "../../support/logger.js";
import { scratchDir } from "../../support/process.js";

// An operation that waited this long would fail its test by timing out.
const never = { timeoutMs: 3_600_000 };
const expectAgreement = async (ranks) =>
  expect(await all(ranks, (cluster) => cluster.allGather(cluster.rank, never))).toEqual(
    ranks.map(() => ({ values: range(ranks.length), missing: [] })),
  );

function report(cluster, steps) {
  using profiler = new GpuProfiler({ logger: silent, sync: false });
  const monitor = new TrainingMonitor({
    cluster,
    profiler,
    hooks: [new GpuStatsHook({ everyN: 1 })],
    logger: cluster.logger,
  });
  for (const _ of range(steps)) monitor.step().end();
}

describeWithServer("a frozen server", () => {
  const statistic = async ({ command }, name) => Number(String(await command("INFO", "all")).match(`${name}(\\d+)`)[1]);

  test("costs one deadline each time, and afterwards ranks that drifted apart agree again", async () => {
    const { url, child } = await server();
    const ranks = await joinAll(url, 2);
    for (const outage of [1, 2]) {
      child.kill("SIGSTOP");
      await all(ranks, (cluster) => cluster.barrier(soon));
      for (const i of range(100))
        expect(await ranks[0].allGather(i, never)).toEqual({ values: [i, null], missing: [1] });
      child.kill("SIGCONT");
      await resumed(ranks, outage);
      const ahead = ranks[0].allGather("a", never);
      for (const _ of range(100)) await ranks[1].allGather("behind", never);
      expect([await ranks[1].allGather("b", never), await ahead]).toEqual(
        Array(2).fill({ values: ["a", "b"], missing: [] }),
      );
    }
    expect(ranks[0].lines.warn).toEqual(Array(2).fill(expect.stringContaining("connected, but silent")));
  });

  test("has no pile of values and reports waiting for it", async () => {
    const running = await server();
    const ranks = await joinAll(running.url, 2);
    running.child.kill("SIGSTOP");
    report(ranks[1], 3000);
    await all(ranks, (cluster) => cluster.barrier(soon));
    for (const _ of range(50)) await all(ranks, (cluster) => cluster.allGather("x".repeat(1e6), never));
    running.child.kill("SIGCONT");
    await resumed(ranks, 1);
    await expectAgreement(ranks);
    expect(await statistic(running, "total_net_input_bytes:")).toBeLessThan(2e6);
    const published = await statistic(running, "cmdstat_publish:calls=");
    expect(published).toBeGreaterThan(1000);
    expect(published).toBeLessThan(1200);
  });

  test("holds up neither close() nor the end of the process", async () => {
    const body = async ({ joinCluster, TrainingMonitor, GpuStatsHook, logger, require, until, input }) => {
      const cluster = await joinCluster({ logger, timeoutMs: 3_600_000 });
      await cluster.barrier();
      // A rank that had not yet heard that the barrier is over would rightly wait its hour.
      require("node:fs").writeFileSync(`${input.folder}/${cluster.rank}`, "");
      until(() => require("node:fs").readdirSync(input.folder).length === 3);
      if (cluster.rank === 0) process.kill(input.pid, "SIGSTOP");
      await cluster.barrier({ timeoutMs: 1000 });
      new TrainingMonitor({ cluster, logger, hooks: [new GpuStatsHook({ everyN: 1 })] }).step().end();
      if (cluster.rank === 1) await cluster.close();
      return cluster.rank;
    };
    const { url, child } = await server();
    expect(await resultsOf(startRanks(url, 3, body, { input: { pid: child.pid, folder: scratchDir() } }))).toEqual([
      0, 1, 2,
    ]);
  });

  test("that is frozen from the start costs only the deadline of joining", async () => {
    const { url, child } = await server();
    child.kill("SIGSTOP");
    const ranks = await joinAll(url, 2, soon);
    expect(await all(ranks, (cluster) => cluster.barrier(never))).toEqual([{ missing: [1] }, { missing: [0] }]);
    child.kill("SIGCONT");
    await resumed(ranks, 1);
    await expectAgreement(ranks);
  });
});

describeWithServer("a full server", () => {
  test("costs one deadline, and is used again once it has room", async () => {
    const { url, command } = await server();
    const ranks = await joinAll(url, 2);
    await command("CONFIG", "SET", "maxmemory", "1");
    await all(ranks, (cluster) => cluster.barrier(soon));
    expect(await all(ranks, (cluster) => cluster.barrier(never))).toEqual([{ missing: [1] }, { missing: [0] }]);
    expect(ranks[0].lines.warn).toEqual([expect.stringContaining("OOM")]);
    await command("CONFIG", "SET", "maxmemory", "0");
    await expectAgreement(ranks);
  });
});

describeWithServer("a user's rights", () => {
  const [documented] = readFileSync(joinPath(root, "docs/reference/cluster.md"), "utf8").match(/^ACL SETUSER .*/m);
  const rights = documented.split(" ").filter((word) => /^[~&+]/.test(word));
  const restricted = async () => {
    const { port, command } = await server();
    const grant = (some) => command("ACL", "SETUSER", "trainer", "reset", "resetchannels", "on", ">PASSWORD", ...some);
    return { url: `redis://trainer:PASSWORD@127.0.0.1:${port}`, command, grant };
  };

  test("suffice as the manual gives them, for gathers, deadlines and reports", async () => {
    const { url, command } = await restricted();
    await command(...documented.split(" "));
    const ranks = await joinAll(url, 2);
    for (const _ of range(70)) await expectAgreement(ranks);
    for (const cluster of ranks) expect(await cluster.barrier(soon)).toEqual({ missing: [1] });
    for (const cluster of ranks) report(cluster, 1);
    await all(ranks, (cluster) => cluster.close());
    expect(ranks[0].lines).toMatchObject({ info: [expect.stringContaining("over 2 ranks")], warn: [], error: [] });
    expect(await command("ACL", "LOG")).toEqual([]);
  });

  test("are each needed, and each named when missing, with a line that mends it", async () => {
    const { url, command, grant } = await restricted();
    expect(rights).toHaveLength(15);
    for (const right of [...rights, "+select"]) {
      await grant(rights.filter((each) => each !== right));
      const [kind, name] = [right[0], right.slice(1)];
      const named = { "~": `keys ${name}`, "&": `channels ${name}`, "+": `command ${name.toUpperCase()}` }[kind];
      const address = right === "+select" ? `${url}/1` : url;
      const { message } = await join(address, 0, 2).catch((error) => error);
      expect(message).toContain(`the user "trainer" has no right to the ${named}. `);
      expect(message).not.toContain("PASSWORD");
      await command(...message.match(/ACL SETUSER .*/)[0].split(" "));
      await expectAgreement(await joinAll(address, 2, { runId: right }));
    }
  });

  test("are named when one is taken away in mid-run, and the rank goes on alone", async () => {
    const { url, command, grant } = await restricted();
    await grant(rights);
    const [first] = await joinAll(url, 2);
    await command("ACL", "SETUSER", "trainer", "-hsetnx");
    expect(await first.barrier(never)).toEqual({ missing: [1] });
    expect(first.lines.error).toEqual([expect.stringMatching(/alone.*no right to the command HSETNX.*ACL SETUSER/)]);
  });
});

describeWithServer("cluster mode", () => {
  const node = async () => {
    const busPort = String(await freePort());
    const flags = ["--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-node-timeout", "1000"];
    return {
      ...(await server(undefined, ...flags, "--dir", scratchDir(), "--repl-diskless-sync-delay", "0")),
      busPort,
    };
  };
  const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 });

  test("works through any node, and after a failover", async () => {
    const [entry, holder, replica] = [await node(), await node(), await node()];
    await holder.command("CLUSTER", "ADDSLOTSRANGE", "0", "16383");
    for (const { port, busPort } of [entry, replica])
      await holder.command("CLUSTER", "MEET", "127.0.0.1", String(port), busPort);
    const holderId = await holder.command("CLUSTER", "MYID");
    await eventually(() => replica.command("CLUSTER", "REPLICATE", holderId));
    await eventually(async () => expect(await entry.command("CLUSTER", "REPLICAS", holderId)).toHaveLength(1));
    // A node can know the holder before it has heard of the holder's slots.
    for (const { command } of [entry, replica])
      await eventually(async () => expect(String(await command("CLUSTER", "INFO"))).toContain("cluster_state:ok"));

    const ranks = await all([entry, replica], ({ url }, rank) => join(url, rank, 2));
    await expectAgreement(ranks);
    await expect(join(holder.url, 1, 2)).rejects.toThrow(/another process is already rank 1/);

    await holder.kill();
    await replica.command("CLUSTER", "FAILOVER", "TAKEOVER");
    await resumed(ranks, 1);
    await expectAgreement(ranks);
  });

  test("is refused by name where no node has the slot, or the URL names a database", async () => {
    const { url } = await node();
    await expect(join(url, 0, 2)).rejects.toThrow(/in cluster mode, and no node has this job's slot. Assign all slots/);
    await expect(join(`${url}/3`, 0, 2)).rejects.toThrow(/Take the database number out of the URL/);
  });
});
