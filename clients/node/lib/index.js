// Run a command under limits, learn what happened, and leave no process behind.
// index.d.ts describes what is exported.

export { AbortError } from "./abort.js";
export { check, run } from "./calls.js";
export { start } from "./job.js";
export { SUPERVISOR } from "./pair.js";
export { Session } from "./session.js";
