"""Grades a submission: python3 grade.py PROBLEM SUBMISSION COMMAND [ARG]...

PROBLEM is a folder with a NAME.out for each NAME.in. COMMAND runs once for each, in a
fresh copy of the folder SUBMISSION. It exits 0 if every case is accepted.
"""

import sys
from pathlib import Path

from curfew_jobs import Case, Options, Result, run_many

# CPU time is the fair measure on a busy host. The wall clock catches sleepers.
LIMITS = Options(cpu=1, wall=10, memory="128M", processes=8, disk="16M")

LIMIT_VERDICTS = {
    "cpu_time": "time limit exceeded",
    "wall_time": "time limit exceeded",
    "memory": "memory limit exceeded",
    "processes": "process limit exceeded",
}


def failure(result: Result) -> str | None:
    """The verdict on a job that did not exit 0."""
    match result.outcome:
        case "exited":
            return None if result.ok else f"runtime error (exit {result.exit_code})"
        case "signaled":
            return f"runtime error ({result.signal})"
        case "limit":
            return LIMIT_VERDICTS.get(str(result.limit), "output limit exceeded")
        case _:
            sys.exit(f"cannot grade: {result.message}")


def main(problem: Path, submission: Path, command: list[str]) -> int:
    cases = (
        Case(id=path.stem, command=command, input=path.read_bytes())
        for path in sorted(problem.glob("*.in"))
    )
    verdicts = set()
    for done in run_many(cases, **LIMITS | {"copy_in": f"{submission}/."}):
        answer = (problem / f"{done.id}.out").read_text()
        is_right = done.result.stdout.split() == answer.split()
        verdict = failure(done.result) or ("accepted" if is_right else "wrong answer")
        verdicts.add(verdict)
        print(f"{done.id}\t{verdict}\t{done.result.usage.cpu_seconds:.3f} s")
    if not verdicts:
        sys.exit(f"cannot grade: {problem} has no NAME.in file")
    return 0 if verdicts == {"accepted"} else 1


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
