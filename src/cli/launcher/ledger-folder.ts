// The ledgers of all the job's threads. Each page is a file in one folder, which is taken out of it as soon as it is open,
// so that a watcher which is killed leaves next to nothing behind.
import { closeSync, existsSync, mkdtempSync, openSync, readdirSync, readSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Counts } from "../../figures/live/counts.js";
import { HEADER_BYTES, headerOf, PAGE_BYTES, PageReader } from "../../format/ledger.js";
import { native } from "../../probe/addon/load.js";
import { RunError } from "../../reader/files/lines.js";

/** Null where the job could not map a page there. */
function mappableFolderIn(parent: string): string | null {
  let folder: string | null = null;
  try {
    folder = mkdtempSync(join(parent, "tensorglass-metrics-"));
    const file = openSync(join(folder, "trial"), "wx+");
    const page = native().addon?.mapFile(file, PAGE_BYTES);
    closeSync(file);
    rmSync(join(folder, "trial"));
    if (page) return folder;
  } catch {
    // The next place may do.
  }
  if (folder) rmSync(folder, { recursive: true, force: true });
  return null;
}

class PageFile {
  readonly #copy = new Uint8Array(PAGE_BYTES);
  readonly #reader = new PageReader(this.#copy.buffer);

  constructor(readonly descriptor: number) {}

  header(): ReturnType<typeof headerOf> {
    readSync(this.descriptor, this.#copy, 0, HEADER_BYTES, 0);
    return headerOf(this.#copy.buffer);
  }

  entries(): ReturnType<PageReader["entries"]> {
    const { usedBytes } = this.header();
    readSync(this.descriptor, this.#copy, 0, usedBytes, 0);
    return this.#reader.entries(usedBytes);
  }
}

export class LedgerFolder {
  readonly path: string;
  readonly #pages = new Set<PageFile>();
  readonly #ofEndedThreads = new Counts();

  constructor() {
    const path = mappableFolderIn("/dev/shm") ?? mappableFolderIn(tmpdir());
    if (!path)
      throw new RunError(
        native().error ??
          `--metrics and --otlp need a folder in memory or on a local disk, and neither /dev/shm nor ${tmpdir()} can be used. Set TMPDIR to one.`,
      );
    this.path = path;
  }

  /** Opens the new pages, and lets go of those whose threads have ended. */
  update(): void {
    for (const name of existsSync(this.path) ? readdirSync(this.path) : []) {
      const path = join(this.path, name);
      try {
        this.#pages.add(new PageFile(openSync(path, "r")));
        rmSync(path);
      } catch {
        // The thread has given the page up, for lack of room.
      }
    }
    for (const page of this.#pages) {
      const { usedBytes, thread } = page.header();
      if (usedBytes === 0 || existsSync(`/proc/${thread}`)) continue;
      this.#ofEndedThreads.addLasting(page.entries());
      this.#pages.delete(page);
      closeSync(page.descriptor);
    }
  }

  read(): Counts {
    this.update();
    const counts = new Counts().addAll(this.#ofEndedThreads.entries);
    for (const page of this.#pages) counts.addAll(page.entries());
    return counts;
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}
