// What all of our bundles are built with.
import { readFileSync } from "node:fs";

const { dependencies } = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));

export const common = { platform: "node", format: "esm", target: "node20.19", sourcemap: true, logLevel: "warning" };
export const bundled = { ...common, outdir: "dist", bundle: true, external: Object.keys(dependencies) };

/** Importing one of Node's modules evaluates all its lazy exports, which costs more than the whole package. */
export const lazyBuiltins = {
  name: "lazy-builtins",
  setup(plugin) {
    plugin.onResolve({ filter: /^node:/ }, ({ path }) => ({ path, namespace: "builtin" }));
    plugin.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => {
      const exportOf = (name) =>
        `export const ${name} = /* @__PURE__ */ (() => process.getBuiltinModule("${path}").${name})();`;
      return { contents: Object.keys(process.getBuiltinModule(path)).map(exportOf).join("\n") };
    });
  },
};
