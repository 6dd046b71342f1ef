// What tells one job from another on a shared server. A job is told from its restart by worker/membership.ts.
import { hostname } from "node:os";

// Addresses that mean "this host" on every host. torchrun's default is 127.0.0.1.
const THIS_HOST = /^\[?(localhost(\.localdomain)?|(::ffff:)?127(\.\d+){3}|0\.0\.0\.0|::1?)\]?$/i;

/** Undefined where the launcher does not say. */
function spansHosts({ GROUP_WORLD_SIZE, LOCAL_WORLD_SIZE, WORLD_SIZE }: NodeJS.ProcessEnv): boolean | undefined {
  if (LOCAL_WORLD_SIZE && WORLD_SIZE) return Number(LOCAL_WORLD_SIZE) < Number(WORLD_SIZE);
  return GROUP_WORLD_SIZE ? Number(GROUP_WORLD_SIZE) > 1 : undefined;
}

export function findRunId(env = process.env, host = hostname()): string {
  if (env.TENSORGLASS_RUN_ID) return env.TENSORGLASS_RUN_ID;
  const all = (...names: string[]) =>
    names.every((name) => env[name]) ? names.map((name) => env[name]).join(":") : null;
  const mpiJob = all("PMIX_NAMESPACE") || all("OMPI_MCA_ess_base_jobid");
  const slurmStep = all("SLURM_JOB_ID", "SLURM_STEP_ID");
  const kubernetesJob = env.JOB_COMPLETION_INDEX && host.replace(/-\d+(-[a-z0-9]{5})?$/, "");
  const { MASTER_ADDR: address, MASTER_PORT: port } = env;
  if (!address || !port) return mpiJob || slurmStep || kubernetesJob || `${host}:${process.ppid}`;
  if (!THIS_HOST.test(address)) return `${address}:${port}`;

  const isSpread = spansHosts(env);
  if (isSpread === false) return `${host}:${port}`;
  // A job may start one step of one task for each rank or host, and each such step has an id of its own.
  const scheduled = mpiJob || (env.SLURM_STEP_NUM_TASKS !== "1" && slurmStep) || kubernetesJob;
  const unscheduled = isSpread ? [env.SLURM_JOB_ID, env.TORCHELASTIC_RUN_ID, env.WORLD_SIZE] : [host];
  return [...(scheduled ? [scheduled] : unscheduled), port].filter(Boolean).join(":");
}
