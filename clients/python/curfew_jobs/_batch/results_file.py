"""results.jsonl, which is also the record of how far a batch has come."""

import codecs
import fcntl
from collections import Counter
from collections.abc import Mapping
from typing import Any

from .case import Done
from .ids import Ids
from .lines import parse_object, result_line

LINE_START = b'{"id":'


class ResultsFile:
    """Reads what an earlier run left, and adds to it."""

    def __init__(self, path: str) -> None:
        self.earlier = Ids()
        self.outcomes: Counter[str] = Counter()
        self._path, self._file = path, open(path, "a+b")  # noqa: SIM115
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another batch is writing to {path}") from None
        self._read()

    def add(self, done: Done) -> None:
        self._file.write(result_line(done))
        self._file.flush()
        self.outcomes[name_outcome(done.result.raw)] += 1

    def close(self) -> None:
        self.earlier.close()
        self._file.close()

    def _read(self) -> None:
        self._file.seek(0)
        line, offset = b"\n", 0
        for number, line in enumerate(self._file, 1):
            try:
                self._note(line.removeprefix(codecs.BOM_UTF8))
            except (ValueError, LookupError, TypeError):
                if not is_torn(line):
                    raise ValueError(
                        f"{self._path}, line {number}, is no result:"
                        " mend it, or give --out another file"
                    ) from None
                self._file.truncate(offset)
                return
            offset += len(line)
        if not line.endswith(b"\n"):
            self._file.write(b"\n")
            self._file.flush()

    def _note(self, line: bytes) -> None:
        if line.strip():
            fields = parse_object(line)
            self.outcomes[name_outcome(fields["result"])] += 1
            self.earlier.add(fields["id"])


def is_torn(line: bytes) -> bool:
    """Whether it is the start of a line that we were writing. A power cut can add NULs."""
    start = line.rstrip(b"\0").replace(b" ", b"")[: len(LINE_START)]
    if line.endswith(b"\n") or not LINE_START.startswith(start):
        return False
    try:
        parse_object(line)
    except ValueError:
        return True
    return False


def name_outcome(result: Mapping[str, Any]) -> str:
    if result["outcome"] == "exited":
        return "failed" if result["exit_status"] else "ok"
    return str(result["limit"] or result["outcome"])
