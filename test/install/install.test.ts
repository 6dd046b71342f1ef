import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { root, toolsDir } from "../../scripts/steps.mjs";
import { doubleEnv } from "../doubles/build.mjs";
import { runProgram, scratchDir } from "../support/process.js";
import { manualPages, samplesIn } from "../support/samples.js";
import { describeWith } from "../support/tools.js";

const packed = mkdtempSync(join(tmpdir(), "tensorglass-"));
const tarball = join(packed, `tensorglass-${JSON.parse(readFileSync(join(root, "package.json"), "utf8")).version}.tgz`);
const bin = (name) => join(root, "node_modules/.bin", name);
const [firstExample, ...laterExamples] = samplesIn("README.md");
const QUIETLY = ["--prefer-offline", "--no-audit", "--no-fund"];

// What `npm run` sets would point a nested npm back at the checkout.
const outside = Object.fromEntries(
  Object.keys(process.env)
    .filter((key) => /^npm_(package|lifecycle|config_local_prefix)/.test(key))
    .map((key) => [key, undefined]),
);

async function succeed(command, args, { env, ...options } = {}) {
  const result = await runProgram(command, args, { timeout: 580_000, env: { ...outside, ...env }, ...options });
  if (result.code !== 0) throw new Error(`${command} ${args.join(" ")}:\n${result.stdout}${result.stderr}`);
  return result;
}

/** An empty project, and a way to run programs in it with `nodeFolder` first on the path. */
function project(nodeFolder = dirname(process.execPath), fields = {}) {
  const cwd = scratchDir();
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ name: "consumer", private: true, ...fields }));
  const PATH = `${nodeFolder}:${process.env.PATH}`;
  return {
    cwd,
    installed: join(cwd, "node_modules/tensorglass"),
    write: (name, text) => writeFileSync(join(cwd, name), text),
    run: (command, args, env) => succeed(command, args, { cwd, env: { PATH, ...env } }),
  };
}

async function expectToWork({ run, write }) {
  const env = doubleEnv("utilization 0 70 -5");
  write("first.mjs", firstExample);
  expect((await run("node", ["first.mjs"], env)).stdout).toMatch(/^Section +Count.*\bUtil\b.*70%/s);
  write("old.cjs", 'console.log(new (require("tensorglass").GpuProfiler)().stop().gpu.device.name);');
  expect(await run("node", ["old.cjs"], env)).toMatchObject({ stdout: "Test Double GPU\n", stderr: "" });
  const { stderr } = await run("node_modules/.bin/tensorglass", ["run", "--", "node", "first.mjs"], env);
  expect(stderr).toMatch(/GPU utilization ~?70%.*^Where the loop.*^Report: .*report.html$/ms);
  const job = "run -- sh -c 'kill -HUP $$; cat <&3' 3<package.json";
  expect((await run("sh", ["-c", `nohup node_modules/.bin/tensorglass ${job}`])).stdout).toContain("consumer");
  expect((await run("npx", ["--offline", "-c", `nohup tensorglass ${job}`])).stdout).toContain("consumer");
}

beforeAll(() => succeed("npm", ["pack", "--pack-destination", packed]));
afterAll(() => rmSync(packed, { recursive: true }));

test("publint and attw find nothing", async () => {
  expect((await succeed(bin("publint"), ["run", tarball, "--strict"])).stdout).toContain("All good");
  expect((await succeed(bin("attw"), [tarball])).stdout).toContain("No problems found");
});

for (const version of [20, 22, 24]) {
  const folder = version === 20 ? dirname(process.execPath) : join(toolsDir, `node${version}/bin`);
  describeWith(`Node ${version}`, existsSync(folder), `on Node ${version}, with no install script, the tarball`, () => {
    test.each([
      ["npm", ["install", ...QUIETLY]],
      [bin("pnpm"), ["add", "--prefer-offline"]],
    ])("works through %s", async (manager, args) => {
      const consumer = project(folder);
      await consumer.run(manager, [...args, "--ignore-scripts", tarball]);
      expect(existsSync(join(consumer.installed, "build"))).toBe(false);
      await expectToWork(consumer);
      if (version < 24) return;
      consumer.write(
        "using.mjs",
        `const batches = [1], load = String, train = String;\n${laterExamples.find((code) => code.includes("using "))}`,
      );
      expect((await consumer.run("node", ["using.mjs"])).stdout).toMatch(/^ {2}train +1 /m);
    });
  });
}

describeWith("the portable toolchain", existsSync(join(toolsDir, "toolchain")), "the prebuilt addon", () => {
  test("needs no more than glibc 2.17, no libstdc++, and no folder of the machine that built it", async () => {
    const { stdout } = await succeed("objdump", ["-p", "prebuilds/linux-x64/tensorglass.node"]);
    expect(Math.max(...stdout.match(/(?<=GLIBC_2\.)\d+/g))).toBeLessThanOrEqual(17);
    expect(stdout).not.toMatch(/libstdc\+\+|RPATH|RUNPATH/);
  });
});

test("where the prebuilt addon does not fit, importing works and says why, and a rebuild compiles one", async () => {
  const consumer = project(undefined, { allowScripts: { [`file:${tarball}`]: true } });
  await consumer.run("npm", ["install", ...QUIETLY, "--ignore-scripts", tarball]);
  writeFileSync(join(consumer.installed, `prebuilds/linux-${process.arch}/tensorglass.node`), "for another machine");
  consumer.write("first.mjs", firstExample);
  const { stdout, stderr } = await consumer.run("node", ["first.mjs"]);
  expect(stdout).toMatch(/^Section +Count/m);
  expect(stderr).toMatch(/native addon cannot be loaded: .*npm rebuild tensorglass/);
  await consumer.run("npm", ["rebuild", "tensorglass"]);
  await expectToWork(consumer);
});

test("the files that Next.js's tracer picks for a deployment are enough to import it", async () => {
  const consumer = project();
  await consumer.run("npm", ["install", ...QUIETLY, "--ignore-scripts", tarball, "@vercel/nft@1.11.23"]);
  const time = 'console.log(new GpuProfiler().measure("answer", () => 42));';
  consumer.write("app.mjs", `import { GpuProfiler } from "tensorglass"; ${time}`);
  consumer.write("app.cjs", `const { GpuProfiler } = require("tensorglass"); ${time}`);
  for (const app of ["app.mjs", "app.cjs"]) {
    const trace = `require("@vercel/nft").nodeFileTrace(["${app}"]).then(({ fileList }) => console.log([...fileList].join()))`;
    const cwd = scratchDir();
    for (const file of (await consumer.run("node", ["-e", trace])).stdout.trim().split(","))
      cpSync(join(consumer.cwd, file), join(cwd, file));
    expect((await succeed("node", [app], { cwd })).stdout).toBe("42\n");
  }
});

test("a git URL works", async () => {
  const repository = scratchDir();
  const { stdout } = await succeed("git", ["ls-files", "--cached", "--others", "--exclude-standard"]);
  for (const file of stdout
    .trim()
    .split("\n")
    .filter((each) => existsSync(join(root, each))))
    cpSync(join(root, file), join(repository, file));
  const git = (...args) =>
    succeed("git", ["-c", "user.name=test", "-c", "user.email=test@localhost", ...args], { cwd: repository });
  await git("init");
  await git("add", ".");
  await git("commit", "-m", "Copy");
  const consumer = project();
  await consumer.run("npm", ["install", ...QUIETLY, `git+file://${repository}`]);
  await expectToWork(consumer);
});

test("a strict TypeScript consumer compiles with no tfjs; with tfjs, so does every sample of the manual", async () => {
  const { cwd, run, write } = project();
  await run("npm", ["install", ...QUIETLY, "--ignore-scripts", tarball]);
  const compile = (options, files) => {
    write(
      "tsconfig.json",
      JSON.stringify({
        compilerOptions: { strict: true, noEmit: true, target: "es2022", module: "node16", ...options },
        files,
      }),
    );
    return run(bin("tsc"), []);
  };
  const source = `import { GpuProfiler } from "tensorglass";
    using profiler = new GpuProfiler();
    // @ts-expect-error An unknown figure is null.
    export const joules: number = profiler.summary().gpu.energyJoules.value;`;
  for (const name of ["one.mts", "two.cts"]) write(name, source);
  await compile({ types: [], skipLibCheck: false, exactOptionalPropertyTypes: true }, ["one.mts", "two.cts"]);

  for (const scope of ["@tensorflow", "@types"])
    symlinkSync(join(root, "node_modules", scope), join(cwd, "node_modules", scope));
  cpSync(join(root, "test/install/sample-context.d.ts"), join(cwd, "context.d.ts"));
  const samples = manualPages.flatMap((page) =>
    samplesIn(page).map((code, index) => [`${page.replaceAll("/", "-")}-${index}.mts`, code]),
  );
  for (const [name, code] of samples) write(name, `${code.replaceAll("tfjs-node-gpu", "tfjs")}\nexport {};`);
  expect(samples.length).toBeGreaterThan(10);
  await compile({ types: ["node"], skipLibCheck: true }, ["context.d.ts", ...samples.map(([name]) => name)]);
});

describeWith("nvidia-ml-py", existsSync(join(toolsDir, "consumers")), "the hardware check's archive", () => {
  test("is within 60 MiB, and runs with its own Node and Python", async () => {
    const folder = scratchDir();
    await succeed(process.execPath, ["scripts/verify/pack.mjs", join(folder, "check.tar.xz")]);
    await succeed("tar", ["-xf", "check.tar.xz"], { cwd: folder });
    mkdirSync(join(folder, "shadow"));
    for (const name of ["node", "python3"]) symlinkSync("/bin/false", join(folder, "shadow", name));
    const args = ["--workload", join(root, "test/doubles/workload.mjs"), "--scale", "0.1"];
    const env = { ...doubleEnv(""), PATH: `${folder}/shadow:${process.env.PATH}` };
    await runProgram(join(folder, "tensorglass-verify/verify"), args, { cwd: folder, env });
    const { rows } = JSON.parse(readFileSync(join(folder, "verify-gpu.json"), "utf8"));
    expect(rows.filter(({ check, pass }) => pass && check.includes("nvidia-ml-py")).length).toBeGreaterThan(0);
    expect(rows.filter(({ expected }) => expected === "no error")).toEqual([]);
  });
});
