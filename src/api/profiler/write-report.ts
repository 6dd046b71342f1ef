import { aText, check } from "../../base/arguments.js";
import { load, packagePath } from "../../base/package-files.js";

/** Writes `report.html` in a recorded run's folder, as `tensorglass report` does, and gives its path. */
export function writeReport(runDir: string | null): string {
  const aFolder = { ...aText, allowed: "a run's folder, such as that of the profiler's option runDir" };
  check("the argument of writeReport", runDir, aFolder);
  // A bundle of its own, so that importing the package does not pay for it.
  const { RunModel, buildReport, writePage } = load<typeof import("../../views/page/report-entry.js")>(
    packagePath("dist/report.js"),
  );
  const model = new RunModel(runDir as string);
  return writePage(model, buildReport(model));
}
