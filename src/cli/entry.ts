// The Node half of dist/cli.js, after entry.sh. It is small so that `run` takes its signals from Node as early as can
// be: until then, SIGUSR1 opens the inspector and `nohup` has no effect.
import { nativeLauncher } from "../probe/addon/launch.js";

if (process.argv[2] === "run") nativeLauncher()?.holdSignals();
await import("./main.js");
