// Data for the supervisor that no other process can find: not on a command line or in a folder.

import { randomUUID } from "node:crypto";
import { closeSync, constants, fchmodSync, openSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Node has no name for it.
const O_TMPFILE = 0o20000000 | constants.O_DIRECTORY;

/**
 * The fd of a regular file with no name that holds `data`, ready to be read from its start.
 * @param {Uint8Array} data
 */
export function unnamedFile(data) {
  const fd = create();
  try {
    for (let at = 0; at < data.length; ) at += writeSync(fd, data, at, data.length - at, at);
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/**
 * The same, but the fd is for reading only.
 * @param {Uint8Array} data
 */
export function readOnlyFile(data) {
  const fd = unnamedFile(data);
  try {
    // A job with another uid may open its input again, as /dev/stdin.
    fchmodSync(fd, 0o444);
    return openSync(`/proc/self/fd/${fd}`, "r");
  } finally {
    closeSync(fd);
  }
}

function create() {
  try {
    return openSync(tmpdir(), O_TMPFILE | constants.O_RDWR | constants.O_EXCL, 0o600);
  } catch (error) {
    const { code } = /** @type {NodeJS.ErrnoException} */ (error);
    // A container with a read-only root can still write in /dev/shm.
    const path = join(code === "ENOTSUP" ? tmpdir() : "/dev/shm", randomUUID());
    const fd = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    return fd;
  }
}
