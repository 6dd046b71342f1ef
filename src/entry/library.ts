// All that Node loads as one script: the public names, and the preload of `tensorglass run`.
export { attach } from "../cli/attach.js";
export * from "../index.js";
