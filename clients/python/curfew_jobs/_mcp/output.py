"""A job's output as the model gets it: its head and tail, or its terminal's screen."""

import codecs
import json
from collections.abc import Callable

from pyghostty import Terminal  # type: ignore[import-untyped]

# The size that the supervisor gives a terminal when it has none of its own.
COLUMNS, ROWS = 80, 24
SCROLLBACK_LINES = 10_000
CLEAR_SCROLLBACK = b"\x1b[3J"


def json_size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


class Text:
    """Keeps the first and the last half of `size` bytes."""

    def __init__(self, size: int) -> None:
        self._half = (size + 1) // 2
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._kept = bytearray()
        self._left_out = 0

    def __bool__(self) -> bool:
        return bool(self._kept)

    def add(self, data: bytes) -> None:
        """Empty `data` is the end."""
        self._kept += self._decoder.decode(data, final=not data).encode()
        self._cut_to(self._half)

    def take(self, room: int) -> str:
        """What has come since the last call, in at most `room` bytes of JSON."""
        half = self._half
        while (size := json_size(text := self._text(half))) > room and half:
            half = min(half, len(self._kept) // 2) * room // size * 99 // 100
            self._cut_to(half)
        self._kept.clear()
        self._left_out = 0
        return text

    def _cut_to(self, half: int) -> None:
        if (excess := len(self._kept) - 2 * half) > 0:
            del self._kept[half : half + excess]
            self._left_out += excess

    def _text(self, half: int) -> str:
        marker = b"\n[... %d bytes left out ...]\n" % self._left_out
        whole = self._kept[:half] + marker * bool(self._left_out) + self._kept[half:]
        # Only a cut can have split a character.
        return whole.decode(errors="ignore")


class Screen:
    """`reply` gets the terminal's answers to the job's queries, such as for the cursor."""

    def __init__(self, size: int, reply: Callable[[bytes], None]) -> None:
        self._terminal = Terminal(COLUMNS, ROWS, SCROLLBACK_LINES)
        self._terminal.on_reply(reply)
        self._size, self._has_changed = size, False

    def __bool__(self) -> bool:
        return self._has_changed

    def add(self, data: bytes) -> None:
        self._terminal.feed(data)
        self._has_changed |= bool(data)

    def take(self, room: int) -> str:
        """The screen, below the lines that have scrolled off it since the last call."""
        text = Text(self._size)
        text.add(self._terminal.contents().encode() + b"\n")
        # Not in the middle of one of the job's own sequences.
        if self._terminal.feed_until_ground(b"") == 0:
            self._terminal.feed(CLEAR_SCROLLBACK)
        self._has_changed = False
        return text.take(room)
