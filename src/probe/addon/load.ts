// Finds and loads the addon (native/binding).
import { existsSync } from "node:fs";
import { messageOf } from "../../base/errors.js";
import { load, packagePath } from "../../base/package-files.js";
import type { Addon } from "./addon.js";

type Loaded = { addon: Addon; file: string; error: null } | { addon: null; error: string };

let loaded: Loaded | undefined;

function tryToLoad(): Loaded {
  const failures: string[] = [];
  for (const folder of ["build/Release", `prebuilds/${process.platform}-${process.arch}`]) {
    const file = packagePath(`${folder}/tensorglass.node`);
    try {
      if (existsSync(file)) return { addon: load<Addon>(file), file, error: null };
    } catch (error) {
      failures.push(messageOf(error).replace(/\s+/g, " "));
    }
  }
  const cause = failures.join("; ") || `there is no build of it for ${process.platform}-${process.arch}`;
  const fix =
    process.platform === "linux"
      ? "Install a C++17 compiler, make and Python, then run `npm rebuild tensorglass`."
      : "It runs on Linux only, WSL 2 included.";
  return { addon: null, error: `The native addon cannot be loaded: ${cause}. ${fix}` };
}

export function native(): Loaded {
  try {
    loaded ??= tryToLoad();
  } catch (error) {
    loaded = { addon: null, error: `The native addon cannot be loaded: ${messageOf(error)}` };
  }
  return loaded;
}
