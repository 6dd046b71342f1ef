export * from "../language-models/setup.js";
