import { textOf } from "./samples.js";

// The kinds are only a type, so they are read from its source.
const [, union] = textOf("src/reader/checks/finding.ts").match(/\bkind:([^;]+);/);

export const kinds = [...union.matchAll(/"(\w+)"/g)].map(([, kind]) => kind);
