import * as guide from "../cluster/setup.js";

export const { describeWhere } = guide;

export const prepare = async () => ({ ...(await guide.prepare()), RANK: "0", WORLD_SIZE: "16" });
