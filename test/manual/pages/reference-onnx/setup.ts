export * from "../onnx/setup.js";
