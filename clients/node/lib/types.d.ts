// Generated from the flag table and docs/schema. Run scripts/generate to update it.

export interface CheckOptions {
  /** `--profile NAME|PATH`: agent, agent-unconfined, ci, service, untrusted or a file. */
  profile?: string | URL | false | undefined;
  /** `--no-profile`: undo `--profile`. */
  noProfile?: boolean | undefined;
  /** `--script FILE`: run the text in FILE with the shell; - is stdin. */
  script?: string | URL | undefined;
  /** `--shell PROGRAM`: the shell that runs -c and --script (default: /bin/sh). */
  shell?: string | undefined;
  /** `--home DIR`: set HOME for the job, also under --scratch. */
  home?: string | URL | false | undefined;
  /** `--no-home`: undo `--home`. */
  noHome?: boolean | undefined;
  /** `--cwd DIR`: run the job in DIR. */
  cwd?: string | URL | false | undefined;
  /** `--no-cwd`: undo `--cwd`. */
  noCwd?: boolean | undefined;
  /** `--root DIR`: a folder that the job works in; by default, where it runs. */
  root?: string | URL | readonly (string | URL)[] | false | undefined;
  /** `--no-root`: undo `--root`. */
  noRoot?: boolean | undefined;
  /** `--no-shield`: allow setuid, all capabilities and signals to outsiders. */
  noShield?: boolean | undefined;
  /** `--shield`: undo `--no-shield`. */
  shield?: boolean | undefined;
  /** `--policy enforce|strict|warn|off`: how the static check acts on a command (default: enforce). */
  policy?: "enforce" | "strict" | "warn" | "off" | undefined;
  /** `--allow RULE`: lift a rule of the static check, or all with that prefix. */
  allow?: string | readonly (string)[] | false | undefined;
  /** `--no-allow`: undo `--allow`. */
  noAllow?: boolean | undefined;
  /** `--rule RULE=LEVEL`: set a rule, or a prefix, to block, block-unshielded, warn or off. */
  rule?: string | readonly (string)[] | Readonly<Record<string, string | number | undefined>> | false | undefined;
  /** `--no-rule`: undo `--rule`. */
  noRule?: boolean | undefined;
}

export interface Options extends CheckOptions {
  /** `--wall TIME`: most time that may elapse (default: 900s). */
  wall?: number | string | undefined;
  /** `--idle TIME`: most time without output (default: none). */
  idle?: number | string | undefined;
  /** `--cpu TIME`: most CPU time for the whole job (default: 120s). */
  cpu?: number | string | undefined;
  /** `--memory SIZE`: most real memory for the whole job; 80% works too (default: 1G). */
  memory?: string | number | undefined;
  /** `--processes N`: most live processes in the job (default: 64). */
  processes?: string | number | undefined;
  /** `--output SIZE`: most bytes on each of stdout and stderr (default: 1M). */
  output?: string | number | undefined;
  /** `--file-size SIZE`: largest file that the job may write (default: 64M). */
  fileSize?: string | number | undefined;
  /** `--disk SIZE`: most space that the job may add to its folders (default: none). */
  disk?: string | number | undefined;
  /** `--open-files N`: most open fds in each process (default: 256). */
  openFiles?: string | number | undefined;
  /** `--address-space SIZE`: most virtual memory in each process (default: none). */
  addressSpace?: string | number | undefined;
  /** `--nproc N`: most threads for the job's uid (RLIMIT_NPROC) (default: auto). */
  nproc?: string | number | undefined;
  /** `--stack SIZE`: stack size of each process, or unlimited (default: none). */
  stack?: string | number | undefined;
  /** `--no-defaults`: make none the default of every limit. */
  noDefaults?: boolean | undefined;
  /** `--defaults`: undo `--no-defaults`. */
  defaults?: boolean | undefined;
  /** `--result FILE`: write the JSON result to FILE, and relay the output. */
  result?: string | URL | false | undefined;
  /** `--no-result`: undo `--result`. */
  noResult?: boolean | undefined;
  /** `--result-fd N`: write the JSON result to fd N, and relay the output. */
  resultFd?: string | number | false | undefined;
  /** `--no-result-fd`: undo `--result-fd`. */
  noResultFd?: boolean | undefined;
  /** `--on-output-limit kill|truncate|stdout`: end it, keep head and tail, or end for stdout (default: kill). */
  onOutputLimit?: "kill" | "truncate" | "stdout" | undefined;
  /** `--merge`: send the job's stderr into its stdout, in the order written. */
  merge?: boolean | undefined;
  /** `--no-merge`: undo `--merge`. */
  noMerge?: boolean | undefined;
  /** `--pty`: give the job a new terminal for its output, and with -i its input. */
  pty?: boolean | undefined;
  /** `--no-pty`: undo `--pty`. */
  noPty?: boolean | undefined;
  /** `--pipes`: give the job pipes in place of sockets, so that it can open /dev/stdout. */
  pipes?: boolean | undefined;
  /** `--no-pipes`: undo `--pipes`. */
  noPipes?: boolean | undefined;
  /** `--plain`: drop terminal escapes, and keep the last form of a redrawn line. */
  plain?: boolean | undefined;
  /** `--no-plain`: undo `--plain`. */
  noPlain?: boolean | undefined;
  /** `--tee FILE`: copy all output to FILE as it comes, past the cap too. */
  tee?: string | URL | false | undefined;
  /** `--no-tee`: undo `--tee`. */
  noTee?: boolean | undefined;
  /** `--tee-limit SIZE`: the most that --tee writes, or none (default: 64M). */
  teeLimit?: string | number | undefined;
  /** `--hints`: write hints to stderr even if it is no terminal. */
  hints?: boolean | undefined;
  /** `--no-hints`: undo `--hints`. */
  noHints?: boolean | undefined;
  /** `--quiet`: write none of the supervisor's own lines to stderr. */
  quiet?: boolean | undefined;
  /** `--no-quiet`: undo `--quiet`. */
  noQuiet?: boolean | undefined;
  /** `--env NAME=VALUE`: set a variable for the job. */
  env?: string | readonly (string)[] | Readonly<Record<string, string | number | undefined>> | false | undefined;
  /** `--no-env`: undo `--env`. */
  noEnv?: boolean | undefined;
  /** `--env-file FILE`: set the variables in FILE: NAME=VALUE lines, or as env -0 prints them. */
  envFile?: string | URL | readonly (string | URL)[] | false | undefined;
  /** `--no-env-file`: undo `--env-file`. */
  noEnvFile?: boolean | undefined;
  /** `--allow-env NAME[,NAME]`: pass these variables on, besides PATH, LANG, LC_ALL and TZ. */
  allowEnv?: string | readonly (string)[] | false | undefined;
  /** `--no-allow-env`: undo `--allow-env`. */
  noAllowEnv?: boolean | undefined;
  /** `--allow-safe-env NAME[,NAME]`: pass these variables on, without their secrets; PREFIX* works. */
  allowSafeEnv?: string | readonly (string)[] | false | undefined;
  /** `--no-allow-safe-env`: undo `--allow-safe-env`. */
  noAllowSafeEnv?: boolean | undefined;
  /** `--inherit-env`: pass all variables on. */
  inheritEnv?: boolean | undefined;
  /** `--no-inherit-env`: undo `--inherit-env`. */
  noInheritEnv?: boolean | undefined;
  /** `--no-env-defaults`: add no PATH, LANG or CI of the supervisor's own. */
  noEnvDefaults?: boolean | undefined;
  /** `--env-defaults`: undo `--no-env-defaults`. */
  envDefaults?: boolean | undefined;
  /** `--scratch`: give the job a fresh HOME and TMPDIR, removed afterwards. */
  scratch?: boolean | undefined;
  /** `--no-scratch`: undo `--scratch`. */
  noScratch?: boolean | undefined;
  /** `--fresh`: run the job in a new, empty folder, removed afterwards. */
  fresh?: boolean | undefined;
  /** `--no-fresh`: undo `--fresh`. */
  noFresh?: boolean | undefined;
  /** `--copy-in PATH[:NAME]`: as --fresh, and copy a file or a tree into that folder. */
  copyIn?: string | readonly (string)[] | false | undefined;
  /** `--no-copy-in`: undo `--copy-in`. */
  noCopyIn?: boolean | undefined;
  /** `--copy-out NAME[:PATH]`: as --fresh, and copy a file out of it afterwards. */
  copyOut?: string | readonly (string)[] | false | undefined;
  /** `--no-copy-out`: undo `--copy-out`. */
  noCopyOut?: boolean | undefined;
  /** `--stdin FILE`: give the job FILE as its input, in place of /dev/null. */
  stdin?: string | URL | false | undefined;
  /** `--no-stdin`: undo `--stdin`. */
  noStdin?: boolean | undefined;
  /** `--interactive`: give the job the supervisor's stdin, even a terminal. */
  interactive?: boolean | undefined;
  /** `--no-interactive`: undo `--interactive`. */
  noInteractive?: boolean | undefined;
  /** `--pass-fd N|all`: keep an inherited fd open in the job. */
  passFd?: string | number | readonly (string | number)[] | false | undefined;
  /** `--no-pass-fd`: undo `--pass-fd`. */
  noPassFd?: boolean | undefined;
  /** `--core-dumps`: leave the limit on core dumps as the caller has it. */
  coreDumps?: boolean | undefined;
  /** `--no-core-dumps`: undo `--core-dumps`. */
  noCoreDumps?: boolean | undefined;
  /** `--grace TIME`: time from SIGTERM to SIGKILL when a limit ends the job (default: 200ms). */
  grace?: number | string | undefined;
  /** `--linger TIME`: time for a helper to finish the job's data after the command exits (default: 30s). */
  linger?: number | string | undefined;
  /** `--cancel-grace TIME`: time from a cancelling signal to SIGKILL, or none (default: 5s). */
  cancelGrace?: number | string | undefined;
  /** `--forward SIG[,SIG]`: pass these signals on without cancelling the job; all works. */
  forward?: string | number | readonly (string | number)[] | false | undefined;
  /** `--no-forward`: undo `--forward`. */
  noForward?: boolean | undefined;
  /** `--signal-to command|group`: send signals to the command alone, or to its group (default: group). */
  signalTo?: "command" | "group" | undefined;
  /** `--rewrite-signal FROM:TO`: send the job TO when the supervisor gets FROM. */
  rewriteSignal?: string | readonly (string)[] | false | undefined;
  /** `--no-rewrite-signal`: undo `--rewrite-signal`. */
  noRewriteSignal?: boolean | undefined;
  /** `--same-group`: leave the job in the caller's process group. */
  sameGroup?: boolean | undefined;
  /** `--no-same-group`: undo `--same-group`. */
  noSameGroup?: boolean | undefined;
  /** `--confine write|all`: let the job write, or also read, only in its roots. */
  confine?: "write" | "all" | false | undefined;
  /** `--no-confine`: undo `--confine`. */
  noConfine?: boolean | undefined;
  /** `--read PATH`: let the job read PATH, under --confine all or inside a hidden path. */
  read?: string | URL | readonly (string | URL)[] | false | undefined;
  /** `--no-read`: undo `--read`. */
  noRead?: boolean | undefined;
  /** `--write PATH`: let the job write to PATH under --confine. */
  write?: string | URL | readonly (string | URL)[] | false | undefined;
  /** `--no-write`: undo `--write`. */
  noWrite?: boolean | undefined;
  /** `--network all|loopback|none`: what the job can reach (default: all). */
  network?: "all" | "loopback" | "none" | undefined;
  /** `--allow-host HOST[:PORT]`: let the job reach only such hosts, by a proxy. */
  allowHost?: string | readonly (string)[] | false | undefined;
  /** `--no-allow-host`: undo `--allow-host`. */
  noAllowHost?: boolean | undefined;
  /** `--no-network`: the same as --network none. */
  noNetwork?: boolean | undefined;
  /** `--git-worktree`: under --confine, let the job write to the whole git repository that it starts in. */
  gitWorktree?: boolean | undefined;
  /** `--no-git-worktree`: undo `--git-worktree`. */
  noGitWorktree?: boolean | undefined;
  /** `--guard-git`: undo hooks and settings that would make git run a program after the job. */
  guardGit?: boolean | undefined;
  /** `--no-guard-git`: undo `--guard-git`. */
  noGuardGit?: boolean | undefined;
  /** `--read-toolchain`: under --confine all, let the job read the installation that its command belongs to. */
  readToolchain?: boolean | undefined;
  /** `--no-read-toolchain`: undo `--read-toolchain`. */
  noReadToolchain?: boolean | undefined;
  /** `--explain`: trace the job, so that the result lists exactly what it was denied. */
  explain?: boolean | undefined;
  /** `--no-explain`: undo `--explain`. */
  noExplain?: boolean | undefined;
  /** `--isolate always|auto|fallback|never`: give the job namespaces of its own (default: never). */
  isolate?: "always" | "auto" | "fallback" | "never" | undefined;
  /** `--read-only PATH`: keep the job from changing PATH. */
  readOnly?: string | URL | readonly (string | URL)[] | false | undefined;
  /** `--no-read-only`: undo `--read-only`. */
  noReadOnly?: boolean | undefined;
  /** `--hide PATH`: keep the job from reading or changing PATH. */
  hide?: string | URL | readonly (string | URL)[] | false | undefined;
  /** `--no-hide`: undo `--hide`. */
  noHide?: boolean | undefined;
  /** `--redact [NAME=]FILE`: hide the secrets in FILE, and point the variable NAME at a copy without them. */
  redact?: string | URL | readonly (string | URL)[] | false | undefined;
  /** `--no-redact`: undo `--redact`. */
  noRedact?: boolean | undefined;
  /** `--sockets all|roots|none`: which UNIX sockets the job can reach, besides its own (default: all). */
  sockets?: "all" | "roots" | "none" | undefined;
  /** `--no-outside-sockets`: the same as --sockets none. */
  noOutsideSockets?: boolean | undefined;
  /** `--outside-sockets`: undo `--no-outside-sockets`. */
  outsideSockets?: boolean | undefined;
  /** `--allow-socket PATH`: let the job reach the UNIX socket PATH; alone, it implies --sockets none. */
  allowSocket?: string | URL | readonly (string | URL)[] | false | undefined;
  /** `--no-allow-socket`: undo `--allow-socket`. */
  noAllowSocket?: boolean | undefined;
  /** `--no-sharing`: let the job share nothing with other jobs, and leave them nothing. */
  noSharing?: boolean | undefined;
  /** `--sharing`: undo `--no-sharing`. */
  sharing?: boolean | undefined;
  /** `--no-fork`: let the command start threads, but no process. */
  noFork?: boolean | undefined;
  /** `--fork`: undo `--no-fork`. */
  fork?: boolean | undefined;
  /** `--cpus LIST`: run the job on these CPUs only, as in 0,2-3. */
  cpus?: string | number | readonly (string | number)[] | false | undefined;
  /** `--no-cpus`: undo `--cpus`. */
  noCpus?: boolean | undefined;
  /** `--cgroup DIR`: run the job in a new child of this delegated cgroup v2 folder. */
  cgroup?: string | URL | false | undefined;
  /** `--no-cgroup`: undo `--cgroup`. */
  noCgroup?: boolean | undefined;
  /** `--user USER[:GROUP]`: run the job as this user: a name, a number or auto. */
  user?: string | number | false | undefined;
  /** `--no-user`: undo `--user`. */
  noUser?: boolean | undefined;
  /** `--allow-mounts`: let a shielded job mount in namespaces of its own, as bwrap does. */
  allowMounts?: boolean | undefined;
  /** `--no-allow-mounts`: undo `--allow-mounts`. */
  noAllowMounts?: boolean | undefined;
  /** `--launcher PATH`: use this launcher, not the one beside the supervisor. */
  launcher?: string | URL | false | undefined;
  /** `--no-launcher`: undo `--launcher`. */
  noLauncher?: boolean | undefined;
}

/** The soft rlimits in force. */
export interface Applied {
  address_space_bytes?: number;
  cpu_seconds?: number;
  data_bytes?: number;
  max_file_bytes?: number;
  max_open_files?: number;
  max_processes?: number;
  stack_bytes?: number;
}

/** The launcher's report. Null if no launcher was started. */
export interface Controls {
  /** The command runs only after `applied`. */
  status: "applied" | "partial" | "failed";
  /** The soft rlimits in force. */
  applied?: Applied;
  /** KEY:REASON for each failure, or `launcher_report_missing` or `launcher_report_invalid`. */
  failed?: Array<string>;
  /** The keys that the kernel lacks. */
  unsupported?: Array<string>;
}

export interface CopiedOut {
  /** The file's name in the job's folder. */
  name: string;
  /** Whether it came. If not, its PATH is as it was. */
  copied: boolean;
  /** Its size, if it came. */
  bytes: number | null;
  /** Why it did not come. */
  reason: "missing" | "link" | "not_regular" | "too_large" | "not_run" | "error" | null;
}

export interface Denial {
  operation: "read" | "write" | "execute" | "connect";
  /** An absolute path, or HOST:PORT. */
  target: string;
  /** The narrowest flags that would have let it through, one word each. */
  allow: Array<string>;
  /** True if Curfew saw it happen. False if the job's output names the path beside an error, and the job's rules deny that path. */
  exact: boolean;
}

export interface Enforced {
  /** Seconds, bytes or a count for a limit, and the setting for a containment. */
  value: unknown;
  /** What holds it on this host. Empty if nothing does. */
  by: Array<string>;
}

/** Each limit and containment in force, named as its flag. */
export interface Enforcement {
  address_space?: Enforced;
  allow_host?: Enforced;
  confine?: Enforced;
  cpu?: Enforced;
  cpus?: Enforced;
  disk?: Enforced;
  file_size?: Enforced;
  guard_git?: Enforced;
  /** The value is the number of paths. */
  hide?: Enforced;
  idle?: Enforced;
  isolate?: Enforced;
  memory?: Enforced;
  network?: Enforced;
  no_fork?: Enforced;
  no_network?: Enforced;
  no_outside_sockets?: Enforced;
  no_sharing?: Enforced;
  nproc?: Enforced;
  open_files?: Enforced;
  output?: Enforced;
  processes?: Enforced;
  /** The value is the number of paths. */
  read_only?: Enforced;
  shield?: Enforced;
  sockets?: Enforced;
  stack?: Enforced;
  user?: Enforced;
  wall?: Enforced;
}

export interface Finding {
  /** The id that `--allow` takes. */
  rule: string;
  detail: string;
  /** Null for text given on the command line. */
  path: string | null;
  /** The line in that file or text. Null if no one line is meant. */
  line: number | null;
}

export interface Unchecked {
  /** Null for text given on the command line. */
  path: string | null;
  /** The line in that file or text. Null if no one line is meant. */
  line: number | null;
  reason: string;
}

/** What the whole job used. Each is null if it was not measured. */
export interface Usage {
  wall_seconds: number | null;
  cpu_seconds: number | null;
  peak_memory_bytes: number | null;
  peak_processes: number | null;
  /** Processes that outlived the command. */
  leftover_processes: number | null;
  /** The space that the job added, under `--disk`. */
  disk_bytes: number | null;
  /** CLOCK_MONOTONIC, in seconds, when the command exited. */
  ended_at: number | null;
}

/** What `supervisor --json`, `--result` and `--result-fd` write. Later releases may add keys to any object, so ignore those that you don't know. Keys that are not required are missing only from the results of earlier releases. */
export interface Fields {
  /** The version of this format. */
  version: 1;
  /** The first cause of the job's end. It succeeded if this is `exited` and `exit_status` is 0. */
  outcome: "exited" | "signaled" | "limit" | "cancelled" | "blocked" | "not_started" | "error";
  /** The limit that ended the job. */
  limit: "wall_time" | "idle_time" | "cpu_time" | "memory" | "processes" | "output" | "file_size" | "disk" | null;
  /** The supervisor's own exit status. */
  exit_status: number;
  /** What happened, and what would change it. Null if the job exited and there is nothing to add. */
  message: string | null;
  /** The command's exit code, -N for signal N, 122 after the output limit, or null if it never ran. */
  exit_code: number | null;
  /** The signal that the command died of. */
  signal: string | null;
  /** The stream as text, with U+FFFD for invalid bytes. */
  stdout: string;
  /** The stream as text, with U+FFFD for invalid bytes. */
  stderr: string;
  /** The bytes that the job wrote, kept or not. Null if it wrote straight to the caller's fd. */
  stdout_bytes: number | null;
  /** The bytes that the job wrote, kept or not. Null if it wrote straight to the caller's fd. */
  stderr_bytes: number | null;
  /** Whether some of the stream was left out. */
  stdout_truncated: boolean;
  /** Whether some of the stream was left out. */
  stderr_truncated: boolean;
  /** Whether the wall or the idle limit ended the job. */
  timed_out: boolean;
  /** Whether the output limit ended the job. */
  output_limit_exceeded: boolean;
  /** What could not be cleaned up. */
  cleanup_error: string | null;
  /** The launcher's report. Null if no launcher was started. */
  controls: Controls | null;
  /** What the whole job used. Each is null if it was not measured. */
  usage: Usage;
  /** Each limit and containment in force, named as its flag. */
  enforcement: Enforcement;
  /** A sentence on each thing that is weaker on this host. */
  caveats: Array<string>;
  /** What breaks the policy, in source order. It blocks the job unless `--policy` is `warn`. */
  findings: Array<Finding>;
  /** What blocks the job only under `--policy strict`, in source order. */
  warnings: Array<Finding>;
  /** Code that the policy should have read, and could not. */
  unchecked: Array<Unchecked>;
  /** How many entries of the lists were dropped to fit 4096 bytes. */
  omitted: number;
  /** An entry for each `--copy-out`, in their order. */
  copied_out: Array<CopiedOut>;
  /** What the job was denied, whatever its exit status: the first 256, each once. */
  denials: Array<Denial>;
  /** Each HOST:PORT that the proxy refused, once. */
  denied_hosts: Array<string>;
  /** Sentences on what Curfew did that may explain what the job saw, each with the flag that changes it. */
  hints: Array<string>;
  /** The name or path of the profile. */
  profile: string | null;
  /** What was written to --tee; null without it, or if the job never ran. */
  tee_bytes: number | null;
  /** Whether the copy that --tee made ends before the output does. */
  tee_truncated: boolean;
}

/** What `supervisor check --json` prints, and each line of `supervisor check --batch`. Later releases may add keys to any object. */
export interface Verdict {
  /** Whether the supervisor would run the command. */
  allowed: boolean;
  /** What breaks the policy, in source order. It blocks the job unless `--policy` is `warn`. */
  findings: Array<Finding>;
  /** What blocks the job only under `--policy strict`, in source order. */
  warnings: Array<Finding>;
  /** Code that the policy should have read, and could not. */
  unchecked: Array<Unchecked>;
  /** Why the question was not understood. Absent otherwise. */
  error?: string;
}
