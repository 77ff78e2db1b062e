"""What ``fit_network`` returns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.to_pandas import bytes_of_entry_table
from pgmkit.core.arguments import probability, random_generator
from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.cached import cached
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.versioned import Versioned, migrations
from pgmkit.errors import InvalidDataError
from pgmkit.fitting import simulation
from pgmkit.fitting.precision import Peak
from pgmkit.inference.scoring import Predictor
from pgmkit.inference.solver import Solver
from pgmkit.problem.specification import Specification

_MOST_ENTRIES_SHOWN = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class NetworkFit(Versioned):
    """What ``fit_network`` found. It is false if the fit did not converge.

    Attributes
    ----------
    network : DiscreteBayesianNetwork or DiscreteMarkovNetwork
        With the fitted tables. The hidden nodes are its ``latents``.
    log_likelihood : float
        The natural log of the probability of what was observed.
    parameters : int
        How many free parameters the model has.
    rows : float
        The total weight of the rows that observe something. In sequences, those are steps.
    degrees_of_freedom : int or None
        The free cells of the observed nodes' joint table, less the parameters. None where there is
        no such table to speak of, as for long sequences or those of several lengths.
    deviance : float or None
        Twice the gap in log-likelihood to the saturated model, which gives each distinct row its
        own share. None if some cells are empty, and for sequences.
    converged : bool
    iterations : int
        Of the start that was kept.
    starts : DataFrame
        A line for each start: log_likelihood, objective, iterations and converged. One that was
        dropped as hopeless has not converged.
    history : array
        The objective as the kept start rose: the log-likelihood, plus any prior's term.
    """

    log_likelihood: float
    parameters: int
    rows: float
    deviance: float | None
    converged: bool
    iterations: int
    starts: pd.DataFrame
    history: Floats
    degrees_of_freedom: int | None
    _model: Specification
    _entries: Floats
    _estimated_zeros: Bools
    _budget: Budget
    _peak: Peak | None

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        return migrations().upgrade_fit(state) if version < 4 else state

    @cached
    def network(self) -> Any:
        return self._model.network(self._entries, self._estimated_zeros)

    @property
    def aic(self) -> float:
        """−2 × log-likelihood + 2 × parameters. Lower is better."""
        return -2 * self.log_likelihood + 2 * self.parameters

    @property
    def bic(self) -> float:
        """−2 × log-likelihood + parameters × ln(rows). Lower is better."""
        return -2 * self.log_likelihood + self.parameters * math.log(self.rows)

    @property
    def is_identified(self) -> bool:
        """Whether the data determine every parameter, so that no nearby tables fit as well.

        It is judged by the rank of the observed information, at the cost of ``summary``.
        """
        return (self.degrees_of_freedom or 0) >= 0 and not self._solved.of_the_data.is_singular

    def summary(self, prob: float = 0.94) -> pd.DataFrame:
        """A line for each entry, with its estimate, standard error and confidence interval.

        Parameters
        ----------
        prob : float
            The confidence level.

        Returns
        -------
        DataFrame
            Labelled as a posterior's summary, with the columns estimate, se, lower, upper and
            on_boundary. An entry that the data do not determine has NaN for its error and interval.
            One at 0 or 1 is on the boundary, where only its interval means anything.

        Raises
        ------
        TooLargeError
            Past the fit's ``max_work`` or ``max_memory``: by default, about 2,000 parameters. A
            Bayesian network on complete rows has a closed form, and no such limit.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"rain": [0, 0, 0, 1] * 25, "wet": [0, 0, 1, 1] * 25})
        >>> fit = pk.fit_network(nx.DiGraph([("rain", "wet")]), frame)
        >>> fit.summary().loc["P(rain=1)", ["estimate", "se"]].astype(float).round(3).tolist()
        [0.25, 0.043]

        Cost: two passes over the distinct rows for each parameter, once for each fit. Reference:
        Efron and Hinkley (1978).
        """
        prob, needed = (
            probability(prob, "prob"),
            bytes_of_entry_table(self._model.model(self._entries)),
        )
        check_memory(needed, self._budget.memory, "The summary")
        return self._model.by_line(self._solved.intervals(prob))

    def predict_proba(
        self, frame: Any, variables: Any, *, filtered: bool = False, errors: str = "raise"
    ) -> pd.DataFrame:
        """Each variable's distribution, given its row or its whole sequence.

        Parameters
        ----------
        frame : DataFrame of pandas, polars or Arrow
            Laid out as the fit's was. An empty cell is unobserved, and a row at a later time that
            observes nothing is a forecast.
        variables : name or names
        filtered : bool
            In time: use only what came up to each row.
        errors : {"raise", "coerce"}
            "coerce" gives NaN for a row that is impossible or holds an unknown state.

        Returns
        -------
        DataFrame
            On the frame's index, with the columns (variable, state).

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"rain": [0, 0, 1, 1], "wet": [0, 1, 1, 1]})
        >>> fit = pk.fit_network(nx.DiGraph([("rain", "wet")]), frame)
        >>> fit.predict_proba(pd.DataFrame({"wet": [1]}), "rain").round(2).values.tolist()
        [[0.33, 0.67]]

        Cost: two passes for each distinct row. Reference: Koller and Friedman (2009), chapter 10.
        """
        return self._predictor.predict(frame, variables, errors, filtered)

    def score_samples(self, frame: Any) -> pd.Series:
        """The log-likelihood of each row or sequence, given its covariates and given nodes.

        Parameters
        ----------
        frame : DataFrame of pandas, polars or Arrow

        Returns
        -------
        Series
            On the frame's index, or by sequence; -inf for one that is impossible. On the fit's own
            data, their weighted sum is ``log_likelihood``.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]})
        >>> fit = pk.fit_network(nx.DiGraph([("x", "y")]), frame, given="x")
        >>> print(fit.score_samples(frame).sum().round(3))
        -2.773

        Cost: one pass for each distinct row. Reference: that of ``predict_proba``.
        """
        return self._predictor.log_likelihoods(frame)

    def impute(self, frame: Any) -> pd.DataFrame:
        """Each row's likeliest completion; in time, the Viterbi path through every step.

        Parameters
        ----------
        frame : DataFrame of pandas, polars or Arrow

        Returns
        -------
        DataFrame
            On the frame's index, with a column for every node, hidden ones too.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"rain": [0, 0, 1, 1, None], "wet": [0, 0, 1, 1, 1]})
        >>> pk.fit_network(nx.DiGraph([("rain", "wet")]), frame).impute(frame)["rain"].tolist()
        [0, 0, 1, 1, 1]

        Cost: one pass for each row. Reference: Dawid (1992).
        """
        return self._predictor.impute(frame, None)

    def simulate(self, frame: Any, *, seed: Any = None) -> pd.DataFrame:
        """New data from the fitted model, with the frame's own design.

        Parameters
        ----------
        frame : DataFrame of pandas, polars or Arrow
            Each filled cell of a node that is not given is drawn anew. The index, the empty cells,
            the times, the covariates and all other columns stay.
        seed : int or Generator, optional

        Returns
        -------
        DataFrame

        Raises
        ------
        InvalidDataError
            If a row counts for several cases.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"rain": [0, 0, 1, None], "wet": [0, 1, 1, 0]})
        >>> fit = pk.fit_network(nx.DiGraph([("rain", "wet")]), frame)
        >>> fit.simulate(frame, seed=0).isna().sum().tolist()
        [1, 0]

        Cost: at most one pass for each row. Reference: Efron and Tibshirani (1993), section 6.5,
        on the parametric bootstrap.
        """
        return simulation.simulate(self._predictor, Frame(frame), random_generator(seed))

    @cached
    def _predictor(self) -> Predictor:
        model, budget = self._model, self._budget
        if model.is_in_time and model.time is None:
            raise InvalidDataError(
                "This fit was saved by an earlier pgmkit, which did not keep the names of its "
                "columns. Pass them to the methods of CliqueTreeInference(fit.network)."
            )
        is_plain = not (model.is_in_time or model.given)
        solver = Solver(model.model(self._entries), budget) if is_plain else None
        return Predictor(model, model.tables.split(self._entries), budget, solver)

    def __getstate__(self) -> dict[str, Any]:
        """A network that the user has had may have been edited, so it is kept."""
        return super().__getstate__() | {k: v for k, v in vars(self).items() if k == "network"}

    def __bool__(self) -> bool:
        return self.converged

    def __repr__(self) -> str:
        kind = "Bayesian" if self._model.directed else "Markov"
        deviance = "" if self.deviance is None else f", deviance {self.deviance:,.3f}"
        steps = "1 iteration" if self.iterations == 1 else f"{self.iterations:,} iterations"
        ending = f"{'converged' if self else 'NOT converged'} in {steps}"
        if len(self.starts) > 1:
            reached = np.count_nonzero(self.starts["objective"] > self.history[-1] - 1e-3)
            ending += f"; {reached} of {len(self.starts)} starts reached this fit"
        return (
            f"{kind} network of {len(self._model.nodes):,} nodes and {self.parameters:,} "
            f"parameters, fitted to {self.rows:,.15g} rows\n"
            f"log-likelihood {self.log_likelihood:,.4f}, BIC {self.bic:,.2f}{deviance}\n{ending}"
        )

    def _repr_html_(self) -> str:
        """The figures and the estimates, but not the errors, which may take long."""
        names = "log_likelihood parameters rows aic bic deviance degrees_of_freedom converged"
        figures = pd.DataFrame(
            [{name: getattr(self, name) for name in names.split()}], dtype=object
        )
        page = figures.to_html(index=False)
        if len(self._entries) <= _MOST_ENTRIES_SHOWN:
            estimates = self._model.by_line({"estimate": self._entries})[["estimate"]]
            page += estimates.round(4).to_html(max_rows=60)
        return page

    @property
    def _solved(self) -> Peak:
        if self._peak is None:
            raise InvalidDataError(
                "This fit was saved by an earlier pgmkit, which did not keep the rows that errors "
                "need. Call fit_network(fit.network, frame) to fit again from its tables."
            )
        return self._peak
