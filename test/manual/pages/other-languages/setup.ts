// The runs were recorded on an H100: PyTorch training ResNet-50, without and with a tensor of 1 GB kept in each step.
import { findProgram } from "../../../../scripts/steps.mjs";
import { describeWith } from "../../../support/tools.js";

export const describeWhere = (title, body) => describeWith("python3", findProgram("python3"), title, body);
