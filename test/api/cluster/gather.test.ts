import { readFileSync } from "node:fs";
import fc from "fast-check";
import { computeMetrics, joinCluster } from "tensorglass";
import { describe, expect, test } from "vitest";
import { findProgram } from "../../../scripts/steps.mjs";
import { freePort, serverProgram } from "../../../scripts/valkey.mjs";
import { readRank } from "../../../src/base/rank-identity.js";
import { certificateIn } from "../../support/certificate.js";
import { all, describeWithServer, join, joinAll, range, resumed, server, soon } from "../../support/cluster.js";
import { inProcess, scratchDir } from "../../support/process.js";
import { describeWith } from "../../support/tools.js";

describe("identity", () => {
  test.each([
    [{ RANK: "5", WORLD_SIZE: "8", LOCAL_RANK: "1", SLURM_PROCID: "0", SLURM_STEP_NUM_TASKS: "2" }, [5, 8, 1]],
    [{ OMPI_COMM_WORLD_RANK: "2", OMPI_COMM_WORLD_SIZE: "4", OMPI_COMM_WORLD_LOCAL_RANK: "0" }, [2, 4, 0]],
    [{ PMI_RANK: "3", PMI_SIZE: "4", MPI_LOCALRANKID: "3" }, [3, 4, 3]],
    [{ SLURM_PROCID: "1", SLURM_STEP_NUM_TASKS: "2", SLURM_LOCALID: "1" }, [1, 2, 1]],
    [{ SLURM_PROCID: "0", SLURM_NTASKS: "8" }, [0, 1, null]],
    [{ JOB_COMPLETION_INDEX: "7" }, [7, null, null]],
  ])("%j", (env, expected) => expect(Object.values(readRank({}, env))).toEqual(expected));

  test("one rank needs no server, starts no worker and loads no client", async () => {
    const result = await inProcess(async ({ joinCluster, require }) => {
      const cluster = await joinCluster();
      const gathered = await cluster.allGather(Number.NaN);
      return [
        gathered,
        Object.keys(require.cache).some((file) => file.includes("@redis")),
        process.report.getReport().workers,
      ];
    });
    expect(result).toEqual([{ values: [Number.NaN], missing: [] }, false, []]);
  });

  test.each([
    [{ rank: 2, worldSize: 2 }, /rank must be below the world size, 2, but it is 2/],
    [{ rank: 1 }, /of how many\? Set the option worldSize/],
    [{ rank: 0, worldSize: 2 }, /Set the option url or TENSORGLASS_URL/],
    [{ rank: 0, worldSize: 2, url: ":hunter2@host" }, /^(?!.*hunter2).*URL must look like/],
    [
      { rank: 0, worldSize: 4, topology: { data: { rank: 0, size: 2 } } },
      /product of the topology's sizes must be the world size, 4/,
    ],
  ])("%j is refused", (options, message) => expect(joinCluster(options)).rejects.toThrow(message));
});

describeWithServer("gathering", () => {
  test("gives every rank every value, with NaN and the infinities", async () => {
    const ranks = await joinAll((await server()).url, 3);
    const value = fc.oneof(
      fc.double().filter((each) => !Object.is(each, -0)),
      fc.string({ unit: "binary" }),
      fc.constantFrom(null, "\0NaN", "NaN", ""),
    );
    const property = fc.asyncProperty(
      fc.array(fc.oneof(value, fc.array(value)), { minLength: 3, maxLength: 3 }),
      async (values) => {
        expect(await all(ranks, (cluster) => cluster.allGather(values[cluster.rank]))).toEqual(
          Array(3).fill({ values, missing: [] }),
        );
      },
    );
    await fc.assert(property, { seed: 6 });
  });

  test("reduces numbers, lists, and records whose keys differ", async () => {
    const ranks = await joinAll((await server()).url, 2);
    const reduce = async (values, how) =>
      (await all(ranks, (cluster) => cluster.allReduce(values[cluster.rank], how)))[1];
    expect(await reduce([{ loss: 1, aux: 5 }, { loss: 3 }], "mean")).toEqual({
      value: { loss: 2, aux: 5 },
      count: { loss: 2, aux: 1 },
      missing: [],
    });
    expect((await reduce([1, 3])).value).toBe(4);
    expect(
      (
        await reduce(
          [
            [1, 9],
            [3, Number.NEGATIVE_INFINITY],
          ],
          "min",
        )
      ).value,
    ).toEqual([1, Number.NEGATIVE_INFINITY]);
    expect((await reduce([1, Number.NaN], "max")).value).toBeNaN();
  });

  test("keeps operations that were not awaited in order", async () => {
    const ranks = await joinAll((await server()).url, 2);
    const [sums] = await all(ranks, (cluster) => all(range(200), (i) => cluster.allReduce(i)));
    expect(sums.map(({ value }) => value)).toEqual(range(200).map((i) => 2 * i));
  });

  test("returns what arrived by the deadline; a late value lands nowhere, and its rank takes part again", async () => {
    const [first, late] = await joinAll((await server()).url, 2);
    const without = { values: ["a0", null], missing: [1] };
    expect(await first.allGather("a0", soon)).toEqual(without);
    const next = first.allGather("a1");
    expect(await late.allGather("b0")).toEqual(without);
    expect((await late.allGather("b1")).values).toEqual(["a1", "b1"]);
    expect((await next).values).toEqual(["a1", "b1"]);
  });

  test("lets a rank that is a hundred rounds behind catch up, and keeps few keys, which all expire", async () => {
    const { url, command } = await server();
    const [first, late] = await joinAll(url, 2);
    for (const i of range(100)) await first.allGather(i, { timeoutMs: 1 });
    for (const i of range(100)) expect([null, i]).toContain((await late.allGather(i)).values[0]);
    expect(await all([first, late], (cluster) => cluster.barrier())).toEqual([{ missing: [] }, { missing: [] }]);
    const keys = await command("KEYS", "*");
    expect(keys.length).toBe(65);
    for (const key of keys) expect(await command("PTTL", key)).toBeGreaterThan(0);
  });

  test("never mixes two jobs, nor a job and its restart", async () => {
    const { url } = await server();
    const [one, two] = await all(["one", "two"], (runId) => joinAll(url, 2, { runId }));
    const [[ones], [twos]] = await all([one, two], (job) => all(job, (cluster) => cluster.allGather(job === one)));
    expect([ones.values, twos.values]).toEqual([
      [true, true],
      [false, false],
    ]);
    await one[1].allGather("stale", soon);
    await all(one, (cluster) => cluster.close());
    const again = await joinAll(url, 2, { runId: "one" });
    for (const _ of range(2))
      expect(await again[0].allGather("new", soon)).toEqual({ values: ["new", null], missing: [1] });
  });

  test("refuses a second process of one rank, and a world size that disagrees", async () => {
    const { url } = await server();
    const ranks = await all([0, 1], (rank) => join(url, rank, 3));
    await expect(join(url, 1, 3)).rejects.toThrow(/another process is already rank 1 of run "test"/);
    await expect(join(url, 2, 4)).rejects.toThrow(/rank 2 has a world size of 4, and rank 0 one of 3/);
    ranks.push(await join(url, 2, 3));
    expect((await all(ranks, (cluster) => cluster.allReduce(1)))[0].value).toBe(3);
    expect(ranks[0].lines.error).toEqual([expect.stringContaining("world size of 4")]);
  });

  test("refuses a value that cannot be sent, without losing its place", async () => {
    const ranks = await joinAll((await server()).url, 2);
    await expect(ranks[0].allGather(1n)).rejects.toThrow(/cannot be sent/);
    await expect(ranks[0].allReduce("1")).rejects.toThrow(/value of allReduce/);
    expect((await all(ranks, (cluster) => cluster.allReduce(1)))[0].value).toBe(2);
    await ranks[0].close();
    expect(await ranks[0].allGather(1)).toEqual({ values: [1, null], missing: [1] });
  });

  test("serialises a value once, and refuses one past 16 MiB, from computeMetrics too", async () => {
    const ranks = await joinAll((await server()).url, 2);
    const huge = "x".repeat(2 ** 24);
    const evaluate = () => ({ loss: [1], sources: [huge] });
    for (const cluster of [ranks[0], await joinCluster({ rank: 0, worldSize: 1 })]) {
      await expect(cluster.allGather(huge)).rejects.toThrow(/past the limit of 16 MiB/);
      await expect(computeMetrics({ batches: [0], evaluate, cluster })).rejects.toThrow(/past the limit of 16 MiB/);
    }
    let calls = 0;
    expect((await all(ranks, (cluster) => cluster.allGather({ toJSON: () => ++calls })))[0].values).toEqual([1, 2]);
  });
});

describeWithServer("a server that", () => {
  test("starts late, vanishes and comes back costs one warning each time", async () => {
    const port = await freePort();
    const ranks = await joinAll(`redis://127.0.0.1:${port}`, 2, soon);
    const together = () => all(ranks, (cluster) => cluster.allGather(cluster.rank, { timeoutMs: 20_000 }));
    const alone = [
      { values: [0, null], missing: [1] },
      { values: [null, 1], missing: [0] },
    ];
    expect(await together()).toEqual(alone);
    const first = await server(port);
    await resumed(ranks, 1);
    expect((await together())[0].missing).toEqual([]);

    await first.kill();
    // The ranks drift apart meanwhile.
    await all(ranks, (cluster) => cluster.allGather(0));
    for (const _ of range(10)) await ranks[0].allGather(0);
    await server(port);
    await resumed(ranks, 2);
    const behind = (async () => {
      for (const _ of range(10)) await ranks[1].allGather(0, { timeoutMs: 20_000 });
      return ranks[1].allGather("b", { timeoutMs: 20_000 });
    })();
    expect((await ranks[0].allGather("a", { timeoutMs: 10_000 })).values).toEqual(["a", "b"]);
    await behind;
    expect(ranks[0].lines.warn).toEqual(Array(2).fill(expect.stringMatching(/does not answer.*Training goes on/)));
  });

  test("freezes holds no operation past its deadline", async () => {
    const { url, child } = await server();
    const [first] = await joinAll(url, 2);
    child.kill("SIGSTOP");
    for (const _ of range(2)) expect(await first.barrier(soon)).toEqual({ missing: [1] });
    expect(first.lines.warn).toHaveLength(1);
  });

  test("wants a password gets it, and no message shows it", async () => {
    const { port, kill } = await server(undefined, "--requirepass", "s3/cr@t");
    await expect(join(`redis://:wr0ng@127.0.0.1:${port}`, 0, 2)).rejects.toThrow(
      /^(?!.*wr0ng).*Check the user and password/,
    );
    await expect(join(`redis://127.0.0.1:${port}`, 0, 2)).rejects.toThrow(/Check the user and password/);
    const ranks = await joinAll(`redis://:s3%2Fcr%40t@127.0.0.1:${port}`, 2);
    expect((await all(ranks, (cluster) => cluster.barrier()))[0].missing).toEqual([]);
    await kill();
    await ranks[0].barrier(soon);
    expect(ranks[0].lines.warn).toEqual([expect.stringMatching(/^(?!.*s3).*redis:\/\/\*\*\*@127/)]);
  });
});

describeWith("valkey-server and openssl", serverProgram && findProgram("openssl"), "TLS", () => {
  test("works with the server's authority, and is refused without", async () => {
    const { key, cert } = certificateIn(scratchDir());
    const port = await freePort();
    await server(0, "--tls-port", port, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no");
    const url = `rediss://127.0.0.1:${port}`;
    await expect(join(url, 0, 2)).rejects.toThrow(/certificate.*option ca/);
    const ranks = await joinAll(url, 2, { ca: readFileSync(cert, "utf8") });
    expect((await all(ranks, (cluster) => cluster.allReduce(2)))[0].value).toBe(4);
  });
});
