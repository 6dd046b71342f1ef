import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findRunId } from "../../../src/api/cluster/run-id.js";
import { guessRank, readRank } from "../../../src/base/rank-identity.js";
import { doubleEnv } from "../../doubles/build.mjs";
import { describeWithServer, range, resultsOf, server, startRanks } from "../../support/cluster.js";
import { scratchDir } from "../../support/process.js";

const asEnv = (values) => Object.fromEntries(Object.entries(values).map(([name, value]) => [name, String(value)]));
const identity = (values, options = {}) => Object.values(readRank(options, asEnv(values)));
const srun = (task, tasks, local = 0) => ({ SLURM_PROCID: task, SLURM_STEP_NUM_TASKS: tasks, SLURM_LOCALID: local });

describe("the rank, the world size and the local rank", () => {
  test.each([
    ["srun with PMI", { PMI_RANK: 7, PMI_SIZE: 8, ...srun(7, 8, 3) }, [7, 8, 3]],
    ["PMI with only Slurm's local rank", { PMI_RANK: 7, PMI_SIZE: 8, SLURM_LOCALID: 3 }, [7, 8, 3]],
    ["Cray's mpiexec", { PMI_RANK: 7, PMI_SIZE: 8, PALS_LOCAL_RANKID: 3 }, [7, 8, 3]],
    ["mpiexec, whose proxies srun starts", { PMI_RANK: 1, PMI_SIZE: 8, MPI_LOCALRANKID: 1, ...srun(1, 2) }, [1, 8, 1]],
    ["a wrapper that copies the rank", { RANK: 7, WORLD_SIZE: 8, ...srun(7, 8, 3) }, [7, 8, 3]],
    ["a wrapper that copies the local rank", { LOCAL_RANK: 3, WORLD_SIZE: 8, ...srun(7, 8, 3) }, [7, 8, 3]],
    ["a child of a task, with no local rank", { RANK: 5, WORLD_SIZE: 8, ...srun(1, 2, 1) }, [5, 8, null]],
    ["a local rank alone", { LOCAL_RANK: 1 }, [0, 1, 1]],
    ["workers on one host", { LOCAL_RANK: 1, WORLD_SIZE: 2 }, [1, 2, 1]],
    ["workers of a shell in a step of two", { LOCAL_RANK: 1, NODE_RANK: 0, WORLD_SIZE: 2, ...srun(0, 2) }, [1, 2, 1]],
    ["a job of its own in each task", { LOCAL_RANK: 1, LOCAL_WORLD_SIZE: 4, WORLD_SIZE: 4, ...srun(1, 2) }, [1, 4, 1]],
    ["one worker in each pod", { LOCAL_RANK: 0, WORLD_SIZE: 4, JOB_COMPLETION_INDEX: 3 }, [3, 4, 0]],
  ])("under %s", (_, env, expected) => expect(identity(env)).toEqual(expected));

  test("number the workers of every node in order, however the nodes were started", () => {
    const ways = [
      ({ node, nodes }) => srun(node, nodes),
      ({ node, nodes }) => ({ ...srun(node, nodes), NODE_RANK: node }),
      ({ node, nodes, rank }) => ({ ...srun(node, nodes), RANK: rank }),
      ({ node, nodes }) => ({ OMPI_COMM_WORLD_RANK: node, OMPI_COMM_WORLD_SIZE: nodes, OMPI_COMM_WORLD_LOCAL_RANK: 0 }),
      ({ node, perNode }) => ({ NODE_RANK: node, LOCAL_WORLD_SIZE: perNode }),
      ({ node, perNode }) => ({ ...srun(0, 1), GROUP_RANK: node, LOCAL_WORLD_SIZE: perNode }),
      ({ node, nodes }) => ({ GROUP_RANK: node, GROUP_WORLD_SIZE: nodes }),
      ({ node, perNode }) => ({ JOB_COMPLETION_INDEX: node, LOCAL_WORLD_SIZE: perNode }),
    ];
    const count = fc.integer({ min: 1, max: 5 });
    const property = fc.property(count, count, fc.constantFrom(...ways), (nodes, perNode, way) => {
      let rank = 0;
      for (const node of range(nodes))
        for (const local of range(perNode)) {
          const env = { LOCAL_RANK: local, WORLD_SIZE: nodes * perNode, ...way({ node, nodes, perNode, rank }) };
          expect(identity(env)).toEqual([rank++, nodes * perNode, local]);
        }
    });
    fc.assert(property, { seed: 11, numRuns: 500 });
  });

  test.each([{ NODE_RANK: 1 }, { LOCAL_WORLD_SIZE: 2 }, srun(1, 3), { JOB_COMPLETION_INDEX: 1 }])(
    "are not made up where %j leaves the rank open",
    (more) => {
      const env = { LOCAL_RANK: 1, WORLD_SIZE: 8, ...more };
      expect(() => identity(env)).toThrow(/which rank\? Set RANK, or NODE_RANK and LOCAL_WORLD_SIZE/);
      expect(identity(env, { rank: 5 })).toEqual([5, 8, 1]);
      expect(guessRank({}, asEnv(env)).localRank).toBe(1);
    },
  );
});

describe.each(["127.0.0.1", "localhost", "0.0.0.0", "::1", "[::1]"])("the run id, with MASTER_ADDR=%s,", (address) => {
  const idOn = (host, values) =>
    findRunId(asEnv({ MASTER_ADDR: address, MASTER_PORT: 29500, WORLD_SIZE: 4, ...values }), host);
  const step = (job, id, tasks) => ({ SLURM_JOB_ID: job, SLURM_STEP_ID: id, SLURM_STEP_NUM_TASKS: tasks });

  test.each([{}, { LOCAL_WORLD_SIZE: 4, TORCHELASTIC_RUN_ID: "none" }, { GROUP_WORLD_SIZE: 1, ...step(9, 0, 2) }])(
    "differs between jobs of one host each: %j",
    (env) => {
      expect(idOn("a", { ...env, RANK: 0 })).toBe(idOn("a", { ...env, RANK: 1 }));
      expect(idOn("a", env)).not.toBe(idOn("b", env));
      expect(idOn("a", env)).not.toBe(idOn("a", { ...env, MASTER_PORT: 29501 }));
    },
  );

  test.each([
    ["torchrun", (job) => ({ LOCAL_WORLD_SIZE: 2, TORCHELASTIC_RUN_ID: job })],
    ["srun", (job) => step(9, job, 4)],
    ["a step for each host", (job, node) => ({ LOCAL_WORLD_SIZE: 2, ...step(job, node, 1) })],
    ["mpirun", (job) => ({ PMIX_NAMESPACE: `job@${job}` })],
    ["a named master", (job) => ({ MASTER_ADDR: `head-${job}` })],
    ["the user's own id", (job) => ({ LOCAL_WORLD_SIZE: 4, TENSORGLASS_RUN_ID: job })],
  ])("is shared by the hosts of one job, and by no other job, under %s", (_, envOf) => {
    expect(idOn("a", envOf(1, 0))).toBe(idOn("b", envOf(1, 1)));
    expect(idOn("a", envOf(1, 0))).not.toBe(idOn("a", envOf(2, 0)));
  });
});

describeWithServer("processes", () => {
  test.each([false, true])("that one Slurm task starts are two ranks on two cards (RANK set: %s)", async (hasRank) => {
    const body = async ({ joinCluster, GpuProfiler, logger }) => {
      const cluster = await joinCluster();
      const profiler = new GpuProfiler({ logger });
      return (await cluster.allGather([cluster.rank, profiler.summary().gpu.device.nvmlIndex])).values.join(" ");
    };
    const envOf = (rank) => ({
      ...doubleEnv("cards 2"),
      ...srun(0, 1),
      RANK: hasRank ? rank : undefined,
      LOCAL_RANK: rank,
      NODE_RANK: 0,
    });
    expect(await resultsOf(startRanks((await server()).url, 2, body, { envOf }))).toEqual(["0,0 1,1", "0,0 1,1"]);
  });

  test("of two torchrun jobs with the default address, on two hosts, gather apart on one server", async () => {
    const body = async ({ joinCluster, input }) => (await (await joinCluster()).allGather(input)).values.join("");
    const { url } = await server();
    const ranks = ["a", "b"].flatMap((host) => {
      const preload = join(scratchDir(), "host.cjs");
      writeFileSync(preload, `require("node:os").hostname = () => "${host}";`);
      const env = { MASTER_ADDR: "127.0.0.1", MASTER_PORT: 29500, LOCAL_WORLD_SIZE: 2, NODE_OPTIONS: `-r ${preload}` };
      return startRanks(url, 2, body, { input: host, envOf: () => env });
    });
    expect(await resultsOf(ranks)).toEqual(["aa", "aa", "bb", "bb"]);
  });
});
