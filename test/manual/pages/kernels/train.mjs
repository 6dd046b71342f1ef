import { model, xs, ys } from "./model.mjs";

await model.fit(xs, ys, { epochs: 2, verbose: 0 });
