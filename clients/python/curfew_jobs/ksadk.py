"""`run_bounded_process` and `check_command`, as ksadk 0.8.5 has them.

They take ksadk's own `LocalControlSettings`, and need nothing else of ksadk.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ._calls import check_with, run_with
from ._generated import Result
from ._pair import SUPERVISOR

__all__ = [
    "BoundedProcessResult",
    "LocalControlSettings",
    "PolicyFinding",
    "check_command",
    "run_bounded_process",
]

# The option for each setting that ksadk turns into an rlimit.
RLIMIT_OPTIONS = {
    "cpu_seconds": "cpu",
    "address_space_bytes": "address_space",
    "max_processes": "nproc",
    "max_open_files": "open_files",
    "max_file_bytes": "file_size",
}
# The supervisor would take such variables as its own settings.
SETTING_PREFIXES = ("CURFEW_", "KSADK_LOCAL_PROCESS_")
# ksadk times out at once where the supervisor refuses a limit of zero.
SHORTEST_TIMEOUT = 1e-6


class Settings(Protocol):
    @property
    def cpu_seconds(self) -> int: ...
    @property
    def address_space_bytes(self) -> int: ...
    @property
    def max_processes(self) -> int: ...
    @property
    def max_open_files(self) -> int: ...
    @property
    def max_file_bytes(self) -> int: ...
    @property
    def max_output_bytes(self) -> int: ...


@dataclass(frozen=True)
class LocalControlSettings:
    """The fields and defaults of ksadk's class, for programs that no longer install it."""

    cpu_seconds: int = 120
    address_space_bytes: int = 1 << 30
    max_processes: int = 64
    max_open_files: int = 256
    max_file_bytes: int = 64 << 20
    max_output_bytes: int = 1 << 20
    wall_seconds: int = 900
    extra_env_names: tuple[str, ...] = ()


@dataclass(frozen=True)
class PolicyFinding:
    rule: str
    detail: str
    path: str = ""
    line: int | None = None

    def reason(self) -> str:
        text = f"{self.rule}: {self.detail}"
        if self.path and self.line:
            text += f" ({os.path.basename(self.path)}:{self.line})"
        return text


@dataclass
class BoundedProcessResult:
    stdout: str = ""
    stderr: str = ""
    exit_code: int | None = None
    timed_out: bool = False
    output_limit_exceeded: bool = False
    stdout_truncated: bool = False
    stderr_truncated: bool = False
    cleanup_error: str | None = None
    controls: dict[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.result: Result | None = None
        """Curfew's whole result. It is no field, so `asdict` gives what ksadk's gives."""


def run_bounded_process(
    args: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float | None,
    settings: Settings,
    start_new_session: bool,
) -> BoundedProcessResult:
    """Runs `args` under the settings' limits. As in ksadk, it does not ask the policy."""
    rlimits = {name: getattr(settings, name) for name in RLIMIT_OPTIONS}
    if invalid := [n for n, v in rlimits.items() if type(v) is not int or v < 1]:
        failed = [f"{name}:invalid" for name in invalid]
        return BoundedProcessResult(exit_code=125, controls=failed_controls(failed))

    reserved = {n: v for n, v in env.items() if n.startswith(SETTING_PREFIXES)}
    options = {
        **{RLIMIT_OPTIONS[name]: value for name, value in rlimits.items()},
        "processes": settings.max_processes,
        "output": settings.max_output_bytes,
        "wall": "none" if timeout is None else max(timeout, SHORTEST_TIMEOUT),
        "policy": "off",
        "same_group": not start_new_session,
        "inherit_env": True,
        "env_defaults": False,
        "env": reserved,
    }
    # The rest is inherited, which keeps secrets off the command line.
    inherited = {name: value for name, value in env.items() if name not in reserved}
    return convert(run_with(list(args), None, options, cwd=cwd, env=inherited))


def check_command(
    args: Sequence[str] | str, *, cwd: Path, allowed_roots: Sequence[Path]
) -> PolicyFinding | None:
    """The first thing that the policy refuses, or None."""
    if not args:
        return None
    roots = [root.expanduser() for root in allowed_roots]
    options = {
        "cwd": cwd,
        # With no root, the supervisor would allow `cwd`. This one holds no file of the caller's.
        "root": list(filter(Path.is_dir, roots)) or Path(SUPERVISOR).parent,
        "allow": "path.cwd_outside_workspace",
    }
    verdict = check_with(args, options, env={"HOME": os.path.expanduser("~")})
    if verdict.allowed:
        return None
    if not verdict.findings:
        return PolicyFinding("error", verdict.error or "")
    first = verdict.findings[0]
    path = str((cwd / first.path).resolve()) if first.path else ""
    return PolicyFinding(first.rule, first.detail, path, first.line)


def failed_controls(failed: list[str]) -> dict[str, object]:
    return {"status": "failed", "applied": {}, "unsupported": [], "failed": failed}


def convert(result: Result) -> BoundedProcessResult:
    converted = BoundedProcessResult(
        stdout=result.stdout,
        stderr=result.stderr,
        exit_code=result.exit_code,
        timed_out=result.timed_out,
        output_limit_exceeded=result.output_limit_exceeded,
        stdout_truncated=result.stdout_truncated,
        stderr_truncated=result.stderr_truncated,
        cleanup_error=result.cleanup_error,
        controls=dict(result.controls or failed_controls(["launcher_report_missing"])),
    )
    if result.exit_code is None:
        # ksadk's launcher exits 126 whatever keeps the command from running.
        converted.exit_code = min(result.exit_status, 126)
        converted.stderr += f"{result.message}\n"
    converted.result = result
    return converted
