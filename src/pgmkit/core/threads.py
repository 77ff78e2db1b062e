"""Long compiled work on threads, so that the calling thread can still answer Ctrl-C."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from pgmkit.core.arrays import Bools

T = TypeVar("T")


def run_tasks(
    tasks: Iterable[Callable[[], T]], threads: int, stop: Bools, collect: Callable[[T], object]
) -> None:
    """Run the tasks, and collect their results in order.

    ``stop`` holds one flag, which the tasks must poll. It is set if the caller is interrupted.
    """
    with ThreadPoolExecutor(threads, "pgmkit") as pool:
        try:
            pending = [pool.submit(task) for task in tasks][::-1]
            while pending:
                # On Windows a wait with no timeout cannot be interrupted.
                if wait(pending[-1:], timeout=0.1).done:
                    collect(pending.pop().result())
        except BaseException:
            stop[0] = True
            pool.shutdown(cancel_futures=True)
            raise
