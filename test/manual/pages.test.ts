// Follows each page from top to bottom, as a reader would. docs/development.md has the conventions of its blocks.
import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { transformSync } from "esbuild";
import { describe, expect, onTestFinished, test } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { cli } from "../support/cli.js";
import { scratchDir, start } from "../support/process.js";
import { blocksIn, isScript, manualPages, textOf } from "../support/samples.js";
import { describeWithShared } from "../support/tools.js";
import { filesOf, readerProject } from "./reader-project.js";

const TRANSCRIPTS = join(root, "out/manual");
const { scripts } = JSON.parse(textOf("package.json"));
/** Installing and the project's own scripts are what CI and the install tests run. */
const OF_THE_PROJECT = /^(?:npm (?:install|ci|pack|rebuild)\b|npm (?:run )?([\w:]+)|scripts\/|\.ci\/).*/gm;
const oneLine = (text) => text.replace(/\s+/g, " ").trim();

function commandsOf(code) {
  return code
    .replace(OF_THE_PROJECT, (line, script) => {
      if (script) expect(Object.keys(scripts), line).toContain(script);
      return "";
    })
    .replace(/^(.*?) +# exits with (\d+).*/gm, "status=0; $1 || status=$?; test $status = $2");
}

function expectShown({ mark, code }, printed) {
  const lines = mark === "verbatim" ? code.split(/\n|…/) : (code.match(/findings\.md#\w+/g) ?? []);
  for (const line of lines) expect(oneLine(printed)).toContain(oneLine(line));
}

async function follow(page, { prepare, h100Runs = {} }) {
  const cwd = readerProject(page, h100Runs);
  const env = { npm_config_offline: "true", npm_config_update_notifier: "false", ...(await prepare?.(cwd)) };
  const transcript = join(TRANSCRIPTS, `${basename(filesOf(page))}.txt`);
  mkdirSync(TRANSCRIPTS, { recursive: true });
  writeFileSync(transcript, "");
  let printed = "";
  const run = async (code, commands) => {
    // `wait` ends with what the block has put in the background, which a page must therefore stop.
    const job = start("bash", ["-e", "-c", `exec 2>&1\n${commands}\nwait`], { cwd, env, detached: true });
    const killRest = () => start("bash", ["-c", `kill -KILL -- -${job.child.pid}`]).done;
    onTestFinished(killRest);
    const { code: status, stdout } = await job.done;
    appendFileSync(transcript, `${code}--- printed:\n${stdout}\n`);
    expect(status, `${code}\n${stdout}`).toBe(0);
    printed = stdout;
  };
  const context = existsSync(join(cwd, "context.mjs")) ? "--import ./context.mjs" : "";
  for (const [index, block] of blocksIn(page).entries()) {
    const { language, code } = block;
    const fileName = code.match(/^(?:\/\/|#) ([\w-]+\.\w+)\n/)?.[1];
    if (fileName) writeFileSync(join(cwd, fileName), code);
    else if (language === "sh") await run(code, commandsOf(code));
    else if (language === "text") expectShown(block, printed);
    else if (isScript(block)) {
      writeFileSync(join(cwd, `sample-${index}.mjs`), transformSync(code, { loader: "ts", target: "node20" }).code);
      await run(code, `node ${context} sample-${index}.mjs`);
    }
  }
}

for (const page of manualPages.filter((each) =>
  blocksIn(each).some((block) => isScript(block) || block.language === "sh"),
)) {
  const file = join(filesOf(page), "setup.ts");
  const { describeWhere = describe, ...setup } = existsSync(file) ? await import(file) : {};
  const define = () => test("works as it is written", () => follow(page, setup), 300_000);
  describeWhere(page, () =>
    setup.h100Runs ? describeWithShared("h100/runs", "with the H100's runs", define) : define(),
  );
}

describeWithShared("h100/runs/tfjs-slow-data", "the README's finding", (run) => {
  test("is that of the H100's run", async () => {
    const { stdout } = await cli(["report", run, "--out", join(scratchDir(), "page.html")]);
    expectShown({ ...blocksIn("README.md").find(({ language }) => language === "text"), mark: "verbatim" }, stdout);
  });
});
