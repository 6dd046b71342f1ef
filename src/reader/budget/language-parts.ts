// What language models do on other threads while the job's own waits. The job has timed it, so it needs no stacks.
import { contextName, modelLoadName } from "../../format/format.js";
import { LLAMA } from "../../format/framework-info.js";
import { DECODE_SECONDS, PREFILL_SECONDS } from "../model/language.js";
import type { ProcessModel } from "../model/process-model.js";
import { SECONDS } from "../model/section-stats.js";
import type { Row } from "../model/series.js";
import { type Span, sumOver } from "./card-use.js";
import type { Part } from "./parts.js";

export function languagePartsOf({ language, sections }: ProcessModel, thread: number, span: Span): Part[] {
  const inBackground = language.models.filter((model) => model.framework === LLAMA && model.thread === thread);
  return inBackground.flatMap(({ name, series }) => {
    const rowsOf = (wanted: string) =>
      [...sections.values()].flatMap((section) => (section.names.at(-1) === wanted ? section.series.rows : []));
    const all: [string, Row[], number][] = [
      [`prefill (${name})`, series.rows, PREFILL_SECONDS],
      [`decode (${name})`, series.rows, DECODE_SECONDS],
      [modelLoadName(name), rowsOf(modelLoadName(name)), SECONDS],
      [contextName(name), rowsOf(contextName(name)), SECONDS],
    ];
    return all.map(
      ([name, rows, channel]): Part => ({
        kind: "tokens",
        name,
        seconds: sumOver(rows, (row) => row.sum(channel), span),
        samples: [],
      }),
    );
  });
}
