// Recordings of real cards, for the double's command `replay`.
import { readFileSync, writeFileSync } from "node:fs";

/** `stem` is the path of its two files, without their endings. `edges` are when the load went on and off. */
export function readRecording(stem) {
  const lines = (file) => readFileSync(file, "utf8").trim().split("\n").slice(1);
  const rows = lines(`${stem}.csv`).map((line) => {
    const [stamp, utilization, , celsius, clock, watts] = line.split(", ");
    const time = Date.parse(`${stamp.replaceAll("/", "-").replace(" ", "T")}+01:00`) / 1000;
    return { time, utilization: Number(utilization), celsius, clock, watts: Number(watts) };
  });
  const origin = rows[0].time;
  const edges = [...new Set(lines(`${stem}.load.csv`))].map((micros) => micros / 1e6 - origin);
  return { rows: rows.map((row) => ({ ...row, time: row.time - origin })), edges };
}

export function writeReplay(rows, file) {
  writeFileSync(file, rows.map((r) => [r.time, r.utilization, r.celsius, r.clock, r.watts].join(" ")).join("\n"));
}
