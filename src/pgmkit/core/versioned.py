"""Pickles that say which version of their format they hold."""

from importlib import import_module
from typing import Any

from pgmkit.core.cached import WithoutCaches
from pgmkit.errors import FormatError

# Version 1 is that of pgmkit 0.1, whose pickles do not state it. Version n is that of 0.n.
VERSION = 4


class Versioned(WithoutCaches):
    """The base of result dataclasses. A class whose fields have changed overrides ``_upgrade``."""

    def __getstate__(self) -> dict[str, Any]:
        return {"version": VERSION} | super().__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("version", 1)
        check_version(version, type(self))
        vars(self).update(self._upgrade(state, version))

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        """Today's fields, from those that a pickle of that version holds."""
        return state


def migrations() -> Any:
    """They lie above every result, and are loaded only for an old pickle."""
    return import_module("pgmkit.migrations.results")


def check_version(version: int, kind: type) -> None:
    if version > VERSION:
        raise FormatError(
            f"This {kind.__name__} was pickled in format {version}, and this pgmkit reads up to "
            f"format {VERSION}. Upgrade pgmkit."
        )
