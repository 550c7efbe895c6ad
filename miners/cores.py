"""How many cores this process may keep busy."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """A container sees all of its host's cores, and is throttled if it uses more than its quota."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([visible, *map(ceil, _quotas(root))])


def _quotas(root: Path) -> Iterator[float]:
    """In cores, of the process's control group and of those above it, in either version of the interface."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, name in (line.split(":", 2) for line in memberships):
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for group in (own := Path(name.lstrip("/")), *own.parents):
            folder = root / "sys/fs/cgroup" / controllers / group
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = map(int, " ".join((folder / file).read_text() for file in files).split())
                if quota > 0:
                    yield quota / period
