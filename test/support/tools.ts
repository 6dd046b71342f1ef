// What some tests need beyond npm. A missing tool skips them, visibly, but fails in CI.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "vitest";
import { root, toolsDir } from "../../scripts/steps.mjs";

export const python = [join(toolsDir, "consumers/bin/python")].find(existsSync);

export function describeWith(tool, found, title, body) {
  if (found) return describe(title, body);
  const message = `${title} (needs ${tool}; see docs/development.md)`;
  if (process.env.CI !== "true") return test.skip(message);
  return test(message, () => {
    throw new Error(`${tool} is missing`);
  });
}

/** Calls `body` in a `describe` for this Node, and for each other version that is tested. */
export function onEachNode(body) {
  describe(`on Node ${Number.parseInt(process.versions.node, 10)},`, () => body(process.execPath));
  for (const version of [22, 24, 26]) {
    const node = join(toolsDir, `node${version}/bin/node`);
    describeWith(`Node ${version}`, existsSync(node), `on Node ${version},`, () => body(node));
  }
}

export const sharedPath = (relative) => join(root, "../shared", relative);

/** Outside data is not part of the repository, so its absence is never a failure. */
export function describeWithShared(relative, title, body) {
  if (existsSync(sharedPath(relative))) return describe(title, () => body(sharedPath(relative)));
  return test.skip(`${title} (needs ../shared/${relative})`);
}
