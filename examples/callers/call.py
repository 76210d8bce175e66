"""Runs its arguments as a job: python3 call.py COMMAND [ARG]..."""

import json
import subprocess
import sys

flags = ["--json", "--wall", "30s", "--output", "64k"]
# A failed job is a result too, so the exit status is not checked.
finished = subprocess.run(
    ["supervisor", *flags, "--", *sys.argv[1:]], capture_output=True, check=False
)
result = json.loads(finished.stdout)

print(result["stdout"], end="")
print(result["stderr"], end="", file=sys.stderr)
if result["outcome"] != "exited":
    print(f"{result['outcome']}: {result['message']}", file=sys.stderr)
sys.exit(result["exit_status"])
