"""Tells the model what its commands may do, from the plan."""

from .._plan import Plan, limit_of

MAX_PATHS = 24
REACH = {"all": "any host", "loopback": "only this machine", "none": "no host"}


def instructions(plan: Plan, may_ask: bool) -> str:
    def listed(paths: list[str] | None) -> str:
        if paths is None:
            return "anywhere"
        more = f" and {len(paths) - MAX_PATHS} more" * (len(paths) > MAX_PATHS)
        return "in " + (", ".join(map(repr, paths[:MAX_PATHS])) + more or "no folder")

    def exceptions(paths: list[str]) -> str:
        return f", but not {listed(paths)}" if paths else ""

    roots, network = plan["roots"], plan["network"]
    write = plan["write"] and [*roots, *(p for p in plan["write"] if p not in roots)]
    hosts = ", ".join(network["hosts"])
    wall = limit_of(plan, "wall")
    lines = [
        f"Commands start in {plan['cwd']!r}, under limits that the operator has fixed.",
        f"They can write {listed(write)}{exceptions(plan['read_only'])}.",
        f"They can read {listed(plan['read'])}{exceptions(plan['hidden'])}.",
        f"They can reach {REACH[network['reach']]}"
        + (f", and by the proxy in HTTPS_PROXY: {hosts}." if hosts else "."),
        f"Each is ended after {wall:g} seconds." if wall else "",
        "An answer's hints and denials name what was refused, and a flag that allows it.",
        "Only the operator can pass a flag.",
        "`request_access` asks the person for a path, a host or a variable." * may_ask,
    ]
    return "\n".join(filter(None, lines))
