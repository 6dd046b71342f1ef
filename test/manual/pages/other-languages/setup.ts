import { findProgram } from "../../../../scripts/steps.mjs";
import { describeWith } from "../../../support/tools.js";

export const describeWhere = (title, body) => describeWith("python3", findProgram("python3"), title, body);

export const h100Runs = { "torch-leak": "torch-leak", "torch-resnet": "torch-resnet" };
