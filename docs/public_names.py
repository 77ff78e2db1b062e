"""Tells mkdocstrings which names are public. MkDocs loads this; it is no part of the package."""

import griffe


class PublicNames(griffe.Extension):
    """``__all__`` is made at run time, so export what only ``__init__.pyi`` imports."""

    def on_package(self, *, pkg: griffe.Module, **_: object) -> None:
        pkg.exports = [name for name, member in pkg.members.items() if not member.runtime]
