import { anObject, aRecordOf, aText, check, checkOptions, type Rule } from "../../base/arguments.js";
import { nameOfModel, type OnnxRequest, profileInOwnSession } from "../../probe/adapters/onnx-profiles.js";
import { startLaunchTrace } from "../../probe/kernels/launch-trace.js";
import { type OnnxProfile, onnxProfileOf } from "../../probe/model/onnx-ops.js";
import { recordOnnxOps } from "../../probe/model/op-records.js";

const REQUIRED = {
  ort: {
    allowed: 'the module of import * as ort from "onnxruntime-node"',
    accepts: (value) => typeof (value as OnnxRequest["ort"])?.InferenceSession?.create === "function",
  },
  model: {
    allowed: "the path of an ONNX file, or its bytes",
    accepts: (value) => aText.accepts(value) || value instanceof Uint8Array || value instanceof ArrayBuffer,
  },
  feeds: { ...aRecordOf(anObject), allowed: "an object of the input tensors by name" },
} satisfies Record<string, Rule>;

/** The parameters, FLOPs and op table of one run of an ONNX model. It runs the model a few times, in a session of its own. */
export async function profileOnnx(options: OnnxRequest): Promise<OnnxProfile> {
  checkOptions("profileOnnx", options, { ...REQUIRED, sessionOptions: anObject });
  for (const key of ["ort", "model", "feeds"] as const)
    check(`the option ${key} of profileOnnx`, options[key], REQUIRED[key]);
  const model = options.model instanceof ArrayBuffer ? new Uint8Array(options.model) : options.model;
  const profiled = await profileInOwnSession(model, options, startLaunchTrace);
  const name = nameOfModel(model);
  const profile = onnxProfileOf(profiled);
  recordOnnxOps(`profileOnnx of ${name}`, name, profiled, profile);
  return profile;
}
