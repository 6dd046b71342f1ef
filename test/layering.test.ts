import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../scripts/steps.mjs";

// The order of docs/architecture.md.
const FOLDERS = {
  src: "base figures addon stacks run adapters devices core analysis memory numerics model serving profiler cluster export training report cli library.ts",
  native: "base driver sources sampler kernels stats record stacks launch binding",
};

/** Each source file of a tree, with the files of that tree that it imports. */
function importsIn(tree) {
  const files = readdirSync(join(root, tree), { recursive: true }).filter((name) => /\.(c?ts|cc|h)$/.test(name));
  const targetsOf = (file) => {
    const text = readFileSync(join(root, tree, file), "utf8");
    return tree === "native"
      ? [...text.matchAll(/^#include "(.+)"/gm)].map(([, target]) => target)
      : [...text.matchAll(/(?:from |import\()"(\.[^"]+)\.js"/g)].map(([, name]) => `${join(dirname(file), name)}.ts`);
  };
  return new Map(files.map((file) => [file, targetsOf(file)]));
}

test.each(Object.keys(FOLDERS))("in %s, every file has its folder, and imports only from those before it", (tree) => {
  const order = FOLDERS[tree].split(" ");
  const levelOf = (file) => (file === "index.ts" ? order.indexOf("cli") - 0.5 : order.indexOf(file.split("/")[0]));
  const imports = [...importsIn(tree)];
  expect(imports.length).toBeGreaterThan(40);
  expect(imports.map(([file]) => file).filter((file) => levelOf(file) < 0)).toEqual([]);
  const upwards = imports.flatMap(([file, targets]) =>
    targets.filter((target) => levelOf(target) > levelOf(file)).map((target) => `${file} imports ${target}`),
  );
  expect(upwards).toEqual([]);
});

test.each(Object.keys(FOLDERS))("in %s, no imports form a circle", (tree) => {
  const imports = importsIn(tree);
  const cleared = new Set();
  const visit = (file, trail) => {
    expect(trail, `${[...trail, file].join(" imports ")}`).not.toContain(file);
    if (cleared.has(file)) return;
    for (const target of imports.get(file) ?? []) visit(target, [...trail, file]);
    cleared.add(file);
  };
  for (const file of imports.keys()) visit(file, []);
});

test("only the adapters' own folder knows a framework", () => {
  const knowing = [...importsIn("src")].filter(
    ([file, targets]) => !file.startsWith("adapters/") && targets.some((target) => /^adapters\/.*\//.test(target)),
  );
  expect(knowing.map(([file]) => file)).toEqual([]);
});
