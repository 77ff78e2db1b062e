"""Data in pieces that stay where they are: a frame here, or a Dask frame on its workers.

Counts and expected counts are sums over rows, so each piece can be reduced where it lies, and only
the small results need to travel. The code that fits is then the same for one frame and for many.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from typing import Any

from pgmkit.adapters.frames import Frame, is_dask, unwrapped
from pgmkit.errors import InvalidDataError


class Partitions:
    def __init__(self, pieces: list[Any]) -> None:
        self.pieces = pieces

    def transformed(self, function: Callable[[Any], Any]) -> Partitions:
        """The function's results, each kept where its piece is."""
        return Partitions(list(self.collect(function)))

    def collect(self, function: Callable[[Any], Any]) -> Iterable[Any]:
        """The function's results, here and in order, to be read once."""
        return map(function, self.pieces)


class _Blocks(Partitions):
    """Each piece is made from its span of rows when it is needed, so that one is held at a time."""

    def __init__(self, spans: list[slice], make: Callable[[slice], Any]) -> None:
        self.pieces, self.make = spans, make

    def transformed(self, function: Callable[[Any], Any]) -> Partitions:
        return _Blocks(self.pieces, lambda span: function(self.make(span)))

    def collect(self, function: Callable[[Any], Any]) -> Iterable[Any]:
        return (function(self.make(span)) for span in self.pieces)


class _DaskPartitions(Partitions):
    def transformed(self, function: Callable[[Any], Any]) -> Partitions:
        import dask

        tasks = self._delayed(partial(_within_own_limits, function))
        return _DaskPartitions(list(dask.persist(*tasks)))

    def collect(self, function: Callable[[Any], Any]) -> list[Any]:
        import dask

        return list(dask.compute(*self._delayed(function)))

    def _delayed(self, function: Callable[[Any], Any]) -> list[Any]:
        import dask

        task = dask.delayed(function, traverse=False)
        return [task(piece) for piece in self.pieces]


def _within_own_limits(function: Callable[[Any], Any], piece: Any) -> Any:
    """Copying works out any default limit again, and only in a task is the worker's own known."""
    return deepcopy(function)(piece)


def partitions_of(frame: Any, weights: Any, block_rows: int | None) -> Partitions:
    """Of Frames. Rows that are only passed through may be cut into blocks of ``block_rows``."""
    frame = unwrapped(frame)
    has_array = hasattr(weights, "__len__") and not isinstance(weights, str | tuple)
    if is_dask(frame):
        if has_array:
            raise InvalidDataError(
                "For a Dask frame, weights must be the name of one of its columns."
            )
        import dask

        return _DaskPartitions([dask.delayed(Frame)(piece) for piece in frame.to_delayed()])
    whole = frame if isinstance(frame, Frame) else Frame(frame)
    if block_rows is None or has_array or len(whole) <= block_rows:
        return Partitions([whole])
    firsts = range(0, len(whole), block_rows)
    return _Blocks([slice(first, first + block_rows) for first in firsts], whole.block)
