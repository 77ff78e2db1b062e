"""Rows taken apart: each is summed over only the variables that it leaves unobserved.

A row's observations cut the network into small unobserved *parts*, whose masses multiply. A factor
that is wholly observed is a part by itself, and just one entry. So a row with few gaps is cheap,
even in a network that is far too wide for one tree.

The parts are found by bucket elimination (Dechter, 1999), done on all the rows at once and on
addresses in place of numbers. It writes a list of products for the kernels. Rows that multiply the
tables at the same two addresses get the same result, which is listed only once; so what rows have
in common is computed once.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.kernels import (
    LOG_MAX,
    LOG_SUM,
    SUM,
    differentiate_all,
    multiply_all,
    send_counts,
)
from pgmkit.circuit.questions import Gradient, Question, Scores
from pgmkit.core.arrays import Bools, Codes, Floats, Ints, Scope, logarithm
from pgmkit.core.memory import check_memory

WORK, ADVICE = "Summing out what these rows leave unobserved", " or use a sparser structure"
# Three addresses, twice while they are joined; a value, a slope and a count; a row and an address.
_BYTES_PER_PRODUCT, _BYTES_PER_ADDRESS, _BYTES_PER_HOLDING = 24, 24, 24
_FEW_KEYS = 200  # that a dict numbers sooner than pandas can begin
_MOST_BYTES = 2**36  # so that every address fits in 32 bits


class _Holding(NamedTuple):
    """Some rows each hold a table on one scope: an entry is at the row's address plus an offset."""

    scope: Scope
    offsets: Ints  # in the shape of the scope
    rows: Ints
    addresses: Ints


class RowsInParts:
    """A ``RowLikelihood``. Raises TooLargeError as soon as its list would pass the memory.

    The addresses hold the entries, then the number 1, then the probes, and then the results. Each
    row has a probe of its own on each of the ``probed`` variables that it leaves unobserved.
    """

    def __init__(
        self, question: Question, codes: Codes, weights: Floats, order: Sequence[int], probed: Scope
    ) -> None:
        self.question, self.codes, self.weights = question, codes, weights
        elimination = _Elimination(question, order, len(codes))
        self.probes: dict[int, tuple[Ints, Ints]] = {}  # rows, and addresses (row, state)
        for variable in probed:
            rows = np.flatnonzero(codes[:, variable] < 0)
            probe = elimination.new_tables((variable,), rows, np.arange(len(rows)), len(rows))
            self.probes[variable] = rows, probe.addresses[:, None] + probe.offsets
            elimination.place(probe)
        self.first_result = elimination.end
        for holding in _sliced_factors(question, codes, probed):
            elimination.place(holding)
        for variable in order:
            elimination.eliminate(variable)
        self.products, self.end = np.concatenate(elimination.products), elimination.end
        self.work = len(self.products)
        self.part_rows, self.part_masses = map(np.concatenate, zip(*elimination.parts, strict=True))
        totals = np.bincount(self.part_masses, weights[self.part_rows])
        # The address of each distinct part's mass.
        self.roots = np.flatnonzero(np.bincount(self.part_masses))
        self.root_weights = totals[self.roots].astype(float)
        self.is_log = np.zeros(question.tables.size, bool)
        for factor in question.in_logs:
            self.is_log[question.tables.positions[factor]] = True

    def gradient(self, entries: Floats) -> Gradient:
        log_masses, slopes = self._propagate(entries, self.root_weights, slice(len(entries)))
        return Gradient(float((self.root_weights * log_masses).sum()), slopes)

    def scores(self, entries: Floats) -> Scores:
        # No other part shares a probe, so with weights of 1 its derivative is its belief.
        weights = np.ones(len(self.roots)) if self.question.reported else None
        of_roots, slopes = self._propagate(entries, weights, slice(self.first_result))
        by_address = np.zeros(self.end)
        by_address[self.roots] = of_roots
        log_masses = np.bincount(self.part_rows, by_address[self.part_masses], len(self.codes))
        beliefs = [np.empty((len(self.codes), 0))]
        for variable in self.question.reported:
            rows, addresses = self.probes[variable]
            beliefs.append(1.0 * (self.codes[:, [variable]] == np.arange(addresses.shape[1])))
            beliefs[-1][rows] = slopes[addresses]
        return Scores(log_masses.astype(float), np.hstack(beliefs))

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        counts, completed = self._send(entries, np.ones(len(self.roots)), rng), self.codes.copy()
        for variable, (rows, addresses) in self.probes.items():
            completed[rows, variable] = counts[addresses].argmax(axis=1)
        return completed

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        return self._send(entries, self.root_weights, rng)[: len(entries)].astype(float)

    def _upward(self, entries: Floats, arithmetic: int) -> tuple[Floats, int]:
        """The values, and the arithmetic that they needed."""
        if arithmetic == SUM and not self.question.in_logs:
            values = np.zeros(self.end)
            values[: len(entries)], values[len(entries) : self.first_result] = entries, 1
            if multiply_all(self.products, values, SUM):
                return values, SUM
        arithmetic = LOG_SUM if arithmetic == SUM else arithmetic
        values = np.full(self.end, -math.inf)
        values[: len(entries)], values[len(entries) : self.first_result] = entries, 0
        with np.errstate(divide="ignore"):
            np.log(entries, out=values[: len(entries)], where=~self.is_log)
        multiply_all(self.products, values, arithmetic)
        return values, arithmetic

    def _propagate(
        self, entries: Floats, weights: Floats | None, wanted: slice, arithmetic: int = SUM
    ) -> tuple[Floats, Floats]:
        """The distinct parts' log masses, and the derivatives of their weighted sum."""
        values, arithmetic = self._upward(entries, arithmetic)
        masses = values[self.roots]
        if weights is None:
            return logarithm(masses) if arithmetic == SUM else masses, values
        with np.errstate(over="ignore"):
            if arithmetic == SUM:
                slopes = np.zeros(self.end)
                slopes[self.roots] = weights / np.where(masses > 0, masses, 1)
                if differentiate_all(self.products, values, slopes, SUM):
                    return logarithm(masses), slopes[wanted].copy()
                return self._propagate(entries, weights, wanted, LOG_SUM)
            slopes = np.full(self.end, -math.inf)
            slopes[self.roots] = np.log(weights) - np.where(masses > -math.inf, masses, 0)
            differentiate_all(self.products, values, slopes, LOG_SUM)
            slopes[: len(entries)][self.is_log] += entries[self.is_log]
            return masses, np.exp(slopes[wanted])

    def _send(self, entries: Floats, weights: Floats, rng: np.random.Generator | None) -> Ints:
        values, arithmetic = self._upward(entries, LOG_MAX if rng is None else SUM)
        counts = np.zeros(self.end, np.int64)
        counts[self.roots] = weights * (
            values[self.roots] > (0 if arithmetic == SUM else -math.inf)
        )
        send_counts(self.products, values, counts, arithmetic, rng or np.random.default_rng(0))
        return counts


class _Elimination:
    """A variable's bucket has the tables of which it is the first to be eliminated."""

    def __init__(self, question: Question, order: Sequence[int], rows: int) -> None:
        self.cards, self.one, self.rows = question.tables.cards, question.tables.size, rows
        self.turn = {variable: turn for turn, variable in enumerate(order)}
        self.buckets: dict[int, list[_Holding]] = defaultdict(list)
        self.products = [np.empty((0, 3), np.uint32)]
        self.parts = [(np.empty(0, np.int32), np.empty(0, np.int64))]  # rows, and their masses
        self.end, self.bytes, self.limit = self.one + 1, 0, min(question.budget.memory, _MOST_BYTES)
        self._spend(_BYTES_PER_ADDRESS * self.end)

    def place(self, holding: _Holding) -> None:
        self._spend(_BYTES_PER_HOLDING * len(holding.rows))
        if not holding.scope:
            self.parts.append((holding.rows.astype(np.int32), holding.addresses))
        elif len(holding.rows):
            self.buckets[min(holding.scope, key=self.turn.__getitem__)].append(holding)

    def eliminate(self, variable: int) -> None:
        """Multiply each row's tables from the smallest up, and sum at the row's last product."""
        bucket = sorted(self.buckets.pop(variable, ()), key=lambda holding: holding.offsets.size)
        if not bucket:
            return
        waiting = np.bincount(np.concatenate([h.rows for h in bucket]), minlength=self.rows)
        self.bytes -= _BYTES_PER_HOLDING * int(waiting.sum())
        # The product so far, which starts as the number 1: each row's layout of it, and address.
        layouts: list[tuple[Scope, Ints]] = [((), np.zeros((), np.int64))]
        layout_of, address_of = np.zeros(self.rows, np.int64), np.full(self.rows, self.one)
        numbers: dict[Scope, int] = {}  # of the results' layouts, which their scopes fix
        messages: dict[Scope, list[_Holding]] = defaultdict(list)
        for holding in bucket:
            waiting[holding.rows] -= 1
            keys = 2 * layout_of[holding.rows] + (waiting[holding.rows] == 0)
            for key, which in _grouped(keys):
                (layout, is_last), rows = divmod(key, 2), holding.rows[which]
                result = _Holding(holding.scope, holding.offsets, rows, holding.addresses[which])
                if layout or is_last:
                    so_far = _Holding(*layouts[layout], rows, address_of[rows])
                    result = self._multiply(so_far, result, (variable,) if is_last else ())
                if is_last:
                    messages[result.scope].append(result)
                    continue
                number = numbers.setdefault(result.scope, len(layouts)) if layout else len(layouts)
                if number == len(layouts):
                    layouts.append((result.scope, result.offsets))
                layout_of[rows], address_of[rows] = number, result.addresses
        for scope, alike in messages.items():
            rows = np.concatenate([holding.rows for holding in alike])
            addresses = np.concatenate([holding.addresses for holding in alike])
            self.place(_Holding(scope, alike[0].offsets, rows, addresses))

    def new_tables(self, scope: Scope, rows: Ints, which: Ints, count: int) -> _Holding:
        """Room for ``count`` tables, of which ``which`` names each row's."""
        shape = [self.cards[v] for v in scope]
        size, first = math.prod(shape), self.end
        self._spend(_BYTES_PER_ADDRESS * size * count)
        self.end += size * count
        return _Holding(scope, np.arange(size).reshape(shape), rows, first + size * which)

    def _multiply(self, x: _Holding, y: _Holding, summed: Scope) -> _Holding:
        pairs, which = _distinct(x.addresses << 32 | y.addresses)
        scope = tuple(sorted({*x.scope, *y.scope}.difference(summed)))
        axes, first = scope + summed, self.end
        shape = [self.cards[v] for v in axes]
        self._spend(_BYTES_PER_PRODUCT * math.prod(shape) * len(pairs))
        z = self.new_tables(scope, x.rows, which, len(pairs))
        starts = pairs >> 32, pairs & (2**32 - 1), np.arange(first, self.end, z.offsets.size)
        products = np.empty((len(pairs), math.prod(shape), 3), np.uint32)
        offsets = np.empty(shape, np.int64)
        for column, (table, start) in enumerate(zip((x, y, z), starts, strict=True)):
            arranged = table.offsets.transpose(
                [table.scope.index(v) for v in axes if v in table.scope]
            )
            offsets[...] = arranged.reshape(
                [self.cards[v] if v in table.scope else 1 for v in axes]
            )
            products[:, :, column] = start[:, None] + offsets.ravel()
        self.products.append(products.reshape(-1, 3))
        return z

    def _spend(self, count: int) -> None:
        self.bytes += count
        check_memory(self.bytes, self.limit, WORK, ADVICE)


def _sliced_factors(question: Question, codes: Codes, probed: Scope) -> Iterator[_Holding]:
    """Each factor, once for each pattern of gaps that the rows have in its scope."""
    tables, is_barren = question.tables, _barren(question, codes, probed)
    for factor in question.factors:
        scope, positions = tables.scopes[factor], tables.positions[factor]
        rows = np.flatnonzero(~is_barren[factor]) if factor in is_barren else np.arange(len(codes))
        corner = int(positions.flat[0])
        patterns, addresses = np.zeros(len(rows), np.int64), np.full(len(rows), corner)
        for axis, variable in enumerate(scope):
            column, stride = codes[:, variable].take(rows), positions.strides[axis] // 8
            patterns += (column < 0) * (1 << axis)
            addresses += np.maximum(column, 0) * np.int64(stride)
        for pattern, which in _grouped(patterns):
            is_gap = [bool(pattern >> axis & 1) for axis in range(len(scope))]
            offsets = positions[(..., *[slice(None) if gap else 0 for gap in is_gap])] - corner
            gaps = tuple([v for v, gap in zip(scope, is_gap, strict=True) if gap])
            yield _Holding(gaps, np.asarray(offsets), rows[which], addresses[which])


def _barren(question: Question, codes: Codes, probed: Scope) -> dict[int, Bools]:
    """For a CPD, the rows that see nothing of its node or below it, where it sums to 1."""
    scopes, is_barren = question.tables.scopes, {}
    cpd_of = {scopes[factor][-1]: factor for factor in question.factors if factor in question.cpds}
    readers = Counter([*probed, *(v for factor in question.factors for v in scopes[factor])])
    ready = [node for node in cpd_of if readers[node] == 1]
    below: dict[int, Bools] = {}  # by node: whether its children so far are all barren
    for node in ready:
        is_barren[cpd_of[node]] = barren = (codes[:, node] < 0) & below.pop(node, True)
        for parent in scopes[cpd_of[node]][:-1]:
            below[parent] = barren & below.get(parent, True)
            readers[parent] -= 1
            if readers[parent] == 1 and parent in cpd_of:
                ready.append(parent)
    return is_barren


def _grouped(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct key, and where it stands."""
    for key in (
        np.flatnonzero(np.bincount(keys)) if keys.max(initial=0) < 2**12 else np.unique(keys)
    ):
        yield int(key), np.flatnonzero(keys == key)


def _distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, and which of them each key is."""
    if len(keys) <= _FEW_KEYS:
        numbers: dict[int, int] = {}
        which = [numbers.setdefault(key, len(numbers)) for key in keys.tolist()]
        return np.array(list(numbers), np.int64), np.array(which, np.int64)
    from pandas import factorize  # slow to import

    return factorize(keys)[::-1]
