/// <reference types="node" />

import type { Readable } from "node:stream";
import type { CheckOptions, Fields, Options, Verdict } from "./types.js";

export type * from "./types.js";

/** Shell text, a list of words, or `null` with the `script` option. */
export type Command = string | readonly (string | number | URL)[] | null;

/** What happened to a job. The fields have the names that the supervisor's JSON has. */
export interface Result extends Fields {
  /** Whether the job exited by itself with status 0. */
  ok: boolean;
}

/** The result of `run` with the option `binary`. */
export interface BinaryResult extends Omit<Result, "stdout"> {
  /** The bytes that the job wrote, unless `stdout_truncated` is set. */
  stdout: Buffer;
}

interface JobOptions extends Options {
  /** Cancels the job. Once it is gone, the promise of its result rejects with an `AbortError`. */
  signal?: AbortSignal | undefined;
}

export interface StartOptions extends JobOptions {
  /** Makes the job's `stdout` and `stderr` streams of Buffers. */
  binary?: boolean | undefined;
}

export interface RunOptions extends JobOptions {
  /** All of the job's input, which it gets as a regular file. */
  input?: string | Uint8Array | undefined;
  /** Makes the result's `stdout` a Buffer. */
  binary?: boolean | undefined;
}

export interface Job {
  /** The job's output as it comes, as UTF-8 text, or as Buffers with the option `binary`. */
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Whether the job is gone. */
  readonly done: boolean;
  /** Sends input. It rejects once the input is closed. */
  write(data: string | Uint8Array): Promise<void>;
  /** Lets the job read the end of its input. */
  closeInput(): void;
  /** Signals the supervisor, which passes the signal on or takes it as a cancel. */
  sendSignal(signal: NodeJS.Signals | number): void;
  /** The result, which holds the text of each stream that nobody began to read. */
  wait(): Promise<Result>;
  /** Ends the job, and resolves once it is gone. */
  cancel(): Promise<Result>;
}

/** The rejection after an abort. Its `cause` is the signal's reason. */
export class AbortError extends Error {
  constructor(result: Result, cause: unknown);
  readonly name: "AbortError";
  readonly code: "ABORT_ERR";
  /** What the job had done by then. */
  readonly result: Result;
}

/** The path of the supervisor in this package. The launcher lies beside it. */
export const SUPERVISOR: string;

/** Runs a job to its end. One that fails or hits a limit is a result, not a rejection. */
export function run(command: Command, options: RunOptions & { binary: true }): Promise<BinaryResult>;
export function run(command: Command, options?: RunOptions): Promise<Result>;

/** Starts a job, and returns a handle to it. */
export function start(command: Command, options?: StartOptions): Job;

/** Asks the policy about a command, and runs nothing. */
export function check(command: Command, options?: CheckOptions): Promise<Verdict>;

/** What a job would get on this host, as `supervisor plan --json` prints it. */
export interface Plan {
  cwd: string;
  roots: string[];
  /** `null` for anywhere, but for `read_only` and `hidden`. */
  write: string[] | null;
  read: string[] | null;
  read_only: string[];
  hidden: string[];
  network: { reach: "all" | "loopback" | "none"; hosts: string[] };
  variables: string[];
  truncates_output: boolean;
  enforcement: Fields["enforcement"];
  caveats: string[];
}

export type Grants = Pick<Options, "read" | "write" | "allowSocket" | "allowHost" | "allowEnv">;

/** Carries the directory and the exported variables from call to call, and owns its jobs. */
export class Session {
  /** Every job gets these options. It throws if they are wrong, or if this host can't honour them. */
  constructor(options?: Options);
  /** The directory in which the next command starts. */
  readonly cwd: string;
  readonly plan: Plan;
  /** As `run`. A `cwd` holds for this call alone, and moves no root. */
  run(command: Command, options: RunOptions & { binary: true }): Promise<BinaryResult>;
  run(command: Command, options?: RunOptions): Promise<Result>;
  /** Starts a background job with the directory and the variables. It changes neither. */
  start(command: Command, options?: StartOptions): Job;
  /** Lets later jobs do more. If it throws, nothing has changed. */
  allow(grants: Grants): void;
  /** Ends every job of the session, and resolves once they are gone. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}
