// Makes all that the package ships. npm runs it before packing, and for an install from git.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bundle } from "./bundle.mjs";
import { isStale, root, run, tool, toolsDir } from "./steps.mjs";

process.chdir(root);

/** One set of declarations serves both `import` and `require`. */
function emitTypes() {
  tool("tsc", []);
  writeFileSync("dist/types/package.json", '{ "type": "commonjs" }\n');
  for (const entry of ["index.d.ts", "index.d.cts"])
    writeFileSync(`dist/${entry}`, 'export * from "./types/api/index.js";\n');
}

/** With the toolchain of install-test-tools.sh it needs glibc 2.17; with the system's compiler, the system's. */
async function prebuild() {
  const folder = `prebuilds/linux-${process.arch}`;
  const file = join(folder, "tensorglass.node");
  const portable = [join(toolsDir, "toolchain/bin/x86_64-conda-linux-gnu-g++")].find(existsSync);
  const inputs = ["native", "scripts/prepare.mjs", ...(portable ? [join(toolsDir, "toolchain/.packages")] : [])];
  if (process.platform !== "linux" || !isStale(file, inputs)) return;
  mkdirSync(folder, { recursive: true });
  const sources = readdirSync("native", { recursive: true }).filter((name) => name.endsWith(".cc"));
  const defines = [
    "NAPI_VERSION=8",
    "NAPI_CPP_EXCEPTIONS",
    "NODE_ADDON_API_CPP_EXCEPTIONS_ALL",
    "NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS",
  ];
  const flags = [
    ...["-std=gnu++17", "-O3", "-flto=auto", "-fPIC", "-shared", "-pthread", "-fvisibility=hidden", "-s"],
    ...["-static-libstdc++", "-Wl,--exclude-libs,ALL", "-Wl,-z,nodelete"],
    ...["native", "node_modules/node-addon-api", "node_modules/node-api-headers/include"].map((path) => `-I${path}`),
    ...defines.map((define) => `-D${define}`),
  ];
  const args = [...flags, ...sources.map((name) => join("native", name)), "-o", file, "-ldl"];
  if (portable) {
    // Conda's specs would write the compiler's own folder into the library's search path.
    mkdirSync("out", { recursive: true });
    writeFileSync(
      "out/plain.specs",
      run(portable, ["-dumpspecs"], { quiet: true }).replace(/%\{!static:-rpath [^}]*\}/g, ""),
    );
    args.push("-specs=out/plain.specs");
  }
  const [code] = await once(
    spawn(portable ?? process.env.CXX ?? "c++", args, { stdio: ["ignore", 2, 2] }),
    "exit",
  ).catch(() => [1]);
  if (code !== 0) return console.error("No prebuilt addon: it could not be compiled. Installs will compile their own.");
  const versions = spawnSync("objdump", ["-T", file], { encoding: "utf8" }).stdout?.match(/(?<=GLIBC_2\.)\d+/g);
  if (versions) console.error(`The prebuilt addon needs glibc 2.${Math.max(...versions)} or later.`);
}

const compiled = prebuild();
await bundle();
emitTypes();
await compiled;
