"""The calls that return when the supervisor has finished: run, arun and check."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from subprocess import DEVNULL, PIPE
from typing import IO, TYPE_CHECKING, Any, Literal, overload

from ._arguments import Command, NoResult, encode_input, has_value
from ._generated import CheckOptions, Options, Result, Verdict
from ._memory_file import memory_file
from ._supervisor import MAX_RESULT, Supervisor, job_flags, result_without_job
from ._threads import in_thread, wait_or_cancel

if TYPE_CHECKING:
    from typing_extensions import Unpack

Input = str | bytes | None


@dataclass(frozen=True, kw_only=True)
class BinaryResult(Result):
    """The result of a call with `binary=True`."""

    stdout: bytes = b""  # type: ignore[assignment]
    """The bytes that the job wrote, unless `stdout_truncated` is set."""


@overload
def run(
    command: Command = None,
    *,
    input: Input = None,
    binary: Literal[True],
    **options: Unpack[Options],
) -> BinaryResult: ...
@overload
def run(
    command: Command = None,
    *,
    input: Input = None,
    binary: Literal[False] = False,
    **options: Unpack[Options],
) -> Result: ...
def run(
    command: Command = None,
    *,
    input: Input = None,
    binary: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Runs a job to its end, and captures its output: stdout as bytes if `binary` is set.

    An exception such as KeyboardInterrupt cancels the job, and is raised once it is gone.
    """
    return run_with(command, input, options, binary=binary)


def run_with(
    command: Command, input: Input, options: Mapping[str, object], **more: Any
) -> Result:
    return Call(command, input, options, **more).finish()


@overload
async def arun(
    command: Command = None,
    *,
    input: Input = None,
    binary: Literal[True],
    **options: Unpack[Options],
) -> BinaryResult: ...
@overload
async def arun(
    command: Command = None,
    *,
    input: Input = None,
    binary: Literal[False] = False,
    **options: Unpack[Options],
) -> Result: ...
async def arun(
    command: Command = None,
    *,
    input: Input = None,
    binary: bool = False,
    **options: Unpack[Options],
) -> Result:
    """As `run`, for asyncio. A cancelled task ends only once the job is gone."""
    call = Call(command, input, options, binary=binary)
    return await wait_or_cancel(in_thread(call.finish), call.cancel)


def check(command: Command = None, **options: Unpack[CheckOptions]) -> Verdict:
    """Asks the policy about a command, and runs nothing."""
    return check_with(command, options)


def check_with(
    command: Command, options: Mapping[str, object], **popen: Any
) -> Verdict:
    try:
        supervisor = Supervisor(
            [b"check", b"--json"],
            command,
            options,
            check=True,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=DEVNULL,
            **popen,
        )
        return Verdict.from_json(supervisor.answer(supervisor.communicate()[0]))
    except NoResult as failure:
        return Verdict.from_json({"allowed": False, "error": str(failure)})


class Call:
    """A job whose output is captured. It starts at once, and `finish` must follow.

    `launch` holds further arguments for `Supervisor`.
    """

    def __init__(
        self,
        command: Command,
        input: Input,
        options: Mapping[str, object],
        *,
        binary: bool = False,
        **launch: Any,
    ) -> None:
        if not isinstance(binary, bool):
            raise TypeError(f"the option binary is True or False, not {binary!r}")
        self._binary = binary
        self._started: Supervisor | NoResult
        with contextlib.ExitStack() as opened:
            stdin: IO[bytes] | int | None
            if input is None:
                stdin = None if options.get("interactive") else DEVNULL
            elif has_value(options, "stdin"):
                raise TypeError("input and stdin both name the job's input: give one")
            else:
                file = memory_file(encode_input(input), fixed_size=True)
                stdin = opened.enter_context(file)
                options = {**options, "interactive": True}
            start = self._start_relaying if binary else self._start_capturing
            try:
                self._started = start(command, options, stdin=stdin, **launch)
            except NoResult as failure:
                self._started = failure

    def cancel(self) -> None:
        if isinstance(self._started, Supervisor):
            self._started.cancel()

    def finish(self) -> Result:
        """Waits for the job. Even if it raises, the job is gone."""
        try:
            if isinstance(self._started, NoResult):
                raise self._started
            if not self._binary:
                line, _ = self._started.communicate()
                return Result.from_json(self._started.answer(line))
            with self._results:
                stdout, stderr = self._started.communicate()
                answer = self._started.answer(self._results.read(MAX_RESULT))
            result = BinaryResult.from_json(answer)
            return replace(
                result, stdout=stdout, stderr=stderr.decode(errors="replace")
            )
        except NoResult as failure:
            blank = result_without_job(failure)
            return (
                BinaryResult.from_json({**blank.raw, "stdout": b""})
                if self._binary
                else blank
            )

    def _start_capturing(
        self, command: Command, options: Mapping[str, object], **launch: Any
    ) -> Supervisor:
        flags = [*job_flags(), b"--json"]
        return Supervisor(flags, command, options, stdout=PIPE, **launch)

    def _start_relaying(
        self, command: Command, options: Mapping[str, object], **launch: Any
    ) -> Supervisor:
        """JSON holds only text, so the bytes come as they are, and the result beside them."""
        if has_value(options, "result_fd"):
            raise TypeError("the option 'result_fd' does not go with binary")
        # A profile's --merge, --plain or --pty would change the bytes.
        flags = [*job_flags(), b"--no-json", b"--no-merge", b"--no-plain", b"--no-pty"]
        options = {n: v for n, v in options.items() if n != "no_result_fd"}
        reader, writer = os.pipe()
        self._results = open(reader, "rb", buffering=0)  # noqa: SIM115
        try:
            options["result_fd"] = writer
            return Supervisor(
                flags, command, options, stdout=PIPE, stderr=PIPE, **launch
            )
        except BaseException:
            self._results.close()
            raise
        finally:
            os.close(writer)
