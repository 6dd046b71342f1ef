/** For `node -e` in a user's project: prints one line of JSON about the tfjs that it has. */
export const probeScript = `
const isInstalled = (name) => { try { return require.resolve(name); } catch { return false; } };
const found = { package: ["tfjs-node-gpu", "tfjs-node", "tfjs"].map((name) => "@tensorflow/" + name).find(isInstalled) ?? null };
try {
  const tf = found.package && require(found.package);
  if (tf) Object.assign(found, { onGpu: tf.backend().isUsingGpuDevice === true, backend: tf.getBackend() });
} catch (error) {
  found.error = String(error.message).split("\\n")[0];
}
console.log("\\n" + JSON.stringify(found));
`;
