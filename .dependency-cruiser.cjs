// The rules of docs/architecture.md. `npm run lint` checks them.
const SHARED = ["base", "figures", "format"];
// The command line samples a job from outside, and its doctor knows what the adapters expect.
const SAMPLING = [
  "probe/addon/",
  "probe/devices/",
  "probe/core",
  "probe/adapters/onnxruntime/known-binding",
  "probe/adapters/llama/library",
];

const MAY_IMPORT = {
  base: [],
  figures: ["base"],
  format: ["base", "figures"],
  probe: SHARED,
  reader: SHARED,
  views: [...SHARED, "reader"],
  api: [...SHARED, "probe", "reader", "views"],
  cli: [...SHARED, "reader", "views", ...SAMPLING],
};

const forbid = (name, from, to) => ({ name, severity: "error", from, to });

module.exports = {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, others]) =>
      forbid(
        `what-${folder}-may-import`,
        { path: `^src/${folder}/` },
        { path: "^src/", pathNot: `^src/(${[folder, ...others].join("|")})` },
      ),
    ),
    forbid("file-in-no-folder", { path: "^src/", pathNot: `^src/(${Object.keys(MAY_IMPORT).join("|")})/` }, {}),
    forbid("circle", { path: "^src/" }, { circular: true }),
    forbid("unresolved", { path: "^src/" }, { couldNotResolve: true, pathNot: "^\\./probe\\.cjs$" }),
    forbid(
      "framework-outside-the-adapters",
      { path: "^src/", pathNot: "^src/(probe/adapters|cli/doctor)/" },
      { path: "^src/probe/adapters/.+/" },
    ),
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
