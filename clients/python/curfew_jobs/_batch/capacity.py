"""How many jobs this container has room for."""

import contextlib
import math
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from .._plan import limit_of, read_plan


def fitting_jobs(options: Mapping[str, object]) -> int:
    """One for each core, as far as the memory holds that many at their limit."""
    cores = min([len(os.sched_getaffinity(0)), *cpu_quotas()])
    each = limit_of(read_plan(options), "memory")
    in_all = limit_of(read_plan({**options, "memory": "100%"}), "memory")
    return max(1, math.floor(min(cores, in_all / each if in_all and each else cores)))


def cpu_quotas() -> Iterator[float]:
    """In cores, for our cgroup and those above it, in cgroup v2 and v1."""
    for membership in read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, cgroup = membership.split(":", 2)
        if not controllers:
            mount, names = "/sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, names = (
                "/sys/fs/cgroup/cpu",
                ["cpu.cfs_quota_us", "cpu.cfs_period_us"],
            )
        else:
            continue
        # In a container the mount's root is the container's own cgroup.
        for folder in (Path(cgroup), *Path(cgroup).parents):
            words = " ".join(read(Path(f"{mount}{folder}", n)) for n in names).split()
            if len(words) == 2 and words[0].isdigit():
                yield int(words[0]) / int(words[1])


def read(path: Path) -> str:
    with contextlib.suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""
