"""For each name on stdin, runs `true` in that way and prints the seconds that it took.

Usage: time_calls.py SITE, where curfew_jobs and ksadk are installed.
"""

import importlib
import os
import subprocess
import sys
import time
import types
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, sys.argv[1])
curfew_jobs = importlib.import_module("curfew_jobs")

# A stand-in for the package skips its __init__, whose dependencies are not installed.
sandbox = sys.modules["ksadk.sandbox"] = types.ModuleType("ksadk.sandbox")
sandbox.__path__ = [f"{sys.argv[1]}/ksadk/sandbox"]
ksadk = importlib.import_module("ksadk.sandbox.local_controls")

settings = ksadk.LocalControlSettings()
ksadk_options = {
    "cwd": Path.cwd(),
    "env": ksadk.build_script_environment(dict(os.environ), settings=settings),
    "timeout": 900,
    "settings": settings,
    "start_new_session": True,
}

shell = curfew_jobs.Session(profile="agent")
shell.run("mkdir -p src; cd src; export MODE=dev")

CALLS: dict[str, Callable[[], int]] = {
    "subprocess.run": lambda: subprocess.run(["true"], check=False).returncode,
    "curfew_jobs.run": lambda: curfew_jobs.run(["true"]).exit_code,
    "run under agent": lambda: curfew_jobs.run("true", profile="agent").exit_code,
    "Session.run under agent": lambda: shell.run("true").exit_code,
    "run_bounded_process": lambda: (
        ksadk.run_bounded_process(["true"], **ksadk_options).exit_code
    ),
}

for line in sys.stdin:
    call = CALLS[line.strip()]
    start = time.perf_counter()
    code = call()
    seconds = time.perf_counter() - start
    if code != 0:
        sys.exit(f"{line.strip()} gave the exit code {code}")
    print(seconds, flush=True)
