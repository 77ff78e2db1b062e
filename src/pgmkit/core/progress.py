"""A progress bar that shows only where someone is watching, and only once the work proves long."""

import importlib.util
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_PATIENCE_SECONDS = 2


@contextmanager
def progress_bar(
    description: str, total: int | None, patience: float | None = None
) -> Iterator[Callable[..., None]]:
    """Give a function to call after each of ``total`` steps, or with how many were made.

    The bar appears at the first such call after ``patience`` seconds, by default two.
    """
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    # In a notebook rich draws with ipywidgets, and warns if that is missing.
    if not (importlib.util.find_spec("ipywidgets") if console.is_jupyter else console.is_terminal):
        yield lambda steps=1: None
        return
    bar = Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    task = bar.add_task(description, total=total)
    due = time.monotonic() + (_PATIENCE_SECONDS if patience is None else patience)
    with ExitStack() as shown:

        def advance(steps: int = 1) -> None:
            bar.advance(task, steps)
            if not bar.live.is_started and time.monotonic() >= due:
                shown.enter_context(bar)

        yield advance
