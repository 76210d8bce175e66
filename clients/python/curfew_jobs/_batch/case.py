"""One case: its files in, one job, and its files out."""

import contextlib
import os
import resource
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._arguments import Command, NoResult, combine, encode, encode_input
from .._calls import Call
from .._generated import Options, Result
from .._memory_file import memory_file
from .._supervisor import result_without_job

ATTEMPTS = 3
# A case with more files than this might not fit the usual soft limit of 1,024 fds.
FEW_FILES = 16


@dataclass(frozen=True, kw_only=True)
class Case:
    """A command, with all that it needs. It runs in a new folder that holds its `files`."""

    id: str | int
    command: Command
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    """The content of each, by its relative name. Each is executable."""
    input: str | bytes | None = None
    collect: Sequence[str] = ()
    """The files to bring back."""
    options: Options = field(default_factory=Options)
    """They are added to those of the batch."""

    def __post_init__(self) -> None:
        if isinstance(self.id, bool) or not isinstance(self.id, (str, int)):
            raise TypeError(f"a case's id is text or a whole number, not {self.id!r}")
        if isinstance(self.collect, (str, bytes)):
            raise TypeError(f"collect is a list of names, not {self.collect!r}")
        for name in (*self.files, *self.collect):
            parts = os.fsdecode(name).split("/")
            if not parts[0] or parts[-1] in ("", ".") or ".." in parts:
                raise ValueError(f"{name!r} names no file inside the case's folder")


@dataclass(frozen=True)
class Done:
    """How a case ended."""

    id: str | int
    result: Result
    files: dict[str, bytes]
    """Those of `collect` that came. The result's `copied_out` says why another did not."""


def failed(case: Case, why: str) -> Done:
    return Done(case.id, result_without_job(NoResult(why)), {})


def run_case(
    case: Case,
    options: Mapping[str, object],
    finish: Callable[[Call], Result] = Call.finish,
) -> Done:
    """A job whose command ended is never run again, whatever it did."""
    if len(case.files) + len(case.collect) > FEW_FILES:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for _ in range(ATTEMPTS):
        try:
            done = attempt(case, options, finish)
        except (OSError, NoResult) as error:
            done = failed(case, f"cannot start the case: {error}")
        if done.result.outcome != "error" or done.result.exit_code is not None:
            break
    return done


def attempt(
    case: Case, options: Mapping[str, object], finish: Callable[[Call], Result]
) -> Done:
    # Files with no name leave nothing behind, whoever is killed.
    with contextlib.ExitStack() as opened:

        def hold(content: str | bytes) -> int:
            fd = opened.enter_context(memory_file(encode_input(content))).fileno()
            os.fchmod(fd, 0o755)
            return fd

        given = {name: hold(content) for name, content in case.files.items()}
        wanted = {name: hold(b"") for name in case.collect}
        copies: dict[str, Any] = {
            "fresh": True,
            "copy_in": [b"/dev/fd/%d:%b" % (fd, spelt(n)) for n, fd in given.items()],
            "copy_out": [b"%b:/dev/fd/%d" % (spelt(n), fd) for n, fd in wanted.items()],
        }
        call = Call(
            case.command,
            case.input,
            combine(combine(options, case.options), copies),
            kept_fds=[*given.values(), *wanted.values()],
            # So that Ctrl-C reaches the batch alone, and passes for no case's result.
            start_new_session=True,
        )
        result = finish(call)
        entries = result.copied_out[len(result.copied_out) - len(wanted) :]
        files = {
            name: os.pread(fd, entry.bytes or 0, 0)
            for (name, fd), entry in zip(wanted.items(), entries)
            if entry.copied
        }
    return Done(case.id, result, files)


def spelt(name: str) -> bytes:
    return encode("the name of a case's file", name)
