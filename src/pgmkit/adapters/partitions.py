"""Data in pieces that stay where they are: one frame here, or a Dask frame on its workers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.errors import InvalidDataError


class Partitions:
    def __init__(self, pieces: list[Any]) -> None:
        self.pieces = pieces

    def transformed(self, function: Callable[[Any], Any]) -> Partitions:
        """The function's results, each kept where its piece is."""
        return Partitions(self.collect(function))

    def collect(self, function: Callable[[Any], Any]) -> list[Any]:
        """The function's results, here and in order."""
        return list(map(function, self.pieces))


class _DaskPartitions(Partitions):
    def transformed(self, function: Callable[[Any], Any]) -> Partitions:
        import dask

        return _DaskPartitions(list(dask.persist(*self._delayed(function))))

    def collect(self, function: Callable[[Any], Any]) -> list[Any]:
        import dask

        return list(dask.compute(*self._delayed(function)))

    def _delayed(self, function: Callable[[Any], Any]) -> list[Any]:
        import dask

        task = dask.delayed(function, traverse=False)
        return [task(piece) for piece in self.pieces]


def is_dask(frame: Any) -> bool:
    return is_a(frame, "DataFrame") and type(frame).__module__.startswith("dask")


def partitions_of(frame: Any, weights: Any) -> Partitions:
    if not is_dask(frame):
        return Partitions([frame])
    if weights is not None and hasattr(weights, "__len__") and not isinstance(weights, str | tuple):
        raise InvalidDataError("For a Dask frame, weights must be the name of one of its columns.")
    return _DaskPartitions(frame.to_delayed())
