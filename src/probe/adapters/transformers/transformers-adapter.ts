// The adapter for the `generate` of transformers.js, whose models are followed as sessions of ONNX Runtime anyway.
// It never loads the library, but finds the job's copy as that makes a session.
import { createRequire } from "node:module";
import { intercept } from "../../../base/intercept.js";
import { TRANSFORMERS } from "../../../format/framework-info.js";
import type { Adapter } from "../adapter.js";
import { callerNamed, onEachAddon } from "../addons.js";
import { nameOfModel } from "../model-names.js";
import { publicClassOf } from "../onnxruntime/calls.js";
import { BINDING_FILE } from "../onnxruntime/known-binding.js";
import { shielded } from "../shielded.js";
import { followGenerate, type Library, namesBySession } from "./generate.js";

const LIBRARY_FILE = /[\\/]dist[\\/]transformers(\.node)?(\.min)?\.[cm]js$/;

const followed = new Set<string>();
let isPrepared = false;
let gap: string | null = null;

function follow(library: Library | undefined): void {
  if (!shielded(TRANSFORMERS, () => library && followGenerate(library)))
    gap = `The generations of this version of ${TRANSFORMERS} are not counted. Versions 3 and 4 are known.`;
}

/** The job has loaded `file`, so getting it again runs nothing. */
function attach(file: string): void {
  if (followed.has(file)) return;
  followed.add(file);
  if (file.startsWith("file:")) import(file).then(follow, () => follow(undefined));
  else follow(createRequire(file).cache[file]?.exports);
}

function followCreations(bindingFile: string): void {
  const sessions = publicClassOf(bindingFile);
  if (typeof sessions?.create !== "function") return;
  intercept(
    sessions,
    "create",
    (next) =>
      function (this: unknown, source, ...rest) {
        const name = shielded(TRANSFORMERS, () => {
          const file = callerNamed(LIBRARY_FILE);
          if (file) attach(file);
          return file && nameOfModel(source as string | Uint8Array);
        });
        const created = next.call(this, source, ...rest);
        if (!name) return created;
        return created.then((session) => {
          namesBySession.set(session, name);
          return session;
        });
      },
  );
}

export const transformers: Adapter = {
  name: TRANSFORMERS,
  title: TRANSFORMERS,
  describe: () => null,
  whenLoaded: () => () => {},
  language: {
    prepare() {
      if (!isPrepared) onEachAddon(TRANSFORMERS, BINDING_FILE, followCreations);
      isPrepared = true;
    },
    gap: () => gap,
  },
};
