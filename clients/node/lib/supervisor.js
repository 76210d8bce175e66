// One supervisor process: starting it, cancelling it, and reading its answer.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync } from "node:fs";
import { constants } from "node:os";
import { text } from "node:stream/consumers";
import { onAbort } from "./abort.js";
import { readCommand, readFlags, spell } from "./arguments.js";
import { SUPERVISOR } from "./pair.js";
import { NoResult } from "./result.js";
import { PATH_OPTIONS } from "./tables.js";
import { unnamedFile } from "./unnamed-file.js";

/** @import { Duplex } from "node:stream" */
/** @typedef {"pipe" | "ignore" | "inherit" | number} Stdio */
/**
 * @typedef {object} Launch
 * @property {AbortSignal | undefined} [signal]
 * @property {string} [cwd] The supervisor's own working directory.
 * @property {() => void} [precheck] It may refuse the job, by throwing a NoResult.
 * @property {number} [state] The fd of the file for --session-fd.
 * @property {(supervisor: Supervisor) => void} [onStart]
 */

const FD_PATH = /^\/(?:dev|proc\/self)\/fd\/(\d+)$/;
const STANDARD_PATHS = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];

/** Starts at once. It cancels its job when this process ends, but not when the thread does. */
export class Supervisor {
  #cancelled = false;

  /**
   * @param {"check" | "capture" | "relay"} mode
   * @param {unknown} command
   * @param {object} options
   * @param {Stdio} stdin
   * @param {Launch} launch
   */
  constructor(mode, command, options, stdin, { signal, cwd, state, precheck, onStart } = {}) {
    const { words, stdio, resultFd, sent } = prepare(mode, command, options, stdin, state);
    if (signal !== undefined && !(signal instanceof AbortSignal)) {
      throw new TypeError("the option signal is an AbortSignal");
    }
    if (signal?.aborted) throw cancelledAtStart();
    precheck?.();
    this.process = spawnSupervisor(words, { stdio, cwd });

    const stopListening = signal && onAbort(signal, () => this.cancel());
    /** Settles when the job is gone. @type {Promise<object>} */
    this.answer = this.#finish(resultFd, sent).finally(stopListening);
    onStart?.(this);
  }

  cancel() {
    this.#cancelled = true;
    this.signal("SIGTERM");
  }

  /** Cancels it, and emits `abandon` so that its handle stops holding output back. */
  abandon() {
    this.cancel();
    this.process.emit("abandon");
  }

  /** @param {NodeJS.Signals | number} signal */
  signal(signal) {
    // After a failed spawn there is no pid, and Node would signal our own process group.
    if (this.process.pid !== undefined) this.process.kill(signal);
  }

  /**
   * @param {number} resultFd
   * @param {Map<number, string>} sent
   */
  async #finish(resultFd, sent) {
    const closed = once(this.process, "close");
    // A failed spawn is reported by an event, and may leave no pipes.
    if (this.process.pid === undefined) await closed;
    const pipes = /** @type {Duplex[]} */ (/** @type {unknown} */ (this.process.stdio));
    // The job need not read its input, nor a supervisor that fails early what is sent to it.
    this.process.stdin?.on("error", () => {});
    for (const [fd, data] of sent) pipes[fd].on("error", () => {}).resume().end(data);

    const [line, [code, signal]] = await Promise.all([text(pipes[resultFd]), closed]);
    if (line.endsWith("\n")) return JSON.parse(line);
    // The signal came before the supervisor was ready to catch it.
    if (this.#cancelled && signal === "SIGTERM") throw cancelledAtStart();
    const end = signal ? `died of ${signal}` : `exited with status ${code}`;
    throw new NoResult(`the supervisor ${end}, and gave no result`);
  }
}

const STDERR = /** @type {const} */ ({ check: "ignore", plan: "pipe", capture: "inherit", relay: "pipe" });

/**
 * What a job would get on this host. It throws the supervisor's words if a job would be refused.
 * @param {object} options
 * @param {Launch} launch
 * @returns {import("./index.js").Plan}
 */
export function readPlan(options, { cwd, state, precheck }) {
  const { words, stdio, sent } = prepare("plan", ":", options, "ignore", state);
  precheck?.();
  const files = [...sent].map(([fd, data]) => (stdio[fd] = unnamedFile(Buffer.from(data))));
  const { error, status, stdout, stderr } = spawnSync(SUPERVISOR, words, { stdio, cwd, encoding: "utf8" });
  for (const file of files) closeSync(file);
  if (status !== 0) throw error ?? new Error(stderr.trim().replace(/^supervisor: /, ""));
  return JSON.parse(stdout);
}

/**
 * The supervisor's arguments and fds.
 * @param {keyof typeof STDERR} mode
 * @param {unknown} command
 * @param {object} options
 * @param {Stdio} stdin
 * @param {number | undefined} state
 */
function prepare(mode, command, options, stdin, state) {
  const flags = readFlags(options, mode === "check");
  const { words, text: longText } = readCommand(command);
  /** @type {Stdio[]} */
  const stdio = [stdin, "pipe", STDERR[mode]];
  passFds(flags, stdio);
  const resultFd = mode === "relay" ? stdio.push("pipe") - 1 : 1;
  /** What to send on which of the supervisor's fds. @type {Map<number, string>} */
  const sent = new Map();
  const send = (/** @type {string} */ data) => {
    sent.set(stdio.length, data);
    return stdio.push("pipe") - 1;
  };
  // Every user can read a command line, so no variable's value goes there.
  const variables = flags.filter(([name]) => name === "env").map(([, value]) => `${value}\0`);
  const others = flags.filter(([name]) => name !== "env");
  if (variables.length > 0) others.push(["envFile", `/dev/fd/${send(variables.join(""))}`]);
  if (longText !== undefined) others.push(["textFd", `${send(longText)}`]);
  if (state !== undefined) others.push(["sessionFd", `${stdio.push(state) - 1}`]);
  // What Node calls a pipe is a socket, which the job could not open as /dev/stdout.
  const own = [
    ...(mode === "check" || mode === "plan" ? [mode] : ["--quiet", "--pipes", `--parent=${process.pid}`]),
    ...(mode === "relay" ? ["--no-json", `--result-fd=${resultFd}`] : ["--json"]),
  ];
  return { words: [...own, ...others.map(spell), ...words], stdio, resultFd, sent };
}

function cancelledAtStart() {
  const status = 128 + constants.signals.SIGTERM;
  return new NoResult("the job was cancelled as it started", "cancelled", status);
}

/**
 * @param {string[]} words
 * @param {import("node:child_process").SpawnOptions} options
 */
function spawnSupervisor(words, options) {
  try {
    return spawn(SUPERVISOR, words, options);
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "E2BIG") throw error;
    const advice = "pass long data as input or in a file";
    const message = `the arguments and variables are longer than the kernel allows: ${advice}`;
    throw new NoResult(message, "not_started", 126);
  }
}

/**
 * Adds the fds that the flags name to `stdio`. One that a path names gets a new number.
 * @param {import("./arguments.js").Flag[]} flags
 * @param {Stdio[]} stdio
 */
function passFds(flags, stdio) {
  for (const [name, value = ""] of flags) {
    if ((name === "passFd" || name === "resultFd") && /^\d+$/.test(value) && Number(value) > 2) {
      const fd = openFd(name, Number(value));
      while (stdio.length < fd) stdio.push("ignore");
      stdio[fd] = fd;
    }
  }
  for (const flag of flags) {
    const [name, path = ""] = flag;
    const fd = Number(FD_PATH.exec(path)?.[1] ?? STANDARD_PATHS.indexOf(path));
    if (PATH_OPTIONS.has(name) && fd >= 0) flag[1] = `/dev/fd/${stdio.push(openFd(name, fd)) - 1}`;
  }
}

/**
 * @param {string} option
 * @param {number} fd
 */
function openFd(option, fd) {
  try {
    fstatSync(fd);
  } catch {
    throw new NoResult(`the option ${option} names fd ${fd}, which is not open`);
  }
  return fd;
}
