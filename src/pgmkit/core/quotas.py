"""How much memory and how many processors this process may use.

The machine's totals mislead wherever a job is confined: by ``ulimit``, by a Linux control group
(which is how Docker, Kubernetes and Slurm do it), or by the Dask worker that runs it. Every one of
these limits holds at once, so the least of them is the answer.
"""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_memory() -> int:
    """In bytes."""
    limits = [_memory_of_the_machine()]
    if sys.platform == "linux":
        import resource

        # ulimit -v and -d count addresses, of which the loaded libraries already hold a gigabyte.
        for kind, counted in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                limits.append(max(0, limit - getattr(psutil.Process().memory_info(), counted)))
    if (worker := _dask_worker()) and worker.memory_manager.memory_limit:
        limits.append(worker.memory_manager.memory_limit)
    return min(limits)


def usable_processors() -> int:
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    limits += _processor_quotas()
    if worker := _dask_worker():
        limits.append(worker.state.nthreads)
    return min(limits)


# Reading the groups' files takes longer than a small query, so it is done once.
@cache
def _memory_of_the_machine() -> int:
    """Or the share of it that the control groups allow."""
    limits = [psutil.virtual_memory().total]
    for group in _control_groups("memory"):
        limits += _numbers_in(group, "memory.max", "memory.limit_in_bytes")
    return min(limits)


@cache
def _processor_quotas() -> list[int]:
    """A group may compute for so many microseconds in each period of so many."""
    files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
    shares = [_numbers_in(group, *files) for group in _control_groups("cpu")]
    return [math.ceil(share[0] / share[1]) for share in shares if len(share) == 2]


def _control_groups(controller: str) -> list[Path]:
    """The folders of this process's group and of those above it, whose limits bind it too.

    Each line of the memberships is "number:controllers:path". Version 2 of control groups names no
    controller and has one tree; version 1 has a tree for each list of controllers.
    """
    folders = []
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(path.lstrip("/"))
                folders += [_GROUPS / controllers / level for level in (group, *group.parents)]
    return folders


def _numbers_in(folder: Path, *names: str) -> list[int]:
    """Those of the files that exist. "max" and -1 stand for no limit, and are left out."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (folder / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]


def _dask_worker() -> Any:
    """The one that is running this code, or None."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_worker()
    return None
