import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/steps.mjs";

// The order of docs/architecture.md. dependency-cruiser checks that of src/, and reads no C++.
const FOLDERS = "base driver sources sampler kernels stats record v8 launch binding".split(" ");

const files = readdirSync(join(root, "native"), { recursive: true }).filter((name) => /\.(cc|h)$/.test(name));
const includesOf = (file) =>
  [...readFileSync(join(root, "native", file), "utf8").matchAll(/^#include "(.+)"/gm)].map(([, target]) => target);

test("every native file has its folder, and includes only from those before it", () => {
  const levelOf = (file) => FOLDERS.indexOf(file.split("/")[0]);
  expect(files.length).toBeGreaterThan(40);
  expect(files.filter((file) => levelOf(file) < 0)).toEqual([]);
  const upwards = files.flatMap((file) =>
    includesOf(file).flatMap((target) => (levelOf(target) > levelOf(file) ? `${file} includes ${target}` : [])),
  );
  expect(upwards).toEqual([]);
});

test("no native includes form a circle", () => {
  const cleared = new Set();
  const visit = (file, trail) => {
    expect(trail, [...trail, file].join(" includes ")).not.toContain(file);
    if (cleared.has(file)) return;
    for (const target of includesOf(file)) visit(target, [...trail, file]);
    cleared.add(file);
  };
  for (const file of files) visit(file, []);
});
