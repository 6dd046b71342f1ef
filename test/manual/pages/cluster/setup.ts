import { server } from "../../../support/cluster.js";

export { describeWithServer as describeWhere } from "../../../support/cluster.js";

export const prepare = async () => ({ TENSORGLASS_URL: (await server()).url });
