// Runs its arguments as a job: node call.mjs COMMAND [ARG]...

import { spawn } from "node:child_process";
import { json } from "node:stream/consumers";

/**
 * @typedef {object} Result
 * @property {string} outcome
 * @property {number} exit_status
 * @property {string | null} message
 * @property {string} stdout
 * @property {string} stderr
 */

/**
 * @param {string[]} command
 * @returns {Promise<Result>}
 */
async function run(command) {
  const flags = ["--json", "--wall", "30s", "--output", "64k"];
  // Not execFile, which rejects on a failed job and has an output cap of its own.
  const { stdout } = spawn("supervisor", [...flags, "--", ...command], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  return /** @type {Result} */ (await json(stdout));
}

const result = await run(process.argv.slice(2));
process.stdout.write(result.stdout);
process.stderr.write(result.stderr);
if (result.outcome !== "exited") {
  console.error(`${result.outcome}: ${result.message}`);
}
process.exitCode = result.exit_status;
