// What a session carries. The supervisor reads and writes it; here it is only kept and merged.

import { closeSync, openSync, readFileSync } from "node:fs";
import { unnamedFile } from "./unnamed-file.js";

/**
 * One job's copy of the state: pairs of a key and a value, each followed by a NUL.
 * They are bytes, which are held as Latin-1 text.
 */
export class Draft {
  #state;
  #before;
  #keepsCwd;

  /**
   * @param {Map<string, string>} state
   * @param {string} [cwd] Where this job alone is to start.
   */
  constructor(state, cwd) {
    this.#state = state;
    this.#before = new Map(state);
    this.#keepsCwd = cwd !== undefined;
    if (cwd !== undefined) this.#before.set("cwd", cwd);
    const text = [...this.#before].map(([key, value]) => `${key}\0${value}\0`).join("");
    this.fd = unnamedFile(Buffer.from(text, "latin1"));
  }

  /** Takes only what the job changed, so that jobs at once don't undo each other. */
  merge() {
    const fields = readFileSync(`/proc/self/fd/${this.fd}`, "latin1").split("\0");
    // The supervisor was killed as it wrote.
    if (fields.length < 2) return;
    const after = new Map();
    for (let at = 0; at + 2 < fields.length; at += 2) after.set(fields[at], fields[at + 1]);
    for (const key of new Set([...this.#before.keys(), ...after.keys()])) {
      if (key === "cwd" && this.#keepsCwd) continue;
      if (!after.has(key)) this.#state.delete(key);
      else if (after.get(key) !== this.#before.get(key)) this.#state.set(key, after.get(key));
    }
  }

  /** The supervisor then restores the state, and saves none. */
  makeReadOnly() {
    const writable = this.fd;
    this.fd = openSync(`/proc/self/fd/${writable}`, "r");
    closeSync(writable);
  }
}
