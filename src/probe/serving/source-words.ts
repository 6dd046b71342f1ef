// The words in the string literals of the job's own files. A part of a path that is one of them is known to be code.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Token } from "js-tokens";
import { nowMs } from "../../base/clock.js";
import { isOrdinaryWord } from "../../base/ordinary-words.js";
import { load, loadedFiles } from "../../base/package-files.js";
import { originOf } from "../../base/sources/file-origins.js";
import { ownRoot } from "../../base/sources/own-root.js";

// The files are read on the job's thread, so both the work and how often it is looked for are bounded.
const MAX_SOURCE_BYTES = 2 ** 20;
const SEARCH_PERIOD_MS = 2000;

const SCRIPT = /\.[cm]?[jt]sx?$/;
const LITERAL = /^(?:StringLiteral|RegularExpressionLiteral|NoSubstitutionTemplate|Template\w+)$/;
const WORDS = /[\p{L}\p{M}\d_.@-]+/gu;

interface Literal {
  text: string;
  isInList: boolean;
}

function* literalsOf(source: string): Generator<Literal> {
  const brackets: string[] = [];
  for (const { type, value } of load<(source: string) => Iterable<Token>>("js-tokens")(source)) {
    if (LITERAL.test(type)) yield { text: value, isInList: brackets.at(-1) === "[" };
    else if (type !== "Punctuator") continue;
    else if ("([{".includes(value)) brackets.push(value);
    else if (")]}".includes(value)) brackets.pop();
  }
}

/** A key may stand in a literal too. And a list often holds data, such as names and phrases, so only its plainest words count. */
const namesRoute = (word: string, isInList: boolean) =>
  word.split(".").every((piece) => piece === "" || isOrdinaryWord(piece)) && !(isInList && /\.|[-_].*[-_]/.test(word));

/** As Node and TypeScript's loaders complete an import. */
function scriptAt(path: string): string | undefined {
  const bare = path.replace(SCRIPT, "");
  const completed = [bare, `${bare}/index`].flatMap((start) =>
    ["js", "ts", "mjs", "cjs", "mts", "tsx"].map((ending) => `${start}.${ending}`),
  );
  return [...(bare === path ? [] : [path]), ...completed].find((file) => {
    try {
      return statSync(file).isFile();
    } catch {
      return false;
    }
  });
}

export class SourceWords {
  readonly #words = new Set<string>();
  readonly #files = new Set<string>();
  #bytes = 0;
  #searchDueMs = 0;

  /** `onPackage` is told of each literal that may name a package, and of the file that has it. */
  constructor(private readonly onPackage: (name: string, file: string) => void = () => {}) {}

  has(word: string): boolean {
    if (!this.#words.has(word)) this.search();
    return this.#words.has(word);
  }

  /** For a word that is known to be code by other means. */
  add(word: string): void {
    this.#words.add(word);
  }

  /** Node lists only CommonJS modules, so ES modules are found by following imports from the main file. */
  search(): void {
    if (nowMs() < this.#searchDueMs) return;
    const evaluated = process.execArgv.findIndex((flag) => /^(?:-[ep]|--eval|--print)$/.test(flag));
    if (this.#searchDueMs === 0 && evaluated >= 0) this.addSource(process.execArgv[evaluated + 1] ?? "", resolve("-"));
    // Under pm2 the main file is pm2's own, which loads the app.
    for (const main of [evaluated < 0 && process.argv[1], process.env.pm_exec_path])
      if (main) this.#addFile(scriptAt(main) ?? main);
    const root = ownRoot();
    for (const [file] of root ? loadedFiles(SCRIPT) : [])
      if (originOf(file, root as string) === "user") this.#addFile(file);
    this.#searchDueMs = nowMs() + SEARCH_PERIOD_MS;
  }

  addSource(source: string, file: string): void {
    const imports: string[] = [];
    for (const { text, isInList } of literalsOf(source)) {
      for (const word of text.replace(/\\\./g, ".").match(WORDS) ?? [])
        if (!this.#words.has(word) && namesRoute(word, isInList)) this.#words.add(word);
      const content = text.slice(1, -1);
      if (/^\.\.?\//.test(content)) imports.push(resolve(dirname(file), content));
      else this.onPackage(content, file);
    }
    for (const script of imports.flatMap((path) => scriptAt(path) ?? [])) this.#addFile(script);
  }

  #addFile(path: string): void {
    if (this.#files.has(path)) return;
    this.#files.add(path);
    try {
      const file = realpathSync(path);
      const stats = statSync(file);
      if (file !== path) this.#addFile(file);
      else if (stats.isFile() && this.#bytes + stats.size <= MAX_SOURCE_BYTES) {
        this.#bytes += stats.size;
        this.addSource(readFileSync(file, "utf8"), file);
      }
    } catch {
      // The words of a file that cannot be read are unknown, and so become `:id`.
    }
  }
}
