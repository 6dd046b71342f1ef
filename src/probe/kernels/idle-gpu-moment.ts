// Whether CUPTI may be joined or left now: one known framework uses CUDA, and none of its work is in flight.

import { basename } from "node:path";
import { adapters } from "../adapters/registry.js";
import { native } from "../addon/load.js";

export type Moment = { is: "safe" } | { is: "early" | "unsafe"; reason: string };

/** `waitForDevice` returns whether it could. It is called only where no other library uses CUDA. */
export function judgeMoment(waitForDevice: () => boolean): Moment {
  const [user, second] = adapters().flatMap((adapter) => (adapter.cuda?.isInUse() ? adapter : []));
  if (!user?.cuda)
    return {
      is: "early",
      reason: "Only tfjs and ONNX Runtime tell when none of their work is in flight, and neither used CUDA.",
    };
  const libraries = native().addon?.cudaLibraries();
  if (!libraries) return { is: "early", reason: "The job ended while its libraries were being looked through." };
  const { ownFiles, mayRunAhead } = user.cuda;
  const other = second?.title ?? libraries.map((file) => basename(file)).find((name) => !ownFiles.test(name));
  if (other)
    return {
      is: "unsafe",
      reason: `${other} uses CUDA beside ${user.title}, so its work may be in flight at any time.`,
    };
  if (mayRunAhead && !waitForDevice())
    return {
      is: "unsafe",
      reason: "The GPU could not be waited for, as with the option sync: false, so work may be in flight.",
    };
  return { is: "safe" };
}
