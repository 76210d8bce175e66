"""The tool by which a model asks the person for more."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from mcp.server.elicitation import AcceptedElicitation, ElicitationResult
from mcp.server.mcpserver import Context, Elicit, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

from .._arguments import spell
from .._session import Session

Kind = Literal["read", "write", "socket", "host", "variable"]

# Each kind's option, and what it lets a command do.
KINDS = {
    "read": ("read", "read {}, and all that is beneath it"),
    "write": ("write", "read, change and delete {}, and all that is beneath it"),
    "socket": ("allow_socket", "connect to the UNIX socket {}"),
    "host": ("allow_host", "connect to {}"),
    "variable": ("allow_env", "see the value of the variable {}"),
}
# One name each: a list or a pattern would grant more than the question shows.
ONE_NAME = {
    "host": re.compile(r"(\*\.)?[A-Za-z0-9_.:\[\]-]+"),
    "variable": re.compile(r"[A-Za-z_][A-Za-z0-9_]*"),
}


@dataclass(frozen=True)
class Grant:
    option: str
    value: str
    meaning: str

    @property
    def flag(self) -> str:
        return shlex.join([spell(self.option).decode(), self.value])


class Confirmation(BaseModel):
    """Accept to allow it, or decline."""


class Decision(BaseModel):
    granted: bool
    flag: str = Field(description="The flag with which the operator can grant it.")
    message: str


def describe(session: Session, kind: Kind, target: str) -> Grant:
    """It refuses what could not be granted, so that nobody is asked in vain."""
    option, meaning = KINDS[kind]
    value = target.strip()
    if kind in ONE_NAME:
        if not ONE_NAME[kind].fullmatch(value):
            raise ToolError(f"{target!r} is not one {kind}")
        if kind == "variable" and value not in os.environ:
            raise ToolError(f"the server itself has no variable {value}")
    else:
        if not value or not value.isprintable():
            raise ToolError(f"{target!r} is not a path")
        path = os.path.realpath(os.path.join(session.cwd, os.path.expanduser(value)))
        if "*" in path or not path.isprintable():
            raise ToolError(f"{path!r} is not one plain path")
        value = os.path.join(path, "") if value.endswith("/") else path
    try:
        session._plan_with(session._widening(**{option: value}))
    except ValueError as error:
        raise ToolError(str(error)) from None
    return Grant(option, value, meaning.format(repr(value)))


def can_ask(context: Context[Any, Any]) -> bool:
    capabilities = context.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    return modes is not None and (modes.form is not None or modes.url is None)


def access_tool(session: Session, may_ask: bool) -> Callable[..., Awaitable[Decision]]:
    """The SDK runs the two resolvers first, and asks in the way of the protocol's version."""

    async def wanted(kind: Kind, target: str) -> Grant:
        return describe(session, kind, target)

    async def ask(
        grant: Annotated[Grant, Resolve(wanted)],
        reason: str,
        context: Context[Any, Any],
    ) -> Elicit[Confirmation] | None:
        if not may_ask or not can_ask(context):
            return None
        # `repr` keeps the model's text on one line, in quotes, with no control character.
        return Elicit(
            f"May the model's commands {grant.meaning}, until this server ends?\n"
            f"The model gives this reason: {reason!r}",
            Confirmation,
        )

    async def request_access(
        kind: Kind,
        target: Annotated[
            str,
            Field(
                max_length=4096,
                description="A path, HOST[:PORT] or a variable's name."
                " End a folder that does not exist yet with /.",
            ),
        ],
        reason: Annotated[
            str, Field(max_length=500, description="Why, in a sentence for the person.")
        ],
        grant: Annotated[Grant, Resolve(wanted)],
        reply: Annotated[ElicitationResult[Confirmation], Resolve(ask)],
    ) -> Decision:
        """Ask the person to let later commands use one more path, socket, host or variable.

        Use it after a denial, and ask for as little as will do.
        """
        if isinstance(reply, AcceptedElicitation) and reply.data is not None:
            # A background job may have put a symlink there while the person read.
            if describe(session, kind, target) != grant:
                raise ToolError(
                    f"{target!r} leads elsewhere now, so nothing was granted"
                )
            session.allow(**{grant.option: grant.value})
            message = f"Granted: commands that start from now on may {grant.meaning}."
            return Decision(granted=True, flag=grant.flag, message=message)
        was_asked = not isinstance(reply, AcceptedElicitation)
        why = "The person did not agree" if was_asked else "Nobody can be asked here"
        message = f"{why}. The operator can start the server with {grant.flag}"
        return Decision(granted=False, flag=grant.flag, message=message)

    return request_access
