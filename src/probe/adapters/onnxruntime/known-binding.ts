// What the adapter expects of the native binding. `tensorglass doctor` checks the same.

// A bundler that copies the file adds a hash to its name.
export const BINDING_FILE = /onnxruntime_binding[^\\/]*\.node$/;
export const METHODS = ["loadModel", "run", "dispose"] as const;

export const KNOWN_VERSIONS = "Versions 1.21 to 1.31 are known; use one of them, or a newer tensorglass.";
