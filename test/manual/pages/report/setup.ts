export { describeWhere, prepare } from "../readme/setup.js";

export const h100Runs = { "slow-data": "tfjs-slow-data" };
