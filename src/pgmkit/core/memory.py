"""The memory limit, and its check before the work that it guards."""

import math
from numbers import Real
from pathlib import Path
from typing import Any

import psutil

from pgmkit.errors import InvalidDataError, TooLargeError

# A container sees all of its host's memory but may use only its control group's share.
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_limit(max_memory: Any) -> float:
    """The caller's limit in bytes, or else half of the machine's memory."""
    if max_memory is None:
        total = psutil.virtual_memory().total
        share = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
        return (min(total, int(share)) if share.isdigit() else total) // 2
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
