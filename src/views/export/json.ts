// A whole run as one JSON document, with named values and all files on one clock.
import type { StoredRun } from "../../reader/files/run-folder.js";
import { labelOf, readNamed } from "./named-records.js";

export function* toJson(run: StoredRun): Generator<string> {
  yield `{"startUnixSeconds":${run.startUnixSeconds},"processes":[`;
  for (const [index, file] of run.files.entries()) {
    yield `${index > 0 ? "," : ""}\n{"process":${JSON.stringify(labelOf(file))},"header":${JSON.stringify(file.header)},"records":[`;
    let separator = "";
    for (const record of readNamed(run, file)) {
      yield `${separator}\n${JSON.stringify({ ...record, t: undefined })}`;
      separator = ",";
    }
    yield "\n]}";
  }
  yield "]}\n";
}
