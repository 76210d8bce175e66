"""Handles to a running job: start and astart."""

from __future__ import annotations

import atexit
import concurrent.futures
import contextlib
import dataclasses
import os
import threading
from collections.abc import Mapping
from subprocess import DEVNULL, PIPE
from typing import IO, TYPE_CHECKING, Any

from ._arguments import Command, NoResult, encode_input, has_value
from ._generated import Options, Result
from ._stream import AsyncStream, Buffer, Stream
from ._supervisor import MAX_RESULT, Supervisor, job_flags, result_without_job
from ._threads import in_thread, wait_or_cancel

if TYPE_CHECKING:
    from typing import Self

    from typing_extensions import Unpack


def start(command: Command = None, **options: Unpack[Options]) -> Job:
    """Starts a job. Leaving a `with` block on the handle cancels it."""
    return Job(command, options)


def astart(command: Command = None, **options: Unpack[Options]) -> AsyncJob:
    """As `start`, for asyncio: `async with astart(...) as job`."""
    return AsyncJob(command, options)


class Handle:
    """What `Job` and `AsyncJob` share."""

    def __init__(
        self, command: Command, options: Mapping[str, object], **launch: Any
    ) -> None:
        """`launch` holds further arguments for `Supervisor`."""
        for name in ("result", "result_fd"):
            if has_value(options, name):
                raise TypeError(f"the option {name!r} does not apply to start")
        self._stdout, self._stderr = Buffer(), Buffer()
        self._supervisor: Supervisor | None = None
        self._input: IO[bytes] | None = None
        self._input_lock = threading.Lock()
        try:
            self._finished = self._start(command, options, launch)
        except NoResult as failure:
            self._stdout.end()
            self._stderr.end()
            self._finished = concurrent.futures.Future()
            self._finished.set_result(result_without_job(failure))
        running.add(self)
        self._finished.add_done_callback(lambda _: running.discard(self))

    @property
    def done(self) -> bool:
        """Whether the job is gone, so that `wait` returns at once."""
        return self._finished.done()

    def send_signal(self, number: int) -> None:
        """Signals the supervisor, which passes the signal on or takes it as a cancel."""
        if self._supervisor:
            self._supervisor.process.send_signal(number)

    def _start(
        self, command: Command, options: Mapping[str, object], launch: dict[str, Any]
    ) -> concurrent.futures.Future[Result]:
        piped = (
            not has_value(options, "stdin") and options.get("interactive") is not False
        )
        # Nothing may negate the flag that brings the result.
        options = {n: v for n, v in options.items() if n != "no_result_fd"}
        reader, writer = os.pipe()
        try:
            supervisor = Supervisor(
                [*job_flags(), b"--no-json"],
                command,
                {**options, "interactive": piped or None, "result_fd": writer},
                stdin=PIPE if piped else DEVNULL,
                stdout=PIPE,
                stderr=PIPE,
                **launch,
            )
        except BaseException:
            os.close(reader)
            raise
        finally:
            os.close(writer)
        self._supervisor, self._input = supervisor, supervisor.process.stdin
        stdout, stderr = supervisor.process.stdout, supervisor.process.stderr
        assert stdout and stderr
        filled = in_thread(lambda: self._stdout.fill_from(stdout))

        def follow() -> Result:
            with open(reader, "rb", buffering=0) as results:
                self._stderr.fill_from(stderr)
                filled.result()
                supervisor.process.wait()
                return self._conclude(supervisor, results.read(MAX_RESULT))

        return in_thread(follow)

    def _conclude(self, supervisor: Supervisor, line: bytes) -> Result:
        self._close_input()
        try:
            return Result.from_json(supervisor.answer(line))
        except NoResult as failure:
            return result_without_job(failure)

    def _write(self, data: str | bytes) -> None:
        rest = memoryview(encode_input(data))
        with self._input_lock:
            if not self._input or self._input.closed:
                raise BrokenPipeError("the job's input is closed")
            while rest:
                rest = rest[self._input.write(rest) :]

    def _close_input(self) -> None:
        with self._input_lock:
            if self._input:
                self._input.close()

    def _lift_output_bounds(self) -> None:
        self._stdout.lift_bound()
        self._stderr.lift_bound()

    def _restore_output_bounds(self) -> None:
        self._stdout.restore_bound()
        self._stderr.restore_bound()

    def _request_cancel(self) -> None:
        if self._supervisor:
            self._supervisor.cancel()
        self._lift_output_bounds()

    def _with_unread(self, result: Result) -> Result:
        stdout, stderr = self._stdout.unread_text(), self._stderr.unread_text()
        return dataclasses.replace(result, stdout=stdout, stderr=stderr)


class Job(Handle):
    """A running job. Any thread may use it."""

    @property
    def stdout(self) -> Stream:
        return Stream(self._stdout)

    @property
    def stderr(self) -> Stream:
        return Stream(self._stderr)

    def write(self, data: str | bytes) -> None:
        """Sends input. It raises BrokenPipeError once the input is closed."""
        self._write(data)

    def close_input(self) -> None:
        """Lets the job read the end of its input."""
        self._close_input()

    def wait(self, timeout: float | None = None) -> Result:
        """The result, whose `stdout` and `stderr` are the text not read so far.

        After `timeout` seconds it raises TimeoutError, and the job runs on.
        """
        self._lift_output_bounds()
        try:
            if not concurrent.futures.wait([self._finished], timeout).done:
                raise TimeoutError("the job is still running")
        finally:
            self._restore_output_bounds()
        return self._with_unread(self._finished.result())

    def cancel(self) -> Result:
        """Ends the job, and returns once it is gone."""
        self._request_cancel()
        return self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()


class AsyncJob(Handle):
    """As `Job`, for asyncio."""

    @property
    def stdout(self) -> AsyncStream:
        return AsyncStream(self._stdout)

    @property
    def stderr(self) -> AsyncStream:
        return AsyncStream(self._stderr)

    async def write(self, data: str | bytes) -> None:
        import asyncio

        await asyncio.wrap_future(in_thread(lambda: self._write(data)))

    async def close_input(self) -> None:
        import asyncio

        await asyncio.wrap_future(in_thread(self._close_input))

    async def wait(self, timeout: float | None = None) -> Result:
        """Cancelling the waiting task cancels the job, and takes until it is gone."""
        self._lift_output_bounds()
        try:
            result = await wait_or_cancel(self._finished, self._request_cancel, timeout)
        finally:
            self._restore_output_bounds()
        return self._with_unread(result)

    async def cancel(self) -> Result:
        self._request_cancel()
        return await self.wait()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cancel()


running: set[Handle] = set()
# A forked child must leave its parent's jobs alone.
os.register_at_fork(after_in_child=running.clear)


@atexit.register
def cancel_running() -> None:
    """The supervisor would cancel them too, but only after this process had gone."""
    handles = running.copy()
    for handle in handles:
        handle._request_cancel()
    with contextlib.suppress(KeyboardInterrupt):
        concurrent.futures.wait([handle._finished for handle in handles])
