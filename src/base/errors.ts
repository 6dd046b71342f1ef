/** A figure that was demanded cannot be had on this machine, or for this model. */
export class ProfilingUnavailable extends Error {
  override readonly name = "ProfilingUnavailable";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
