"""One supervisor process: starting it, cancelling it, and reading its answer."""

import contextlib
import dataclasses
import errno
import fcntl
import json
import os
import re
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._arguments import Command, NoResult, read_command, read_flags, spell
from ._generated import PATH_OPTIONS, Result
from ._memory_file import memory_file
from ._pair import SUPERVISOR

# A result without output is shorter than this, so it comes in one atomic write.
MAX_RESULT = 4096
CANCELLING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
FD_PATH = re.compile(rb"/(?:dev|proc/self)/fd/(\d+)")
STANDARD_PATHS = {b"/dev/stdin": 0, b"/dev/stdout": 1, b"/dev/stderr": 2}


class Supervisor:
    """Starts at once. It cancels its job when this process ends, but not when the thread does.

    `own_flags` come before the options, and so do `own_fds`: flags that each name an fd.
    It gets `kept_fds` under their own numbers. `precheck` may refuse it by raising NoResult.
    `popen` holds further arguments for Popen.
    """

    def __init__(
        self,
        own_flags: Sequence[bytes],
        command: Command,
        options: Mapping[str, object],
        *,
        check: bool = False,
        own_fds: Mapping[str, int] | None = None,
        kept_fds: Sequence[int] = (),
        precheck: Callable[[], None] = lambda: None,
        **popen: Any,
    ) -> None:
        precheck()
        flags = read_flags(options, check=check)
        words, text = read_command(command)
        self._cancel_signal: int | None = None

        arguments = [os.fsencode(SUPERVISOR), *own_flags]
        fds = [*kept_fds]
        variables = b""
        with contextlib.ExitStack() as opened:

            def give(name: str, fd: int) -> int:
                # The supervisor's fds 0 to 2 are not ours, so it gets a copy.
                fds.append(duplicate(name, fd))
                opened.callback(os.close, fds[-1])
                return fds[-1]

            for name, own_fd in (own_fds or {}).items():
                arguments.append(spell(name, b"%d" % give(name, own_fd)))
            for name, value in flags:
                if name == "env" and value is not None:
                    variables += value + b"\0"
                    continue
                if name in PATH_OPTIONS and (fd := named_fd(value or b"")) is not None:
                    value = b"/dev/fd/%d" % give(name, fd)
                elif name == "pass_fd" and value == b"all":
                    fds += inheritable_fds()
                elif name in ("pass_fd", "result_fd") and value and value.isdigit():
                    os.close(duplicate(name, int(value)))
                    fds.append(int(value))
                arguments.append(spell(name, value))
            # Every user can read a command line, so no variable's value goes there.
            for name, form, data in (
                ("env_file", b"/dev/fd/%d", variables),
                ("text_fd", b"%d", text),
            ):
                if data:
                    with memory_file(data) as file:
                        arguments.append(spell(name, form % give(name, file.fileno())))
            self.process = spawn(arguments + words, fds, popen)

    def communicate(self) -> tuple[bytes, bytes]:
        """The supervisor's stdout and stderr. Even if it raises, the job is gone."""
        try:
            return self.process.communicate()
        except BaseException:
            self.cancel()
            # This closes the pipes, so that the supervisor waits for no reader, and reaps it.
            self.process.__exit__(None, None, None)
            raise

    def cancel(self) -> None:
        # The supervisor ignores what this process ignored, as any child does.
        heeded = (n for n in CANCELLING if signal.getsignal(n) != signal.SIG_IGN)
        self._cancel_signal = next(heeded, signal.SIGKILL)
        self.process.send_signal(self._cancel_signal)

    def answer(self, line: bytes) -> dict[str, Any]:
        """Parses what the supervisor wrote before it exited."""
        if line.endswith(b"\n"):
            parsed: dict[str, Any] = json.loads(line)
            return parsed
        code = self.process.returncode
        if -code == self._cancel_signal:
            # The signal came before the supervisor was ready to catch it.
            raise NoResult(
                "the job was cancelled as it started", "cancelled", 128 - code
            )
        end = f"died of signal {-code}" if code < 0 else f"exited with status {code}"
        raise NoResult(f"the supervisor {end}, and gave no result")


def job_flags() -> list[bytes]:
    return [b"--quiet", b"--parent=%d" % os.getpid()]


def spawn(
    arguments: list[bytes], fds: list[int], popen: dict[str, Any]
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(arguments, bufsize=0, pass_fds=fds, **popen)
    except OSError as error:
        if error.errno != errno.E2BIG:
            raise
        raise NoResult(
            "the arguments and variables are longer than the kernel allows:"
            " pass long data as input or in a file",
            "not_started",
            126,
        ) from None


def result_without_job(failure: NoResult) -> Result:
    """Its `raw` has every key, so that it can be stored like any other result."""
    known = {
        "version": 1,
        "outcome": failure.outcome,
        "exit_status": failure.status,
        "message": str(failure),
    }
    blank = dataclasses.asdict(Result.from_json(known))
    del blank["raw"], blank["usage"]["raw"]
    return Result.from_json(blank)


def named_fd(path: bytes) -> int | None:
    match = FD_PATH.fullmatch(path)
    return int(match[1]) if match else STANDARD_PATHS.get(path)


def duplicate(option: str, fd: int) -> int:
    try:
        return fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3)
    except (OSError, OverflowError) as error:
        raise NoResult(f"the option {option} names fd {fd}: {error}") from None


def inheritable_fds() -> list[int]:
    found = []
    for fd in map(int, os.listdir("/proc/self/fd")):
        # The listing's own fd is closed by now.
        with contextlib.suppress(OSError):
            if os.get_inheritable(fd):
                found.append(fd)
    return found
