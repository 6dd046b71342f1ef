// What tells one job from another on a shared server. A job is told from its restart by worker/membership.ts.
import { hostname } from "node:os";

export function findRunId(env = process.env): string {
  const all = (...names: string[]) =>
    names.every((name) => env[name]) ? names.map((name) => env[name]).join(":") : null;
  const kubernetesJob = env.JOB_COMPLETION_INDEX && hostname().replace(/-\d+(-[a-z0-9]{5})?$/, "");
  return (
    all("TENSORGLASS_RUN_ID") ||
    all("MASTER_ADDR", "MASTER_PORT") ||
    all("PMIX_NAMESPACE") ||
    all("OMPI_MCA_ess_base_jobid") ||
    all("SLURM_JOB_ID", "SLURM_STEP_ID") ||
    kubernetesJob ||
    `${hostname()}:${process.ppid}`
  );
}
