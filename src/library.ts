// The public names and the preload of `tensorglass run` are one file, so that a job which has both has one copy of our state.
export { attach } from "./cli/attach.js";
export * from "./index.js";
