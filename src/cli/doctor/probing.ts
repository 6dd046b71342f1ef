// How `tensorglass doctor` tries a framework of the project's.
import { spawnSync } from "node:child_process";

const PROBE_TIMEOUT_MS = 60_000;

export interface Check {
  name: string;
  ok: boolean;
  /** What was found, or the cause of the gap and its fix. */
  detail: string;
}

/** `body` fills `found`, beginning with its `package`. `find(name, from)` gives a module's file, or null. */
const scriptOf = (body: string) => `
const find = (name, from) => { try { return require.resolve(name, from && { paths: [from] }); } catch { return null; } };
const found = { package: null };
(async () => { ${body} })()
  .catch((error) => (found.error = String(error.message).split("\\n")[0]))
  .then(() => console.log("\\n" + JSON.stringify(found)));
`;

/** In a process of its own, since loading a framework can take the whole card, or crash. A text says why it does not load. */
export function probe<Found>(body: string): (Found & { package: string | null }) | string {
  const env = { ...process.env, TF_FORCE_GPU_ALLOW_GROWTH: "true", ORT_DISABLE_TELEMETRY: "1" };
  const { stdout, signal } = spawnSync(process.execPath, ["-e", scriptOf(body)], {
    encoding: "utf8",
    env,
    timeout: PROBE_TIMEOUT_MS,
  });
  const answer = stdout?.split("\n").findLast((line) => line.startsWith('{"package"'));
  if (!answer) return `Loading it ${signal ? `ended with ${signal}` : "failed"}. Import it in Node to see why.`;
  const found = JSON.parse(answer);
  return found.error ? `${found.package} does not load: ${found.error} Try npm rebuild ${found.package}.` : found;
}

/** The shared libraries that `file` needs and that are not found. Null where that cannot be told. */
export function missingLibrariesOf(file: string): string[] | null {
  const { stdout, status } = spawnSync("ldd", [file], { encoding: "utf8" });
  return status === 0 ? (stdout.match(/\S+(?= => not found)/g) ?? []) : null;
}
