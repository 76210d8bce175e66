"""The supervisor's flags, for the commands that hand them on to every job."""

import argparse
import os
from collections.abc import Container
from typing import Any

from ._arguments import spell
from ._generated import FLAGS

# The command itself decides what each job runs and reads, and where its result goes.
RESERVED = {"script", "stdin", "interactive", "result", "result_fd", "tee", "pass_fd"}
ACTIONS = {"switch": "store_true", "single": "store", "list": "append"}


def make_parser(
    program: str, usage: str, description: str, profile: str, refused: Container[str]
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program,
        usage=f"%(prog)s {usage} [FLAG OF supervisor]...",
        description=description,
        epilog="Every job gets the supervisor's flags that are given here; see"
        f" `supervisor --help`. The default profile is {profile}.",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    for name, kind in FLAGS.items():
        if name not in RESERVED and name not in refused:
            flag = spell(name).decode()
            parser.add_argument(flag, action=ACTIONS[kind], help=argparse.SUPPRESS)
    return parser


def with_default_profile(options: dict[str, Any], profile: str) -> dict[str, Any]:
    is_named = options.get("profile") is not None or options.get("no_profile")
    if is_named or os.environ.get("CURFEW_PROFILE", "").strip():
        return options
    return {**options, "profile": profile}


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not above zero")
    return int(text)
