// Turns a command and options into the supervisor's arguments, without judging values.

import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { NoResult } from "./result.js";
import { CHECK_OPTIONS, FLAGS, NEGATIONS } from "./tables.js";

/** @typedef {[name: string, value?: string]} Flag An option's name; a switch has no value. */

// The kernel takes 128 KiB in one argument, and may take no more in all of them together.
const MAX_INLINE_TEXT = 32 << 10;
// An empty list gives no flag, and without one of these flags the job may do more.
const INSTEAD_OF_EMPTY = new Map([
  ["allowHost", 'to allow no host, give network: "none"'],
  ["allowSocket", "to allow no socket, give noOutsideSockets: true"],
  ["root", "name a folder, or leave it out to allow the working directory"],
]);

/**
 * @param {object} options
 * @param {boolean} forCheck
 * @returns {Flag[]}
 */
export function readFlags(options, forCheck) {
  return Object.entries(options).flatMap(([name, value]) => {
    const kind = FLAGS.get(name);
    if (!kind) throw unknownOption(name);
    if (forCheck && !CHECK_OPTIONS.has(name)) {
      throw new TypeError(`the option '${name}' does not apply to check`);
    }
    if (value === undefined || value === null) return [];
    const negation = NEGATIONS.get(name);
    if (value === false && negation) return [[negation]];
    if (kind === "switch") {
      if (typeof value === "boolean") return value ? [[name]] : [];
      throw new TypeError(`the option ${name} is true or false, not ${inspect(value)}`);
    }
    if (name === "cpus" && typeof value === "object" && Symbol.iterator in value) {
      return [[name, listItems(name, value).map((cpu) => encode("the option cpus", cpu)).join()]];
    }
    const values = kind === "list" ? listItems(name, value) : [value];
    if (values.length === 0 && INSTEAD_OF_EMPTY.has(name)) {
      throw new NoResult(`the option ${name} is empty: ${INSTEAD_OF_EMPTY.get(name)}`);
    }
    return values.map((item) => /** @type {Flag} */ ([name, encode(`the option ${name}`, item)]));
  });
}

/**
 * A list in `more` adds to that in `base`, and any other value replaces it.
 * @template {object} T
 * @param {object} base
 * @param {T} more
 * @returns {T}
 */
export function combine(base, more) {
  /** @type {Record<string, any>} */
  const options = { ...base };
  for (let [name, value] of Object.entries(more)) {
    if (value === undefined || value === null) continue;
    if (FLAGS.get(name) === "list" && value !== false) {
      if (options[name] === false) options[NEGATIONS.get(name) ?? name] = true;
      value = [...listItems(name, options[name] || []), ...listItems(name, value)];
    }
    // To the end, since of two flags the later one counts.
    delete options[name];
    options[name] = value;
  }
  return /** @type {T} */ (options);
}

/**
 * The value is attached, so one that starts with a dash is never taken for a flag.
 * @param {Flag} flag
 */
export function spell([name, value]) {
  const flag = `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
  return value === undefined ? flag : `${flag}=${value}`;
}

/**
 * The last arguments, and any text that must be sent on an fd instead.
 * @param {unknown} command
 * @returns {{ words: string[], text?: string }}
 */
export function readCommand(command) {
  if (command === null) return { words: [] };
  if (Array.isArray(command)) {
    return { words: ["--", ...Array.from(command, (word) => encode("the command", word))] };
  }
  if (typeof command !== "string") {
    throw new TypeError(`the command is text or an array, not ${inspect(command)}`);
  }
  const text = encode("the command", command);
  const fits = Buffer.byteLength(text) <= MAX_INLINE_TEXT && !text.startsWith("-");
  return fits ? { words: ["-c", text] } : { words: [], text };
}

/**
 * @template T
 * @param {T} options
 */
export function assertOptions(options) {
  if (isRecord(options)) return options;
  throw new TypeError(`options are an object, not ${inspect(options)}; a command's words are one array`);
}

/** @param {unknown} binary */
export function assertBinary(binary) {
  if (typeof binary !== "boolean") throw new TypeError("the option binary is true or false");
}

/** @param {unknown} data */
export function assertInput(data) {
  if (typeof data !== "string" && !(data instanceof Uint8Array)) {
    throw new TypeError(`input is text or bytes, not ${inspect(data)}`);
  }
}

/**
 * Whether its properties are its content. Those of a Map or a promise are not.
 * @param {unknown} value
 */
function isRecord(value) {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/** @param {string} name */
function unknownOption(name) {
  const typed = name === "timeout" ? "wall" : name.replace(/[-_]/g, "").toLowerCase();
  const names = [...FLAGS.keys()];
  const close =
    names.find((known) => known.toLowerCase() === typed) ??
    names.find((known) => typed.length > 2 && (known.startsWith(typed) || typed.startsWith(known)));
  return new TypeError(`unknown option '${name}'${close ? `; did you mean '${close}'?` : ""}`);
}

/**
 * @param {string} name
 * @param {{}} value
 * @returns {unknown[]}
 */
function listItems(name, value) {
  if (typeof value !== "object" || value instanceof Uint8Array) return [value];
  if (value instanceof Map) return assignments(name, [...value]);
  if (Symbol.iterator in value) return [.../** @type {Iterable<unknown>} */ (value)];
  return isRecord(value) ? assignments(name, Object.entries(value)) : [value];
}

/**
 * @param {string} name
 * @param {[string, unknown][]} entries
 */
function assignments(name, entries) {
  return entries
    .filter(([, item]) => item !== undefined)
    .map(([key, item]) => {
      const subject = `the option ${name}`;
      if (key.includes("=")) throw new NoResult(`${subject} has the name '${key}', which holds '='`);
      return `${key}=${encode(subject, item)}`;
    });
}

/**
 * @param {string} subject
 * @param {unknown} value
 */
export function encode(subject, value) {
  if (value === Infinity) return "none";
  // The supervisor reads no exponent, and nothing finer than a nanosecond.
  if (typeof value === "number") return value.toFixed(9).replace(/\.0+$|(\.\d+?)0+$/, "$1");
  const text = value instanceof URL ? fileURLToPath(value) : value;
  if (typeof text !== "string") {
    throw new TypeError(`${subject} takes text, a number or a file URL, not ${inspect(value)}`);
  }
  if (text.includes("\0")) {
    throw new NoResult(`${subject} holds a NUL byte, which no program can be given`);
  }
  return text;
}
