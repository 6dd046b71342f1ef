// Execution providers, by their names in the option `executionProviders`.

export const isAccelerator = (provider: string) => provider !== "cpu" && provider !== "xnnpack";

/** The first provider that a session asks for and that is not the CPU's. */
export function acceleratorAskedFor({ executionProviders }: { executionProviders?: unknown }): string | null {
  const listed = Array.isArray(executionProviders) ? executionProviders : [];
  return listed.map((each) => String(each?.name ?? each)).find(isAccelerator) ?? null;
}
