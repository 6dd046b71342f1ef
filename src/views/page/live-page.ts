// What a served page is sent: made once for each state of the run, however many pages ask.
import { resolve } from "node:path";
import type { LiveRun } from "../../reader/live-run.js";
import type { Update } from "./browser/data.js";
import { contentOf, placesOf } from "./html.js";
import { pageDataOf } from "./page-data.js";

const forShell = (word: string) => (/^[\w./@:=+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export class LivePage {
  #latest: { update: Update; json: string } | null = null;

  constructor(private readonly runOf: () => LiveRun) {}

  get run(): LiveRun {
    return this.runOf();
  }

  /** It changes whenever the page may have. */
  get version(): string {
    const { report, version, silences } = this.run;
    return [report.startedAt, version, ...[...silences.values()].map(Math.round)].join("-");
  }

  get update(): Update {
    return this.#current().update;
  }

  get json(): string {
    return this.#current().json;
  }

  #current(): { update: Update; json: string } {
    const { version } = this;
    if (this.#latest?.update.data.live?.version === version) return this.#latest;
    const { report, model, silences, goesOn, location } = this.run;
    const folder = resolve(location);
    const live = { version, goesOn, folder, command: `npx tensorglass report ${forShell(folder)} --serve` };
    const update = contentOf(model, report, { ...pageDataOf(model, placesOf(report), true), live }, silences);
    this.#latest = { update, json: JSON.stringify(update) };
    return this.#latest;
  }
}
