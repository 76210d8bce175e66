// Where npm has put the supervisor and the launcher.

import { createHash } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { NoResult } from "./result.js";

/** A package that was built from source holds its own pair. A release has a package for each CPU. */
function findSupervisor() {
  const own = fileURLToPath(new URL("../bin/supervisor", import.meta.url));
  if (existsSync(own)) return own;
  const name = `curfew-jobs-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/bin/supervisor`);
  } catch (cause) {
    throw new Error(`curfew-jobs needs its optional dependency ${name}, which is not installed`, { cause });
  }
}

export const SUPERVISOR = findSupervisor();

/** Notices a job that has replaced the pair, as it can if that is installed in its root. */
export class PairCheck {
  #known = [SUPERVISOR, join(dirname(SUPERVISOR), "launcher")].map((path) => ({
    path,
    stamp: stamp(path),
    digest: digest(path),
  }));

  requireUnchanged() {
    for (const known of this.#known) {
      const now = stamp(known.path);
      // A new hard link, as pnpm makes, changes the stamp too.
      if (now !== known.stamp && digest(known.path) !== known.digest) {
        throw new NoResult(`'${known.path}' has changed since the session began: reinstall it, and open a new session`);
      }
      known.stamp = now;
    }
  }
}

/** @param {string} path */
function stamp(path) {
  const status = statSync(path, { bigint: true, throwIfNoEntry: false });
  return `${status?.ino} ${status?.ctimeNs}`;
}

/** @param {string} path */
function digest(path) {
  const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
  return isFile ? createHash("sha256").update(readFileSync(path)).digest("hex") : undefined;
}
