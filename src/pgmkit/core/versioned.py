"""Pickles that say which version of their format they hold."""

from dataclasses import fields
from typing import Any

from pgmkit.errors import FormatError

# Version 1 is that of pgmkit 0.1, whose pickles do not state it. Versions 2 and 3 are 0.2 and 0.3.
VERSION = 3


class Versioned:
    """The base of result dataclasses. A class whose fields have changed overrides ``_upgrade``."""

    def __getstate__(self) -> dict[str, Any]:
        names = [field.name for field in fields(self)]  # type: ignore[arg-type]
        return {"version": VERSION} | {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("version", 1)
        check_version(version, type(self))
        vars(self).update(self._upgrade(state, version))

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        """Today's fields, from those that a pickle of that version holds."""
        return state


def check_version(version: int, kind: type) -> None:
    if version > VERSION:
        raise FormatError(
            f"This {kind.__name__} was pickled in format {version}, and this pgmkit reads up to "
            f"format {VERSION}. Upgrade pgmkit."
        )
