"""What a job would get on this host, as `supervisor plan` says."""

from collections.abc import Mapping
from subprocess import DEVNULL, PIPE
from typing import Any

from ._supervisor import Supervisor

Plan = dict[str, Any]


def read_plan(options: Mapping[str, object], **launch: Any) -> Plan:
    """It raises ValueError, with the supervisor's words, if a job would be refused."""
    supervisor = Supervisor(
        [b"plan", b"--json"],
        ":",
        options,
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        **launch,
    )
    line, complaint = supervisor.communicate()
    if not line and complaint:
        message = complaint.decode(errors="replace").strip()
        raise ValueError(message.removeprefix("supervisor: "))
    return supervisor.answer(line)


def limit_of(plan: Plan, name: str) -> float | None:
    value: float | None = plan["enforcement"].get(name, {}).get("value")
    return value
