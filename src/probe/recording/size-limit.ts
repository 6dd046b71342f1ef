// Keeps a long run's file within its limit. Once it nears that, what would be written all the time is summed up, and written
// in rounds that come ever less often.

import { toMicrosecond } from "../../base/units.js";
import type { Reading } from "../../figures/reading.js";
import { TokenTotals } from "../../figures/token-totals.js";
import { Totals } from "../../figures/totals.js";
import type { FieldsOf, RecordType } from "../../format/records.js";
import { encodeTotals } from "../../format/section-values.js";
import type { Path } from "../sections/paths.js";
import type { Sections } from "../sections/sections.js";
import type { Span } from "../sections/span.js";
import { CallSums } from "./call-sums.js";
import type { RunFile } from "./run-file.js";

export const DEFAULT_MAX_RUN_BYTES = 512 * 2 ** 20;

const CHECK_SECONDS = 0.05;
const MIN_ROUND_SECONDS = 1;
// Single records may fill this share of the limit.
const DETAILED_SHARE = 2 / 3;
// What may be added while the run gets twice as long, as shares of the room that is left. So the room never runs out.
const [ROUNDS_SHARE, CALLS_SHARE] = [0.05, 0.1];
const MAX_EVENTS = 20;
const MAX_HELD = 200;

/** What becomes of each type of record past the limit. The addon writes the first nine. */
const PAST_THE_LIMIT: Record<RecordType, "all" | "latest" | "firstFew" | "summed" | "none"> = {
  sample: "none",
  section: "none",
  calls: "none",
  open: "none",
  dropped: "none",
  sampled: "none",
  survivors: "none",
  collected: "all",
  scavenged: "all",
  stacks: "none",
  operations: "none",
  usage: "none",
  metrics: "latest",
  census: "latest",
  load: "latest",
  kernels: "latest",
  workerErrors: "latest",
  retained: "latest",
  serving: "latest",
  languageModels: "latest",
  tokens: "summed",
  status: "latest",
  stage: "latest",
  config: "firstFew",
  ops: "firstFew",
  note: "firstFew",
  finding: "firstFew",
  guarded: "firstFew",
  allocationFailure: "firstFew",
  opsPending: "all",
  sources: "all",
  path: "all",
  callee: "all",
  kernelName: "all",
  limits: "all",
  totals: "all",
  callSums: "all",
  sizeLimit: "all",
  failure: "all",
  exit: "all",
  leftRunning: "all",
  recovered: "all",
  end: "all",
};

export class SizeLimit {
  /** When the file passed the limit, on its clock. */
  #sinceSeconds: number | null = null;
  #dueSeconds = 0;
  #lastRound = { seconds: 0, bytes: 0 };
  /** They have rounds of their own, which are smaller and come more often, so that a server's bad minutes still show. */
  #calls: { sums: CallSums; lastSeconds: number; dueSeconds: number } | null = null;
  readonly #sections = new Map<Path, Totals>();
  readonly #tokens = new Map<string, { model: string; section: string | null; totals: TokenTotals }>();
  /** The lines that the next round writes. */
  readonly #latest = new Map<string, string>();
  readonly #eventCounts = new Map<RecordType, number>();

  /** `flushRecords` has the addon write the samples and sections that it has, and hand over their readings. */
  constructor(
    private readonly file: RunFile,
    private readonly limitBytes: number,
    private readonly sections: Sections,
    private readonly flushRecords: () => void,
  ) {}

  /** Null while the file takes single calls. */
  get callSums(): CallSums | null {
    return this.#calls?.sums ?? null;
  }

  write<T extends RecordType>(type: T, fields: FieldsOf<T>): void {
    if (this.#sinceSeconds === null) {
      this.file.write(type, fields);
      return;
    }
    const kept = PAST_THE_LIMIT[type];
    if (kept === "latest") this.#hold(type, fields);
    if (kept === "summed") this.#addTokens(fields as FieldsOf<"tokens">);
    const count = this.#eventCounts.get(type) ?? 0;
    if (kept === "firstFew") this.#eventCounts.set(type, count + 1);
    if (kept === "all" || (kept === "firstFew" && count < MAX_EVENTS)) this.file.write(type, fields);
  }

  #addTokens({ model, section, ...counts }: FieldsOf<"tokens">): void {
    const key = `${model}\0${section}`;
    const sum = this.#tokens.get(key) ?? { model, section, totals: new TokenTotals() };
    this.#tokens.set(key, sum);
    sum.totals.add(counts);
  }

  #addSection(reading: Reading, { path, isRecorded }: Span): void {
    if (!isRecorded) return;
    const totals = this.#sections.get(path) ?? new Totals();
    this.#sections.set(path, totals);
    totals.add(reading);
  }

  tick(): void {
    const { seconds } = this.file;
    if (this.#calls && seconds >= this.#calls.dueSeconds) this.#writeCalls();
    if (seconds < this.#dueSeconds) return;
    this.#dueSeconds = seconds + CHECK_SECONDS;
    if (this.#sinceSeconds === null && this.file.appender.size >= DETAILED_SHARE * this.limitBytes) {
      // Sections end only on this thread, so each is either in the file now or in the totals from now on.
      this.flushRecords();
      this.sections.addReceiver((reading, span) => this.#addSection(reading, span));
      this.#sinceSeconds = this.file.seconds;
      this.#lastRound = { seconds: this.file.seconds, bytes: this.file.appender.size };
      this.#calls = { sums: new CallSums(), lastSeconds: this.file.seconds, dueSeconds: 0 };
    }
    this.writeRound();
  }

  /** Does nothing within the limit. */
  writeRound(): void {
    const { file, limitBytes } = this;
    if (this.#sinceSeconds === null) return;
    this.#writeCalls();
    file.appender.summarize(false);
    this.flushRecords();
    file.appender.summarize(true);
    const { seconds } = file;
    for (const [path, totals] of this.#sections)
      file.write("totals", { path: path.id, overSeconds: seconds - this.#lastRound.seconds, ...encodeTotals(totals) });
    for (const { model, section, totals } of this.#tokens.values())
      file.write("tokens", { model, section, d: seconds - this.#lastRound.seconds, ...totals.toCounts() });
    this.#tokens.clear();
    for (const line of this.#latest.values()) file.appendLine(line);
    this.#sections.clear();
    this.#latest.clear();

    const nextSeconds = this.#pauseAfter(file.appender.size - this.#lastRound.bytes, ROUNDS_SHARE);
    this.#lastRound = { seconds, bytes: file.appender.size };
    file.write("sizeLimit", { limitBytes, sinceSeconds: this.#sinceSeconds, nextSeconds });
    this.#dueSeconds = seconds + nextSeconds;
  }

  #writeCalls(): void {
    const [{ file }, calls] = [this, this.#calls];
    if (!calls) return;
    const [{ seconds }, rows] = [file, calls.sums.take()];
    const overSeconds = toMicrosecond(seconds - calls.lastSeconds);
    const line = rows.length > 0 ? file.lineOf("callSums", { overSeconds, rows }) : "";
    file.appendLine(line);
    this.#lastRound.bytes += line.length;
    calls.lastSeconds = seconds;
    calls.dueSeconds = seconds + this.#pauseAfter(line.length, CALLS_SHARE);
  }

  /** In seconds, until the next round of that size. */
  #pauseAfter(bytes: number, share: number): number {
    const roundsPerDoubling = (share * (this.limitBytes - this.file.appender.size)) / (bytes || 1);
    return Math.max(MIN_ROUND_SECONDS, this.file.seconds * (2 ** (1 / Math.max(1, roundsPerDoubling)) - 1));
  }

  #hold<T extends RecordType>(type: T, fields: FieldsOf<T>): void {
    const { phase, values = {} } = type === "metrics" ? (fields as FieldsOf<"metrics">) : {};
    // A value that is not finite is kept beside the latest, since a finding rests on it.
    const key = `${type} ${phase} ${Object.keys(values)} ${Object.values(values).every(Number.isFinite)}`;
    // Deleting it first keeps the lines in order of time.
    if (this.#latest.delete(key) || type !== "metrics" || this.#latest.size < MAX_HELD)
      this.#latest.set(key, this.file.lineOf(type, fields));
  }
}
