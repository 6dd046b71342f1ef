// What `tensorglass run` was started with, and the job must be started with too.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import type { Program } from "../../probe/addon/launch.js";

/** Both are set by entry.sh. */
const STATE_VARIABLE = "TENSORGLASS_INHERITED";
const ENVIRONMENT_VARIABLE = "TENSORGLASS_ENVIRONMENT";

export type ProcessState = Omit<Program, "arguments" | "environment">;

/** Each character is one byte, so that text which is not UTF-8 passes unchanged. */
export type RawText = string;
export type RawVariables = Map<RawText, RawText>;

export const toRaw = (text: string): RawText => Buffer.from(text).toString("latin1");
export const fromRaw = (raw: RawText) => Buffer.from(raw, "latin1").toString();

const splitAtNul = (bytes: Buffer): RawText[] => bytes.toString("latin1").split("\0").slice(0, -1);

function ownStrings(file: "cmdline" | "environ"): RawText[] {
  try {
    return splitAtNul(readFileSync(`/proc/self/${file}`));
  } catch {
    const texts = file === "cmdline" ? process.argv : Object.entries(process.env).map((pair) => pair.join("="));
    return texts.map(toRaw);
  }
}

/** `command` is the end of this process's arguments. Returns it as it was before Node decoded it. */
export function rawCommand(command: string[]): RawText[] {
  const raw = ownStrings("cmdline").slice(-command.length);
  return command.every((word, index) => fromRaw(raw[index] ?? "") === word) ? raw : command.map(toRaw);
}

export function inheritedVariables(): RawVariables {
  const saved = process.env[ENVIRONMENT_VARIABLE];
  const entries = saved ? splitAtNul(Buffer.from(saved, "base64")) : ownStrings("environ");
  const variables = new Map<RawText, RawText>();
  for (const entry of entries) {
    const equals = entry.indexOf("=", 1);
    if (equals > 0) variables.set(entry.slice(0, equals), entry.slice(equals + 1));
  }
  variables.delete(STATE_VARIABLE);
  // Where the shell could not hold it back, Node has taken the channel to a parent in Node for itself.
  if (!saved) variables.delete("NODE_CHANNEL_FD");
  return variables;
}

/** Node's own are its event loops', and pipes of which it holds both ends. Its spare /dev/null comes only with a stream. */
function guessDescriptors(): number[] {
  const targets = new Map<number, string>();
  try {
    for (const name of readdirSync("/proc/self/fd")) {
      try {
        targets.set(Number(name), readlinkSync(`/proc/self/fd/${name}`));
      } catch {
        // The descriptor was the listing's own.
      }
    }
  } catch {
    return [0, 1, 2];
  }
  const holders = (target: string) => [...targets].filter(([, other]) => other === target).map(([number]) => number);
  const isNodes = (target: string) =>
    target.startsWith("anon_inode:") ||
    (target.startsWith("pipe:") && holders(target).length === 2 && holders(target).every((number) => number > 2));
  return [...targets].filter(([number, target]) => number <= 2 || !isNodes(target)).map(([number]) => number);
}

/** Exact where the shell started this process. After `node dist/cli.js`, Node has already reset the signals and the limit. */
export function inheritedState(): ProcessState {
  const noted = /^([\da-f]+)\s([\da-f]+) (\w+) ([ \d]*)$/.exec(process.env[STATE_VARIABLE] ?? "");
  const [, blockedSignals = "0", ignoredSignals = "0", limit, descriptors] = noted ?? [];
  return {
    descriptors: descriptors === undefined ? guessDescriptors() : (descriptors.match(/\d+/g) ?? []).map(Number),
    blockedSignals,
    ignoredSignals,
    openFilesLimit: Number(limit) || 0,
  };
}

export function toProgram(command: RawText[], variables: RawVariables, state: ProcessState): Program {
  const toBytes = (raw: RawText) => Buffer.from(raw, "latin1");
  const environment = [...variables].map((pair) => toBytes(pair.join("=")));
  return { arguments: command.map(toBytes), environment, ...state };
}
