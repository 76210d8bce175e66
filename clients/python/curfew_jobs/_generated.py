"""Generated from the flag table and docs/schema. Run scripts/generate to update it."""

# fmt: off
# ruff: noqa: PYI030

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from os import PathLike
from typing import Any, Literal, TypedDict

from ._record import Record

PathValue = str | bytes | PathLike[str] | PathLike[bytes]

FLAGS = {
    "wall": "single",
    "idle": "single",
    "cpu": "single",
    "memory": "single",
    "processes": "single",
    "output": "single",
    "file_size": "single",
    "disk": "single",
    "open_files": "single",
    "address_space": "single",
    "nproc": "single",
    "stack": "single",
    "profile": "single",
    "no_profile": "switch",
    "no_defaults": "switch",
    "defaults": "switch",
    "result": "single",
    "no_result": "switch",
    "result_fd": "single",
    "no_result_fd": "switch",
    "on_output_limit": "single",
    "merge": "switch",
    "no_merge": "switch",
    "pty": "switch",
    "no_pty": "switch",
    "pipes": "switch",
    "no_pipes": "switch",
    "plain": "switch",
    "no_plain": "switch",
    "tee": "single",
    "no_tee": "switch",
    "tee_limit": "single",
    "hints": "switch",
    "no_hints": "switch",
    "quiet": "switch",
    "no_quiet": "switch",
    "script": "single",
    "shell": "single",
    "env": "list",
    "no_env": "switch",
    "env_file": "list",
    "no_env_file": "switch",
    "allow_env": "list",
    "no_allow_env": "switch",
    "allow_safe_env": "list",
    "no_allow_safe_env": "switch",
    "inherit_env": "switch",
    "no_inherit_env": "switch",
    "no_env_defaults": "switch",
    "env_defaults": "switch",
    "home": "single",
    "no_home": "switch",
    "scratch": "switch",
    "no_scratch": "switch",
    "fresh": "switch",
    "no_fresh": "switch",
    "copy_in": "list",
    "no_copy_in": "switch",
    "copy_out": "list",
    "no_copy_out": "switch",
    "cwd": "single",
    "no_cwd": "switch",
    "root": "list",
    "no_root": "switch",
    "stdin": "single",
    "no_stdin": "switch",
    "interactive": "switch",
    "no_interactive": "switch",
    "pass_fd": "list",
    "no_pass_fd": "switch",
    "core_dumps": "switch",
    "no_core_dumps": "switch",
    "grace": "single",
    "linger": "single",
    "cancel_grace": "single",
    "forward": "list",
    "no_forward": "switch",
    "signal_to": "single",
    "rewrite_signal": "list",
    "no_rewrite_signal": "switch",
    "same_group": "switch",
    "no_same_group": "switch",
    "confine": "single",
    "no_confine": "switch",
    "read": "list",
    "no_read": "switch",
    "write": "list",
    "no_write": "switch",
    "network": "single",
    "allow_host": "list",
    "no_allow_host": "switch",
    "no_network": "switch",
    "git_worktree": "switch",
    "no_git_worktree": "switch",
    "guard_git": "switch",
    "no_guard_git": "switch",
    "read_toolchain": "switch",
    "no_read_toolchain": "switch",
    "explain": "switch",
    "no_explain": "switch",
    "isolate": "single",
    "read_only": "list",
    "no_read_only": "switch",
    "hide": "list",
    "no_hide": "switch",
    "redact": "list",
    "no_redact": "switch",
    "sockets": "single",
    "no_outside_sockets": "switch",
    "outside_sockets": "switch",
    "allow_socket": "list",
    "no_allow_socket": "switch",
    "no_sharing": "switch",
    "sharing": "switch",
    "no_fork": "switch",
    "fork": "switch",
    "cpus": "single",
    "no_cpus": "switch",
    "cgroup": "single",
    "no_cgroup": "switch",
    "user": "single",
    "no_user": "switch",
    "allow_mounts": "switch",
    "no_allow_mounts": "switch",
    "no_shield": "switch",
    "shield": "switch",
    "policy": "single",
    "allow": "list",
    "no_allow": "switch",
    "rule": "list",
    "no_rule": "switch",
    "launcher": "single",
    "no_launcher": "switch",
}

NEGATIONS = {
    "profile": "no_profile",
    "no_defaults": "defaults",
    "defaults": "no_defaults",
    "result": "no_result",
    "result_fd": "no_result_fd",
    "merge": "no_merge",
    "no_merge": "merge",
    "pty": "no_pty",
    "no_pty": "pty",
    "pipes": "no_pipes",
    "no_pipes": "pipes",
    "plain": "no_plain",
    "no_plain": "plain",
    "tee": "no_tee",
    "hints": "no_hints",
    "no_hints": "hints",
    "quiet": "no_quiet",
    "no_quiet": "quiet",
    "env": "no_env",
    "env_file": "no_env_file",
    "allow_env": "no_allow_env",
    "allow_safe_env": "no_allow_safe_env",
    "inherit_env": "no_inherit_env",
    "no_inherit_env": "inherit_env",
    "no_env_defaults": "env_defaults",
    "env_defaults": "no_env_defaults",
    "home": "no_home",
    "scratch": "no_scratch",
    "no_scratch": "scratch",
    "fresh": "no_fresh",
    "no_fresh": "fresh",
    "copy_in": "no_copy_in",
    "copy_out": "no_copy_out",
    "cwd": "no_cwd",
    "root": "no_root",
    "stdin": "no_stdin",
    "interactive": "no_interactive",
    "no_interactive": "interactive",
    "pass_fd": "no_pass_fd",
    "core_dumps": "no_core_dumps",
    "no_core_dumps": "core_dumps",
    "forward": "no_forward",
    "rewrite_signal": "no_rewrite_signal",
    "same_group": "no_same_group",
    "no_same_group": "same_group",
    "confine": "no_confine",
    "read": "no_read",
    "write": "no_write",
    "allow_host": "no_allow_host",
    "git_worktree": "no_git_worktree",
    "no_git_worktree": "git_worktree",
    "guard_git": "no_guard_git",
    "no_guard_git": "guard_git",
    "read_toolchain": "no_read_toolchain",
    "no_read_toolchain": "read_toolchain",
    "explain": "no_explain",
    "no_explain": "explain",
    "read_only": "no_read_only",
    "hide": "no_hide",
    "redact": "no_redact",
    "no_outside_sockets": "outside_sockets",
    "outside_sockets": "no_outside_sockets",
    "allow_socket": "no_allow_socket",
    "no_sharing": "sharing",
    "sharing": "no_sharing",
    "no_fork": "fork",
    "fork": "no_fork",
    "cpus": "no_cpus",
    "cgroup": "no_cgroup",
    "user": "no_user",
    "allow_mounts": "no_allow_mounts",
    "no_allow_mounts": "allow_mounts",
    "no_shield": "shield",
    "shield": "no_shield",
    "allow": "no_allow",
    "rule": "no_rule",
    "launcher": "no_launcher",
}

CHECK_OPTIONS = {
    "profile",
    "no_profile",
    "script",
    "shell",
    "home",
    "no_home",
    "cwd",
    "no_cwd",
    "root",
    "no_root",
    "no_shield",
    "shield",
    "policy",
    "allow",
    "no_allow",
    "rule",
    "no_rule",
}

PATH_OPTIONS = {
    "profile",
    "result",
    "tee",
    "script",
    "env_file",
    "home",
    "cwd",
    "root",
    "stdin",
    "read",
    "write",
    "read_only",
    "hide",
    "redact",
    "allow_socket",
    "cgroup",
    "launcher",
}


class CheckOptions(TypedDict, total=False):
    profile: PathValue | Literal[False] | None
    """`--profile NAME|PATH`: agent, agent-unconfined, ci, service, untrusted or a file."""
    no_profile: bool | None
    """`--no-profile`: undo `--profile`."""
    script: PathValue | None
    """`--script FILE`: run the text in FILE with the shell; - is stdin."""
    shell: str | None
    """`--shell PROGRAM`: the shell that runs -c and --script (default: /bin/sh)."""
    home: PathValue | Literal[False] | None
    """`--home DIR`: set HOME for the job, also under --scratch."""
    no_home: bool | None
    """`--no-home`: undo `--home`."""
    cwd: PathValue | Literal[False] | None
    """`--cwd DIR`: run the job in DIR."""
    no_cwd: bool | None
    """`--no-cwd`: undo `--cwd`."""
    root: PathValue | Iterable[PathValue] | Literal[False] | None
    """`--root DIR`: a folder that the job works in; by default, where it runs."""
    no_root: bool | None
    """`--no-root`: undo `--root`."""
    no_shield: bool | None
    """`--no-shield`: allow setuid, all capabilities and signals to outsiders."""
    shield: bool | None
    """`--shield`: undo `--no-shield`."""
    policy: Literal["enforce", "strict", "warn", "off"] | None
    """`--policy enforce|strict|warn|off`: how the static check acts on a command (default: enforce)."""
    allow: str | Iterable[str] | Literal[False] | None
    """`--allow RULE`: lift a rule of the static check, or all with that prefix."""
    no_allow: bool | None
    """`--no-allow`: undo `--allow`."""
    rule: str | Iterable[str] | Mapping[str, PathValue | int] | Literal[False] | None
    """`--rule RULE=LEVEL`: set a rule, or a prefix, to block, block-unshielded, warn or off."""
    no_rule: bool | None
    """`--no-rule`: undo `--rule`."""


class Options(CheckOptions, total=False):
    wall: float | str | timedelta | None
    """`--wall TIME`: most time that may elapse (default: 900s)."""
    idle: float | str | timedelta | None
    """`--idle TIME`: most time without output (default: none)."""
    cpu: float | str | timedelta | None
    """`--cpu TIME`: most CPU time for the whole job (default: 120s)."""
    memory: str | int | None
    """`--memory SIZE`: most real memory for the whole job; 80% works too (default: 1G)."""
    processes: str | int | None
    """`--processes N`: most live processes in the job (default: 64)."""
    output: str | int | None
    """`--output SIZE`: most bytes on each of stdout and stderr (default: 1M)."""
    file_size: str | int | None
    """`--file-size SIZE`: largest file that the job may write (default: 64M)."""
    disk: str | int | None
    """`--disk SIZE`: most space that the job may add to its folders (default: none)."""
    open_files: str | int | None
    """`--open-files N`: most open fds in each process (default: 256)."""
    address_space: str | int | None
    """`--address-space SIZE`: most virtual memory in each process (default: none)."""
    nproc: str | int | None
    """`--nproc N`: most threads for the job's uid (RLIMIT_NPROC) (default: auto)."""
    stack: str | int | None
    """`--stack SIZE`: stack size of each process, or unlimited (default: none)."""
    no_defaults: bool | None
    """`--no-defaults`: make none the default of every limit."""
    defaults: bool | None
    """`--defaults`: undo `--no-defaults`."""
    result: PathValue | Literal[False] | None
    """`--result FILE`: write the JSON result to FILE, and relay the output."""
    no_result: bool | None
    """`--no-result`: undo `--result`."""
    result_fd: str | int | Literal[False] | None
    """`--result-fd N`: write the JSON result to fd N, and relay the output."""
    no_result_fd: bool | None
    """`--no-result-fd`: undo `--result-fd`."""
    on_output_limit: Literal["kill", "truncate", "stdout"] | None
    """`--on-output-limit kill|truncate|stdout`: end it, keep head and tail, or end for stdout (default: kill)."""
    merge: bool | None
    """`--merge`: send the job's stderr into its stdout, in the order written."""
    no_merge: bool | None
    """`--no-merge`: undo `--merge`."""
    pty: bool | None
    """`--pty`: give the job a new terminal for its output, and with -i its input."""
    no_pty: bool | None
    """`--no-pty`: undo `--pty`."""
    pipes: bool | None
    """`--pipes`: give the job pipes in place of sockets, so that it can open /dev/stdout."""
    no_pipes: bool | None
    """`--no-pipes`: undo `--pipes`."""
    plain: bool | None
    """`--plain`: drop terminal escapes, and keep the last form of a redrawn line."""
    no_plain: bool | None
    """`--no-plain`: undo `--plain`."""
    tee: PathValue | Literal[False] | None
    """`--tee FILE`: copy all output to FILE as it comes, past the cap too."""
    no_tee: bool | None
    """`--no-tee`: undo `--tee`."""
    tee_limit: str | int | None
    """`--tee-limit SIZE`: the most that --tee writes, or none (default: 64M)."""
    hints: bool | None
    """`--hints`: write hints to stderr even if it is no terminal."""
    no_hints: bool | None
    """`--no-hints`: undo `--hints`."""
    quiet: bool | None
    """`--quiet`: write none of the supervisor's own lines to stderr."""
    no_quiet: bool | None
    """`--no-quiet`: undo `--quiet`."""
    env: str | Iterable[str] | Mapping[str, PathValue | int] | Literal[False] | None
    """`--env NAME=VALUE`: set a variable for the job."""
    no_env: bool | None
    """`--no-env`: undo `--env`."""
    env_file: PathValue | Iterable[PathValue] | Literal[False] | None
    """`--env-file FILE`: set the variables in FILE: NAME=VALUE lines, or as env -0 prints them."""
    no_env_file: bool | None
    """`--no-env-file`: undo `--env-file`."""
    allow_env: str | Iterable[str] | Literal[False] | None
    """`--allow-env NAME[,NAME]`: pass these variables on, besides PATH, LANG, LC_ALL and TZ."""
    no_allow_env: bool | None
    """`--no-allow-env`: undo `--allow-env`."""
    allow_safe_env: str | Iterable[str] | Literal[False] | None
    """`--allow-safe-env NAME[,NAME]`: pass these variables on, without their secrets; PREFIX* works."""
    no_allow_safe_env: bool | None
    """`--no-allow-safe-env`: undo `--allow-safe-env`."""
    inherit_env: bool | None
    """`--inherit-env`: pass all variables on."""
    no_inherit_env: bool | None
    """`--no-inherit-env`: undo `--inherit-env`."""
    no_env_defaults: bool | None
    """`--no-env-defaults`: add no PATH, LANG or CI of the supervisor's own."""
    env_defaults: bool | None
    """`--env-defaults`: undo `--no-env-defaults`."""
    scratch: bool | None
    """`--scratch`: give the job a fresh HOME and TMPDIR, removed afterwards."""
    no_scratch: bool | None
    """`--no-scratch`: undo `--scratch`."""
    fresh: bool | None
    """`--fresh`: run the job in a new, empty folder, removed afterwards."""
    no_fresh: bool | None
    """`--no-fresh`: undo `--fresh`."""
    copy_in: str | Iterable[str] | Literal[False] | None
    """`--copy-in PATH[:NAME]`: as --fresh, and copy a file or a tree into that folder."""
    no_copy_in: bool | None
    """`--no-copy-in`: undo `--copy-in`."""
    copy_out: str | Iterable[str] | Literal[False] | None
    """`--copy-out NAME[:PATH]`: as --fresh, and copy a file out of it afterwards."""
    no_copy_out: bool | None
    """`--no-copy-out`: undo `--copy-out`."""
    stdin: PathValue | Literal[False] | None
    """`--stdin FILE`: give the job FILE as its input, in place of /dev/null."""
    no_stdin: bool | None
    """`--no-stdin`: undo `--stdin`."""
    interactive: bool | None
    """`--interactive`: give the job the supervisor's stdin, even a terminal."""
    no_interactive: bool | None
    """`--no-interactive`: undo `--interactive`."""
    pass_fd: str | int | Iterable[str | int] | Literal[False] | None
    """`--pass-fd N|all`: keep an inherited fd open in the job."""
    no_pass_fd: bool | None
    """`--no-pass-fd`: undo `--pass-fd`."""
    core_dumps: bool | None
    """`--core-dumps`: leave the limit on core dumps as the caller has it."""
    no_core_dumps: bool | None
    """`--no-core-dumps`: undo `--core-dumps`."""
    grace: float | str | timedelta | None
    """`--grace TIME`: time from SIGTERM to SIGKILL when a limit ends the job (default: 200ms)."""
    linger: float | str | timedelta | None
    """`--linger TIME`: time for a helper to finish the job's data after the command exits (default: 30s)."""
    cancel_grace: float | str | timedelta | None
    """`--cancel-grace TIME`: time from a cancelling signal to SIGKILL, or none (default: 5s)."""
    forward: str | int | Iterable[str | int] | Literal[False] | None
    """`--forward SIG[,SIG]`: pass these signals on without cancelling the job; all works."""
    no_forward: bool | None
    """`--no-forward`: undo `--forward`."""
    signal_to: Literal["command", "group"] | None
    """`--signal-to command|group`: send signals to the command alone, or to its group (default: group)."""
    rewrite_signal: str | Iterable[str] | Literal[False] | None
    """`--rewrite-signal FROM:TO`: send the job TO when the supervisor gets FROM."""
    no_rewrite_signal: bool | None
    """`--no-rewrite-signal`: undo `--rewrite-signal`."""
    same_group: bool | None
    """`--same-group`: leave the job in the caller's process group."""
    no_same_group: bool | None
    """`--no-same-group`: undo `--same-group`."""
    confine: Literal["write", "all"] | Literal[False] | None
    """`--confine write|all`: let the job write, or also read, only in its roots."""
    no_confine: bool | None
    """`--no-confine`: undo `--confine`."""
    read: PathValue | Iterable[PathValue] | Literal[False] | None
    """`--read PATH`: let the job read PATH, under --confine all or inside a hidden path."""
    no_read: bool | None
    """`--no-read`: undo `--read`."""
    write: PathValue | Iterable[PathValue] | Literal[False] | None
    """`--write PATH`: let the job write to PATH under --confine."""
    no_write: bool | None
    """`--no-write`: undo `--write`."""
    network: Literal["all", "loopback", "none"] | None
    """`--network all|loopback|none`: what the job can reach (default: all)."""
    allow_host: str | Iterable[str] | Literal[False] | None
    """`--allow-host HOST[:PORT]`: let the job reach only such hosts, by a proxy."""
    no_allow_host: bool | None
    """`--no-allow-host`: undo `--allow-host`."""
    no_network: bool | None
    """`--no-network`: the same as --network none."""
    git_worktree: bool | None
    """`--git-worktree`: under --confine, let the job write to the whole git repository that it starts in."""
    no_git_worktree: bool | None
    """`--no-git-worktree`: undo `--git-worktree`."""
    guard_git: bool | None
    """`--guard-git`: undo hooks and settings that would make git run a program after the job."""
    no_guard_git: bool | None
    """`--no-guard-git`: undo `--guard-git`."""
    read_toolchain: bool | None
    """`--read-toolchain`: under --confine all, let the job read the installation that its command belongs to."""
    no_read_toolchain: bool | None
    """`--no-read-toolchain`: undo `--read-toolchain`."""
    explain: bool | None
    """`--explain`: trace the job, so that the result lists exactly what it was denied."""
    no_explain: bool | None
    """`--no-explain`: undo `--explain`."""
    isolate: Literal["always", "auto", "fallback", "never"] | None
    """`--isolate always|auto|fallback|never`: give the job namespaces of its own (default: never)."""
    read_only: PathValue | Iterable[PathValue] | Literal[False] | None
    """`--read-only PATH`: keep the job from changing PATH."""
    no_read_only: bool | None
    """`--no-read-only`: undo `--read-only`."""
    hide: PathValue | Iterable[PathValue] | Literal[False] | None
    """`--hide PATH`: keep the job from reading or changing PATH."""
    no_hide: bool | None
    """`--no-hide`: undo `--hide`."""
    redact: PathValue | Iterable[PathValue] | Literal[False] | None
    """`--redact [NAME=]FILE`: hide the secrets in FILE, and point the variable NAME at a copy without them."""
    no_redact: bool | None
    """`--no-redact`: undo `--redact`."""
    sockets: Literal["all", "roots", "none"] | None
    """`--sockets all|roots|none`: which UNIX sockets the job can reach, besides its own (default: all)."""
    no_outside_sockets: bool | None
    """`--no-outside-sockets`: the same as --sockets none."""
    outside_sockets: bool | None
    """`--outside-sockets`: undo `--no-outside-sockets`."""
    allow_socket: PathValue | Iterable[PathValue] | Literal[False] | None
    """`--allow-socket PATH`: let the job reach the UNIX socket PATH; alone, it implies --sockets none."""
    no_allow_socket: bool | None
    """`--no-allow-socket`: undo `--allow-socket`."""
    no_sharing: bool | None
    """`--no-sharing`: let the job share nothing with other jobs, and leave them nothing."""
    sharing: bool | None
    """`--sharing`: undo `--no-sharing`."""
    no_fork: bool | None
    """`--no-fork`: let the command start threads, but no process."""
    fork: bool | None
    """`--fork`: undo `--no-fork`."""
    cpus: str | int | Iterable[str | int] | Literal[False] | None
    """`--cpus LIST`: run the job on these CPUs only, as in 0,2-3."""
    no_cpus: bool | None
    """`--no-cpus`: undo `--cpus`."""
    cgroup: PathValue | Literal[False] | None
    """`--cgroup DIR`: run the job in a new child of this delegated cgroup v2 folder."""
    no_cgroup: bool | None
    """`--no-cgroup`: undo `--cgroup`."""
    user: str | int | Literal[False] | None
    """`--user USER[:GROUP]`: run the job as this user: a name, a number or auto."""
    no_user: bool | None
    """`--no-user`: undo `--user`."""
    allow_mounts: bool | None
    """`--allow-mounts`: let a shielded job mount in namespaces of its own, as bwrap does."""
    no_allow_mounts: bool | None
    """`--no-allow-mounts`: undo `--allow-mounts`."""
    launcher: PathValue | Literal[False] | None
    """`--launcher PATH`: use this launcher, not the one beside the supervisor."""
    no_launcher: bool | None
    """`--no-launcher`: undo `--launcher`."""


class Applied(TypedDict, total=False):
    """The soft rlimits in force."""

    address_space_bytes: int
    cpu_seconds: int
    data_bytes: int
    max_file_bytes: int
    max_open_files: int
    max_processes: int
    stack_bytes: int


class Controls(TypedDict, total=False):
    """The launcher's report. Null if no launcher was started."""

    status: Literal["applied", "partial", "failed"]
    """The command runs only after `applied`."""
    applied: Applied
    """The soft rlimits in force."""
    failed: list[str]
    """KEY:REASON for each failure, or `launcher_report_missing` or `launcher_report_invalid`."""
    unsupported: list[str]
    """The keys that the kernel lacks."""


@dataclass(frozen=True, kw_only=True)
class CopiedOut(Record):
    name: str = ""
    """The file's name in the job's folder."""
    copied: bool = False
    """Whether it came. If not, its PATH is as it was."""
    bytes: int | None = None
    """Its size, if it came."""
    reason: Literal["missing", "link", "not_regular", "too_large", "not_run", "error"] | None = None
    """Why it did not come."""


@dataclass(frozen=True, kw_only=True)
class Denial(Record):
    operation: Literal["read", "write", "execute", "connect"] = "read"
    target: str = ""
    """An absolute path, or HOST:PORT."""
    allow: list[str] = field(default_factory=list)
    """The narrowest flags that would have let it through, one word each."""
    exact: bool = False
    """True if Curfew saw it happen. False if the job's output names the path beside an error, and the job's rules deny that path."""


class Enforced(TypedDict):
    value: Any
    """Seconds, bytes or a count for a limit, and the setting for a containment."""
    by: list[str]
    """What holds it on this host. Empty if nothing does."""


class Enforcement(TypedDict, total=False):
    """Each limit and containment in force, named as its flag."""

    address_space: Enforced
    allow_host: Enforced
    confine: Enforced
    cpu: Enforced
    cpus: Enforced
    disk: Enforced
    file_size: Enforced
    guard_git: Enforced
    hide: Enforced
    """The value is the number of paths."""
    idle: Enforced
    isolate: Enforced
    memory: Enforced
    network: Enforced
    no_fork: Enforced
    no_network: Enforced
    no_outside_sockets: Enforced
    no_sharing: Enforced
    nproc: Enforced
    open_files: Enforced
    output: Enforced
    processes: Enforced
    read_only: Enforced
    """The value is the number of paths."""
    shield: Enforced
    sockets: Enforced
    stack: Enforced
    user: Enforced
    wall: Enforced


@dataclass(frozen=True, kw_only=True)
class Finding(Record):
    rule: str = ""
    """The id that `--allow` takes."""
    detail: str = ""
    path: str | None = None
    """Null for text given on the command line."""
    line: int | None = None
    """The line in that file or text. Null if no one line is meant."""


@dataclass(frozen=True, kw_only=True)
class Unchecked(Record):
    path: str | None = None
    """Null for text given on the command line."""
    line: int | None = None
    """The line in that file or text. Null if no one line is meant."""
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Usage(Record):
    """What the whole job used. Each is null if it was not measured."""

    wall_seconds: float | None = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    peak_processes: int | None = None
    leftover_processes: int | None = None
    """Processes that outlived the command."""
    disk_bytes: int | None = None
    """The space that the job added, under `--disk`."""
    ended_at: float | None = None
    """CLOCK_MONOTONIC, in seconds, when the command exited."""


@dataclass(frozen=True, kw_only=True)
class Result(Record):
    """What `supervisor --json`, `--result` and `--result-fd` write. Later releases may add keys to any object, so ignore those that you don't know. Keys that are not required are missing only from the results of earlier releases."""

    version: Literal[1] = 1
    """The version of this format."""
    outcome: Literal["exited", "signaled", "limit", "cancelled", "blocked", "not_started", "error"] = "exited"
    """The first cause of the job's end. It succeeded if this is `exited` and `exit_status` is 0."""
    limit: Literal["wall_time", "idle_time", "cpu_time", "memory", "processes", "output", "file_size", "disk"] | None = None
    """The limit that ended the job."""
    exit_status: int = 0
    """The supervisor's own exit status."""
    message: str | None = None
    """What happened, and what would change it. Null if the job exited and there is nothing to add."""
    exit_code: int | None = None
    """The command's exit code, -N for signal N, 122 after the output limit, or null if it never ran."""
    signal: str | None = None
    """The signal that the command died of."""
    stdout: str = ""
    """The stream as text, with U+FFFD for invalid bytes."""
    stderr: str = ""
    """The stream as text, with U+FFFD for invalid bytes."""
    stdout_bytes: int | None = None
    """The bytes that the job wrote, kept or not. Null if it wrote straight to the caller's fd."""
    stderr_bytes: int | None = None
    """The bytes that the job wrote, kept or not. Null if it wrote straight to the caller's fd."""
    stdout_truncated: bool = False
    """Whether some of the stream was left out."""
    stderr_truncated: bool = False
    """Whether some of the stream was left out."""
    timed_out: bool = False
    """Whether the wall or the idle limit ended the job."""
    output_limit_exceeded: bool = False
    """Whether the output limit ended the job."""
    cleanup_error: str | None = None
    """What could not be cleaned up."""
    controls: Controls | None = None
    """The launcher's report. Null if no launcher was started."""
    usage: Usage = field(default_factory=Usage, metadata={"record": Usage})
    """What the whole job used. Each is null if it was not measured."""
    enforcement: Enforcement = field(default_factory=Enforcement)
    """Each limit and containment in force, named as its flag."""
    caveats: list[str] = field(default_factory=list)
    """A sentence on each thing that is weaker on this host."""
    findings: list[Finding] = field(default_factory=list, metadata={"record": Finding})
    """What breaks the policy, in source order. It blocks the job unless `--policy` is `warn`."""
    warnings: list[Finding] = field(default_factory=list, metadata={"record": Finding})
    """What blocks the job only under `--policy strict`, in source order."""
    unchecked: list[Unchecked] = field(default_factory=list, metadata={"record": Unchecked})
    """Code that the policy should have read, and could not."""
    omitted: int = 0
    """How many entries of the lists were dropped to fit 4096 bytes."""
    copied_out: list[CopiedOut] = field(default_factory=list, metadata={"record": CopiedOut})
    """An entry for each `--copy-out`, in their order."""
    denials: list[Denial] = field(default_factory=list, metadata={"record": Denial})
    """What the job was denied, whatever its exit status: the first 256, each once."""
    denied_hosts: list[str] = field(default_factory=list)
    """Each HOST:PORT that the proxy refused, once."""
    hints: list[str] = field(default_factory=list)
    """Sentences on what Curfew did that may explain what the job saw, each with the flag that changes it."""
    profile: str | None = None
    """The name or path of the profile."""
    tee_bytes: int | None = None
    """What was written to --tee; null without it, or if the job never ran."""
    tee_truncated: bool = False
    """Whether the copy that --tee made ends before the output does."""

    @property
    def ok(self) -> bool:
        """Whether the job exited by itself with status 0."""
        return self.outcome == "exited" and self.exit_status == 0


@dataclass(frozen=True, kw_only=True)
class Verdict(Record):
    """What `supervisor check --json` prints, and each line of `supervisor check --batch`. Later releases may add keys to any object."""

    allowed: bool = False
    """Whether the supervisor would run the command."""
    findings: list[Finding] = field(default_factory=list, metadata={"record": Finding})
    """What breaks the policy, in source order. It blocks the job unless `--policy` is `warn`."""
    warnings: list[Finding] = field(default_factory=list, metadata={"record": Finding})
    """What blocks the job only under `--policy strict`, in source order."""
    unchecked: list[Unchecked] = field(default_factory=list, metadata={"record": Unchecked})
    """Code that the policy should have read, and could not."""
    error: str | None = None
    """Why the question was not understood. Absent otherwise."""
