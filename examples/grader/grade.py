"""Grades a submission: python3 grade.py PROBLEM SUBMISSION COMMAND [ARG]...

PROBLEM is a folder of NAME.in and NAME.out files. COMMAND runs once for each pair,
in a fresh copy of the folder SUBMISSION. It exits 0 if every case is accepted.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FLAGS = [
    "--json",
    # CPU time is the fair measure on a busy host. The wall clock catches sleepers.
    "--cpu=1s",
    "--wall=10s",
    "--memory=128M",
    "--processes=8",
    "--output=1M",
    "--file-size=1M",
    # The submission can read neither the answers nor anyone else's work.
    "--confine=all",
    "--no-network",
    # The policy catches mistakes, and a grader has verdicts for those.
    "--policy=off",
]

LIMIT_VERDICTS = {
    "cpu_time": "time limit exceeded",
    "wall_time": "time limit exceeded",
    "memory": "memory limit exceeded",
    "processes": "process limit exceeded",
    "output": "output limit exceeded",
    "file_size": "output limit exceeded",
}


def run(submission: Path, command: list[str], case: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        # Following a link would hand the submission whatever it points to.
        shutil.copytree(submission, folder, symlinks=True, dirs_exist_ok=True)
        place = [f"--cwd={folder}", f"--stdin={case.resolve()}"]
        finished = subprocess.run(
            ["supervisor", *FLAGS, *place, "--", *command],
            capture_output=True,
            check=False,
        )
    result: dict[str, Any] = json.loads(finished.stdout)
    return result


def judge(result: dict[str, Any], expected: str) -> str:
    match result["outcome"]:
        case "exited" if result["exit_code"] == 0:
            same = result["stdout"].split() == expected.split()
            return "accepted" if same else "wrong answer"
        case "exited":
            return f"runtime error (exit {result['exit_code']})"
        case "signaled":
            return f"runtime error ({result['signal']})"
        case "limit":
            return LIMIT_VERDICTS[result["limit"]]
        case _:
            sys.exit(f"cannot grade: {result['message']}")


def main(problem: Path, submission: Path, command: list[str]) -> int:
    verdicts = set()
    for case in sorted(problem.glob("*.in")):
        result = run(submission, command, case)
        verdict = judge(result, case.with_suffix(".out").read_text())
        verdicts.add(verdict)
        print(f"{case.stem}\t{verdict}\t{result['usage']['cpu_seconds']:.3f} s")
    return 0 if verdicts == {"accepted"} else 1


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
