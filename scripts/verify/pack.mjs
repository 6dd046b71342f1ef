// Packs the hardware check, with its own Node and Python, for a machine that has only a driver and nvcc.
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { root, run, toolsDir } from "../steps.mjs";

const MAX_BYTES = 55 * 2 ** 20;
const UNUSED_PYTHON =
  /__pycache__|python3\.11\/(site-packages\/(?!pynvml\.py)|test|idlelib|tkinter|ensurepip|config-|lib2to3|pydoc_data)/;

const archive = resolve(process.argv[2] ?? "tensorglass-verify.tar.xz");
const folder = join(root, "out/tensorglass-verify");
const copy = (from, to, options) => cpSync(from, join(folder, to), { recursive: true, dereference: true, ...options });

process.chdir(root);
run(process.execPath, ["scripts/prepare.mjs"]);
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
const own = [
  "package.json",
  "LICENSE",
  "dist",
  "prebuilds",
  "scripts/verify",
  "scripts/steps.mjs",
  "scripts/tiny-gguf.mjs",
];
for (const path of [...own, "native/base", "native/driver", "node_modules/node-api-headers"]) copy(path, path);
copy(process.execPath, "node");

const python = join(toolsDir, "consumers");
if (existsSync(python)) {
  copy(join(python, "bin/python3.11"), "python/bin/python3");
  copy(join(python, "lib/python3.11"), "python/lib/python3.11", { filter: (path) => !UNUSED_PYTHON.test(path) });
  const libraries = readdirSync(join(python, "lib")).filter((name) => /^libffi\.so\.\d+$/.test(name));
  for (const name of libraries) copy(join(python, "lib", name), `python/lib/${name}`);
} else {
  console.error("Without scripts/install-test-tools.sh, the archive uses the machine's own Python and nvidia-ml-py.");
}

const script = `#!/bin/sh
here=$(cd "$(dirname "$0")" && pwd)
exec "$here/node" "$here/scripts/verify/main.mjs" ${existsSync(python) ? '--python "$here/python/bin/python3" ' : ""}"$@"
`;
writeFileSync(join(folder, "verify"), script);
chmodSync(join(folder, "verify"), 0o755);
run("tar", ["-cJf", archive, "-C", "out", "tensorglass-verify"], { env: { ...process.env, XZ_OPT: "-3 -T0" } });

const { size } = statSync(archive);
console.log(`${archive}: ${(size / 2 ** 20).toFixed(1)} MiB. Unpack it, and run tensorglass-verify/verify.`);
process.exitCode = size > MAX_BYTES ? 1 : 0;
