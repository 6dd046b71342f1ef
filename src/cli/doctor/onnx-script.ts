import { BINDING_FILE, METHODS } from "../../probe/adapters/onnxruntime/known-binding.js";

/** For `probe`: the onnxruntime-node that a user's project has, or that of transformers.js. */
export const onnxProbeScript = `
const transformers = find("@huggingface/transformers");
const entry = find("onnxruntime-node") ?? (transformers && find("onnxruntime-node", transformers));
if (!entry) return;
found.package = "onnxruntime-node";
found.version = require(entry).env.versions.node;
found.bindingFile = Object.keys(require.cache).find((file) => ${BINDING_FILE}.test(file));
const session = require.cache[found.bindingFile]?.exports.InferenceSession?.prototype;
found.isFollowed = ${JSON.stringify(METHODS)}.every((name) => typeof session?.[name] === "function");
`;
