"""Where the installer has put the supervisor and the launcher."""

import os

from ._arguments import NoResult


def find_supervisor() -> str:
    package = os.path.dirname(os.path.abspath(__file__))
    site = os.path.dirname(package)
    # An editable install, and `pip install --target`.
    prefixes = [package, site]
    if os.path.basename(site) in ("site-packages", "dist-packages"):
        # PREFIX/lib/python3.N/site-packages
        prefixes.append(os.path.normpath(f"{site}/../../.."))
    paths = [os.path.join(prefix, "bin/supervisor") for prefix in prefixes]
    return next(filter(os.path.isfile, paths), paths[-1])


SUPERVISOR = find_supervisor()
"""The path of this package's supervisor. The launcher lies beside it."""


class PairCheck:
    """Notices a job that has replaced the pair, as it can if that is installed in its root."""

    def __init__(self) -> None:
        paths = [SUPERVISOR, os.path.join(os.path.dirname(SUPERVISOR), "launcher")]
        self._known = {path: (stamp(path), digest(path)) for path in paths}

    def require_unchanged(self) -> None:
        for path, (known_stamp, known_digest) in self._known.items():
            # A new hard link, as uv makes, changes the stamp too.
            if (now := stamp(path)) != known_stamp and digest(path) != known_digest:
                raise NoResult(
                    f"{path!r} has changed since the session began: reinstall it, and open a new session"
                )
            self._known[path] = now, known_digest


def stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def digest(path: str) -> bytes | None:
    import hashlib

    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(64 << 20)).digest()
