import { BINDING_FILE, METHODS } from "../../probe/adapters/onnxruntime/known-binding.js";

/** For `node -e` in a user's project: prints one line of JSON about its onnxruntime-node, or that of transformers.js. */
export const onnxProbeScript = `
const find = (name, from) => { try { return require.resolve(name, from && { paths: [from] }); } catch { return null; } };
const transformers = find("@huggingface/transformers");
const entry = find("onnxruntime-node") ?? (transformers && find("onnxruntime-node", transformers));
const found = { package: entry && "onnxruntime-node" };
try {
  if (entry) {
    found.version = require(entry).env.versions.node;
    found.bindingFile = Object.keys(require.cache).find((file) => ${BINDING_FILE}.test(file));
    const session = require.cache[found.bindingFile]?.exports.InferenceSession?.prototype;
    found.isFollowed = ${JSON.stringify(METHODS)}.every((name) => typeof session?.[name] === "function");
  }
} catch (error) {
  found.error = String(error.message).split("\\n")[0];
}
console.log("\\n" + JSON.stringify(found));
`;
