"""An agent's shell tool, served over JSON Lines: python3 shell_tool.py WORKSPACE

In:  {"id": "a", "command": "make test", "timeout": 60}   or   {"cancel": "a"}
Out: {"id": "a", "ok": false, "output": "...", "note": "..."}, as each call ends
"""

import asyncio
import contextlib
import json
import sys
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Answer:
    """What the model is shown."""

    ok: bool
    output: str
    note: str | None


class ShellTool:
    def __init__(self, workspace: str, at_once: int = 16) -> None:
        self._slots = asyncio.Semaphore(at_once)
        self._flags = [
            "--json",
            "--quiet",
            f"--cwd={workspace}",
            "--confine=write",
            # A long log keeps its start and its end, where the errors are.
            "--output=16k",
            "--on-output-limit=truncate",
            "--cancel-grace=2s",
            "--die-with-parent",
        ]

    async def run(self, command: str, timeout: float) -> Answer:
        """Runs shell text. If the task is cancelled, it ends only once the job has."""
        async with self._slots:
            process = await asyncio.create_subprocess_exec(
                "supervisor",
                *self._flags,
                f"--wall={timeout}",
                "-c",
                f"exec 2>&1; {command}",
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
            )
            try:
                line, _ = await process.communicate()
            except asyncio.CancelledError:
                with contextlib.suppress(ProcessLookupError):
                    process.terminate()
                await process.communicate()
                raise

        result = json.loads(line)
        ok = result["outcome"] == "exited" and result["exit_status"] == 0
        # The message names the limit or the rule, so the model can change course.
        note = result["message"] or (None if ok else f"exit {result['exit_status']}")
        return Answer(ok, result["stdout"] + result["stderr"], note)


async def serve(tool: ShellTool) -> None:
    calls: dict[str, asyncio.Task[Answer]] = {}

    async def reply(name: str) -> None:
        try:
            answer = await calls[name]
        except asyncio.CancelledError:
            answer = Answer(False, "", "cancelled")
        del calls[name]
        print(json.dumps({"id": name, **asdict(answer)}), flush=True)

    async with asyncio.TaskGroup() as group:
        while line := await asyncio.to_thread(sys.stdin.readline):
            request: dict[str, Any] = json.loads(line)
            if "cancel" not in request:
                call = tool.run(request["command"], request.get("timeout", 120))
                calls[request["id"]] = asyncio.create_task(call)
                group.create_task(reply(request["id"]))
            elif request["cancel"] in calls:
                calls[request["cancel"]].cancel()


if __name__ == "__main__":
    asyncio.run(serve(ShellTool(sys.argv[1])))
