"""The `curfew` command, which becomes the supervisor that was installed beside it.

A wheel can hold no link. This is outside `curfew_jobs`, so that it need not import the client.
"""

import os
import signal
import sys


def main() -> None:
    folder = os.path.dirname(os.path.realpath(sys.argv[0]))
    supervisor = os.path.join(folder, "supervisor")
    # Python ignores these at its start, and the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(supervisor, [supervisor, *sys.argv[1:]], callers_environment())
    except OSError as error:
        print(f"curfew: cannot run {supervisor}: {error.strerror}", file=sys.stderr)
        sys.exit(125)


def callers_environment() -> dict[bytes, bytes]:
    """In the C locale, Python adds LC_CTYPE to its own."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    return {name: value for name, equals, value in entries if name and equals}
