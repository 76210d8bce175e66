"""What the model is told: as text, and as the same facts in JSON."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel, Field

from .._generated import Result
from .output import json_size

# For the text and the JSON together, which each hold the output.
MAX_ANSWER_BYTES = 64 << 10
ENVELOPE_BYTES = 512
MAX_ENTRIES = 5
MAX_ENTRY_BYTES = 2 << 10
# With these the job did not run, or Curfew failed. A failing command is no error of the tool.
TOOL_ERRORS = {"blocked", "not_started", "error"}
USE_START = (
    "To keep a process running, give its command to the `start` tool, without `&`."
)


class Denial(BaseModel):
    operation: str
    target: str
    allow: list[str] = Field(description="The operator's flags that would allow it.")
    exact: bool = Field(description="False if it was inferred from the output.")


class Facts(BaseModel):
    status: str = Field(
        description="`running`, or how the job ended, such as `exited`."
    )
    output: str
    hints: list[str]
    denials: list[Denial] = []
    job: int | None = Field(None, description="The number of a background job.")
    ok: bool | None = Field(None, description="Whether it exited with status 0.")
    exit_status: int | None = None
    limit: str | None = Field(None, description="The limit that ended it.")
    message: str | None = None
    cwd: str | None = Field(None, description="The working directory, if it changed.")


def answer(
    result: Result | None,
    take_output: Callable[[int], str],
    *,
    job: int | None = None,
    cwd: str | None = None,
    notes: Sequence[str] = (),
) -> CallToolResult:
    """`result` is None while a job runs. `take_output` is given the room that is left."""
    facts: dict[str, Any] = {"status": "running", "hints": [*notes]}
    status = "running"
    if result:
        warnings = [f"{w.rule}: {w.detail}" for w in result.warnings[:MAX_ENTRIES]]
        if result.outcome == "exited" and result.usage.leftover_processes:
            notes = [USE_START, *notes]
        denials = [d.raw for d in result.denials if json_size(d.raw) < MAX_ENTRY_BYTES]
        hints = [hint[: MAX_ENTRY_BYTES // 2] for hint in result.hints]
        facts |= {
            "status": result.outcome,
            "ok": result.ok,
            "exit_status": result.exit_status,
            "limit": result.limit,
            "message": result.message,
            "hints": [*hints, *warnings, *notes],
            "denials": denials[: 2 * MAX_ENTRIES],
        }
        status = f"{result.outcome}, exit status {result.exit_status}"
    lines = [f"status: {status}"]
    if job is not None:
        facts["job"] = job
        lines.insert(0, f"job: {job}")
    if result and result.message:
        lines.append(f"message: {result.message}")
    lines += [f"hint: {hint}" for hint in facts["hints"]]
    if cwd:
        facts["cwd"] = os.fsencode(cwd).decode(errors="replace")
        lines.append(f"working directory: {facts['cwd']}")
    left = MAX_ANSWER_BYTES - ENVELOPE_BYTES - json_size([facts, lines])
    facts["output"] = take_output(max(left // 2, MAX_ENTRY_BYTES))
    if facts["output"]:
        lines += ["output:", facts["output"]]
    return CallToolResult(
        content=[TextContent(type="text", text="\n".join(lines))],
        structured_content=facts,
        is_error=facts["status"] in TOOL_ERRORS,
    )
