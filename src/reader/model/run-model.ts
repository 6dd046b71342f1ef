// The one model of a run, finished or still growing, from which every view is built.
import { groupBy } from "../../base/group-by.js";
import { NO_OPS } from "../../format/format.js";
import type { Header } from "../../format/records.js";
import { type HostGrowth, hostGrowthOf } from "../checks/host-growth-verdict.js";
import { RunFolder, type StoredFile, type StoredRun } from "../files/run-folder.js";
import type { CardStats } from "./card-stats.js";
import { idleFlagsOf } from "./idle-flags.js";
import { ProcessModel } from "./process-model.js";
import { ProcessTotals, type Setting } from "./process-totals.js";

const MAX_CHARTED_PROCESSES = 9;

export interface SeenCard {
  card: CardStats;
  process: ProcessModel;
}

const keyOfProcess = ({ role, rank, host, pid }: Header) => `${role} ${rank} ${host} ${pid}`;
const headerOf = (files: StoredFile[]) => (files[0] as StoredFile).header;

/** `groups` has the files of each process. */
function chooseCharted(groups: StoredFile[][]): Set<StoredFile[]> {
  // With a launcher for each rank, the charts go to the ranks.
  const candidates =
    groups.length > MAX_CHARTED_PROCESSES
      ? groups.filter((files, index) => index === 0 || headerOf(files).role === "process")
      : groups;
  return new Set(candidates.slice(0, MAX_CHARTED_PROCESSES));
}

/** `groups` has the files of each process. The result is by the first header of each. */
function labelsOf(groups: StoredFile[][]): Map<Header, string> {
  const launcherCount = groups.filter((files) => headerOf(files).role === "launcher").length;
  const hasRanks = groups.some((files) => headerOf(files).rank > 0);
  const nameOf = (files: StoredFile[]) => {
    const [{ role, rank }, [worker]] = [headerOf(files), files.flatMap(({ header }) => header.worker ?? [])];
    if (role === "launcher") return launcherCount > 1 ? `process tree ${rank}` : "process tree";
    return worker === undefined || hasRanks ? `rank ${rank}` : `worker ${worker}`;
  };
  return new Map(
    groupBy(groups, nameOf).flatMap((peers) =>
      peers.map(
        (files) =>
          [headerOf(files), `${nameOf(files)}${peers.length > 1 ? ` (pid ${headerOf(files).pid})` : ""}`] as const,
      ),
    ),
  );
}

export class RunModel {
  #run!: StoredRun;
  #processes: ProcessModel[] = [];
  #hostGrowth: Map<ProcessModel, HostGrowth> | null = null;
  readonly #folder: RunFolder;
  readonly #pinned = new Map<string, ReadonlySet<string>>();

  /** Reads what there is at `location`, a run's folder or one of its files. Throws `EmptyRunError` while that is nothing. */
  constructor(location: string) {
    this.#folder = new RunFolder(location);
    this.update();
  }

  /**
   * Takes in what has been written since. The model is then the same as one that is made now. A process is read anew only
   * where its past has changed: the run's clock starts earlier, it gains or loses its charts, or `ProcessTotals` says so.
   */
  update(): void {
    this.#read(this.#folder.scan());
  }

  /** From now on these processes keep enough rows to draw, also of these section paths and metrics, whatever the caps. */
  chart(wanted: { process: ProcessModel; names: string[] }[]): void {
    const lacking = wanted.filter(({ process, names }) => !process.hasChartsOf(names));
    for (const { process, names } of lacking) {
      const key = keyOfProcess(process.header);
      this.#pinned.set(key, new Set([...(this.#pinned.get(key) ?? []), ...names]));
    }
    if (lacking.length > 0) this.#read(this.#run);
  }

  #read(run: StoredRun): void {
    const groups = groupBy(run.files, ({ header }) => keyOfProcess(header));
    const charted = chooseCharted(groups);
    const labels = labelsOf(groups);
    const known = new Map(this.#processes.map(({ header, totals }) => [header, totals]));
    this.#processes = groups.map((files) => {
      const pinned = this.#pinned.get(keyOfProcess(headerOf(files)));
      const isCharted = charted.has(files) || pinned !== undefined;
      let totals = known.get(headerOf(files));
      if (totals?.isCharted !== isCharted || totals.pinned !== pinned || !totals.read(files)) {
        totals = new ProcessTotals(isCharted, pinned);
        totals.read(files);
      }
      return new ProcessModel(totals, labels.get(headerOf(files)) as string);
    });
    this.#run = run;
    this.#hostGrowth = null;
  }

  hostGrowthOf(process: ProcessModel): HostGrowth {
    this.#hostGrowth ??= hostGrowthOf(this.#processes);
    return this.#hostGrowth.get(process) ?? { leaks: [], remark: null };
  }

  get run(): StoredRun {
    return this.#run;
  }

  /** At least one. Launchers come first. */
  get processes(): ProcessModel[] {
    return this.#processes;
  }

  /** The processes that are not launchers. */
  get ranks(): ProcessModel[] {
    return this.#processes.filter(({ isLauncher }) => !isLauncher);
  }

  get seconds(): number {
    return this.#processes.reduce((latest, { end }) => Math.max(latest, end), 0);
  }

  /** Each GPU once, as the process that watched it longest saw it; then as every process did. */
  get cards(): (SeenCard & { views: SeenCard[] })[] {
    const seen = this.#processes.flatMap((process) => process.cards.map((card) => ({ card, process })));
    return groupBy(seen, ({ card }) => card.gpu.uuid).map((views) => ({
      ...views.reduce((best, view) => (view.card.seconds > best.card.seconds ? view : best)),
      views,
    }));
  }

  /** Of several processes that have a setting, the first counts. */
  get config(): Record<string, Setting> {
    const inOrder = [...this.ranks, ...this.#processes.filter(({ isLauncher }) => isLauncher)];
    const all = (["given", "found"] as const).flatMap((kind) =>
      inOrder.flatMap(({ totals }) => [...totals.config[kind]]),
    );
    const node = this.ranks.slice(0, 1).map(({ header }) => ["node", header.node] as const);
    return Object.fromEntries(groupBy([...all, ...node], ([name]) => name).flatMap((same) => same.slice(0, 1)));
  }

  /** What was skipped, and why. */
  get warnings(): string[] {
    const all = this.#processes;
    // A cluster's primary, or the thread that feeds a pool, has none of the work.
    const hasWork = all.some(
      ({ totals, serving }) => totals.ops.size + serving.models.length + serving.gaps.length > 0,
    );
    return [
      ...new Set([
        ...this.#run.warnings,
        ...all.flatMap(({ warnings }) => warnings).filter((warning) => !(hasWork && warning.startsWith(NO_OPS))),
        ...idleFlagsOf(all),
      ]),
    ];
  }
}
