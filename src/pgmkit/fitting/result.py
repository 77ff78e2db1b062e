"""What ``fit_network`` returns."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.to_pandas import bytes_of_entry_table
from pgmkit.core.arguments import probability, random_generator, whole_number
from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.cached import cached
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.versioned import Versioned, migrations
from pgmkit.errors import InvalidDataError
from pgmkit.fitting import chains, estimates, simulation, summaries
from pgmkit.fitting.precision import Peak
from pgmkit.fitting.priors import Prior
from pgmkit.inference.scoring import Predictor
from pgmkit.inference.solver import Solver
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification

_MOST_ENTRIES_SHOWN = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class NetworkFit(Versioned):
    """What ``fit_network`` found. It is false if the fit did not converge to a finite peak.

    Attributes
    ----------
    network : DiscreteBayesianNetwork or DiscreteMarkovNetwork
        With the fitted tables. The hidden nodes are its ``latents``, numeric nodes are left out,
        and a step in continuous time is one unit. If a table depends on a covariate, use
        ``network_at``.
    log_likelihood : float
        The natural log of the probability of what was observed.
    parameters : int
        How many free parameters the model has.
    rows : float
        The total weight of the rows that observe something. In sequences, those are steps. Under a
        survey's weights it is their number.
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
    _space: ParameterSpace
    _values: Floats
    _estimated_zeros: Bools
    _budget: Budget
    _peak: Peak | None
    # On average, where the weights were no counts and were left as given.
    _weight_of_a_row: float = 1
    _prior: Prior | None = None  # None in the pickles of earlier releases
    # Whether the likelihood has reached its upper bound, but only as some coefficients run off.
    _is_separated: bool = False

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        return migrations().upgrade_fit(state) if version < 4 else state

    @cached
    def network(self) -> Any:
        return self.network_at({})

    @property
    def _model(self) -> Specification:
        return self._space.specification

    @property
    def _covariates(self) -> list[Any]:
        return list(dict.fromkeys(n for own in self._model.regressions for n in own.covariates))

    @property
    def aic(self) -> float:
        """−2 × log-likelihood + 2 × parameters. Lower is better."""
        return -2 * self.log_likelihood / self._weight_of_a_row + 2 * self.parameters

    @property
    def bic(self) -> float:
        """−2 × log-likelihood + parameters × ln(rows). Lower is better."""
        penalty = self.parameters * math.log(self.rows)
        return -2 * self.log_likelihood / self._weight_of_a_row + penalty

    @property
    def is_identified(self) -> bool:
        """Whether the data determine every parameter, so that no nearby tables fit as well.

        It is judged by the rank of the observed information, at the cost of ``summary``.
        """
        return (self.degrees_of_freedom or 0) >= 0 and not self._solved.covariance.is_singular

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
            Past the fit's ``max_work`` or ``max_memory``: by default, about 6,000 parameters. A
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
        prob = probability(prob, "prob")
        needed = bytes_of_entry_table(self._model.model(self._values))
        check_memory(needed, self._budget.memory, "The summary")
        return summaries.entry_summary(self._solved.covariance, self._values, prob)

    def coefficients(self, prob: float = 0.94) -> pd.DataFrame:
        """A line for each coefficient of the CPDs with parameters, with its error and interval.

        Parameters
        ----------
        prob : float
            The confidence level.

        Returns
        -------
        DataFrame
            variable, given (the parents' states), state, term, estimate, se, lower, upper and p.
            For a rate, given ends in its origin and state is its destination. The last four are NaN
            for a coefficient that the data do not determine. A ``Normal``'s intervals and p are
            those of least squares, by t and χ², on as many cases as its sd is worth.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"x": [0, 1, 2, 3], "y": [1.0, 2.5, 5.5, 7.0]})
        >>> fit = pk.fit_network(nx.empty_graph("y", nx.DiGraph), frame, cpds={"y": pk.Normal("x")})
        >>> fit.coefficients().loc["y: x", ["estimate", "se"]].astype(float).round(2).tolist()
        [2.1, 0.15]

        Cost and reference: those of ``summary``.
        """
        covariance, prob = self._solved.covariance, probability(prob, "prob")
        return summaries.coefficient_summary(covariance, self._values, prob)

    @property
    def covariance(self) -> pd.DataFrame:
        """That of the estimates, on the lines of ``summary`` and then of ``coefficients``."""
        return summaries.covariance_table(self._solved.covariance, self._budget.memory)

    def estimate(
        self, function: Callable[[NetworkFit], Any], *, prob: float = 0.94
    ) -> pd.DataFrame:
        """Any function of the fit, with its standard error and interval, by the delta method.

        Parameters
        ----------
        function : callable
            From a fit to a number, an array, a Series or a DataFrame. It is called with fits that
            have other parameter values, and must change smoothly with them.
        prob : float
            The confidence level.

        Returns
        -------
        DataFrame
            estimate, se, lower and upper, with a line for each number. The interval stays in the
            function's range. What depends on an undetermined parameter gets NaN. An entry at zero
            adds to the error, by how far it could rise.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [30, 20, 20, 30]})
        >>> fit = pk.fit_network(nx.DiGraph([("x", "y")]), frame, weights="n")
        >>> def odds_ratio(fit):
        ...     (a, b), (c, d) = fit.network.get_cpds("y").values
        ...     return a * d / (b * c)
        >>> fit.estimate(odds_ratio).round(2).values.tolist()
        [[2.25, 0.92, 1.05, 4.83]]

        Cost: that of ``summary``, a call for each parameter, and up to two for each number.
        Reference: Oehlert, "A note on the delta method" (1992).
        """
        if not callable(function):
            raise InvalidDataError("estimate takes a function of a fit, such as lambda fit: ...")
        covariance, prob = self._solved.covariance, probability(prob, "prob")
        return estimates.estimate(covariance, lambda at: function(replace(self, _values=at)), prob)

    def network_at(self, covariates: Mapping[Any, Any]) -> Any:
        """The pgmpy network at one value of each covariate.

        Parameters
        ----------
        covariates : dict
            From column to value.

        Returns
        -------
        A model like ``network``.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"dose": [0, 0, 0, 1, 1, 1], "y": [0, 0, 1, 0, 1, 1]})
        >>> graph = nx.empty_graph("y", nx.DiGraph)
        >>> fit = pk.fit_network(graph, frame, cpds={"y": pk.Logit("dose")})
        >>> fit.network_at({"dose": 0.5}).get_cpds("y").values.round(3)
        array([0.5, 0.5])

        Cost: the size of the tables.
        """
        at = chains.read_at(covariates, self._covariates, "covariate")
        entries = chains.entries_at(self._space, self._values, at, needs_all=True)
        return self._model.network(entries, self._estimated_zeros)

    def chain(self, name: Any, at: Mapping[Any, Any] | None = None) -> chains.Chain:
        """The Markov chain of a node in time: its moves over any time, sojourns and long run.

        Parameters
        ----------
        name : name of a node that has its previous slice as a parent
        at : dict, optional
            A value for each covariate of its moves, and a state for each of its other parents.

        Returns
        -------
        Chain
            With ``transitions(elapsed=1)``, ``sojourn`` and ``long_run``.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> days = pd.DataFrame({"day": range(7), "rain": [0, 0, 0, 0, 1, 1, 0]})
        >>> fit = pk.fit_network(nx.DiGraph([(("rain", 0), ("rain", 1))]), days, time="day")
        >>> fit.chain("rain").sojourn.tolist()
        [4.0, 2.0]

        Cost: the cube of the number of states. Reference: Norris, Markov Chains (1997).
        """
        known = [*self._covariates, *self._model.names]
        at = chains.read_at({} if at is None else at, known, "covariate or node")
        return chains.chain_of(self._space, self._values, name, at, self._budget)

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
        [0.0, 0.0, 1.0, 1.0, 1.0]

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

    def imputations(self, frame: Any, m: int = 20, *, seed: Any = None) -> list[pd.DataFrame]:
        """Proper multiple imputation: completed frames, each under its own draw of the parameters.

        Parameters
        ----------
        frame : DataFrame of pandas, polars or Arrow
        m : int
            How many frames. Analyse each, and pool the results by Rubin's rules.
        seed : int or Generator, optional

        Returns
        -------
        list of DataFrame
            Copies of the frame with the nodes' empty cells filled, and a column for each hidden
            one.

        Raises
        ------
        InvalidDataError
            If a row counts for several cases.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"rain": [0, 0, 1, 1, 1], "wet": [0, 1, 1, None, 0]})
        >>> fit = pk.fit_network(nx.DiGraph([("rain", "wet")]), frame)
        >>> [int(filled["wet"].count()) for filled in fit.imputations(frame, 3, seed=0)]
        [5, 5, 5]

        Cost: that of ``summary``, and ``m`` passes over the rows. Reference: Rubin (1987).
        """
        count, rng = whole_number(m, "m", 1), random_generator(seed)
        return simulation.imputations(
            self._predictor, self._solved.covariance, Frame(frame), count, rng
        )

    @cached
    def _predictor(self) -> Predictor:
        model, budget = self._model, self._budget
        if model.is_in_time and model.time is None:
            raise InvalidDataError(
                "This fit was saved by an earlier pgmkit, which did not keep the names of its "
                "columns. Pass them to the methods of CliqueTreeInference(fit.network)."
            )
        is_plain = not (model.is_in_time or model.given or model.forms)
        solver = Solver(model.model(self._values), budget) if is_plain else None
        return Predictor(model, [self._values], budget, solver)

    def __getstate__(self) -> dict[str, Any]:
        """A network that the user has had may have been edited, so it is kept."""
        return super().__getstate__() | {k: v for k, v in vars(self).items() if k == "network"}

    def __bool__(self) -> bool:
        return self.converged

    def __repr__(self) -> str:
        kind = "Bayesian" if self._model.directed else "Markov"
        deviance = "" if self.deviance is None else f", deviance {self.deviance:,.3f}"
        state = "converged" if self else "NOT converged"
        state = "reached NO FINITE peak" if self._is_separated else state
        ending = f"{state} in {_count_of(self.iterations, 'iteration')}"
        if len(self.starts) > 1:
            reached = np.count_nonzero(self.starts["objective"] > self.history[-1] - 1e-3)
            ending += f"; {reached} of {len(self.starts)} starts reached this fit"
        return (
            f"{kind} network of {_count_of(len(self._model.names), 'node')} and "
            f"{_count_of(self.parameters, 'parameter')}, fitted to {_count_of(self.rows, 'row')}\n"
            f"log-likelihood {self.log_likelihood:,.4f}, BIC {self.bic:,.2f}{deviance}\n{ending}"
        )

    def _repr_html_(self) -> str:
        """The figures and the estimates, but not the errors, which may take long."""
        page = f"<pre>{html.escape(repr(self))}</pre>"
        if len(self._values) <= _MOST_ENTRIES_SHOWN:
            estimates = summaries.point_estimates(self._space, self._values)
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


def _count_of(number: float, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,.15g} {noun}s"
