// `run --metrics` and `run --otlp`: the watcher serves and sends the running figures of the whole process tree.
import type { Server } from "node:http";
import { every } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { load, packagePath } from "../../base/package-files.js";
import { type Counts, INNER_CHANNELS, keyOf, levelsOf } from "../../figures/live/counts.js";
import { RunError } from "../../reader/files/lines.js";
import { OpenFindings } from "../../reader/open-findings.js";
import { metricsUrlOf } from "../../views/export/live/address.js";
import type * as Otlp from "../../views/export/live/otlp.js";
import { servePrometheus } from "../../views/export/live/prometheus.js";
import { complain } from "../output.js";
import type { JobWatch } from "./job-watch.js";
import { LedgerFolder } from "./ledger-folder.js";

const UPDATE_MS = 5000;

export interface LiveOptions {
  metrics?: { host: string; port: number };
  otlp?: string;
}

export class LiveMetrics {
  readonly ledgers = new LedgerFolder();
  #served: { server: Server; url: string } | null = null;
  #watch: JobWatch | null = null;
  #findings: OpenFindings | null = null;
  #stopUpdating = () => {};
  #sendLast = async () => {};

  private constructor(private readonly options: LiveOptions) {}

  /** Null where neither flag is given. Throws a RunError where the port is taken. */
  static async open(options: LiveOptions): Promise<LiveMetrics | null> {
    const live = options.metrics || options.otlp ? new LiveMetrics(options) : null;
    if (!live || !options.metrics) return live;
    const { host, port: asked } = options.metrics;
    try {
      const { server, port } = await servePrometheus(host, asked, () => live.#read());
      live.#served = { server, url: metricsUrlOf(host, port) };
      return live;
    } catch (error) {
      await live.close();
      throw new RunError(
        `/metrics cannot be served: ${messageOf(error)}. Give --metrics another port; 0 takes a free one.`,
      );
    }
  }

  follow(watch: JobWatch): void {
    this.#watch = watch;
    this.#findings = watch.folder ? new OpenFindings(watch.folder) : null;
    this.#stopUpdating = every(UPDATE_MS, () => this.#update());
    if (this.#served) complain(`the metrics are at ${this.#served.url} while the job runs.`);
    if (!this.options.otlp) return;
    this.#sendLast = load<typeof Otlp>(packagePath("dist/otlp.cjs")).startOtlp({
      url: this.options.otlp,
      version: load<{ version: string }>(packagePath("package.json")).version,
      read: () => ({ counts: this.#read(), cards: watch.read().cards }),
      warn: complain,
    });
  }

  /** It reads the last figures at once, and then takes a moment at most to send them. */
  async close(): Promise<void> {
    const sent = this.#sendLast();
    this.#stopUpdating();
    this.#findings?.stop();
    this.#served?.server.close().closeAllConnections();
    this.ledgers.remove();
    await sent;
  }

  #update(): void {
    try {
      this.ledgers.update();
    } catch {
      // The watcher must outlive the job. The next scrape or export tells what is wrong.
    }
  }

  #read(): Counts {
    const counts = this.ledgers.read().addAll(this.#findings?.entries() ?? []);
    if (!this.#watch) return counts;
    const { cards, values, joules } = this.#watch.read();
    const uuids = cards.map(({ uuid }) => uuid);
    uuids.forEach((uuid, gpu) => {
      if (joules[gpu] != null) counts.add(keyOf("cardEnergy", { uuid }), [joules[gpu]]);
    });
    return counts
      .add(keyOf("sampling", {}), [1])
      .addAll(levelsOf(values, uuids, (channel) => !INNER_CHANNELS.includes(channel)));
  }
}
