"""A job that may run on between calls, and the output that the model has yet to read."""

import asyncio
import contextlib

from .._generated import Result
from .._job import AsyncJob
from .output import Screen, Text

# Output comes in bursts. A read returns once none has come for this long.
QUIET_SECONDS = 0.2
# A job that floods its terminal with queries, and reads no answer, gets no more of them.
MAX_UNSENT_REPLIES = 4096


class Background:
    def __init__(self, job: AsyncJob, kept_output: int, *, terminal: bool) -> None:
        self.job = job
        self.result: Result | None = None
        self.unread = (
            Screen(kept_output, self._reply) if terminal else Text(kept_output)
        )
        self.is_end_reported = self.is_end_announced = False
        self._changed = asyncio.Event()
        self._replies = bytearray()
        self._writing: asyncio.Task[bool] | None = None
        self._replying: asyncio.Task[None] | None = None
        self.ended = asyncio.create_task(self._collect())

    async def wait_for_output(self, seconds: float) -> None:
        """Returns at the job's end, at a pause after some output, or after `seconds`."""
        with contextlib.suppress(TimeoutError, asyncio.TimeoutError):
            await asyncio.wait_for(self._burst(), seconds)

    def begin_write(self, text: str, close: bool) -> asyncio.Task[bool] | None:
        """The task says whether the job took it. None if the last text is still on its way."""
        if self._writing and not self._writing.done():
            return None
        self._writing = asyncio.create_task(self._write(text, close))
        return self._writing

    async def stop(self) -> None:
        await self.job.cancel()
        await asyncio.shield(self.ended)

    async def _write(self, data: str | bytes, close: bool) -> bool:
        try:
            await self.job.write(data)
        except BrokenPipeError:
            return False
        if close:
            await self.job.close_input()
        return True

    def _reply(self, data: bytes) -> None:
        if len(self._replies) < MAX_UNSENT_REPLIES:
            self._replies += data
        if not self._replying or self._replying.done():
            self._replying = asyncio.create_task(self._send_replies())

    async def _send_replies(self) -> None:
        while data := bytes(self._replies):
            self._replies.clear()
            await self._write(data, close=False)

    async def _burst(self) -> None:
        while self.result is None:
            self._changed.clear()
            timeout = QUIET_SECONDS if self.unread else None
            await asyncio.wait_for(self._changed.wait(), timeout)

    async def _collect(self) -> None:
        while data := await self.job.stdout.read_bytes():
            self.unread.add(data)
            self._changed.set()
        self.unread.add(b"")
        self.result = await self.job.wait()
        self._changed.set()
