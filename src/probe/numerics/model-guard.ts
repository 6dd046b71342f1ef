// For `tensorglass run --nan`: the first run of a loaded model whose outputs are not finite. Its nodes cannot be seen.

import { printable } from "../../base/printable.js";
import { MODEL_NOT_FINITE } from "../../format/format.js";
import { watchSessions } from "../adapters/sessions.js";
import { recordInActiveRuns } from "../recording/recorders.js";
import { findOffenders, type NonFinite } from "./check-finite.js";

const MAX_NAMED = 3;

const wasRead = ({ nan }: NonFinite) => nan !== null;
const listOf = (offenders: NonFinite[]) =>
  offenders
    .slice(0, MAX_NAMED)
    .map(({ path, nan, inf }) => `${path} has ${nan} NaN and ${inf} Inf`)
    .join(", ");

export function guardModels(): void {
  let isFound = false;
  let hasSaidUnread = false;
  watchSessions(({ model }) => {
    let count = 0;
    return {
      afterRun({ feeds, outputs }) {
        count++;
        const all = outputs && !isFound ? findOffenders(outputs, "") : [];
        const offenders = all.filter(wasRead);
        if (offenders.length < all.length && !hasSaidUnread) {
          hasSaidUnread = true;
          recordInActiveRuns("note", { message: `--nan does not read the outputs that "${model}" leaves on the GPU.` });
        }
        if (offenders.length === 0) return;
        isFound = true;
        const inputs = listOf(findOffenders(feeds, "").filter(wasRead));
        const origin = inputs ? `Of its inputs, ${inputs}.` : "No such value was found in its inputs.";
        const message = `${MODEL_NOT_FINITE} "${model}", in run ${count} of its session: ${listOf(offenders)}. ${origin}`;
        recordInActiveRuns("finding", { kind: "nonFinite", message: printable(message) });
      },
    };
  });
}
