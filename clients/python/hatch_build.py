"""Adds the static pair to a wheel, and the pair's sources to a source distribution.

The pair is built, unless CURFEW_DIST names a folder that holds one.
CURFEW_NOTICES may name a folder with the terms of what that pair links.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PAIR = ("supervisor", "launcher")
# Where a source distribution keeps the cargo workspace.
WORKSPACE = "workspace"
NOT_FOR_THE_PAIR = {"clients", "dist", "examples", "fuzz", "target"}
# The values of an ELF header's e_machine field, which lies at byte 18.
ARCHITECTURES = {62: "x86_64", 183: "aarch64"}
# The pair is static, so it suits the oldest C libraries that installers know.
PLATFORMS = ("manylinux2014", "manylinux_2_17", "musllinux_1_1")


# Its type parameters differ between the releases of hatchling.
class PairHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        workspace = here / WORKSPACE if (here / WORKSPACE).is_dir() else here.parents[1]
        self._scratch = TemporaryDirectory()
        if self.target_name == "sdist":
            add_sources(workspace, build_data)
            return
        is_editable = version == "editable"
        pair = here / "curfew_jobs/bin" if is_editable else Path(self._scratch.name)
        subprocess.run([workspace / "scripts/place-pair", pair], check=True)
        add_pair(pair, build_data)

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        self._scratch.cleanup()


def add_sources(workspace: Path, build_data: dict[str, Any]) -> None:
    for path in sorted(workspace.glob("[!.]*")):
        if path.name not in NOT_FOR_THE_PAIR:
            build_data["force_include"][str(path)] = f"{WORKSPACE}/{path.name}"


def add_pair(pair: Path, build_data: dict[str, Any]) -> None:
    machine = int.from_bytes((pair / "supervisor").read_bytes()[18:20], "little")
    platforms = (f"{platform}_{ARCHITECTURES[machine]}" for platform in PLATFORMS)
    build_data["tag"] = f"py3-none-{'.'.join(platforms)}"
    build_data["pure_python"] = False
    build_data["shared_scripts"] |= {str(pair / name): name for name in PAIR}
    if notices := os.environ.get("CURFEW_NOTICES"):
        build_data["force_include"][notices] = "curfew_jobs/licenses"
