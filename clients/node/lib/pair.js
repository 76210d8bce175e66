// Where npm has put the supervisor and the launcher.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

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
