"""One step of a join tree on plain arrays: multiply two tables, and sum some variables out.

An array has an axis for each variable of its scope, and then one for the rows. That last axis has
length 1 in a table that is the same for every row.

Small steps are one ``einsum``. In a large one the variables are first merged into four groups, by
which tables have them, so that NumPy's inner loop is long. The step is then a stack of matrix
products: result[both, of y, of x] = sum over summed of y[both, of y, summed] x[both, summed, of x].
"""

import math
from collections.abc import Sequence
from string import ascii_letters

import numpy as np

from pgmkit.core.arrays import Floats, Scope

_ROWS = -1  # the rows, as one more variable

# An estimate of the multiplications that einsum does in the time that grouping takes Python.
_WORTH_GROUPING = 20_000
# With this many rows, einsum's inner loop is already long.
_MANY_ROWS = 32
# Terms that are formed at once in logarithms: enough to hide Python, and few enough for the cache.
_TERMS_AT_ONCE = 2**16


class Contraction:
    """From tables on the scopes ``x`` and ``y`` to their product, summed down to the scope ``z``.

    The result does not depend on a variable of ``z`` that neither table has.
    """

    def __init__(self, cards: Sequence[int], x: Scope, y: Scope, z: Scope) -> None:
        self.cards, self.x, self.y, self.z = cards, x, y, z
        letters = dict(zip(dict.fromkeys(x + y), ascii_letters, strict=False))
        self.kept = tuple([v for v in z if v in letters])
        self.summed = tuple([v for v in letters if v not in z])
        self.terms = self._size(list(letters))
        self.terms_per_entry = self._size(self.summed)
        of_x, of_y, of_z = ("".join([letters[v] for v in scope]) for scope in (x, y, self.kept))
        self._subscripts = f"{of_x}Z,{of_y}Z->{of_z}"

    def sum_product(self, x: Floats, y: Floats, *, over_rows: bool = False) -> Floats:
        """With ``over_rows`` the rows are summed out too."""
        rows = max(x.shape[-1], y.shape[-1])
        is_elementwise = not over_rows and (x.shape[-1] == y.shape[-1] or self.terms_per_entry == 1)
        if self.terms * rows < _WORTH_GROUPING or (rows >= _MANY_ROWS and is_elementwise):
            if over_rows:
                return self._spread(np.einsum(self._subscripts, x, y)[..., None])
            return self._spread(np.einsum(self._subscripts + "Z", x, y))
        return self._in_groups(x, y, np.add, over_rows)

    def log_sum_product(self, x: Floats, y: Floats, *, over_rows: bool = False) -> Floats:
        """The same for tables of logarithms."""
        return self._in_groups(x, y, np.logaddexp, over_rows)

    def log_max_product(self, x: Floats, y: Floats) -> Floats:
        """For tables of logarithms, the largest term in place of the sum."""
        return self._in_groups(x, y, np.maximum, False)

    def _in_groups(self, x: Floats, y: Floats, plus: np.ufunc, over_rows: bool) -> Floats:
        sizes = {v: self.cards[v] for v in self.x + self.y} | {_ROWS: max(x.shape[-1], y.shape[-1])}
        kept = self.kept if over_rows else (*self.kept, _ROWS)
        in_x, in_y = _variables(self.x, x), _variables(self.y, y)
        x, in_x = _sum_private(x, in_x, {*in_y, *kept}, plus)
        y, in_y = _sum_private(y, in_y, {*in_x, *kept}, plus)
        if x.size < y.size:
            x, y, in_x, in_y = y, x, in_y, in_x
        summed = [v for v in in_x if v not in kept]
        both = [v for v in kept if v in in_x and v in in_y]
        of_x, of_y = [v for v in in_x if v not in in_y], [v for v in in_y if v not in in_x]

        def size(group: list[int]) -> int:
            return math.prod([sizes[v] for v in group])

        def grouped(table: Floats, scope: list[int], groups: list[list[int]]) -> Floats:
            groups = [[v for v in group if v in scope] for group in groups]
            order = [scope.index(v) for group in groups for v in group]
            return table.transpose(order).reshape([size(group) for group in groups])

        # Each matrix of the stack costs NumPy about as much as a few dozen multiplications.
        if plus is np.add and size(summed) > 1 and size(of_y) * size(summed) * size(of_x) >= 64:
            groups = [both, of_y, of_x]
            result = grouped(y, in_y, [both, of_y, summed]) @ grouped(x, in_x, [both, summed, of_x])
        else:
            groups = sorted([both, of_y, of_x], key=size)
            x, y = grouped(x, in_x, [summed, *groups]), grouped(y, in_y, [summed, *groups])
            result = np.einsum("s...,s...->...", x, y) if plus is np.add else _in_logs(x, y, plus)
        axes = [v for group in groups for v in group]
        result = result.reshape([sizes[v] for v in axes])
        result = result.transpose([axes.index(v) for v in kept if v in axes])
        return self._spread(result if _ROWS in axes else result[..., None])

    def _spread(self, result: Floats) -> Floats:
        if len(self.kept) == len(self.z):
            return result
        absent = tuple(axis for axis, v in enumerate(self.z) if v not in self.kept)
        shape = [*(self.cards[v] for v in self.z), result.shape[-1]]
        return np.broadcast_to(np.expand_dims(result, absent), shape)

    def _size(self, scope: Sequence[int]) -> int:
        return math.prod([self.cards[v] for v in scope])


def _variables(scope: Scope, table: Floats) -> list[int]:
    return [*scope, _ROWS] if table.shape[-1] > 1 else list(scope)


def _sum_private(
    table: Floats, scope: list[int], needed: set[int], plus: np.ufunc
) -> tuple[Floats, list[int]]:
    """Sum out what this table alone has, and drop an axis of rows that has length 1."""
    table = table if _ROWS in scope else table[..., 0]
    private = tuple(axis for axis, v in enumerate(scope) if v not in needed)
    if private:
        table = np.asarray(plus.reduce(table, axis=private))
    return table, [v for v in scope if v in needed]


def _in_logs(x: Floats, y: Floats, plus: np.ufunc) -> Floats:
    """Combine x + y along the first axis, never holding many more terms than the result has."""
    result = x[0] + y[0]
    block = max(1, _TERMS_AT_ONCE // result.size)
    for first in range(1, len(x), block):
        terms = x[first : first + block] + y[first : first + block]
        plus(result, plus.reduce(terms) if block > 1 else terms[0], out=result)
    return result
