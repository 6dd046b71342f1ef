// A run's settings: those of the option `config`, and those that the profiler finds by itself.
import { readFileSync } from "node:fs";
import { gitCommitOf } from "../../base/git-commit.js";
import { loadedFiles, packageRoot } from "../../base/package-files.js";
import { redactSetting } from "../../base/redact.js";
import type { Settings } from "../adapters/adapter-types.js";
import { frameworks } from "../adapters/frameworks.js";
import type { Recording } from "./recording.js";

const MAX_TEXT_LENGTH = 1000;

export function writeConfig(recording: Recording, settings: Settings, isFound: boolean): void {
  const entries = Object.entries(settings).flatMap(([name, value]) => {
    if (value === null || value === undefined) return [];
    const masked = redactSetting(name, value);
    return [[name, typeof masked === "string" ? masked.slice(0, MAX_TEXT_LENGTH) : masked] as const];
  });
  if (entries.length > 0) recording.write("config", { values: Object.fromEntries(entries), found: isFound });
}

function orNull(read: () => string | null): string | null {
  try {
    return read();
  } catch {
    return null;
  }
}

const versionIn = (folder: string | null) =>
  orNull(() => folder && String(JSON.parse(readFileSync(`${folder}/package.json`, "utf8")).version));

function frameworkVersions(): Settings {
  const wanted = frameworks.packageNames();
  const folders = new Map<string, string>();
  for (const [file] of loadedFiles(/node_modules/)) {
    const [, folder = "", name = ""] = /^(.*\/node_modules\/((?:@[^/]+\/)?[^/]+))\//.exec(file) ?? [];
    if (wanted.includes(name) && !folders.has(name)) folders.set(name, folder);
  }
  return Object.fromEntries([...folders].map(([name, folder]) => [name, versionIn(folder)]));
}

export function recordConfig(recording: Recording, given: Settings): void {
  writeConfig(recording, given, false);
  const gitCommit = orNull(() => gitCommitOf(process.cwd()));
  writeConfig(recording, { gitCommit, tensorglass: versionIn(packageRoot()) }, true);
  const stopWaiting = recording.writingStatus.add(({ framework }) => {
    if (!framework) return;
    stopWaiting();
    writeConfig(recording, frameworkVersions(), true);
  });
}
