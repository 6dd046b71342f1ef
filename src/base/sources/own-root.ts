// Where this package lies, by which its frames are told from the job's.

import { packageRoot } from "../package-files.js";
import { siteOf } from "./frame-sites.js";
import { captureFrames } from "./frames.js";
import { toPath } from "./source-maps.js";

let root: string | null | undefined;

function findOwnRoot(): string | null {
  const [ownFrame] = captureFrames(1);
  const name = ownFrame?.getFileName();
  if (packageRoot() !== null || !ownFrame || !name) return packageRoot();
  const { file } = siteOf(ownFrame, name);
  return file === toPath(name) ? null : (/^(.*)[\\/](dist|src)[\\/]/.exec(file)?.[1] ?? null);
}

/** The folder of this package's sources. In a bundle only a source map tells it; null where there is none. */
export function ownRoot(): string | null {
  if (root === undefined) root = findOwnRoot();
  return root;
}
