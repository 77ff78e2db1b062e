"""Calls into ArviZ and PyMC, which warn and log as they are imported and as they work."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# A logger's filters do not see its children's records, so each one that speaks is named.
_LOGGERS = (
    "arviz",
    "arviz.preview",
    "arviz_base",
    "arviz_plots",
    "arviz_stats.base.stats_utils",
    "pymc",
    "pymc.sampling.forward",
    "pymc.sampling.mcmc",
    "pytensor.configdefaults",
    "pytensor.configparser",
    "pytensor.link.c.cmodule",
    "pytensor.tensor.blas",
)
# Warning filters and PyTensor's compiler belong to the whole process. Threads that saved and
# restored them out of turn would leave the user's own warnings switched off.
_TURN = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """Run a block with no warnings, and with only errors in what those libraries log from it."""
    thread = threading.get_ident()

    def is_wanted(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR or threading.get_ident() != thread

    loggers = list(map(logging.getLogger, _LOGGERS))
    with _TURN, warnings.catch_warnings(action="ignore"):
        for logger in loggers:
            logger.addFilter(is_wanted)
        try:
            yield
        finally:
            for logger in loggers:
                logger.removeFilter(is_wanted)
