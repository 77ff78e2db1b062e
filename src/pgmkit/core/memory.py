"""The limits on a computation, and their check before the work that they guard."""

import math
import os
import sys
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from pgmkit.core.arguments import is_number, whole_number
from pgmkit.errors import InvalidDataError, TooLargeError

# A container sees all of its host's memory but may use only its control group's share. The first
# file is that of cgroup v2, and the second that of v1.
_CONTAINER_LIMITS = [
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
]

MAX_WORK = 10**11  # multiplications: about a minute's worth


class Budget(NamedTuple):
    """What one computation may use."""

    memory: float  # bytes
    threads: int = 1
    work: float = 0  # multiplications, where they are traded for memory


def read_budget(max_memory: Any, threads: Any = None, max_work: Any = MAX_WORK) -> Budget:
    if not (is_number(max_work) and max_work > 0):
        raise InvalidDataError(
            f"max_work must be a positive number of multiplications, not {max_work!r}."
        )
    if threads is None:
        threads = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return Budget(memory_limit(max_memory), whole_number(threads, "threads", 1), max_work)


def memory_limit(max_memory: Any) -> float:
    """The caller's limit in bytes, or else half of the machine's memory."""
    if max_memory is None:
        shares = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.exists()]
        return min([psutil.virtual_memory().total, *map(int, filter(str.isdigit, shares))]) // 2
    if not (isinstance(max_memory, Real) and float(max_memory) > 0):
        raise InvalidDataError(
            f"max_memory must be a positive number of bytes, not {max_memory!r}."
        )
    return float(max_memory)


def check_memory(needed: float, limit: float, work: str, advice: str = "") -> None:
    if needed > limit:
        raise TooLargeError(
            f"{work} needs {format_bytes(needed)}, but the limit is {format_bytes(limit)}. "
            f"Raise max_memory{advice}."
        )


def format_bytes(count: float) -> str:
    if count >= 1024**7:
        return f"about 1e{math.log10(count):.0f} bytes"
    power = int(math.log2(max(count, 1)) // 10)
    if power == 0:
        return f"{count:.0f} bytes"
    return f"{count / 1024**power:.1f} {'KMGTPE'[power - 1]}iB"


def format_count(count: float) -> str:
    return f"{count:.1e}".replace("+", "") if count < 1e100 else f"about 1e{math.log10(count):.0f}"
