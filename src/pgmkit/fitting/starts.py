"""The search for the highest peaks of a likelihood that may have many.

An ascent finds only the peak above its start. The less the rows observe, the more peaks there are,
and of two kinds. Some are different stories about the data, which only different starts can find.
Others tell one story with a latent node's states in another order, which a few labelled rows or an
uneven prior make slightly better or worse. A node of k states has k! of those, so they are not left
to chance: the best peaks' states are swapped, pair by pair, for as long as that leads higher.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidDataError
from pgmkit.fitting.ascent import Ascent, Stopping
from pgmkit.fitting.em import EM
from pgmkit.fitting.hidden import LatentNode, latent_nodes, terms_by_value
from pgmkit.fitting.labels import agreements, matched_between_groups, put_in_order
from pgmkit.fitting.markov import Potentials
from pgmkit.problem.counting import Observed

TOLERANCE, MAX_ITERATIONS = 1e-11, 10_000
# On the election data, from a fifth to a half of the starts reach the best peak, so 50 miss it less
# than once in 50,000 fits. On the anesthesia data it is from 1 in 15 to 1 in 70.
_FEWEST_STARTS, ENOUGH_STARTS, _MOST_STARTS = 10, 50, 200
# The first arrivals at two peaks that draw as many starts all go to the lower once in 2⁸ searches.
_ENOUGH_ARRIVALS = 8
# What one pass for each start may cost in all, with and without latent nodes, and what Python adds
# to a pass. They are in the engine's units, which are about nanoseconds. At some 50 passes a start,
# they allow a search 10 s, and a check on a problem that is probably easy 0.15 s.
_COST_OF_A_SEARCH, _COST_OF_A_CHECK, _COST_AROUND_A_PASS = 2e8, 3e6, 2e5
_FEWEST_ITERATIONS = 10  # a caller who allows fewer wants those very steps, and not a search
_PEAKS_KEPT, _PEAKS_SWAPPED, _SWAPS_TRIED = 8, 3, 6  # six are all the swaps of four states


class Effort(NamedTuple):
    restarts: int | None  # None leaves the number to the search
    rng: np.random.Generator
    tolerance: float = TOLERANCE
    max_iterations: int = MAX_ITERATIONS


class Peaks(NamedTuple):
    best: list[Ascent]  # a few that differ, the highest first, with their hidden states in order
    starts: list[tuple[float, float, int, bool]]  # log-likelihood, objective, iterations, converged
    is_unique: bool = True  # False if, with latent nodes, other tables proved to be as good


def find_peaks(method: EM | Potentials, observed: Observed, effort: Effort) -> Peaks:
    """The best peaks of the method's objective, given what its data observe."""
    search = _PeakSearch(method, observed, effort)
    most = search.affordable_starts() if effort.restarts is None else max(1, effort.restarts)
    with progress_bar("Fitting", most if most > 1 else None) as advance:
        stopping = Stopping(
            effort.tolerance, effort.max_iterations, observed.weight, lambda: advance(0)
        )
        for number, start in zip(range(1, most + 1), search.starts(), strict=False):
            rng = effort.rng if search.is_ambiguous or number > 1 else None
            search.ascend(method.data.start(start, rng), stopping)
            advance()
            if effort.restarts is None and number >= ENOUGH_STARTS and search.is_settled():
                break
        if most > 1 and search.peaks:
            search.swap_states(stopping)
    if not search.peaks:
        raise InvalidDataError(
            "In every start a standard deviation collapsed on to a point, where the likelihood has "
            "no peak. Some state's values are all equal, or fitted exactly. Use fewer hidden "
            "states or terms, or a plain table if the column has few values."
        )
    best, *others = search.peaks
    has_twin = any(math.isclose(peak.objective, best.objective, rel_tol=1e-9) for peak in others)
    return Peaks(search.peaks, search.lines, not (has_twin and search.is_ambiguous))


class _PeakSearch:
    def __init__(self, method: EM | Potentials, observed: Observed, effort: Effort) -> None:
        self.method, self.space, self.observed, self.effort = method, method.space, observed, effort
        self.nodes = latent_nodes(self.space, observed)
        by_table = map(self.space.tables.split, (self.space.is_free, observed.counts))
        # If no row observes all of a table's nodes, an even start may be a saddle and not a peak.
        self.is_ambiguous = bool(self.nodes) or any(
            is_free.any() and not counts.any() for is_free, counts in zip(*by_table, strict=True)
        )
        self.peaks: list[Ascent] = []
        self.lines: list[tuple[float, float, int, bool]] = []

    def affordable_starts(self) -> int:
        # Complete rows give a concave likelihood.
        if not self.observed.gaps.any() or self.effort.max_iterations < _FEWEST_ITERATIONS:
            return 1
        cost = self.method.cost + _COST_AROUND_A_PASS
        if self.is_ambiguous:
            return int(np.clip(_COST_OF_A_SEARCH / cost, _FEWEST_STARTS, _MOST_STARTS))
        return int(np.clip(_COST_OF_A_CHECK / cost, 1, _FEWEST_STARTS))

    def starts(self) -> Iterator[Floats]:
        """The model's tables if it has any, then the counts, and then random tables for ever."""
        space, rng, size = self.space, self.effort.rng, self.space.tables.size
        # States that the counts leave alike would stay alike, so noise must part them.
        noise = rng.standard_exponential(size) + 1e-3 if self.is_ambiguous else np.ones(size)
        counted = space.normalised(self.observed.counts + space.pseudo_counts + noise)
        guess = counted if space.directed else noise
        if not np.isnan(space.supplied[space.is_free]).all():
            supplied = np.where(np.isnan(space.supplied), guess, space.supplied)
            is_saddle = self.effort.max_iterations >= _FEWEST_ITERATIONS and any(
                node.has_twins(supplied, space.directed) for node in self.nodes
            )
            yield supplied * (1 + noise) if is_saddle else supplied
        yield guess
        agreeing = np.add(*agreements(space, self.nodes))
        while True:
            # Every other start favours staying in a state, and ratings that are right: such an
            # entry gets from 1 to 30 times the weight of a whole row of the others.
            favour = agreeing * space.tables.row_totals(np.ones(size)) * 30 ** rng.random()
            yield rng.standard_exponential(size) + 1e-3 + favour
            yield rng.standard_exponential(size) + 1e-3

    def ascend(self, start: Floats, stopping: Stopping) -> None:
        if len(self.lines) >= _FEWEST_STARTS and self.peaks:
            stopping = stopping._replace(rival=self.peaks[0].objective)
        ascent = self.method.maximise(start, stopping)._replace(start=len(self.lines))
        self.lines.append(_line(ascent))
        self._keep(ascent, stopping)

    def is_settled(self) -> bool:
        """Whether so many starts reached the best peak that a better one is likely to be rare."""
        best = self.peaks[0].objective if self.peaks else math.inf
        arrivals = sum(math.isclose(line[1], best, rel_tol=1e-8) for line in self.lines)
        return arrivals >= _ENOUGH_ARRIVALS

    def swap_states(self, stopping: Stopping) -> None:
        """Ascend from the most promising swaps of the best few peaks, until no new one is found."""
        has_term = terms_by_value(self.space)
        swaps = [
            (node, node.swap(first, second))
            for node in self.nodes
            for first, second in combinations(range(len(node.groups)), 2)
            if node.groups[first] != node.groups[second]
            # Where the states have other moves or terms, a swap tells another story.
            and node.keeps(has_term, first, second)
        ]
        tried: list[float] = []

        def ascend(peak: Ascent, swap: tuple[LatentNode, Ints], iterations: int) -> Ascent:
            # Lifted, since a zero that contradicts a labelled row would hide how good the rest is.
            entries, (node, order) = peak.entries + 1e-3, swap
            node.relabel(entries, order)
            return self.method.maximise(entries, stopping._replace(max_iterations=iterations))

        while waiting := [
            peak
            for peak in self.peaks[:_PEAKS_SWAPPED]
            if peak.converged and not np.isclose(peak.objective, tried, rtol=1e-8).any()
        ]:
            peak = waiting[0]
            tried.append(peak.objective)
            swaps.sort(key=lambda swap: -ascend(peak, swap, 0).objective)
            for swap in swaps[:_SWAPS_TRIED]:
                ascent = ascend(peak, swap, stopping.max_iterations)
                self._keep(ascent._replace(start=peak.start), stopping)
        self.lines[self.peaks[0].start] = _line(self.peaks[0])

    def _keep(self, ascent: Ascent, stopping: Stopping) -> None:
        """Add an ascent to the peaks, unless it ended at one of them."""
        # An earlier peak keeps its place against a gain that may be rounding.
        lowered = ascent.objective - 100 * stopping.margin(ascent.objective)
        rank = sum(peak.objective >= lowered for peak in self.peaks)
        if ascent.objective == -math.inf:  # it collapsed
            return
        if rank == 0 or (ascent.converged and rank < _PEAKS_KEPT):
            ascent = self._matched(ascent, stopping)
            put_in_order(self.space, self.nodes, ascent.entries, ascent.counts)
            if all(self._differ(ascent, peak) for peak in self.peaks[:rank]):
                lower = [peak for peak in self.peaks[rank:] if self._differ(ascent, peak)]
                self.peaks = [*self.peaks[:rank], ascent, *lower][:_PEAKS_KEPT]

    def _matched(self, ascent: Ascent, stopping: Stopping) -> Ascent:
        """The same peak with its classes in one order in all groups, where that is as good."""
        start = matched_between_groups(self.space, self.nodes, ascent.entries, ascent.counts)
        if start is None or not ascent.converged:
            return ascent
        twin = self.method.maximise(start, stopping._replace(rival=-math.inf))
        is_as_good = math.isclose(twin.objective, ascent.objective, rel_tol=1e-7)
        return twin._replace(start=ascent.start) if is_as_good else ascent

    def _differ(self, first: Ascent, second: Ascent) -> bool:
        """Whether some entry's expected count differs by a hundredth of the rows."""
        return np.abs(first.counts - second.counts).max() > 0.01 * self.observed.weight


def _line(ascent: Ascent) -> tuple[float, float, int, bool]:
    return ascent.log_likelihood, ascent.objective, ascent.iterations, ascent.converged
