"""A fit's tables at one value of each covariate, and the Markov chain of one of its nodes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import expm

from pgmkit.adapters.to_pandas import plain_index
from pgmkit.core.arguments import is_number, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, listing
from pgmkit.core.memory import Budget
from pgmkit.core.states import StateIndex
from pgmkit.core.versioned import Versioned
from pgmkit.errors import InvalidDataError, InvalidModelError, UnknownVariableError
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.solver import Solver
from pgmkit.problem.patterns import pattern_at
from pgmkit.problem.space import ParameterSpace

_SQUARINGS = 100  # 2¹⁰⁰ steps are for ever


@dataclass(frozen=True, eq=False, repr=False)
class Chain(Versioned):
    """One node's Markov chain. ``NetworkFit.chain`` makes one.

    Attributes
    ----------
    matrix : DataFrame
        From by to: the chances of one step, or in continuous time the rates.
    initial : Series
        The shares at the first step.
    is_continuous : bool
    """

    matrix: pd.DataFrame
    initial: pd.Series
    is_continuous: bool

    def transitions(self, elapsed: float = 1) -> pd.DataFrame:
        """From by to: the chance of being in each state after so many steps, or so much time."""
        if not self.is_continuous:
            moves = np.linalg.matrix_power(self.matrix.to_numpy(), whole_number(elapsed, "elapsed"))
        elif is_number(elapsed) and 0 <= elapsed < np.inf:
            moves = expm(self.matrix.to_numpy() * elapsed).clip(0, 1)
        else:
            raise InvalidDataError(f"elapsed must be a time that is not negative, not {elapsed!r}.")
        return pd.DataFrame(moves, self.matrix.index, self.matrix.columns)

    @property
    def sojourn(self) -> pd.Series:
        """By state, the mean time or number of steps of one stay; inf if it is never left."""
        return 1 / pd.Series(self._moves.sum(axis=1), self.initial.index, name="sojourn")

    @property
    def long_run(self) -> pd.Series:
        """By state, the share of the time spent there in the long run, from ``initial``."""
        # Staying put more often leaves these shares as they are, and keeps the chain from cycling.
        limit = self._moves / (2 * self._moves.sum(axis=1).max() or 1)
        limit += np.diag(1 - limit.sum(axis=1))
        for _ in range(_SQUARINGS):
            limit = limit @ limit
            limit /= limit.sum(axis=1, keepdims=True)
        return pd.Series(self.initial.to_numpy() @ limit, self.initial.index, name="long_run")

    @property
    def _moves(self) -> Floats:
        return self.matrix.to_numpy() * (1 - np.eye(len(self.matrix)))

    def __repr__(self) -> str:
        kind = "Rates of moves" if self.is_continuous else "Chances of one step"
        return f"{kind}\n{self.matrix.to_string(float_format='{:.4g}'.format)}"


def read_at(at: Any, known: Collection[Label], kind: str) -> dict[Label, Any]:
    """A dict from some of the known names to their values."""
    if not isinstance(at, Mapping | pd.Series):
        raise InvalidDataError(f"Pass a dict from each covariate to its value, not {at!r:.80}.")
    for name in (name for name in dict(at) if name not in known):
        raise UnknownVariableError(
            f"{name!r} is no {kind} of this fit, which has {listing(known) or 'none'}."
        )
    return dict(at)


def entries_at(
    space: ParameterSpace, values: Floats, at: Mapping[Any, Any], needs_all: bool
) -> Floats:
    """Unless all are needed, a table whose covariates have no value stays at its average."""
    model, entries = space.specification, values[: space.tables.size].copy()
    for regression in model.regressions:
        if not regression.form.is_numeric and (needs_all or at.keys() >= {*regression.covariates}):
            bound = space.bound(regression, pattern_at(regression, at))
            table = bound.table(values[bound.positions])[0]
            entries[model.tables.positions[regression.factors[0]]] = table
    return entries


def chain_of(
    space: ParameterSpace, values: Floats, name: Label, at: Mapping[Any, Any], budget: Budget
) -> Chain:
    model, entries = space.specification, entries_at(space, values, at, needs_all=False)
    copies = model.copies[model.find_names([name])[0]]
    first, later = copies[0], copies[-1]
    if first not in model.parents[later]:
        raise InvalidModelError(
            f"{name!r} is no chain: that needs time=, and an edge to its next step."
        )
    table, is_continuous = entries[model.tables.positions[later]], False
    if (regression := model.regression_of(later)) is not None:
        bound: Any = space.bound(regression, pattern_at(regression, at))
        if is_continuous := bound.form.is_in_continuous_time:
            table = bound.form.generator(bound.eta(values[bound.positions]), bound.inputs)[0]
    held = {n: StateIndex(n, model.states[n]).require(at[n]) for n in model.names if n in at}
    others = {v: model.name_of(v) for v in model.parents[later] if v != first}
    if unset := [other for other in others.values() if other not in held]:
        raise InvalidDataError(
            f"The moves of {name!r} depend on {listing(unset)}. Hold each at a state, with "
            f"at={{{unset[0]!r}: {model.states[unset[0]][0]!r}}}."
        )
    matrix = table[*(held[others[v]] if v in others else slice(None) for v in model.parents[later])]
    evidence = Evidence({model.names.index(key): code for key, code in held.items()}, [])
    states = plain_index(model.node_states[first])
    initial = Solver(model.model(entries), budget).beliefs((first,), evidence)
    return Chain(
        pd.DataFrame(matrix, states.rename("from"), states.rename("to")),
        pd.Series(initial, states.rename("state")),
        is_continuous,
    )
