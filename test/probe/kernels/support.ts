import { cuptiDouble, doubleEnv } from "../../doubles/build.mjs";
import { inProcess } from "../../support/process.js";

/** `setup` has commands of test/doubles/cupti.cc, which the trial of the library gets too. */
export const cuptiEnv = (setup = "") => ({ ...doubleEnv(""), TENSORGLASS_CUPTI: cuptiDouble, CUPTI_DOUBLE: setup });

export const onCupti = (body, { setup = "", input = null } = {}) => inProcess(body, { env: cuptiEnv(setup), input });
