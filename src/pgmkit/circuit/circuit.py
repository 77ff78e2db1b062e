"""A planned propagation: made once from scopes alone, and run on any tables that fit them.

Queries, the partition function, sampling and conversion all go through this class.
"""

import math
from collections.abc import Collection, Sequence
from itertools import accumulate, chain

import numpy as np

from pgmkit.circuit.joins import JoinTree, plan_joins
from pgmkit.circuit.kernels.decoding import Codes, decode_step
from pgmkit.circuit.kernels.program import DENSE, MAXIMISE, Program
from pgmkit.circuit.kernels.propagation import propagate, upward
from pgmkit.circuit.kernels.sparsity import compress
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.graph import join_scopes
from pgmkit.core.memory import check_memory, format_bytes
from pgmkit.elimination.search import HopelessError, search_order
from pgmkit.errors import TooLargeError

_ADVICE = ", observe more variables or ask about fewer"
_COMPRESSION_BYTES_PER_ENTRY = 128
_MOST_ENTRIES_TO_COMPRESS = 20_000_000


class Circuit:
    """The product of ``factors``, summed down to ``keep`` or to the belief on each of ``probes``.

    A run's input is one flat row: a table for each probe, then one for each factor. ``uses`` says
    how much a smaller plan is worth (see ``search_order``), unless ``order`` dictates the plan.
    """

    def __init__(
        self,
        cards: Sequence[int],
        factors: Sequence[Scope],
        *,
        limit: float,
        keep: Scope = (),
        probes: Sequence[Scope] = (),
        maximised: Collection[int] = (),
        decoded: bool = False,
        uses: float = 1,
        order: Sequence[int] | None = None,
        advice: str = _ADVICE,
    ) -> None:
        self.variables = sorted(set(chain(*factors)))
        number = {variable: i for i, variable in enumerate(self.variables)}.__getitem__
        cards = [cards[variable] for variable in self.variables]
        factors, probes = ([tuple(map(number, s)) for s in scopes] for scopes in (factors, probes))
        keep, maximised = tuple(map(number, keep)), set(map(number, maximised))
        if order is None:
            order = _search(cards, [*factors, keep], {*keep, *maximised}, uses, limit)
        else:
            order = list(map(number, order))
        tree = plan_joins(cards, order, factors, probes, keep, maximised)
        sizes = [math.prod(map(cards.__getitem__, scope)) for scope in tree.scopes]
        leaves = len(sizes) - len(tree.steps)
        starts, scratch = _place(tree, sizes, reuse=not (probes or decoded))
        spare = max(sizes[a] + sizes[b] for a, b, _ in tree.steps) if probes else 0

        self.work, self.limit = tree.work, limit
        self.entries = scratch + spare
        self.probe_width = sum(sizes[: len(probes)])
        self.output_width = self.probe_width or sizes[-1]
        self.ones = leaves - len(probes) - len(factors)
        self.input_width = sum(sizes[:leaves])
        needed = 8 * (self.entries + self.input_width + 2 * self.output_width)
        check_memory(needed, limit, "This exact computation", advice)
        self.program = _assemble(tree, cards, sizes, starts, len(probes), scratch)

    def pack(self, tables: Sequence[Floats], likelihoods: Floats | None = None) -> Floats:
        """One run's input row. The probes are ones, unless ``likelihoods`` holds them."""
        probes = np.ones(self.probe_width) if likelihoods is None else likelihoods
        row = np.concatenate([probes, *tables, np.ones(self.ones)], axis=None)
        # The kernels read bits, and -0.0 has one that 0.0 lacks.
        return np.abs(row, out=row)

    def run(self, row: Floats) -> tuple[float, Floats]:
        """The log of the mass, and the normalised answer, which is meaningless without mass."""
        mass, answer = self.run_rows(row[None], logs=False)
        if math.isnan(mass[0]):
            mass, answer = self.run_rows(logarithm(row)[None], logs=True)
        return float(mass[0]), answer[0]

    def run_rows(self, rows: Floats, *, logs: bool) -> tuple[Floats, Floats]:
        """Many runs. Without ``logs``, one that needs them has the mass NaN."""
        masses, answers = np.empty(len(rows)), np.empty((len(rows), self.output_width))
        propagate(self.program, np.empty(self.entries), rows, answers, masses, logs)
        return masses, answers

    def decode(self, row: Floats, draws: int, rng: np.random.Generator | None) -> Codes | None:
        """Exact draws, or without ``rng`` the best states of the maximised variables.

        The result has a row for each of ``variables``, and is None if there is no mass.
        """
        values = np.empty(self.entries)
        for logs in (True,) if rng is None else (False, True):
            values[: len(row)] = logarithm(row) if logs else row
            scale = upward(self.program, values, logs)
            if not math.isnan(scale):
                break
        if scale == -math.inf:
            return None
        codes = np.zeros((len(self.variables), draws), np.int32)
        for step in reversed(range(len(self.program.steps))):
            if rng is not None or self.program.steps[step, MAXIMISE]:
                chances = np.empty(0) if rng is None else rng.random(draws)
                decode_step(self.program, values, step, codes, chances, logs)
        return codes


class BoundCircuit:
    """A circuit with its factors fixed, to be run many times on new likelihoods for its probes."""

    def __init__(self, circuit: Circuit, tables: Sequence[Floats]) -> None:
        self.circuit, self.tables = circuit, tables
        self.compressed = None
        self.idle: list[Floats] = []  # work space; pop and append are atomic
        affordable = circuit.limit / _COMPRESSION_BYTES_PER_ENTRY
        if circuit.entries <= min(affordable, _MOST_ENTRIES_TO_COMPRESS):
            values = np.zeros(circuit.entries)
            values[: circuit.input_width] = circuit.pack(tables)
            self.compressed = compress(circuit.program, values)

    def run_rows(self, likelihoods: Floats) -> tuple[Floats, Floats]:
        """For each row, the log of the mass and the probes' beliefs."""
        masses, beliefs = np.empty(len(likelihoods)), np.empty_like(likelihoods)
        if self.compressed is None:
            masses.fill(math.nan)
        else:
            program, template, scale = self.compressed
            try:
                values = self.idle.pop()
            except IndexError:
                values = template.copy()
            propagate(program, values, likelihoods, beliefs, masses, False)
            self.idle.append(values)
            masses += scale
        for row in np.isnan(masses).nonzero()[0]:
            packed = self.circuit.pack(self.tables, likelihoods[row])
            masses[row], beliefs[row] = self.circuit.run(packed)
        return masses, beliefs


def logarithm(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def _search(
    cards: list[int], scopes: list[Scope], last: set[int], uses: float, limit: float
) -> list[int]:
    stages = [int(variable in last) for variable in range(len(cards))]
    room = min(limit, 2**50) / 16
    try:
        return search_order(
            join_scopes(len(cards), scopes), cards, uses=uses, stages=stages, room=room
        )
    except HopelessError as error:
        raise TooLargeError(
            "A first plan for this exact computation needs over "
            f"{format_bytes(8 * error.entries)}, but the limit is {format_bytes(limit)}. "
            f"Raise max_memory{_ADVICE}."
        ) from None


def _place(tree: JoinTree, sizes: list[int], *, reuse: bool) -> tuple[list[int], int]:
    """Each table's start, and the total. With ``reuse``, a message that has been read gives way."""
    leaves = len(sizes) - len(tree.steps)
    *starts, end = accumulate(sizes[:leaves] if reuse else sizes, initial=0)
    vacant: dict[int, list[int]] = {}
    for result, (a, b, _) in enumerate(tree.steps if reuse else (), start=leaves):
        if vacant.get(sizes[result]):
            starts.append(vacant[sizes[result]].pop())
        else:
            starts.append(end)
            end += sizes[result]
        for operand in (a, b):
            vacant.setdefault(sizes[operand], []).append(starts[operand])
    return starts, end


def _assemble(
    tree: JoinTree, cards: list[int], sizes: list[int], starts: list[int], probes: int, scratch: int
) -> Program:
    leaves = len(sizes) - len(tree.steps)
    probed = [table < probes for table in range(leaves)]
    for a, b, _ in tree.steps:
        probed.append(probed[a] or probed[b])
    ranks = list(map(len, tree.scopes))
    first_axes = list(accumulate(ranks, initial=0))[:-1]
    steps = [(a, b, result, top, DENSE, 0) for result, (a, b, top) in enumerate(tree.steps, leaves)]
    return Program(
        np.array([starts, sizes, first_axes, ranks, probed], np.int64).T.copy(),
        np.array(steps, np.int64),
        np.fromiter(chain(*tree.scopes), np.int64),
        np.array(cards, np.int64),
        np.empty((0, 3), np.uint32),
        probes,
        leaves,
        scratch,
    )
