"""For each line `WAY CASES` on stdin, runs that many cases and prints a figure.

The ways `bare`, `1` and `2` (jobs) give the seconds for each case. `memory` gives this
process's peak resident bytes.
Usage: time_batch.py SITE, where curfew_jobs is installed.
"""

import importlib
import resource
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, sys.argv[1])
curfew_jobs = importlib.import_module("curfew_jobs")

# As large as a HumanEval problem with its tests, and with the import that most have.
PROGRAM = (
    """from typing import List


def rolling_max(numbers: List[int]) -> List[int]:
    result = []
    for number in numbers:
        result.append(max([number, *result[-1:]]))
    return result


"""
    + "assert rolling_max([1, 2, 3, 2, 3, 4, 2]) == [1, 2, 3, 3, 3, 4, 4]\n" * 12
)
COMMAND = [sys.executable, "main.py"]


def run_bare(count: int) -> None:
    for _ in range(count):
        Path("main.py").write_text(PROGRAM)
        subprocess.run(
            COMMAND, capture_output=True, check=True, env={"LANG": "C.UTF-8"}
        )


def run_cases(count: int, jobs: int, command: list[str]) -> None:
    files = {"main.py": PROGRAM}
    cases = (curfew_jobs.Case(id=n, command=command, files=files) for n in range(count))
    for number, done in enumerate(curfew_jobs.run_many(cases, jobs=jobs), 1):
        if not done.result.ok:
            sys.exit(f"a case failed: {done}")
        if number % 1000 == 0:
            print("going on", flush=True)


for line in sys.stdin:
    way, count = line.split()[0], int(line.split()[1])
    start = time.perf_counter()
    if way == "memory":
        run_cases(count, 2, ["true"])
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10, flush=True)
        continue
    run_bare(count) if way == "bare" else run_cases(count, int(way), COMMAND)
    print((time.perf_counter() - start) / count, flush=True)
