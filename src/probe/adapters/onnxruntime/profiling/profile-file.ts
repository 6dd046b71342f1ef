// The file that the runtime's profiler writes for one session.
import { closeSync, fstatSync, mkdtempSync, openSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../../../base/errors.js";
import { formatBytes } from "../../../../base/units.js";

const FOLDER_PREFIX = "tensorglass-onnx-";
/** About 400,000 node runs. A string holds at most twice this. */
const MAX_BYTES = 256 * 2 ** 20;

/** Whether these are the options of a session that tensorglass made for `profileOnnx`. */
export const isOwnProfile = ({ profileFilePrefix }: { profileFilePrefix?: unknown }) =>
  String(profileFilePrefix).includes(FOLDER_PREFIX);

export class ProfileFile {
  readonly #folder: string;
  #descriptor: number | null = null;

  constructor() {
    try {
      this.#folder = mkdtempSync(join(tmpdir(), FOLDER_PREFIX));
    } catch (cause) {
      throw new Error(
        `its profile needs a temporary folder. Set TMPDIR to one that can be written. ${messageOf(cause)}`,
      );
    }
  }

  /** The session options that have the runtime write here. */
  get options() {
    return { enableProfiling: true, profileFilePrefix: join(this.#folder, "profile") };
  }

  /** The runtime opens the file as it loads the model. From then on it needs no name, so not even a kill leaves it behind. */
  open(): void {
    const [name] = readdirSync(this.#folder);
    if (name) this.#descriptor = openSync(join(this.#folder, name), "r");
    this.#remove();
  }

  /** Once the runtime has ended the profile. */
  read(): string {
    const size = this.#descriptor === null ? 0 : fstatSync(this.#descriptor).size;
    if (size > MAX_BYTES)
      throw new Error(`its profile has ${formatBytes(size)}. Give it inputs that loop fewer times.`);
    const text = size > 0 ? readFileSync(this.#descriptor as number, "utf8") : "";
    if (!/\]\s*$/.test(text.slice(-8))) {
      throw new Error("the runtime did not write its profile whole. Check that TMPDIR has room.");
    }
    return text;
  }

  close(): void {
    if (this.#descriptor !== null) closeSync(this.#descriptor);
    this.#descriptor = null;
    this.#remove();
  }

  #remove(): void {
    try {
      rmSync(this.#folder, { recursive: true, force: true });
    } catch {
      // Windows and NFS keep a file while it is open, and `close` tries again.
    }
  }
}
