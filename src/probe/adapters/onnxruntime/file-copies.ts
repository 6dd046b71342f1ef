// transformers.js opens a stream on each model file, gives the runtime only the path, and never reads the stream.
// So a copy of the file piles up in memory, 64 KB in each turn of the event loop, and is garbage once it is whole.
import type { ReadStream } from "node:fs";
import { intercept, undoAll } from "../../../base/intercept.js";
import type { Undo } from "../adapter-types.js";
import type { CopyWatch } from "../inference-types.js";
import { whenBindingLoads } from "./binding.js";

const MODEL_FILE = /\.onnx(_data\w*)?$/;

export function watchFileCopies(): CopyWatch {
  const open = new Set<ReadStream>();
  const follow = () =>
    intercept(process.getBuiltinModule("node:fs"), "createReadStream", (next) => (...args) => {
      const stream = next(...args);
      // A server of files passes options, and sends on what it reads.
      if (args.length === 1 && MODEL_FILE.test(String(args[0])))
        open.add(stream.once("close", () => open.delete(stream)));
      return stream;
    });
  const undos: Undo[] = [];
  undos.push(whenBindingLoads(() => undos.push(follow())));
  return {
    heldBytes: () => [...open].reduce((sum, { bytesRead }) => sum + bytesRead, 0),
    stop: () => undoAll(undos),
  };
}
