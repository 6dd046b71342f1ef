// A short name for each model, the same for all its sessions.
import { resolve } from "node:path";
import { OTHER_MODELS } from "../../format/format.js";

const MAX_MODELS = 64;
const MAX_LENGTH = 100;
const SAMPLED_BYTES = 4096;

const namesByKey = new Map<string, string>();

function nameFor(key: string, wanted: string): string {
  const known = namesByKey.get(key);
  if (known) return known;
  if (namesByKey.size >= MAX_MODELS) return OTHER_MODELS;
  const taken = new Set(namesByKey.values());
  // A slash would read as a step in a section's path.
  const plain = wanted.replaceAll("/", ":").slice(0, MAX_LENGTH) || "model";
  let name = plain;
  for (let count = 2; taken.has(name); count++) name = `${plain} #${count}`;
  namesByKey.set(key, name);
  return name;
}

/** Hugging Face keeps every model as NAME/onnx/model.onnx, and model servers as NAME/1/model.onnx. */
function nameOfFile(path: string): string {
  const [file = "", ...folders] = path.split(/[\\/]/).reverse();
  const stem = file.replace(/\.(onnx|ort|gguf)$/i, "");
  const folder = folders.find((name) => !/^(onnx|\d+|[\da-f]{40}|)$/.test(name));
  if (!folder) return stem;
  if (stem === "model") return folder;
  return folders[0] === "onnx" || /^model[_.-]/.test(stem) ? `${folder} ${stem}` : stem;
}

export function nameOfModel(source: string | Uint8Array): string {
  if (typeof source === "string") return nameFor(resolve(source), nameOfFile(resolve(source)));
  // A model may have gigabytes, so only some of its bytes tell it from another of its size.
  let hash = 0;
  const stride = Math.ceil(source.length / SAMPLED_BYTES) | 1;
  for (let at = 0; at < source.length; at += stride) hash = (Math.imul(hash, 31) + (source[at] as number)) | 0;
  return nameFor(`${source.length} ${hash}`, `model of ${source.length} bytes`);
}

/** For a session whose loading was not seen. */
export const nameByOutputs = (outputs: readonly string[]) => nameFor(`\0${outputs}`, `model giving ${outputs[0]}`);
