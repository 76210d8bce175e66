"""Run a command under limits, learn what happened, and leave no process behind.

    result = curfew_jobs.run("make test", profile="agent", wall=60)

A command is shell text or a list of words. Each option is a flag of `supervisor`, with
`_` for `-`. A job that fails or hits a limit is a result, not an exception.
"""

from ._arguments import Command
from ._batch.case import Case, Done
from ._batch.many import run_many
from ._calls import BinaryResult, arun, check, run
from ._generated import (
    CheckOptions,
    CopiedOut,
    Denial,
    Finding,
    Options,
    Result,
    Unchecked,
    Usage,
    Verdict,
)
from ._job import AsyncJob, Job, astart, start
from ._pair import SUPERVISOR
from ._session import Session
from ._stream import AsyncStream, Stream

__all__ = [
    "SUPERVISOR",
    "AsyncJob",
    "AsyncStream",
    "BinaryResult",
    "Case",
    "CheckOptions",
    "Command",
    "CopiedOut",
    "Denial",
    "Done",
    "Finding",
    "Job",
    "Options",
    "Result",
    "Session",
    "Stream",
    "Unchecked",
    "Usage",
    "Verdict",
    "arun",
    "astart",
    "check",
    "run",
    "run_many",
    "start",
]
