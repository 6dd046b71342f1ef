// npm makes a command's Windows wrappers from its first line, which names a shell that Windows may not have.
// This runs before it does. To Node, the shell's part of the file is a comment.
import { existsSync, readFileSync, writeFileSync } from "node:fs";

const entry = new URL("../dist/cli.js", import.meta.url);

if (process.platform === "win32" && existsSync(entry)) {
  writeFileSync(entry, readFileSync(entry, "utf8").replace(/^#!.*/, "#!/usr/bin/env node"));
}
