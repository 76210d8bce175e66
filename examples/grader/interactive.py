"""Grades a dialogue: python3 interactive.py PROBLEM SUBMISSION COMMAND [ARG]...

PROBLEM is a folder of NAME.in files and a program named `interactor`, which COMMAND talks
to once for each. It exits 0 if every case is accepted.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from curfew_jobs import SUPERVISOR, Result
from grade import LIMITS, failure


def run_on_pipes(arguments: list[str], reader: int, writer: int) -> Result:
    """Runs one side of a dialogue, and then closes its ends of the pipes.

    A dying process closes its fds before anyone learns of its death. Our copies keep
    the other side from noticing until this side's `ended_at` has been taken.
    """
    with (
        open(reader) as stdin,
        open(writer, "w") as stdout,
        tempfile.TemporaryFile() as file,
    ):
        fd = file.fileno()
        subprocess.run(
            [SUPERVISOR, "--profile=untrusted", "-qi", f"--result-fd={fd}", *arguments],
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            pass_fds=[fd],
            check=False,
        )
        file.seek(0)
        return Result.from_json(json.load(file))


def judge(submission: Result, interactor: Result) -> str:
    """Whichever side ends first may bring the other down, so its ending counts first."""
    fault, objection = failure(submission), failure(interactor)
    submission_first = (submission.usage.ended_at or 0) < (
        interactor.usage.ended_at or 0
    )
    if fault and (submission_first or not objection):
        return fault
    if not objection:
        return "accepted"
    rejected = interactor.outcome == "exited" and interactor.exit_code == 1
    hung_up_on = submission_first and interactor.signal == "SIGPIPE"
    return "wrong answer" if rejected or hung_up_on else f"interactor's {objection}"


def main(problem: Path, files: Path, command: list[str]) -> int:
    limits = [f"--{name}={value}" for name, value in LIMITS.items()]
    submission = [*limits, f"--copy-in={files}/.", "--", *command]
    verdicts = set()
    for case in sorted(problem.glob("*.in")):
        # When each side waits for the other, the submission's clock must run out first.
        interactor = ["--wall=60", f"--cwd={problem}", "--", "./interactor", case.name]
        (read_question, ask), (read_answer, answer) = os.pipe(), os.pipe()
        with ThreadPoolExecutor() as pool:
            ours = pool.submit(run_on_pipes, interactor, read_question, answer)
            verdict = judge(run_on_pipes(submission, read_answer, ask), ours.result())
        verdicts.add(verdict)
        print(f"{case.stem}\t{verdict}")
    return 0 if verdicts == {"accepted"} else 1


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
