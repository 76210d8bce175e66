// The calls that resolve when the supervisor has finished: run and check.

import { closeSync } from "node:fs";
import { buffer, text } from "node:stream/consumers";
import { AbortError } from "./abort.js";
import { assertBinary, assertInput, assertOptions } from "./arguments.js";
import { NoResult, resultWithoutJob, toResult } from "./result.js";
import { Supervisor } from "./supervisor.js";
import { readOnlyFile } from "./unnamed-file.js";

/** @import { Command, Options, Result, RunOptions, Verdict } from "./index.js" */
/** @import { Launch } from "./supervisor.js" */

/**
 * @param {Command} command
 * @param {RunOptions} options
 */
export async function run(command, options = {}) {
  return runWith(command, assertOptions(options), {});
}

/**
 * @param {Command} command
 * @param {RunOptions} given
 * @param {Launch} launch
 * @returns {Promise<Result>} With `binary`, its stdout is a Buffer.
 */
export async function runWith(command, { input, signal, binary = false, ...options }, launch) {
  assertBinary(binary);
  /** @type {object} */
  let output = binary ? { stdout: Buffer.alloc(0) } : {};
  const capture = async () => {
    const supervisor = startWithInput(command, options, input, binary, { ...launch, signal });
    const { stdout, stderr } = supervisor.process;
    if (!binary || !stdout || !stderr) return supervisor.answer;
    const [answer, bytes, errors] = await Promise.all([supervisor.answer, buffer(stdout), text(stderr)]);
    output = { stdout: bytes, stderr: errors };
    return answer;
  };
  const result = { ...(await capture().then(toResult, resultWithoutJob)), ...output };
  if (signal?.aborted) throw new AbortError(result, signal.reason);
  return result;
}

/** @type {typeof import("./index.js").check} */
export async function check(command, options = {}) {
  assertOptions(options);
  try {
    return /** @type {Verdict} */ (await new Supervisor("check", command, options, "ignore").answer);
  } catch (error) {
    if (!(error instanceof NoResult)) throw error;
    return { allowed: false, findings: [], warnings: [], unchecked: [], error: error.message };
  }
}

/**
 * @param {unknown} command
 * @param {Options} options
 * @param {string | Uint8Array | undefined} input
 * @param {boolean} binary
 * @param {Launch} launch
 */
function startWithInput(command, options, input, binary, launch) {
  // JSON holds only text, so bytes come as they are, and the result beside them.
  const mode = binary ? "relay" : "capture";
  if (binary) {
    if (options.resultFd) throw new TypeError("the option 'resultFd' does not go with binary");
    // A profile's --merge, --plain or --pty would change the bytes.
    const { merge = false, plain = false, pty = false } = options;
    options = { ...options, merge, plain, pty, resultFd: undefined, noResultFd: undefined };
  }
  if (input === undefined || input === null) {
    return new Supervisor(mode, command, options, options.interactive ? "inherit" : "ignore", launch);
  }
  assertInput(input);
  if (options.stdin) throw new TypeError("input and stdin both name the job's input: give one");
  const file = readOnlyFile(typeof input === "string" ? Buffer.from(input) : input);
  try {
    return new Supervisor(mode, command, { ...options, interactive: true }, file, launch);
  } finally {
    closeSync(file);
  }
}
