"""curfew-mcp: a shell for a model, served over stdio with the Model Context Protocol."""

import asyncio
import signal
import sys
from importlib.util import find_spec

from .config import read_config


def main() -> None:
    try:
        config = read_config(sys.argv[1:])
    except (OSError, TypeError, ValueError) as error:
        print(f"curfew-mcp: {error}", file=sys.stderr)
        sys.exit(125)
    if not (find_spec("mcp") and find_spec("pyghostty")):
        sys.exit("curfew-mcp: a library is missing: install curfew-jobs[mcp]")
    from .server import serve

    # As with SIGTERM, the supervisors then end the jobs. Python would wait for stdin first.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve(config))
