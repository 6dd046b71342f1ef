export function recordingLogger() {
  const lines = { info: [], warn: [], error: [] };
  const level = (name) => (message) => lines[name].push(message);
  return { lines, info: level("info"), warn: level("warn"), error: level("error") };
}

export const silent = { info() {}, warn() {}, error() {} };
