"""A Markov chain in continuous time. Each move's predictor is the log of its rate.

The rates make a matrix Q whose rows sum to zero, and the moves over a time t are exp(Qt). Hold the
diagonal of Q apart from the rest. Then the slope of the log-likelihood along a rate, times that
rate, is the expected number of such moves, and the slope along a diagonal entry is the expected
time in that state. Those are the counts and exposures of a Poisson regression (Bladt and Sørensen,
2005).
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.labels import Label, is_collection, listing
from pgmkit.core.states import StateIndex
from pgmkit.cpds.form import Form, Inputs, diagonal
from pgmkit.errors import InvalidModelError, UnknownStateError

_MOST_MOVES = 1e6  # in a typical interval, so that a step that goes too far stays accurate


@dataclass(frozen=True)
class Rates(Form):
    """A node that moves in continuous time, for ``fit_network``'s ``cpds``.

    It stands for the node's later slice, which must have the earlier as a parent. The times may
    then be any increasing numbers, each row is a step, and covariates hold from an interval's
    start.

    Parameters
    ----------
    moves : list or dict
        The allowed (from, to); or a dict from each to its own formula.
    formula : str
        formulaic's, for the log rate of each move in a list.
    exact : states
        Final states whose time of entry is known where they are observed, such as death. If the
        node is hidden, the model's zeros must let some child show them.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> visits = pd.DataFrame(
    ...     {"id": [1, 1, 2, 2], "years": [0, 1.5, 0, 2.5], "s": ["well", "dead", "well", "well"]}
    ... )
    >>> cpds = {"s": pk.Rates([("well", "dead")], exact=["dead"])}
    >>> graph = nx.DiGraph([(("s", 0), ("s", 1))])
    >>> fit = pk.fit_network(graph, visits, cpds=cpds, sequence="id", time="years")
    >>> print(fit.chain("s").sojourn["well"].round(3))  # one death in four years
    4.0

    Cost: a matrix exponential for each distinct interval and row of covariates. Reference: Jackson,
    "Multi-state models for panel data: the msm package for R" (2011).
    """

    moves: Collection[tuple[Label, Label]] | Mapping[tuple[Label, Label], str]
    formula: str = "1"
    _: KW_ONLY
    exact: Any = ()
    is_in_continuous_time = True

    def formulas(self, states: Sequence[Label]) -> Any:
        formulas, is_exact = np.full((len(states),) * 2, None), self.is_exact(states)
        for move in self.moves if is_collection(self.moves) and len(self.moves) else [self.moves]:
            ends = _codes(move, states) if is_collection(move) else []
            if len(ends) != 2 or ends[0] == ends[1] or is_exact[ends[0]]:
                raise InvalidModelError(
                    f"A move is a pair of different states, the first not exact, not {move!r}."
                )
            formulas[*ends] = self.moves[move] if isinstance(self.moves, Mapping) else self.formula  # type: ignore[index]
        return formulas

    def is_exact(self, states: Sequence[Label]) -> Bools:
        named = self.exact if is_collection(self.exact) else [self.exact]
        return np.isin(range(len(states)), _codes(named, states))

    def start(self, inputs: Inputs, shares: Floats, noise: Floats) -> Floats:
        """About one move in five intervals."""
        return math.log(0.2 / inputs.scale) + 3 * (noise - 0.5)

    def generator(self, eta: Floats, inputs: Inputs) -> Floats:
        """Q. Here the support is that of the moves."""
        rates = np.exp(np.minimum(eta, math.log(_MOST_MOVES / inputs.scale))) * inputs.support
        return rates - diagonal(rates.sum(axis=-1))

    def table(self, eta: Floats, inputs: Inputs) -> Floats:
        return _Moves(self.generator(eta, inputs), inputs).table()

    def pullback(
        self, eta: Floats, inputs: Inputs, table: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        generator, slopes = self.generator(eta, inputs), counts / np.where(counts > 0, table, 1)
        of_generator = _Moves(generator, inputs).pullback(slopes)
        rates, time_spent = generator * inputs.support, np.einsum("...ii->...i", of_generator)
        expected = rates * time_spent[..., None]
        return rates * of_generator - expected, diagonal(expected)


def _codes(named: Any, states: Sequence[Label]) -> list[Any]:
    codes = list(map(StateIndex(None, states).find, named))
    if None in codes:
        raise UnknownStateError(
            f"Rates names {list(named)[codes.index(None)]!r}, but the states are "
            f"{listing(states)}. If it is one that is never seen, list them all in states=."
        )
    return codes


class _Moves:
    """exp(Qt) for each pattern, by uniformisation (Jensen, 1953).

    Let a clock tick at the fastest rate λ, and the chain move by R = I + Q / λ at each tick. Then
    exp(Qt) is the mean of Rⁿ over a Poisson number of ticks. No term is negative, so even a tiny
    probability is accurate, and equal rates are no special case. Intervals with the same covariates
    share the powers. If the ticks would be many, the time is halved and the result squared.
    """

    def __init__(self, generator: Floats, inputs: Inputs) -> None:
        self.generator, self.inputs = generator, inputs
        self.entering = np.flatnonzero(inputs.is_exact.any(axis=-1))
        states, own = generator.shape[-1], inputs.covariates
        others = tuple(range(1, generator.ndim))
        self.clock = (-generator).max(axis=others, keepdims=True).clip(1e-9 / inputs.scale)
        self.tick = np.eye(states) + generator / self.clock
        means = (self.clock[own] * inputs.values).ravel()
        # A long series is cheap only where its powers are shared.
        most = 16 if 10 * len(generator) < len(own) else 1 / 2
        halvings = math.ceil(math.log2(max(means.max() / most, 1)))
        means /= 2**halvings
        # The terms that are left out come to under 1e-14.
        terms = states + int(means.max() + 9 * math.sqrt(means.max()) + 5)
        ratios = np.column_stack([np.exp(-means), means[:, None] / np.arange(1, terms)])
        columns = own[:, None] + len(generator) * np.arange(terms)
        chances = ratios.cumprod(axis=1).ravel(), columns.ravel(), terms * np.arange(len(own) + 1)
        self.poisson = sparse.csr_array(chances, (len(own), terms * len(generator)))
        self.powers = np.empty((terms, *generator.shape))
        self.powers[0] = np.eye(states)
        for n in range(1, terms):
            np.matmul(self.powers[n - 1], self.tick, out=self.powers[n])
        mean_powers = self.poisson @ self.powers.reshape(self.poisson.shape[1], -1)
        self.stages = [mean_powers.reshape(-1, *generator.shape[1:])]
        for _ in range(halvings):
            self.stages.append(self.stages[-1] @ self.stages[-1])

    def table(self) -> Floats:
        """An exact state's entry is a density: to be elsewhere until then, and to move."""
        moves, at = self.stages[-1].copy(), self.entering
        densities = moves[at] @ self.generator[self.inputs.covariates[at]]
        moves[at] = np.where(self.inputs.is_exact[at], densities, moves[at])
        return moves

    def pullback(self, slopes: Floats) -> Floats:
        """From the slopes along the table to those along each Q: the same steps, backwards."""
        at, own = self.entering, self.inputs.covariates[self.entering]
        of_densities, slopes = slopes[at] * self.inputs.is_exact[at], slopes.copy()
        slopes[at] += of_densities @ self.generator[own].mT - of_densities
        for stage in reversed(self.stages[:-1]):
            slopes = stage.mT @ slopes + slopes @ stage.mT
        of_powers = (self.poisson.T @ slopes.reshape(len(slopes), -1)).reshape(self.powers.shape)
        of_tick, back = np.zeros(self.tick.shape), self.tick.mT.copy()
        for n in range(len(self.powers) - 1, 0, -1):
            of_tick += self.powers[n - 1].mT @ of_powers[n]
            of_powers[n - 1] += of_powers[n] @ back
        of_generator = of_tick / self.clock
        np.add.at(of_generator, own, self.stages[-1][at].mT @ of_densities)
        return of_generator
