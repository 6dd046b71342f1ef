/** SIGUSR1 or the job's NODE_OPTIONS may have opened the inspector while Node was starting, on the port that the job wants. */
export function closeInspector(): void {
  if (!process.features.inspector) return;
  const inspector = process.getBuiltinModule("node:inspector");
  if (inspector.url()) inspector.close();
}
