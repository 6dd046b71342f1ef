// Tests of the reader judge a recording of their job, which is the same on any machine and under any load.
// `npm run test:record` runs the jobs again. A recording is named after all that its job was given.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { brotliCompressSync, brotliDecompressSync } from "node:zlib";
import { expect, onTestFinished } from "vitest";
import { root, toolsDir } from "../../scripts/steps.mjs";

const SCRATCH_FOLDER = /\/[^":]*\/tensorglass-\w{6}\b/g;

const isRecording = process.env.RECORD_JOBS === "1";
let isReplayed = false;

/** For the rest of the test, its jobs are read from recordings. */
export function replayJobs() {
  isReplayed = true;
  onTestFinished(runJobsLive);
}

/** For a test that stands for its source, in a file that replays the others. */
export function runJobsLive() {
  isReplayed = false;
}

function withoutThisMachine(text, folder) {
  const places = {
    [folder]: "/job",
    [join(root, "/")]: "/tensorglass/",
    [toolsDir]: "/tools",
    [process.execPath]: "node",
  };
  const placed = Object.entries(places).reduce((all, [own, neutral]) => all.replaceAll(own, neutral), text);
  return placed
    .replace(/(?<=")\/[^"]*(?=\/tensorglass\/preload-)/g, "/cache")
    .replaceAll(`"host":"${hostname()}"`, '"host":"recorder"');
}

function* filesIn(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.isFile()) yield join(folder, entry.name);
    else if (entry.isDirectory() && !entry.name.startsWith("run-")) yield* filesIn(join(folder, entry.name));
  }
}

function fileOf(folder, settings) {
  const hash = createHash("sha256").update(
    withoutThisMachine(JSON.stringify(settings), folder).replace(SCRATCH_FOLDER, "/scratch"),
  );
  for (const file of filesIn(folder))
    hash.update(relative(folder, file)).update(withoutThisMachine(readFileSync(file, "latin1"), folder), "latin1");
  const suite = relative(join(root, "test"), expect.getState().testPath).replace(/\.test\.ts$/, "");
  return join(root, "test/recordings", suite, `${hash.digest("hex").slice(0, 16)}.json.br`);
}

function unpack(file, out) {
  const { files, ...result } = JSON.parse(String(brotliDecompressSync(readFileSync(file))));
  for (const [name, text] of files) writeFileSync(join(out, name), text);
  return result;
}

/** `runLive` runs the job in `folder`, into the run `out`. A recording has no standard error. */
export async function runOrReplay(folder, out, settings, runLive) {
  if (!isReplayed) return runLive();
  const file = fileOf(folder, settings);
  if (isRecording) {
    const { code, signal, stdout } = await runLive();
    const names = readdirSync(out).filter((name) => name.endsWith(".jsonl"));
    const files = names.map((name) => [name, withoutThisMachine(readFileSync(join(out, name), "utf8"), folder)]);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, brotliCompressSync(JSON.stringify({ code, signal, stdout, files })));
  }
  if (!existsSync(file))
    throw new Error(
      `This job has no recording ${basename(file)}. Run: npm run test:record -- ${relative(root, expect.getState().testPath)}`,
    );
  return unpack(file, out);
}

/** Every recording, as a run of its own inside `folder`. */
export function unpackRecordings(folder) {
  const recordings = join(root, "test/recordings");
  const names = readdirSync(recordings, { recursive: true }).filter((name) => name.endsWith(".br"));
  return names.sort().map((name) => {
    const out = join(folder, name);
    mkdirSync(out, { recursive: true });
    unpack(join(recordings, name), out);
    return out;
  });
}
