import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { cli, reportOf } from "../../support/cli.js";
import { runNode } from "../../support/process.js";
import { describeTf, onNode } from "../../support/tf.js";
import { WAYS } from "./differential-ways.mjs";

describeTf("A job notices no difference between training alone, with fitCallback, and under run:", () => {
  let alone = null;
  let watched = [];

  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
    const train = async (mode, underRun) => {
      const out = join(folder, `${mode}-${underRun}`);
      const job = ["test/api/training/differential-job.mjs", `${out}.json`, onNode ? "native" : "pure", mode];
      const { code, stderr } = await (underRun
        ? cli(["run", "--out", out, "--", process.execPath, ...job])
        : runNode(job));
      expect(code, stderr).toBe(0);
      const sections = underRun ? (await reportOf(out)).processes.flatMap((each) => each.sections) : [];
      const steps = sections.filter(({ path }) => /(^|\/)step$/.test(path)).reduce((sum, { count }) => sum + count, 0);
      return { ...JSON.parse(readFileSync(`${out}.json`, "utf8")), steps, stderr };
    };
    [alone, ...watched] = await Promise.all([
      train("plain", false),
      train("fitCallback", false),
      train("plain", true),
      train("fitCallback", true),
    ]);
    return () => rmSync(folder, { recursive: true, force: true });
  });

  test.each(Object.keys(WAYS))("%s", (name) => {
    const [withCallback, underRun, withBoth] = watched.map(({ results }) => results[name]);
    expect(underRun, "under run").toEqual(alone.results[name]);
    expect(withCallback, "with fitCallback").toEqual(alone.results[name]);
    expect(withBoth, "with both").toEqual(alone.results[name]);
  });

  test("and yet it was watched, with no fault", () => {
    const [withCallback, underRun] = watched;
    expect(withCallback.followedSteps).toBeGreaterThan(400);
    expect(underRun.steps).toBeGreaterThan(withCallback.followedSteps);
    for (const { stderr } of watched) expect(stderr).not.toContain("are incomplete");
  });

  test("and the job does notice yields, epochs and errors", () => {
    const count = (name, text) => alone.results[name].filter(([, first]) => first === text).length;
    expect(count("one model, yielding never and then at each batch", "string yield")).toBe(2 * 3);
    expect(count("options of a class, with getters and private fields", "string update")).toBe(5);
    expect(count("a dataset that throws", "RangeError: from the job")).toBe(1);
  });
});
