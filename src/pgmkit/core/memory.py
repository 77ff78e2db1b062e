"""The limits on a computation, and their check before the work that they guard.

A limit that the caller gives is kept wherever the work goes. A default belongs to the process that
worked it out, so it is pickled as the call that works it out again: a Dask worker, or whoever loads
a stored result, then keeps to its own quotas and not to the sender's.
"""

import math
from numbers import Real
from typing import Any, NamedTuple

from pgmkit.core.arguments import is_number, whole_number
from pgmkit.core.quotas import usable_memory, usable_processors
from pgmkit.errors import InvalidDataError, TooLargeError

# More bytes than any machine has. It stands for infinity, so that sizes derived from it are finite.
_ALL_MEMORY = 2.0**62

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
    return Budget(memory_limit(max_memory), thread_limit(threads), max_work)


def memory_limit(max_memory: Any) -> float:
    """The caller's limit in bytes, or else half of what this process may use."""
    if max_memory is None:
        return _DefaultMemory(usable_memory() // 2)
    if not (isinstance(max_memory, Real) and float(max_memory) > 0):
        raise InvalidDataError(
            f"max_memory must be a positive number of bytes, not {max_memory!r}."
        )
    return min(float(max_memory), _ALL_MEMORY)


def thread_limit(threads: Any) -> int:
    """The caller's number of threads, or else one for each processor that this process may use."""
    if threads is None:
        return _DefaultThreads(usable_processors())
    return whole_number(threads, "threads", 1)


# Stored results name memory_limit and thread_limit, which must therefore stay in this module.
class _DefaultMemory(int):
    def __reduce__(self) -> tuple[Any, ...]:
        return memory_limit, (None,)


class _DefaultThreads(int):
    def __reduce__(self) -> tuple[Any, ...]:
        return thread_limit, (None,)


def check_memory(needed: float, limit: float, work: str, advice: str = "") -> None:
    """``work`` is the subject of the error's first sentence, and ``advice`` ends its second."""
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
