"""The posterior of every CPD of a Bayesian network.

With complete data and independent Dirichlet priors, each row of each CPD is a many-sided coin of
its own: its posterior is the Dirichlet distribution of its pseudo-counts plus its counts. Where
gaps break that closed form, the rows are kept and the posterior is sampled.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmkit.adapters.to_pandas import bytes_of_entry_table, plain_index
from pgmkit.bayes import pooling, queries
from pgmkit.bayes.conjugate import ConjugatePosterior
from pgmkit.bayes.open_cases import OpenCases
from pgmkit.bayes.sampler import Sampler
from pgmkit.bayes.sufficient import SufficientStatistics, pooled, sufficient_statistics
from pgmkit.core.arguments import probability, random_generator, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.cached import cached
from pgmkit.core.labels import Label
from pgmkit.core.memory import Budget, check_memory, read_budget
from pgmkit.core.versioned import Versioned, migrations
from pgmkit.errors import InvalidDataError, InvalidModelError, TooLargeError
from pgmkit.fitting.constraints import read_space, ruled_out
from pgmkit.fitting.labels import check_names
from pgmkit.fitting.priors import Prior
from pgmkit.inference.evidence import read_evidence, read_targets
from pgmkit.inference.solver import Solver
from pgmkit.problem.dataset import Dataset
from pgmkit.problem.problem import Problem
from pgmkit.problem.reading import Gaps, read_data
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification, States

if TYPE_CHECKING:
    import pymc
    from pgmpy.models import DiscreteBayesianNetwork

# Counts and pseudo-counts, and working copies of each.
_COPIES_OF_THE_TABLES = 5
_MOST_ENTRIES_SHOWN = 10_000  # a summary of more takes over a second


@dataclass(frozen=True)
class _Rules:
    """How the first rows were taken, and so how further rows are."""

    prior: Prior
    gaps: Gaps
    max_memory: float
    seed: int

    @property
    def budget(self) -> Budget:
        return read_budget(self.max_memory)

    def space(self, model: Specification, known: ParameterSpace | None = None) -> ParameterSpace:
        """A pseudo-count of zero forbids its entry. A ``known`` one serves if no state is new."""
        if known is not None and known.specification.states == model.states:
            return replace(known, specification=model)
        space = read_space(model, self.prior, self.max_memory, _COPIES_OF_THE_TABLES)
        return replace(
            space, support=np.where(space.is_free, space.pseudo_counts > 0, space.support)
        )

    def posterior(self, space: ParameterSpace, dataset: Dataset) -> NetworkPosterior:
        """Given these data alone, if the zeros allow them."""
        statistics = sufficient_statistics(space, dataset)
        times = pooling.times_of(dataset.whole.origin) if space.specification.is_in_time else {}
        posterior = NetworkPosterior(
            _whole_if_possible(dataset.dropped), space, statistics, times, self
        )
        still_open = Problem(space, self.budget, Dataset.of(statistics.open_cases))
        # A given node's table has a posterior too, unless it is fixed.
        counts = statistics.counts * (space.is_free | ~space.is_given)
        if (is_broken := ~space.support & (counts > 0)).any() or still_open.is_impossible():
            if space.is_given[is_broken].any():
                space = replace(space, specification=replace(space.specification, given=()))
            raise ruled_out(Problem(space, self.budget, dataset), counts)
        return posterior


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPosterior(Versioned):
    """What is known of each CPD row. ``network_posterior`` makes one.

    The axes of ``counts[node]`` and ``pseudo_counts[node]`` are ``parents[node]`` and then the
    node, each in the order of ``states``. Tied nodes show the one table that they share.

    It holds the rows' sufficient statistics, and hands each question to one of two parts:
    ``conjugate``, the closed form, or ``sampler``. Those are for pgmkit's own modules.
    """

    dropped_rows: float
    _space: ParameterSpace
    _statistics: SufficientStatistics
    _times: Mapping[str, tuple[int, int]]  # each sequence's first and last, by its label
    _rules: _Rules

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        return migrations().upgrade_posterior(state) if version < 4 else state

    @cached
    def conjugate(self) -> ConjugatePosterior:
        return ConjugatePosterior(self._space, self._statistics.counts)

    @cached
    def sampler(self) -> Sampler:
        _, cases, weight = self._statistics
        return Sampler(
            OpenCases(self.conjugate, cases, weight, self._rules.budget), self._rules.seed
        )

    @cached
    def parents(self) -> Mapping[Label, tuple[Label, ...]]:
        """By node, in the order of its table's axes."""
        model = self._space.specification
        return self._by_node([model.labels(scope[:-1]) for scope in model.scopes])

    @cached
    def states(self) -> States:
        """By node."""
        return self._by_node(self._space.specification.node_states)

    @cached
    def pseudo_counts(self) -> Mapping[Label, Floats]:
        """By node, the prior of each entry of its CPD."""
        return self._by_node(self._space.tables.by_factor(self._space.pseudo_counts))

    @property
    def rows(self) -> float:
        """How many rows of data were used, each by its weight."""
        return _whole_if_possible(self._statistics.weight)

    @property
    def has_closed_form(self) -> bool:
        """True unless some empty cell or hidden node has an observed descendant."""
        return not len(self._statistics.open_cases.weights)

    @cached
    def counts(self) -> Mapping[Label, np.ndarray]:
        """By node, how often each entry of its CPD was seen. It needs the closed form."""
        require_closed_form(self, "counts")
        return self._by_node(self._space.tables.by_factor(self._statistics.counts))

    @property
    def log_evidence(self) -> float:
        """The natural log of the prior probability of all the rows: the BD score of the DAG."""
        require_closed_form(self, "log_evidence")
        return self.conjugate.log_evidence()

    def mean_network(self) -> DiscreteBayesianNetwork:
        """The network of posterior means.

        With the closed form and no ties, it is the distribution of the next row.

        Returns
        -------
        DiscreteBayesianNetwork, or for sequences a DynamicBayesianNetwork
        """
        if self.has_closed_form:
            return self._space.specification.network(self._space.normalised(self.conjugate.alpha))
        return self._space.specification.network(self.sampler.default_draws[0].mean(axis=(0, 1)))

    def summary(self, prob: float = 0.94) -> pd.DataFrame:
        """A line for each CPD entry, with its mean, sd and equal-tailed interval.

        Parameters
        ----------
        prob : float
            The probability that each interval holds.

        Returns
        -------
        DataFrame
            "given" holds the parents' states, in the order of ``parents``. With the closed form the
            numbers are exact, and there is a "count". Without it they come from draws: "mcse" is
            the Monte Carlo standard error of the mean, and "ess" the effective sample size.
        """
        prob, needed = probability(prob, "prob"), bytes_of_entry_table(self.conjugate.mean_network)
        check_memory(
            needed, self._rules.max_memory, f"A summary of {self._space.tables.size:,} entries"
        )
        if self.has_closed_form:
            numbers = self.conjugate.summary(prob)
        else:
            draws, sizes = self.sampler.default_draws
            numbers = queries.summarize_draws(draws.reshape(-1, len(sizes)), sizes, prob)
            numbers["ess"] = sizes
        return self._space.specification.by_line(numbers)

    def query(
        self,
        variable: Label,
        evidence: Mapping[Any, Any] | None = None,
        *,
        virtual_evidence: Any = None,
        new_case: bool = True,
        prob: float = 0.94,
        seed: int | np.random.Generator | None = None,
        draws: int = 4000,
    ) -> pd.DataFrame:
        """How well the data pin down P(variable | evidence): its mean, sd and interval, by state.

        Parameters
        ----------
        variable : node
        evidence, virtual_evidence : optional
            As ``CliqueTreeInference`` takes them.
        new_case : bool
            True if the evidence was seen in a new case, as in diagnosis. It then informs the tables
            too, and the mean is the probability for that case. False if it is only supposed.
        prob : float
            The probability that each equal-tailed interval holds.
        seed : int or Generator, optional
        draws : int
            How many networks are drawn, each to answer exactly. Without the closed form they are
            those of ``summary``, of which there are 4,000.

        Returns
        -------
        DataFrame
            A line for each state: mean, sd, lower and upper; and mcse if the answer is from
            the sampler: without the closed form, or for a new case under tied tables.

        Raises
        ------
        ImpossibleEvidenceError
            If zeros in the prior rule out the evidence.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"ill": [0, 1] * 50, "test": [0, 1] * 50})
        >>> post = pk.network_posterior(nx.DiGraph([("ill", "test")]), frame)
        >>> answer = post.query("ill", {"test": 1}, seed=1)
        >>> answer.columns.tolist(), bool(answer.loc[1, "lower"] > 0.9)
        (['mean', 'sd', 'lower', 'upper'], True)

        Cost: ``draws`` exact queries, in batches. Without the closed form, a new case also repeats
        the sampling. Reference: Van Allen, Singh, Greiner and Hooper (2008).
        """
        prob, count = probability(prob, "prob"), whole_number(draws, "draws", 2)
        rng, model = random_generator(seed), self.conjugate.mean_network
        given = read_evidence(model, evidence, virtual_evidence)
        (target,) = read_targets(model, [variable], given)
        solver, question = Solver(model, self._rules.budget), (target, given, count, new_case, rng)
        is_tied = len(self._space.tables.shapes) < len(model.nodes)
        if self.has_closed_form and not (new_case and is_tied):
            answers, sizes = queries.exact_answers(solver, self.conjugate, *question), None
        else:
            answers, sizes = queries.sampled_answers(solver, self.sampler, *question)
        numbers = queries.summarize_draws(answers, sizes, prob)
        return pd.DataFrame(numbers, plain_index(model.states[target]).rename(variable))

    def update(self, frame: Any, *, weights: Any = None) -> NetworkPosterior:
        """A new posterior that has also seen these rows: the same as one pass over all the rows.

        Parameters
        ----------
        frame : DataFrame
            A node whose states were never declared gains a state for each new value.
        weights : column name or array, optional
            By default, the column that gave the first weights, if this frame has it.

        Returns
        -------
        NetworkPosterior
        """
        rules, model = self._rules, self._space.specification
        model, dataset = read_data(model, frame, weights, rules.max_memory, rules.gaps)
        if model.constants:
            pooling.check_still_constant(model, dataset.whole.cases)
        more = rules.posterior(rules.space(model, self._space), dataset)
        return with_pinned_names(more._plus(self))

    def combine(self, *others: NetworkPosterior) -> NetworkPosterior:
        """The posterior given the rows of all these posteriors, with their one prior counted once.

        Parameters
        ----------
        *others : NetworkPosterior

        Returns
        -------
        NetworkPosterior

        Raises
        ------
        InvalidModelError
            If their DAGs, ties, declared states or priors differ.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> dag, frame = nx.DiGraph([("a", "b")]), pd.DataFrame({"a": [0, 1, 1], "b": [0, 1, 0]})
        >>> first, rest = (pk.network_posterior(dag, part) for part in (frame[:1], frame[1:]))
        >>> first.combine(rest).rows
        3
        """
        total = self
        for other in others:
            total = total._combined(other)
        return total

    def to_pymc(self) -> pymc.Model:
        """A new PyMC model: for each node X, a Dirichlet "p_X" and a Multinomial "counts_X".

        Each node is a dimension with its states as coordinates. A node with one state, or a
        fixed table, has no variable. The distinct rows that counts cannot stand for are one more
        observed variable, "rows_with_gaps", as ``network_likelihood`` makes it. Of tied nodes the
        first has the Dirichlet and all their counts, and each other "p_X" is a Deterministic copy.

        Returns
        -------
        pymc.Model
        """
        from pgmkit.bayes.pymc_model import as_pymc_model  # PyMC is slow to import

        return as_pymc_model(self.conjugate, self._statistics.open_cases, self._rules.budget)

    def __repr__(self) -> str:
        cpd_rows = len(self.conjugate.tables.row_lengths)
        dropped = f" ({self.dropped_rows:,} incomplete dropped)" if self.dropped_rows else ""
        middle = (
            f"of {cpd_rows:,} CPD rows in {len(self.states):,} nodes, "
            f"after {self.rows:,} rows of data{dropped}"
        )
        if self.has_closed_form:
            return f"Dirichlet posterior {middle}: log evidence {self.log_evidence:,.3f}"
        return f"Posterior {middle}: no closed form, so it is sampled"

    def _repr_html_(self) -> str:
        """The summary, for a notebook. Where that cannot be had, the reason stands in its place."""
        table = "<p>Call summary() for its many entries.</p>"
        if self.conjugate.tables.size <= _MOST_ENTRIES_SHOWN:
            try:
                numbers = self.summary().drop(columns=["variable", "state", "given"])
                table = numbers.to_html(max_rows=60, float_format="{:.4g}".format)
            except (InvalidDataError, TooLargeError) as error:
                table = f"<p>{escape(str(error))}</p>"
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{self!r}</p>{table}</div>'

    def _by_node(self, values: Any) -> dict[Label, Any]:
        return dict(zip(self._space.specification.nodes, values, strict=True))

    def _plus(self, other: NetworkPosterior) -> NetworkPosterior:
        """With the other's data, which came first."""
        times = pooling.joined_times(other._times, self._times)
        models = other._space.specification, self._space.specification
        statistics = pooled([pooling.rearranged(other._statistics, *models), self._statistics])
        return replace(
            self,
            _statistics=statistics,
            _times=times,
            dropped_rows=self.dropped_rows + other.dropped_rows,
        )

    def _combined(self, other: Any) -> NetworkPosterior:
        if not isinstance(other, NetworkPosterior):
            raise InvalidDataError(f"combine takes posteriors, not this {type(other).__name__}.")
        pooling.joined_times(self._times, other._times)
        mine, theirs = pooling.widened(self._space.specification, other._space.specification)
        space = self._rules.space(mine, self._space)
        pooling.check_same_prior(space, other._rules.space(theirs, other._space))
        statistics = pooling.rearranged(self._statistics, self._space.specification, mine)
        return replace(self, _space=space, _statistics=statistics)._plus(other)


def with_pinned_names(posterior: NetworkPosterior) -> NetworkPosterior:
    """The same, unless nothing says which of a hidden node's named states is which."""
    if not posterior.has_closed_form:
        check_names(posterior.sampler.data.space, posterior.sampler.data.observed)
    return posterior


def require_closed_form(posterior: NetworkPosterior, purpose: str) -> None:
    if not posterior.has_closed_form:
        raise InvalidModelError(
            f"{purpose} needs a closed form, and this posterior has none: some empty cell or "
            "hidden node has an observed descendant. Use summary(), mean_network() or query(). "
            "To check a sampler, compare it with reference draws from "
            "pk.sample(posterior, method='gibbs')."
        )


def _whole_if_possible(weight: float) -> float:
    return int(weight) if float(weight).is_integer() else float(weight)
