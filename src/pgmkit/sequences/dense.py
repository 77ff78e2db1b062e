"""Sequences as a hidden Markov chain on the joint states of a small interface.

The engine gives each step's transfer matrix and likelihoods (``factor_sets.py``). The recursions
run on those (``recursions.py``), and the engine carries their slopes back to the entries.

Where plain numbers cannot hold a sum, these methods raise FloatingPointError.
"""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.decoding import Completions
from pgmkit.circuit.plan import COST_PER_STEP
from pgmkit.circuit.questions import Gradient, Scores
from pgmkit.circuit.rows import Cost
from pgmkit.core.arrays import Bools, Codes, Floats, Ints, logarithm
from pgmkit.core.cached import cached
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import take_rows
from pgmkit.sequences import recursions
from pgmkit.sequences.cases import Sequences
from pgmkit.sequences.factor_sets import FactorSet, Summed, moves_and_likelihoods
from pgmkit.sequences.slices import ADVICE, Slice

# Nanoseconds of a gradient, timed on chains of 4 to 64 states: the Python around the engine, and
# the recursions for each step and for each entry of its matrix.
_AROUND_A_PASS, _PER_STEP, _PER_MOVE = 50 * COST_PER_STEP, 80, 0.7
_BYTES_PER_STEP, _BYTES_PER_CELL = 100, 8  # for its numbers of rows, its mass and its codes
_MOVES_PER_CALL = 2**26  # about a twentieth of a second
_SMALLEST = 1e-290


def cost_of_recursions(steps: int, width: int) -> float:
    return _AROUND_A_PASS + steps * (_PER_STEP + _PER_MOVE * min(width, 2**200) ** 2)


class _Chain(NamedTuple):
    """As ``recursions.py`` takes it."""

    moves: Floats
    move_of: Codes
    likelihoods: Floats
    likelihood_of: Codes

    def reversed(self) -> "_Chain":
        return self._replace(moves=self.moves.transpose(0, 2, 1).copy())


class _Filtered(NamedTuple):
    summed: list[Summed]
    chain: _Chain
    least: float
    predicted: Floats
    masses: Floats


class DenseChain:
    """As ``SequenceLikelihood``, on flat entries. The reported names must be in the interface.

    It has three sets of factors: ``starts`` for the first steps, and for the later ones ``moves``,
    which give the transfer matrices, and ``arrivals``, which give the likelihoods.
    """

    def __init__(self, first: Slice, later: Slice, names: int, sequences: Sequences) -> None:
        self.names, self.sequences, self.interface = names, sequences, first.future
        self.question, self.width = first.leaves.question, later.width
        codes, self.is_first = sequences.as_rows(names)
        steps, first_codes = len(codes), codes[sequences.starts]
        moving, entering = moves_and_likelihoods(later)
        # The first steps stay among the later ones' rows, since to take them out costs more.
        self.sets = self.starts, self.moves, self.arrivals = [
            FactorSet(first.leaves.among(self.question.factors), first.future, first_codes),
            FactorSet(later.leaves.among(moving), first.future + later.future, codes),
            FactorSet(later.leaves.among(entering), later.future, codes),
        ]
        self.move_of, self.likelihood_of = self.moves.row_of, self.arrivals.row_of
        self.move_of[sequences.starts] = -1
        self.likelihood_of[sequences.starts] = self.arrivals.rows + self.starts.row_of
        steps_per_call = 1 + _MOVES_PER_CALL // self.moves.size
        self.calls = list(pairwise([*range(0, steps, steps_per_call), steps]))

        held = steps * (16 * self.width + _BYTES_PER_CELL * names + _BYTES_PER_STEP)
        held += sum(own.rows * own.leaves.bytes_per_row(own.plans.forward) for own in self.sets)
        check_memory(held, self.question.budget.memory, f"A pass over {steps:,} steps", ADVICE)
        on_the_engine = sum(6 * own.plans.forward.cost(own.rows, 0) for own in self.sets)
        self.cost = Cost(0, on_the_engine + cost_of_recursions(steps, self.width))

    def gradient(self, entries: Floats) -> Gradient:
        filtered, gradient = self._filtered(entries, may_raise_shares=True), np.zeros(len(entries))
        chain, weights = filtered.chain, self.sequences.weights
        unit = weights.max()  # so that no sum of slopes overflows
        of_moves, of_likelihoods = np.zeros(chain.moves.shape), np.zeros(chain.likelihoods.shape)
        self._smooth(
            filtered, (weights / unit).repeat(self.sequences.lengths), of_moves, of_likelihoods
        )
        of_arrivals, of_starts = np.split(of_likelihoods, [self.arrivals.rows])
        by_set = zip(self.sets, filtered.summed, (of_starts, of_moves, of_arrivals), strict=True)
        for own, summed, by_row in by_set:
            for positions, slopes in own.slopes(entries, summed, by_row):
                np.add.at(gradient, positions.ravel(), slopes.ravel())
        return Gradient(float((weights * self._log_masses(filtered)).sum()), unit * gradient)

    def scores(self, entries: Floats, filtered: bool) -> Scores:
        found, reported = self._filtered(entries), self.question.reported
        shares, lasts = found.predicted, self.sequences.lasts
        if not reported:
            return Scores(self._log_masses(found), shares[:, :0])
        log_masses = logarithm(found.masses[lasts])  # which is enough to tell the impossible
        if filtered:
            shares *= found.chain.likelihoods.take(self.likelihood_of, axis=0)
            shares /= np.maximum(found.masses, math.ulp(0))[:, None]
        else:
            self._smooth(found, np.empty(0), np.empty((0, 0, 0)), np.empty((0, 0)))
        if len(self.interface) == 1:
            return Scores(log_masses, shares)
        joint, axes = shares.reshape(-1, *self.starts.shape), list(enumerate(self.interface, 1))
        others = [tuple(axis for axis, other in axes if other != name) for name in reported]
        return Scores(log_masses, np.hstack(list(map(joint.sum, others))))

    def impossible_steps(self, entries: Floats) -> Bools:
        return self._filtered(entries).masses == 0

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        summed, path = self._path(entries, rng)
        names, completed = self.names, self.sequences.codes.copy("F")
        self.starts.plans.write_states(completed, path)
        if completed.min() >= 0:
            return completed[:, :names]
        codes = self.sequences._replace(codes=completed).as_rows(names)[0]
        for own, tables, (steps, rows) in zip(self.sets, summed, self._steps, strict=True):
            cases = Completions(take_rows(codes, steps), rows)
            codes[steps] = own.decode(tables, cases, rng).codes
        return np.where(self.is_first[:, None], codes[:, :names], codes[:, names : 2 * names])

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        """For sequences whose weights are 1. Steps that are alike so far are decoded together."""
        (summed, path), counts = self._path(entries, rng), np.zeros(len(entries))
        for own, tables, (steps, rows) in zip(self.sets, summed, self._steps, strict=True):
            states = path.take(steps)
            if own is self.moves:
                states += self.width * path.take(steps - 1)
            by_cell = np.bincount(rows * np.int64(own.size) + states)
            rows, states = np.divmod(cells := np.flatnonzero(by_cell), own.size)
            cases = Completions(own.batch.codes[rows], rows, by_cell[cells])
            own.plans.write_states(cases.codes, states)
            own.leaves.add_counts(counts, own.batch, own.decode(tables, cases, rng))
        return counts

    @cached
    def _steps(self) -> list[tuple[Ints, Codes]]:
        """For each set, the steps that it serves, and the distinct row of each."""
        laters = np.flatnonzero(~self.is_first)
        of_starts = self.sequences.starts, self.starts.row_of
        return [of_starts, (laters, self.move_of[laters]), (laters, self.likelihood_of[laters])]

    def _chain(self, starts: Floats, moves: Floats, arrivals: Floats) -> _Chain:
        """From each set's (joint state, distinct row)."""
        matrices = moves.T.reshape(-1, self.width, self.width).copy()
        likelihoods = np.hstack([arrivals, starts]).T.copy()
        return _Chain(matrices, self.move_of, likelihoods, self.likelihood_of)

    def _filtered(self, entries: Floats, may_raise_shares: bool = False) -> _Filtered:
        """Shares may be raised for counts, whose smallest do not matter as a belief's may."""
        summed = [own.summed(entries, is_best=False) for own in self.sets]
        roots = [own.root for own in summed]
        # That is, each table is in plain numbers, and has been rescaled.
        _require_range(root.least > 0 and root.most == 1 for root in roots)
        chain, least = self._chain(*(root.values for root in roots)), _SMALLEST / roots[1].least
        predicted, masses = np.empty((len(self.move_of), self.width)), np.empty(len(self.move_of))
        arguments = *chain, least, predicted, masses, np.empty(self.width)
        _require_range(
            recursions.run_forwards(*call, *arguments) or may_raise_shares for call in self.calls
        )
        return _Filtered(summed, chain, least, predicted, masses)

    def _smooth(self, filtered: _Filtered, weights: Floats, *slopes: Floats) -> None:
        _, chain, *forwards = filtered
        arguments = *chain.reversed(), *forwards, np.empty(self.width), weights, *slopes
        _require_range(recursions.run_backwards(*call, *arguments) for call in self.calls[::-1])

    def _log_masses(self, filtered: _Filtered) -> Floats:
        starts, moves, arrivals = (summed.root.log_scale for summed in filtered.summed)
        logs = logarithm(filtered.masses)
        logs += np.append(arrivals, starts).take(self.likelihood_of)
        logs += np.append(moves, 0).take(self.move_of)
        # This adds in pairs, so that the rounding of a million steps does not pile up.
        return np.add.reduceat(logs, self.sequences.starts)

    def _path(self, entries: Floats, rng: np.random.Generator | None) -> tuple[list[Summed], Codes]:
        """By step, the joint state of the interface: drawn, or else the best."""
        steps = len(self.move_of)
        if rng is None:
            summed = [own.summed(entries, is_best=True) for own in self.sets]
            chain = self._chain(*(own.root.unscaled_logs() for own in summed))
            predicted, chances = np.empty((steps, self.width)), np.empty(0)
            for call in self.calls:
                recursions.maximise_forwards(*call, *chain, predicted)
        else:
            summed, chain, _, predicted, _ = self._filtered(entries)
            chances = rng.random(steps)
        path = np.empty(steps, np.int32)
        recursions.trace_back(*chain.reversed(), predicted, chances, path)
        return summed, path


def _require_range(are_in_range: Iterable[bool]) -> None:
    if not all(are_in_range):
        raise FloatingPointError
