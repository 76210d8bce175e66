"""The background jobs by number."""

import time

from mcp.server.mcpserver.exceptions import ToolError

from .background import Background

MAX_ENDED = 64


class Jobs:
    def __init__(self, max_running: int) -> None:
        self._max_running = max_running
        self._jobs: dict[int, Background] = {}
        self._last_number = 0

    def add(self, job: Background) -> int:
        # From the clock, so that a number from before a restart hits no job.
        by_clock = int(time.time() * 100) % 10**9
        self._last_number = max(self._last_number + 1, by_clock)
        self._jobs[self._last_number] = job
        return self._last_number

    def find(self, number: int) -> Background:
        if number not in self._jobs:
            known = ", ".join(map(str, self._jobs)) or "none"
            raise ToolError(
                f"there is no job {number}; the jobs are: {known}."
                " A restart of the server ends all jobs, and forgets them."
            )
        return self._jobs[number]

    def require_room(self) -> None:
        running = [str(number) for number, job in self._jobs.items() if not job.result]
        if len(running) >= self._max_running:
            numbers = ", ".join(running)
            raise ToolError(f"no more background jobs may run: stop one of {numbers}")

    def news(self) -> list[str]:
        """Says once of each job that it has ended unseen, and that it is forgotten unread."""
        ended = {number: job for number, job in self._jobs.items() if job.result}
        notes = []
        for number, job in ended.items():
            if not (job.is_end_reported or job.is_end_announced):
                notes.append(f"Job {number} has ended: `read` gives its last output.")
                job.is_end_announced = True
        read_first = sorted(ended, key=lambda number: not ended[number].is_end_reported)
        for number in read_first[:-MAX_ENDED]:
            if not self._jobs.pop(number).is_end_reported:
                notes.append(f"Job {number} is forgotten, with its unread output.")
        return notes
