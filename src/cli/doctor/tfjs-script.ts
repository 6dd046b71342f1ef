/** For `probe`: the tfjs that a user's project has. */
export const probeScript = `
found.package = ["tfjs-node-gpu", "tfjs-node", "tfjs"].map((name) => "@tensorflow/" + name).find((name) => find(name)) ?? null;
const tf = found.package && require(found.package);
if (tf) Object.assign(found, { onGpu: tf.backend().isUsingGpuDevice === true, backend: tf.getBackend() });
`;
