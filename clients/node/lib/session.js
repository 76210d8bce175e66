// A shell that lasts from call to call.

import { closeSync, existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute } from "node:path";
import { assertOptions, combine, encode } from "./arguments.js";
import { runWith } from "./calls.js";
import { RunningJob } from "./job.js";
import { PairCheck } from "./pair.js";
import { NoResult } from "./result.js";
import { Draft } from "./session-state.js";
import { readPlan } from "./supervisor.js";

/** @import { Command, Grants, Options, RunOptions, StartOptions } from "./index.js" */
/** @import { Launch, Supervisor } from "./supervisor.js" */

const GRANTS = ["read", "write", "allowSocket", "allowHost", "allowEnv"];

export class Session {
  #callersCwd = process.cwd();
  #pair = new PairCheck();
  /** @type {Map<string, string>} */
  #state = new Map();
  /** @type {Set<Supervisor>} */
  #running = new Set();
  #isClosed = false;
  /** @type {Options} */
  #options;

  /** @param {Options} options */
  constructor(options = {}) {
    this.#options = combine({}, assertOptions(options));
    for (const name of /** @type {const} */ (["fresh", "copyIn", "copyOut", "script"])) {
      if (options[name]) throw new TypeError(`the option '${name}' does not apply to a session`);
    }
    // Otherwise a job that removed or made a `.git` would move the next one's root.
    const { roots } = this.#planWith({});
    if (roots.length > 0) this.#options.root = roots;
    this.plan = this.#planWith({});
  }

  get cwd() {
    return Buffer.from(this.#cwdBytes(), "latin1").toString();
  }

  /**
   * @param {Command} command
   * @param {RunOptions} options
   */
  async run(command, options = {}) {
    const { cwd, ...own } = assertOptions(options);
    const draft = this.#draft(cwd);
    try {
      const result = await runWith(command, combine(this.#options, own), this.#launch(draft.fd));
      draft.merge();
      return result;
    } finally {
      closeSync(draft.fd);
    }
  }

  /**
   * @param {Command} command
   * @param {StartOptions} options
   */
  start(command, options = {}) {
    const { cwd, ...own } = assertOptions(options);
    // The handle would get the tail only when the job ends.
    if (this.plan.truncates_output) own.output ??= "none";
    const draft = this.#draft(cwd);
    draft.makeReadOnly();
    try {
      return new RunningJob(command, combine(this.#options, own), this.#launch(draft.fd));
    } finally {
      closeSync(draft.fd);
    }
  }

  /** @param {Grants} given */
  allow(given) {
    const unknown = Object.keys(assertOptions(given)).find((name) => !GRANTS.includes(name));
    if (unknown) throw new TypeError(`allow takes ${GRANTS.join(", ")}, and not '${unknown}'`);
    const { read, write, hidden, read_only: readOnly, enforcement, network } = this.plan;
    /** What is open already is left out, since an allowlist would close all the rest. @type {Record<string, boolean>} */
    const isOpen = {
      read: !read && hidden.length === 0,
      write: !write && hidden.length + readOnly.length === 0,
      allowSocket: !enforcement.sockets && !enforcement.no_outside_sockets,
      allowHost: network.reach === "all",
    };
    const lists = /** @type {[string, unknown[]][]} */ (Object.entries(combine({}, given)));
    const grants = Object.fromEntries(lists.filter(([name, items]) => items.length > 0 && !isOpen[name]));
    this.plan = this.#planWith(grants);
    this.#options = combine(this.#options, grants);
  }

  async close() {
    this.#isClosed = true;
    const running = [...this.#running];
    for (const supervisor of running) supervisor.abandon();
    await Promise.allSettled(running.map((supervisor) => supervisor.answer));
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }

  #cwdBytes() {
    return this.#state.get("cwd") ?? Buffer.from(this.plan.cwd).toString("latin1");
  }

  /**
   * The supervisor also notes where each path leads, and holds later jobs to that.
   * @param {Options} grants
   */
  #planWith(grants) {
    const draft = new Draft(this.#state);
    try {
      const plan = readPlan(combine(this.#options, grants), this.#launch(draft.fd));
      draft.merge();
      return plan;
    } finally {
      closeSync(draft.fd);
    }
  }

  /** @param {Options["cwd"]} cwd */
  #draft(cwd) {
    if (!cwd) return new Draft(this.#state);
    const path = encode("the option cwd", cwd).replace(/^~(?=\/|$)/, homedir);
    const bytes = Buffer.from(path).toString("latin1");
    return new Draft(this.#state, isAbsolute(path) ? bytes : `${this.#cwdBytes()}/${bytes}`);
  }

  /**
   * @param {number} state
   * @returns {Launch}
   */
  #launch(state) {
    if (this.#isClosed) throw new Error("the session is closed");
    const onStart = (/** @type {Supervisor} */ supervisor) => {
      const forget = () => this.#running.delete(supervisor);
      this.#running.add(supervisor);
      supervisor.answer.then(forget, forget);
    };
    const cwd = this.#callersCwd;
    const precheck = () => {
      this.#pair.requireUnchanged();
      if (!existsSync(cwd)) throw new NoResult(`'${cwd}', where the session began, is gone`);
    };
    return { state, cwd, precheck, onStart };
  }
}
