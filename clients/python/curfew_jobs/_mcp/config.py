"""The operator's flags, which every job gets and the model can't change."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from .._command_line import count, make_parser, with_default_profile
from .._session import Session


@dataclass(frozen=True)
class Config:
    session: Session
    background_wall: str | None
    max_calls: int
    max_background: int
    answer_within: int
    may_ask: bool


def read_config(words: list[str]) -> Config:
    """It raises an error if the flags are wrong, or if this host can't honour them."""
    options = vars(parser().parse_args(words))
    if options.pop("client_env"):
        adopt_clients_variables()
    own = {name: options.pop(name) for name in [*Config.__annotations__][1:]}
    session = Session(**with_default_profile({**options, "merge": True}, "agent"))
    session._plan_with({"wall": own["background_wall"]})
    return Config(session, **own)


def adopt_clients_variables() -> None:
    """Those that the client started with. The profile still decides which reach a job."""
    for entry in Path(f"/proc/{os.getppid()}/environ").read_bytes().split(b"\0"):
        name, equals, value = entry.partition(b"=")
        if name and equals and not name.startswith((b"CURFEW_", b"KSADK_")):
            os.environb.setdefault(name, value)


def parser() -> argparse.ArgumentParser:
    parser = make_parser(
        "curfew-mcp",
        "[OPTION]...",
        "Serve a shell to a model, over stdio with the Model Context Protocol.",
        "agent",
        {"no_merge", "fresh", "copy_in", "copy_out"},
    )
    for flag, metavar, default, text in [
        ("--max-calls", "N", 16, "how many commands run at once; more wait their turn"),
        ("--max-background", "N", 8, "how many background jobs can run at once"),
        ("--answer-within", "SECONDS", 50, "when a command goes on in the background"),
    ]:
        text += " (%(default)s)"
        parser.add_argument(
            flag, type=count, default=default, metavar=metavar, help=text
        )
    parser.add_argument(
        "--background-wall",
        default=None,
        metavar="TIME",
        help="the wall-clock limit of a background job, if it is not that of --wall",
    )
    parser.add_argument(
        "--no-ask",
        dest="may_ask",
        action="store_false",
        default=True,
        help="never ask the person for more access",
    )
    parser.add_argument(
        "--client-env",
        action="store_true",
        default=False,
        help="take the variables that the MCP client has and did not pass on",
    )
    return parser
