import { existsSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../../../scripts/steps.mjs";
import { describeWith } from "../../../support/tools.js";

export const describeWhere = (title, body) =>
  describeWith("express", existsSync(join(root, "test/routers/node_modules/express")), title, body);

export { addLoadTest as prepare } from "./traffic.js";
