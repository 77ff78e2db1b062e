"""The errors that pgmkit raises, and its one warning category."""

import os
import sys
import warnings


class PgmkitError(Exception):
    """Base of every error that pgmkit raises on purpose."""


class InvalidModelError(PgmkitError, ValueError):
    """A graph, table or prior does not describe a distribution."""


class UnknownVariableError(PgmkitError, ValueError):
    """A name is not a variable of the model, data or draws."""


class UnknownStateError(PgmkitError, ValueError):
    """A value is not a state of its variable."""


class ImpossibleEvidenceError(PgmkitError, ValueError):
    """The evidence has probability zero, so nothing can be conditioned on it."""


class InvalidDataError(PgmkitError, ValueError):
    """Observations, draws or arguments cannot be used as given."""


class FormatError(PgmkitError, ValueError):
    """A file does not follow its format, or a format cannot hold a model."""


class TooLargeError(PgmkitError, ValueError):
    """The work would pass a limit. Raised before the memory is allocated."""


class PgmkitWarning(UserWarning):
    """The call went ahead, but its input or its result is probably not what was meant."""


def warn(message: str) -> None:
    """Issue a PgmkitWarning that points at the caller's own line."""
    package, frame, level = os.path.dirname(__file__) + os.sep, sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PgmkitWarning, stacklevel=level)
