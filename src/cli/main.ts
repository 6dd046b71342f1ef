import { Command, InvalidArgumentError, Option } from "commander";
import { load, packagePath } from "../base/package-files.js";
import { DEFAULT_INTERVAL_MS } from "../format/run-settings.js";
import { RunError } from "../reader/files/lines.js";
import { CSV_TABLES } from "../views/export/csv.js";
import { DEFAULT_METRICS_PORT } from "../views/export/live/address.js";
import { doctor } from "./doctor/doctor.js";
import { LEAK_SITES } from "./launcher/job.js";
import { run } from "./launcher/run.js";
import { complain, EXIT } from "./output.js";
import { compare, exportRun, report } from "./stored-runs.js";
import { watch } from "./watch.js";

function numberFrom(min: number, max: number) {
  return (text: string) => {
    const value = Number(text.replace(/%$/, "") || Number.NaN);
    if (!(value >= min && value <= max)) throw new InvalidArgumentError(`It must be a number from ${min} to ${max}.`);
    return value;
  };
}

function stepCount(text: string): number {
  if (/^[1-9]\d{0,5}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number of steps. Put -- between --ops and the command.");
}

function portNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError("It must be a port, up to 65535. Put --serve last, or -- between it and the command.");
}

function metricsAddress(text: string): { host: string; port: number } {
  const [, bracketed, plain, port] = /^(?:(?:\[(.+)\]|([^:]+)):)?(\d{1,5})$/.exec(text) ?? [];
  if (Number(port) < 65_536) return { host: bracketed ?? plain ?? "127.0.0.1", port: Number(port) };
  throw new InvalidArgumentError(
    "It must be a port, or a host and a port such as 0.0.0.0:9464. Put -- between --metrics and the command.",
  );
}

/** A URL with no path is the collector's base, as in OTEL_EXPORTER_OTLP_ENDPOINT. */
function collectorUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : null;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new InvalidArgumentError("It must be the URL of a collector's HTTP port, such as http://127.0.0.1:4318.");
  if (url.pathname === "/") url.pathname = "/v1/metrics";
  return url.href;
}

const serveOption = () =>
  new Option("--serve [port]", "serve the page on 127.0.0.1, where it updates by itself; port 0 is any that is free")
    .preset("0")
    .argParser(portNumber);

const examples = (...lines: string[]) => `\nExamples:\n${lines.map((line) => `  tensorglass ${line}`).join("\n")}`;

const program = new Command("tensorglass")
  .description("Finds where a training job's time, memory and energy go.")
  .version(load<{ version: string }>(packagePath("package.json")).version)
  .enablePositionalOptions()
  .showHelpAfterError("(--help shows the usage)")
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : EXIT.usage))
  .addHelpText(
    "after",
    examples(
      "run -- node train.js",
      "watch runs/2026-12-25T101500",
      "report runs/2026-12-25T101500",
      "compare runs/before runs/after --threshold 10",
      "doctor",
    ),
  );

program
  .command("run")
  .summary("profile a command, with no change to its code")
  .description(
    "Profiles any command's GPUs and process tree, and in Node also tfjs, ONNX Runtime and requests. Exits as the command does.",
  )
  .usage("[options] -- <command...>")
  .argument("<command...>", "the program and its arguments")
  .option("-o, --out <dir>", "where to record (default: runs/<date and time>)")
  .option("--interval <ms>", "time between samples", numberFrom(1, 60_000), DEFAULT_INTERVAL_MS)
  .addOption(
    new Option("--ops [steps]", "time each op and layer for a few steps or runs, after warm-up")
      .preset("5")
      .argParser(stepCount),
  )
  .option("--kernels", "trace what Node processes run on the GPU, through CUPTI; this slows small kernels")
  .addOption(
    new Option("--sample-kernels", "trace a few steps now and then, for under 1% (experimental)").conflicts("kernels"),
  )
  .option("--nan", "find the first NaN or infinity: its op and line, or its run of an ONNX model; this is slow")
  .addOption(
    new Option("--leak-sites <mode>", "full takes a stack for every tensor, which is slow").choices(
      Object.keys(LEAK_SITES),
    ),
  )
  .addOption(serveOption())
  .addOption(
    new Option("--metrics [[host:]port]", "serve Prometheus at /metrics, on 127.0.0.1 unless a host is given")
      .preset(`${DEFAULT_METRICS_PORT}`)
      .argParser(metricsAddress),
  )
  .option("--otlp <url>", "send metrics to an OpenTelemetry collector, over HTTP", collectorUrl)
  .option(
    "--max-size <MB>",
    "keep each file within this size, by summing up what is frequent (default: 512)",
    numberFrom(0.1, 1e9),
  )
  .option("--full", "end with every table, not one screen")
  .option("--no-stacks", "do not sample JavaScript stacks")
  .option("--no-attach", "leave Node processes alone")
  .option("--no-args", "record the names of programs, and none of their arguments")
  .passThroughOptions()
  .addHelpText(
    "after",
    examples(
      "run -- node train.js",
      "run --out runs/baseline -- npm run train",
      "run --ops -- node train.js",
      "run --metrics -- node server.js",
      "run -- python train.py",
    ),
  )
  .action(run);

program
  .command("report")
  .summary("print a run's summary, and write report.html")
  .description("Prints a run's findings and figures, and writes report.html in its folder. The run may still be going.")
  .argument("<run>", "a run's folder, or one of its files")
  .option("--json", "print the same as data")
  .option("--full", "print every table, not one screen")
  .option("-o, --out <file>", "where to write the page")
  .addOption(serveOption())
  .addHelpText(
    "after",
    examples("report runs/baseline", "report runs/baseline --serve 8080", "report runs/baseline --json | jq .findings"),
  )
  .action(report);

program
  .command("watch")
  .summary("follow a running job in the terminal")
  .description("Shows a run as it goes, and its report when it has ended. In a pipe it prints a line every second.")
  .argument("<run>", "a run's folder, which need not exist yet")
  .addHelpText("after", examples("watch runs/baseline", "watch runs/baseline | grep finding"))
  .action(watch);

program
  .command("compare")
  .summary("set runs side by side")
  .description(
    "Compares settings and metrics; and time, latency, memory and energy by section and route, where it tells noise from change.",
  )
  .argument("<a>", "the baseline")
  .argument("<b...>", "the runs to hold against it")
  .option("-o, --out <file>", "write a page with the runs' curves laid over one another")
  .option(
    "--threshold <percent>",
    "exit with 1 for a bad end, more failures, a new finding, or a figure that is worse by more than this and its noise",
    numberFrom(0, 1e6),
  )
  .option(
    "--only <pattern>",
    "limit that to the sections and routes that have this in their name; * is any text, and it may be repeated",
    (pattern: string, earlier: string[] = []) => [...earlier, pattern],
  )
  .option("--json", "print the same as data")
  .addHelpText("after", examples("compare runs/main runs/branch --threshold 10", "compare runs/lr-* --out sweep.html"))
  .action(compare);

program
  .command("export")
  .summary("convert a run for other tools")
  .description("Converts a run for other tools.")
  .argument("<run>", "a run's folder, or one of its files")
  .addOption(
    new Option("-f, --format <format>", "perfetto opens at ui.perfetto.dev; cpuprofile in DevTools and speedscope")
      .choices(["perfetto", "csv", "json", "cpuprofile"])
      .makeOptionMandatory(),
  )
  .addOption(new Option("--table <table>", "for csv").choices(CSV_TABLES).default("sections"))
  .option("-o, --out <file>", "default: standard output")
  .addHelpText(
    "after",
    examples(
      "export runs/baseline --format perfetto --out trace.json",
      "export runs/baseline --format csv --table samples",
    ),
  )
  .action(exportRun);

program
  .command("doctor")
  .summary("say what this machine can measure")
  .description(
    "Says what this machine can measure, and how to close each gap. Run it in your project, where it finds tfjs and ONNX Runtime.",
  )
  .option("--json", "print the same as data")
  .addHelpText("after", examples("doctor"))
  .action(doctor);

// A reader such as `head` may leave early. Merely opening the streams makes a pipe non-blocking, also for a job.
for (const stream of process.argv[2] === "run" ? [] : [process.stdout, process.stderr]) {
  stream.on("error", ({ code }: NodeJS.ErrnoException) => {
    if (code !== "EPIPE") process.exitCode ||= EXIT.usage;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof RunError) && !(error as NodeJS.ErrnoException).syscall) throw error;
  complain((error as Error).message);
  process.exitCode = EXIT.usage;
}
