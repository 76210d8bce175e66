"""The tools that run commands. Their docstrings and field descriptions are what the model reads."""

import asyncio
import os
import time
from collections.abc import Awaitable
from dataclasses import replace
from typing import Annotated, Any

import anyio
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult
from pydantic import Field

from .._job import AsyncJob
from .._plan import limit_of
from .answer import MAX_ANSWER_BYTES, Facts, answer
from .background import QUIET_SECONDS, Background
from .config import Config
from .jobs import Jobs

PROGRESS_SECONDS = 2

Answer = Annotated[CallToolResult, Facts]
ShellText = Annotated[str, Field(description="Shell text, of any number of lines.")]
Directory = Annotated[
    str | None,
    Field(pattern=r"^[^\x00]*$", description="Where to run this one command."),
]
JobNumber = Annotated[int, Field(description="The number that an answer gave.")]
Wait = Annotated[
    float, Field(ge=0, le=600, description="Seconds to wait if no output comes.")
]
Timeout = Annotated[
    float | None,
    Field(
        gt=0, description="Seconds until it is ended. It can only shorten the limit."
    ),
]

NEW_SHELL = "This is a new shell: no earlier directory, variable, job or grant is left."
TIMED_OUT = (
    "the job was still running at this call's timeout of {:g}s:"
    " give a longer `timeout`, or use the `start` tool"
)
CARRIES_ON = (
    "The command carries on in the background: `read` gives more, and `stop` ends it."
    " Its directory and variables will not carry over."
)
INPUT_PENDING = "The job has not read all of this input yet."


class Tools:
    def __init__(self, config: Config) -> None:
        self._config, self._session = config, config.session
        self._turns = asyncio.Semaphore(config.max_calls)
        self._jobs = Jobs(config.max_background)
        self._first_notes = [NEW_SHELL]
        cap = limit_of(self._session.plan, "output") or MAX_ANSWER_BYTES
        self._kept_output = int(min(cap, MAX_ANSWER_BYTES))

    async def run(
        self,
        context: Context[Any, Any],
        command: ShellText,
        timeout: Timeout = None,
        cwd: Directory = None,
    ) -> Answer:
        """Run a shell command, with no input, and get its status and output.

        The working directory and exported variables carry over to later calls. Long output
        is cut to its head and tail. A command that takes long carries on as a background
        job. Every process ends with the command, so use `start` for a server.
        """
        deadline = time.monotonic() + self._config.answer_within
        wall = limit_of(self._session.plan, "wall") or float("inf")
        timeout = timeout if timeout and timeout < wall else None
        options = {"wall": timeout, "interactive": False}
        with anyio.move_on_after(self._config.answer_within) as waiting:
            await self._turns.acquire()
        if waiting.cancelled_caught:
            raise ToolError("too many commands are running, so this one did not start")
        draft = self._session._draft(cwd)
        with draft.file:
            job = self._session._start(AsyncJob, command, options, draft.file.fileno())
            running = Background(job, self._kept_output, terminal=False)
            running.ended.add_done_callback(lambda _: self._turns.release())
            ending = asyncio.wait([running.ended], timeout=deadline - time.monotonic())
            await end_if_cancelled(running, with_progress(context, ending))
            if not (result := running.result):
                return self._report(self._jobs.add(running), CARRIES_ON)
            before = self._session.cwd
            draft.merge()
        if timeout and result.limit == "wall_time":
            # The supervisor's message names --wall, which is not what the model must change.
            parts = [TIMED_OUT.format(timeout), result.cleanup_error]
            result = replace(result, message="; ".join(filter(None, parts)))
        moved = self._session.cwd if self._session.cwd != before else None
        return answer(result, running.unread.take, cwd=moved, notes=self._news())

    async def start(
        self,
        context: Context[Any, Any],
        command: ShellText,
        wait: Wait = 2,
        terminal: Annotated[
            bool,
            Field(description="Give it a terminal, and answer with its screen."),
        ] = False,
        cwd: Directory = None,
    ) -> Answer:
        """Start a background job, such as a dev server or a REPL, and get its first output.

        Don't end the command with `&`. It starts with the working directory and variables
        of `run`, and changes neither. Pass its number to `read`, `write` and `stop`.
        """
        if cwd is None and not os.path.isdir(self._session.cwd):
            # Only a call that saves its state can lead the session out of there.
            return await self.run(context, ":")
        self._jobs.require_room()
        options: dict[str, Any] = {
            "output": "none",
            "wall": self._config.background_wall,
        }
        if terminal:
            options |= {"pty": True, "plain": False, "env": "TERM=xterm-256color"}
        job = self._session.astart(command, cwd=cwd, **options)
        running = Background(job, self._kept_output, terminal=terminal)
        number = self._jobs.add(running)
        await end_if_cancelled(running, self._wait_for_output(context, running, wait))
        return self._report(number)

    async def read(
        self, context: Context[Any, Any], job: JobNumber, wait: Wait = 2
    ) -> Answer:
        """Get a background job's status, and its output since the last answer about it."""
        await self._wait_for_output(context, self._jobs.find(job), wait)
        return self._report(job)

    async def write(
        self,
        context: Context[Any, Any],
        job: JobNumber,
        text: Annotated[str, Field(description="Sent as is: end a line with \\n.")],
        wait: Wait = 2,
        close: Annotated[bool, Field(description="End the input afterwards.")] = False,
    ) -> Answer:
        """Send input to a background job, and get the output that follows."""
        running = self._jobs.find(job)
        writing = running.begin_write(text, close)
        if writing is None:
            raise ToolError(f"job {job} has not read its earlier input yet")
        await asyncio.wait([writing], timeout=QUIET_SECONDS)
        await self._wait_for_output(context, running, wait)
        if not writing.done():
            return self._report(job, INPUT_PENDING)
        if not writing.result():
            return self._report(job, "The job's input is closed.")
        return self._report(job)

    async def stop(self, job: JobNumber) -> Answer:
        """End a background job and all its processes, and get its last output."""
        running = self._jobs.find(job)
        with anyio.CancelScope(shield=True):
            await running.stop()
        return self._report(job)

    async def _wait_for_output(
        self, context: Context[Any, Any], running: Background, seconds: float
    ) -> None:
        seconds = min(seconds, self._config.answer_within)
        await with_progress(context, running.wait_for_output(seconds))

    def _report(self, job: int, *notes: str) -> CallToolResult:
        running = self._jobs.find(job)
        running.is_end_reported = running.result is not None
        all_notes = [*notes, *self._news()]
        return answer(running.result, running.unread.take, job=job, notes=all_notes)

    def _news(self) -> list[str]:
        notes, self._first_notes = self._first_notes, []
        return notes + self._jobs.news()


async def with_progress(context: Context[Any, Any], work: Awaitable[object]) -> None:
    """The SDK sends nothing unless the client has asked for progress."""
    task, began = asyncio.ensure_future(work), time.monotonic()
    try:
        while not (await asyncio.wait([task], timeout=PROGRESS_SECONDS))[0]:
            seconds = round(time.monotonic() - began)
            await context.report_progress(seconds, message=f"running for {seconds} s")
    finally:
        task.cancel()


async def end_if_cancelled(running: Background, waiting: Awaitable[None]) -> None:
    """The model would never learn this job's number, so it could not stop it."""
    try:
        await waiting
    except asyncio.CancelledError:
        running.is_end_reported = True
        # The SDK repeats its cancel on every pass of the event loop unless this is shielded.
        with anyio.CancelScope(shield=True):
            await running.stop()
        raise
