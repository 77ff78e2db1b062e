"""Building many small containers at once."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Hold off Python's cycle collector, which would rescan the growing heap again and again.

    On a large graph those scans can take longer than the work, and find nothing to free. The
    collector belongs to the whole process, so use this only where it is measured to gain.
    """
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
