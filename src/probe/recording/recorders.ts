// The profilers of this thread that record, so that a run has each piece of work once.
import type { FieldsOf, RecordType } from "../../format/records.js";

/** A job may have another copy of tensorglass than its launcher has, so this interface is fixed, and plain. */
export interface Recorder {
  /** It is the profiler that `tensorglass run` put into the process. */
  readonly isAutomatic: boolean;
  /** It writes to a folder that the job chose, which the launcher's run then links to. */
  readonly hasOwnFolder: boolean;
  write<T extends RecordType>(type: T, fields: FieldsOf<T>): void;
  /** The innermost open section of the calling code. `section` only serves to tell one from another. */
  innermost(): { section: object; names: string[] } | null;
  /** How many sections of this path have begun. */
  countBegun(names: readonly string[]): number;
  hasLogged(phase: string, metric: string): boolean;
}

const KEY = Symbol.for("tensorglass.recorders.1");
const holder = process as { [KEY]?: readonly Recorder[] };

const NONE: readonly Recorder[] = [];
const recorders = () => holder[KEY] ?? NONE;
let split = { all: NONE, jobs: NONE };

/** Returns the undo. */
export function addRecorder(recorder: Recorder): () => void {
  const set = (value: readonly Recorder[]) => Object.defineProperty(holder, KEY, { value, configurable: true });
  set([...recorders(), recorder]);
  return () => void set(recorders().filter((each) => each !== recorder));
}

export const isRecording = () => recorders().length > 0;

/** Oldest first. Each automatic section asks several times, so the list is kept until the recorders change. */
export function jobsRecorders(): readonly Recorder[] {
  const all = recorders();
  if (all !== split.all) split = { all, jobs: all.filter(({ isAutomatic }) => !isAutomatic) };
  return split.jobs;
}

export const hasAutomaticRecorder = () => jobsRecorders().length < recorders().length;

/** For what belongs to no profiler, such as a NaN. Every run that is being recorded gets it once. */
export function recordInActiveRuns<T extends RecordType>(type: T, fields: FieldsOf<T>): void {
  const inOwnFolders = recorders().filter(({ hasOwnFolder }) => hasOwnFolder);
  for (const recorder of inOwnFolders.length > 0 ? inOwnFolders : recorders().slice(-1)) recorder.write(type, fields);
}
