"""Puts the tools together, and serves them."""

from collections.abc import Callable
from importlib.metadata import version
from inspect import getdoc

from mcp.types import ToolAnnotations

from .access import access_tool
from .config import Config
from .instructions import instructions
from .strict_server import StrictServer
from .tools import Tools


async def serve(config: Config) -> None:
    session, tools = config.session, Tools(config)
    server = StrictServer(
        "curfew",
        title="Curfew shell",
        instructions=instructions(session.plan, config.may_ask),
        version=version("curfew-jobs"),
        log_level="WARNING",
    )
    network = session.plan["network"]
    is_open = network["reach"] != "none" or bool(network["hosts"]) or config.may_ask
    runs = ToolAnnotations(
        read_only_hint=False, destructive_hint=True, open_world_hint=is_open
    )
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    stops = ToolAnnotations(
        read_only_hint=False,
        destructive_hint=True,
        idempotent_hint=True,
        open_world_hint=False,
    )
    asks = ToolAnnotations(
        read_only_hint=False, destructive_hint=False, open_world_hint=False
    )
    table: list[tuple[Callable[..., object], str, ToolAnnotations]] = [
        (tools.run, "Run a command", runs),
        (tools.start, "Start a background job", runs),
        (tools.read, "Read a job's output", reads),
        (tools.write, "Send a job input", runs),
        (tools.stop, "Stop a job", stops),
        (access_tool(session, config.may_ask), "Ask for more access", asks),
    ]
    for tool, title, hints in table:
        server.add_tool(tool, title=title, description=getdoc(tool), annotations=hints)
    async with session:
        await server.run_stdio_async()
