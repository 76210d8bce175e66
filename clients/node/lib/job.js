// The handle to a running job.

import { Readable } from "node:stream";
import { AbortError } from "./abort.js";
import { assertBinary, assertInput, assertOptions } from "./arguments.js";
import { NoResult, resultWithoutJob, toResult } from "./result.js";
import { Supervisor } from "./supervisor.js";

/** @import { Job, Result, StartOptions } from "./index.js" */

// With this much unread, the job's writes block until the caller reads or waits.
const MAX_UNREAD = 16 << 20;

/** @type {typeof import("./index.js").start} */
export function start(command, options = {}) {
  return new RunningJob(command, assertOptions(options));
}

/** @implements {Job} */
export class RunningJob {
  done = false;
  /** @type {Supervisor | undefined} */
  #supervisor;
  /** @type {Promise<Result>} */
  #result;
  /** The signal, if it was aborted before the job ended. @type {AbortSignal | undefined} */
  #aborted;

  /**
   * @param {unknown} command
   * @param {StartOptions} options
   * @param {import("./supervisor.js").Launch} launch
   */
  constructor(command, { signal, binary = false, ...options }, launch = {}) {
    assertBinary(binary);
    if (options.result || options.resultFd) {
      throw new TypeError("the options 'result' and 'resultFd' do not apply to start");
    }
    const piped = !options.stdin && options.interactive !== false;
    // Nothing may negate the flag that brings the result.
    const kept = { ...options, resultFd: undefined, noResultFd: undefined };
    const flags = { ...kept, interactive: piped || undefined };
    let answer;
    try {
      const stdin = piped ? "pipe" : "ignore";
      this.#supervisor = new Supervisor("relay", command, flags, stdin, { ...launch, signal });
      answer = this.#supervisor.answer;
    } catch (error) {
      if (!(error instanceof NoResult)) throw error;
      answer = Promise.reject(error);
    }
    this.stdout = new Output(this.#supervisor?.process.stdout, binary);
    this.stderr = new Output(this.#supervisor?.process.stderr, binary);
    this.#supervisor?.process.once("abandon", () => this.#finish());
    const ended = answer.then(toResult, resultWithoutJob).finally(() => {
      this.done = true;
      if (signal?.aborted) this.#aborted = signal;
    });
    this.#result = ended.then((result) => ({
      ...result,
      stdout: this.stdout.textIfUnread(),
      stderr: this.stderr.textIfUnread(),
    }));
    // A failed spawn is for `wait` to report, and nobody may be waiting yet.
    this.#result.catch(() => {});
  }

  /** @param {string | Uint8Array} data */
  async write(data) {
    assertInput(data);
    const stdin = this.#supervisor?.process.stdin;
    if (!stdin?.writable) throw new Error("the job's input is closed");
    await new Promise((resolve, reject) => {
      stdin.write(data, (error) => (error ? reject(error) : resolve(undefined)));
    });
  }

  closeInput() {
    this.#supervisor?.process.stdin?.end();
  }

  /** @param {NodeJS.Signals | number} signal */
  sendSignal(signal) {
    this.#supervisor?.signal(signal);
  }

  async wait() {
    const result = await this.#finish();
    if (this.#aborted) throw new AbortError(result, this.#aborted.reason);
    return result;
  }

  cancel() {
    this.#supervisor?.cancel();
    return this.#finish();
  }

  #finish() {
    this.stdout.liftBound();
    this.stderr.liftBound();
    return this.#result;
  }
}

/** Unlike a child's own pipe, it keeps what is unread after the exit. */
class Output extends Readable {
  #source;
  #bounded = true;

  /**
   * @param {Readable | null | undefined} source
   * @param {boolean} binary
   */
  constructor(source, binary) {
    super({ encoding: binary ? undefined : "utf8", highWaterMark: MAX_UNREAD });
    this.#source = source;
    if (!source) this.push(null);
    source?.on("end", () => this.push(null));
    source?.on("data", (chunk) => {
      // Once the reader has left, the rest is dropped, so that the job runs on.
      if (!this.destroyed && !this.push(chunk) && this.#bounded) source.pause();
    });
    this.on("close", () => this.liftBound());
  }

  /** @override */
  _read() {
    this.#source?.resume();
  }

  liftBound() {
    this.#bounded = false;
    this.#source?.resume();
  }

  /** The whole text if nobody has begun to read it. It stays in the stream too. */
  textIfUnread() {
    if (this.readableDidRead || this.readableFlowing !== null || !this.readableLength) return "";
    const unread = this.read();
    this.unshift(unread);
    return unread.toString();
  }
}
