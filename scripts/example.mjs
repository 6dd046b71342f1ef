// Runs one of the compiled examples, by name.
import { existsSync, readdirSync } from "node:fs";

const file = new URL(`../out/examples/${process.argv[2]}.js`, import.meta.url);
if (!existsSync(file)) {
  const names = readdirSync(new URL("../examples", import.meta.url)).map((name) => name.replace(/\.ts$/, ""));
  console.error(`Usage: npm run example ${names.filter((name) => name !== "setup" && name !== "rank").join("|")}`);
  process.exit(2);
}
process.argv.splice(2, 1);
process.setSourceMapsEnabled(true);
await import(file);
