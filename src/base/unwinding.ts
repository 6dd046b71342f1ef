import { Listeners } from "./listeners.js";

/** Told that an error is on its way out of this thread's sections, before they end. `section` is the first, if known. */
export const unwinding = new Listeners<[section?: object]>();
