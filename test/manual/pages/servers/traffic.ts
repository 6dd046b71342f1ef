// For each page that puts a server under load.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../../../../scripts/valkey.mjs";

/** Gives the variable through which the server and `load.mjs` find each other. */
export async function addLoadTest(folder) {
  cpSync(new URL("load.mjs", import.meta.url), join(folder, "load.mjs"));
  return { PORT: `${await freePort()}` };
}
