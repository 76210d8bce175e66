"""curfew-batch: runs the cases in one JSON Lines file, and writes their results to another."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from typing import IO, Any

from .._command_line import count, make_parser
from .case import Case
from .ids import Ids
from .lines import numbered_lines, parse_case
from .many import run_many
from .results_file import ResultsFile

PROGRAM = "curfew-batch"


class Batch:
    def __init__(self, source: IO[bytes], out: str) -> None:
        self.bad_lines = 0
        self._source, self._out = source, out
        self._is_terminal = sys.stderr.isatty()
        self._results: ResultsFile | None = None

    def run(self, options: dict[str, Any]) -> None:
        # Wrong options are refused here, before the file of results is made.
        finished = run_many(self._cases(), **options)
        self._results, shown = ResultsFile(self._out), time.monotonic()
        with contextlib.closing(self._results), contextlib.closing(finished):
            for done in finished:
                self._results.add(done)
                if time.monotonic() - shown > (0.2 if self._is_terminal else 10):
                    self.say(self.counts(), passing=True)
                    shown = time.monotonic()

    def has_errors(self) -> bool:
        return bool(self.bad_lines or self._results and self._results.outcomes["error"])

    def counts(self) -> str:
        outcomes = self._results.outcomes.most_common() if self._results else []
        parts = [f"{number} {name}" for name, number in outcomes]
        total = f"{sum(number for _, number in outcomes)} done"
        bad = f"; bad lines: {self.bad_lines}" if self.bad_lines else ""
        return (f"{total}: {', '.join(parts)}" if parts else total) + bad

    def say(self, text: str, *, passing: bool = False) -> None:
        """On a terminal, the next line replaces a `passing` one."""
        start = "\r\x1b[K" if self._is_terminal else ""
        end = "" if self._is_terminal and passing else "\n"
        print(f"{start}{PROGRAM}: {text}", end=end, file=sys.stderr, flush=True)

    def _cases(self) -> Iterator[Case]:
        assert self._results
        with contextlib.closing(Ids()) as ids:
            for number, line in numbered_lines(self._source):
                try:
                    case = parse_case(line)
                    if not ids.add(case.id):
                        raise ValueError(
                            f"its id {case.id!r} is on an earlier line too"
                        )
                except ValueError as error:
                    self.bad_lines += 1
                    self.say(f"line {number}: {error}")
                    continue
                if case.id not in self._results.earlier:
                    yield case


def read_arguments() -> dict[str, Any]:
    parser = make_parser(
        PROGRAM,
        "CASES --out RESULTS [OPTION]...",
        "Run each case in a new folder. Started again, it carries on where it was.",
        "untrusted",
        {"cwd", "copy_out"},
    )
    parser.add_argument("cases", metavar="CASES", help="a JSON Lines file; - is stdin")
    parser.add_argument(
        "--out", required=True, metavar="RESULTS", help="the JSON Lines file to add to"
    )
    parser.add_argument(
        "--jobs",
        type=count,
        metavar="N",
        help="how many cases run at once (as many as the cores and the memory hold)",
    )
    parser.add_argument("--pin", action="store_true", help="give each job its own core")
    return vars(parser.parse_args())


def main() -> None:
    options = read_arguments()
    cases, out = (os.path.expanduser(options.pop(name)) for name in ("cases", "out"))
    stopped_by = signal.SIGINT.value

    def stop(number: int, _: object) -> None:
        nonlocal stopped_by
        stopped_by = number
        raise KeyboardInterrupt

    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    try:
        with sys.stdin.buffer if cases == "-" else open(cases, "rb") as source:
            batch = Batch(source, out)
            try:
                batch.run(options)
            except KeyboardInterrupt:
                batch.say(f"{batch.counts()}; stopped: run the same command to go on")
                sys.exit(128 + stopped_by)
    except (OSError, ValueError) as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
        sys.exit(2)
    batch.say(batch.counts())
    sys.exit(1 if batch.has_errors() else 0)
