"""Turns a command and options into the supervisor's arguments, without judging values."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypeGuard

from ._generated import CHECK_OPTIONS, FLAGS, NEGATIONS, PathValue

Command = str | bytes | os.PathLike[str] | Sequence[PathValue] | None
"""Shell text, a program's path, a list of words, or None with the `script` option."""

# The kernel takes 128 KiB in one argument, and may take no more in all of them together.
MAX_INLINE_TEXT = 32 << 10
# An empty list gives no flag, and without one of these flags the job may do more.
INSTEAD_OF_EMPTY = {
    "allow_host": 'to allow no host, give network="none"',
    "allow_socket": "to allow no socket, give no_outside_sockets=True",
    "root": "name a folder, or leave it out to allow the working directory",
}


class NoResult(ValueError):
    """The supervisor wrote no result: it was never started, it died, or a cancel came first."""

    def __init__(self, message: str, outcome: str = "error", status: int = 125) -> None:
        super().__init__(message)
        self.outcome, self.status = outcome, status


def read_flags(
    options: Mapping[str, object], *, check: bool
) -> list[tuple[str, bytes | None]]:
    """Each flag to give, as an option's name and its value. A switch has no value."""
    flags: list[tuple[str, bytes | None]] = []
    for name, value in options.items():
        if name not in (CHECK_OPTIONS if check else FLAGS):
            raise unknown_option(name, CHECK_OPTIONS if check else FLAGS)
        if value is None:
            continue
        if value is False and name in NEGATIONS:
            flags.append((NEGATIONS[name], None))
        elif FLAGS[name] == "switch":
            if not isinstance(value, bool):
                raise TypeError(f"the option {name} is True or False, not {value!r}")
            flags += [(name, None)] if value else []
        elif name == "cpus" and is_collection(value):
            cpus = [encode("the option cpus", cpu) for cpu in list_items(name, value)]
            flags.append((name, b",".join(cpus)))
        else:
            values = [*list_items(name, value)] if FLAGS[name] == "list" else [value]
            if not values and name in INSTEAD_OF_EMPTY:
                raise NoResult(f"the option {name} is empty: {INSTEAD_OF_EMPTY[name]}")
            flags += [(name, encode(f"the option {name}", item)) for item in values]
    return flags


def combine(base: Mapping[str, object], more: Mapping[str, object]) -> dict[str, Any]:
    """A list in `more` adds to that in `base`, and any other value replaces it."""
    options: dict[str, Any] = {**base}
    for name, value in more.items():
        if value is None:
            continue
        if FLAGS.get(name) == "list" and value is not False:
            earlier = options.get(name)
            value = [*list_items(name, earlier or []), *list_items(name, value)]
            if earlier is False and name in NEGATIONS:
                options[NEGATIONS[name]] = True
        # To the end, since of two flags the later one counts.
        options.pop(name, None)
        options[name] = value
    return options


def has_value(options: Mapping[str, object], name: str) -> bool:
    """None leaves a flag out and False negates it, so neither is a value."""
    return options.get(name) is not None and options[name] is not False


def spell(name: str, value: bytes | None = None) -> bytes:
    """The value is attached, so one that starts with a dash is never taken for a flag."""
    flag = b"--" + name.replace("_", "-").encode()
    return flag if value is None else flag + b"=" + value


def read_command(command: Command) -> tuple[list[bytes], bytes | None]:
    """The last arguments, and any text that must be sent on an fd instead."""
    if command is None:
        return [], None
    if isinstance(command, (str, bytes)):
        text = encode("the command", command)
        if len(text) > MAX_INLINE_TEXT or text.startswith(b"-"):
            return [], text
        return [b"-c", text], None
    words = [command] if isinstance(command, os.PathLike) else command
    if not isinstance(words, Sequence):
        raise TypeError(f"the command is text or a list, not {type(command).__name__}")
    return [b"--", *(encode("the command", word) for word in words)], None


def unknown_option(name: str, known: Iterable[str]) -> TypeError:
    from difflib import get_close_matches

    if name in FLAGS:
        return TypeError(f"the option {name!r} does not apply to check")
    close = get_close_matches("wall" if name == "timeout" else name, known, 1)
    guess = f"; did you mean {close[0]!r}?" if close else ""
    return TypeError(f"unknown option {name!r}{guess}")


def is_collection(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, Iterable) and not isinstance(value, (str, bytes))


def list_items(name: str, value: object) -> Iterator[object]:
    if isinstance(value, Mapping):
        subject = f"the option {name}"
        for key, item in value.items():
            if b"=" in encode(subject, key):
                raise NoResult(f"{subject} has the name {key!r}, which holds '='")
            yield encode(subject, key) + b"=" + encode(subject, item)
    elif is_collection(value):
        yield from value
    else:
        yield value


def encode(subject: str, value: object) -> bytes:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        # The supervisor reads no exponent, and nothing finer than a nanosecond.
        decimal = f"{value:.9f}".rstrip("0").rstrip(".")
        value = "none" if value == math.inf else decimal
    elif isinstance(value, int) and not isinstance(value, bool):
        value = f"{value:d}"
    if not isinstance(value, (str, bytes, os.PathLike)):
        raise TypeError(f"{subject} takes text, a number or a path, not {value!r}")
    try:
        encoded = os.fsencode(value)
    except UnicodeEncodeError as error:
        raise NoResult(f"{subject} cannot be encoded: {error}") from None
    if b"\0" in encoded:
        raise NoResult(f"{subject} holds a NUL byte, which no program can be given")
    return encoded


def encode_input(data: str | bytes) -> bytes:
    if isinstance(data, str):
        return data.encode(errors="surrogateescape")
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise TypeError(f"input is text or bytes, not {type(data).__name__}")
    return bytes(data)
