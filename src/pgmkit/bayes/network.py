"""The posterior of every CPD of a Bayesian network.

With complete data and independent Dirichlet priors, each row of each CPD is a many-sided coin of
its own: its posterior is the Dirichlet distribution of its pseudo-counts plus its counts. Where
gaps break that closed form, the rows are kept and the posterior is sampled.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.adapters.pymc_models import network_model
from pgmkit.adapters.to_pandas import bytes_of_entry_table, entry_labels, plain_index
from pgmkit.adapters.to_pgmpy import build_model
from pgmkit.bayes import dirichlet, intervals, tallies
from pgmkit.bayes.gibbs import OpenPosterior, effective_sizes_of
from pgmkit.bayes.tallies import Tally
from pgmkit.circuit.layout import end_to_end
from pgmkit.core.arguments import probability, random_generator, whole_number
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.dimensions import OPEN_ROWS, name_dimensions
from pgmkit.core.labels import Label, is_collection, listing
from pgmkit.core.memory import Budget, check_memory, memory_limit, read_budget
from pgmkit.core.model import Model
from pgmkit.core.rows import Rows, blank_codes
from pgmkit.core.tables import Tables
from pgmkit.core.versioned import Versioned
from pgmkit.errors import ImpossibleEvidenceError, InvalidDataError, InvalidModelError
from pgmkit.fitting.counting import rearrange, table_shapes
from pgmkit.fitting.data import Data, Reading, merged, read_data
from pgmkit.fitting.expectation import Expectation
from pgmkit.fitting.priors import Prior, read_prior
from pgmkit.fitting.space import ParameterSpace
from pgmkit.fitting.structure import Family, States, declared_states, read_structure, with_latents
from pgmkit.inference.clashes import impossible
from pgmkit.inference.evidence import evidence_of, read_evidence, read_targets
from pgmkit.inference.solver import Solver

if TYPE_CHECKING:
    import pymc
    from pgmpy.models import DiscreteBayesianNetwork

# Counts and pseudo-counts, and working copies of each.
_COPIES_OF_THE_TABLES = 5


@dataclass(frozen=True)
class _Rules:
    """How the first rows were read, and so how further rows are."""

    prior: Prior
    undeclared: frozenset[Label]  # the nodes whose states are the values seen so far
    drop_incomplete: bool
    max_memory: float
    marginalize: bool = False
    hidden: frozenset[Label] = frozenset()
    weights: Label = None  # the column that gave them
    seed: int = 0

    def reading(
        self, nodes: Sequence[Label], states: States, growing: frozenset[Label] | None, weights: Any
    ) -> Reading:
        gaps = "drop" if self.drop_incomplete else "keep" if self.marginalize else "refuse"
        return Reading(
            nodes, states, growing, self.max_memory, self.hidden, weights, self.weights, gaps
        )


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPosterior(Versioned):
    """What is known of each CPD row. ``network_posterior`` makes one.

    The axes of ``counts[node]`` and ``pseudo_counts[node]`` are ``parents[node]`` and then the
    node, each in the order of ``states``.
    """

    parents: Mapping[Label, tuple[Label, ...]]
    states: States
    pseudo_counts: Mapping[Label, Floats]
    dropped_rows: float
    _tally: Tally
    _rules: _Rules

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1:
            by_node = state.pop("counts")
            counts = [by_node[node] for node in state["parents"]]
            no_rows = Rows(blank_codes(0, [own.shape[-1] for own in counts]), np.zeros(0))
            state["_tally"] = Tally(counts, no_rows, float(counts[0].sum()))
        return state

    @property
    def rows(self) -> float:
        """How many rows of data were used, each by its weight."""
        return _whole_if_possible(self._tally.weight)

    @property
    def has_closed_form(self) -> bool:
        """True unless some empty cell or hidden node has an observed descendant."""
        return not len(self._tally.open_rows.weights)

    @cached
    def counts(self) -> Mapping[Label, np.ndarray]:
        """By node, how often each entry of its CPD was seen. It needs the closed form."""
        self._require_closed_form("counts")
        return dict(zip(self.parents, self._tally.counts, strict=True))

    @property
    def log_evidence(self) -> float:
        """The natural log of the prior probability of all the rows: the BD score of the DAG."""
        self._require_closed_form("log_evidence")
        return math.fsum(
            dirichlet.log_marginal_likelihood(self.pseudo_counts[node], counts)
            for node, counts in self.counts.items()
        )

    def mean_network(self) -> DiscreteBayesianNetwork:
        """The network of posterior means. With the closed form, it is the next row's distribution.

        Returns
        -------
        DiscreteBayesianNetwork
        """
        if self.has_closed_form:
            return build_model(self._closed_means)
        means = self._tables.tables.split(self._open.mixed_draws.mean(axis=(0, 1)))
        return build_model(replace(self._closed_means, tables=tuple(means)))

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
        prob, model = probability(prob, "prob"), self._closed_means
        lines = sum(table.size for table in model.tables)
        needed = bytes_of_entry_table(model)
        check_memory(needed, self._rules.max_memory, f"A summary of {lines:,} entries")
        if self.has_closed_form:
            parts = [dirichlet.summarize_entries(alpha, prob) for alpha in self._alphas]
            numbers = {"count": np.concatenate(self._tally.counts, axis=None)}
            numbers |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        else:
            draws = self._open.mixed_draws
            numbers = intervals.summarize_draws(draws.reshape(-1, lines), prob)
            sizes = effective_sizes_of(np.moveaxis(draws, -1, 0))
            numbers |= {"mcse": numbers["sd"] / np.sqrt(sizes), "ess": sizes}
        return entry_labels(model).assign(**numbers)

    def query(
        self,
        variable: Label,
        evidence: Mapping[Any, Any] | None = None,
        *,
        virtual_evidence: Any = None,
        new_case: bool = False,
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
            A line for each state: mean, sd, lower and upper; and without the closed form, mcse.

        Raises
        ------
        ImpossibleEvidenceError
            If zeros in the prior rule out the evidence.

        Examples
        --------
        >>> import networkx as nx, pandas as pd, pgmkit as pk
        >>> frame = pd.DataFrame({"ill": [0, 1] * 50, "test": [0, 1] * 50})
        >>> post = pk.network_posterior(nx.DiGraph([("ill", "test")]), frame)
        >>> answer = post.query("ill", {"test": 1}, new_case=True, seed=1)
        >>> answer.columns.tolist(), bool(answer.loc[1, "lower"] > 0.9)
        (['mean', 'sd', 'lower', 'upper'], True)

        Cost: ``draws`` exact queries, in batches. Without the closed form, a new case also repeats
        the sampling. Reference: Van Allen, Singh, Greiner and Hooper (2008).
        """
        prob, count = probability(prob, "prob"), whole_number(draws, "draws", 2)
        rng, model = random_generator(seed), self._closed_means
        given, solver = (
            read_evidence(model, evidence, virtual_evidence),
            Solver(model, self._budget),
        )
        (target,) = read_targets(model, [variable], given)
        question = target, given, count, bool(new_case), rng
        if self.has_closed_form:
            answers = intervals.exact_answers(solver, self._alphas, *question)
            numbers = intervals.summarize_draws(answers, prob)
        else:
            answers, sizes = intervals.sampled_answers(solver, self._open, *question)
            numbers = intervals.summarize_draws(answers, prob)
            numbers["mcse"] = numbers["sd"] / np.sqrt(sizes)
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
        rules = self._rules
        reading = rules.reading(list(self.parents), self.states, rules.undeclared, weights)
        data = read_data(frame, reading)
        prior = self.pseudo_counts if data.states == self.states else None
        return _given(self.parents, data, rules, prior)._plus(self)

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
            If their DAGs, their declared states or their priors differ.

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
            total = total._able_to_hold(other)._plus(other)
        return total

    def to_pymc(self) -> pymc.Model:
        """A new PyMC model: for each node X, a Dirichlet "p_X" and a Multinomial "counts_X".

        Each node is a dimension with its states as coordinates. A node with one state has no
        variable. The distinct rows that counts cannot stand for are one more observed variable,
        "rows_with_gaps", as ``network_likelihood`` makes it.

        Returns
        -------
        pymc.Model

        Raises
        ------
        InvalidModelError
            If the prior has zeros, which PyMC's Dirichlet cannot express.
        """
        names, tables = name_dimensions(self.states, self.parents), {}
        for at, (node, prior) in enumerate(self.pseudo_counts.items()):
            if not prior.all():
                raise InvalidModelError(
                    f"The prior fixes {names.entries(node)[prior.argmin()]} at 0, which PyMC's "
                    "Dirichlet cannot express. pk.sample can sample this posterior."
                )
            if prior.shape[-1] > 1:
                tables[at] = (
                    names.variable(node),
                    names.of_table[node],
                    prior,
                    self._tally.counts[at],
                )
        model = network_model(names.coords, tables.values())
        if not self.has_closed_form:
            from pgmkit.bayes.observed_rows import observe_rows

            expressions = {at: model[name] for at, (name, *_) in tables.items()}
            rows, columns = self._tally.open_rows, tuple(range(len(self.parents)))
            with model:
                observe_rows(
                    OPEN_ROWS, self._closed_means, expressions, rows, columns, self._budget
                )
        return model

    def __repr__(self) -> str:
        cpd_rows = sum(math.prod(counts.shape[:-1]) for counts in self._tally.counts)
        dropped = f" ({self.dropped_rows:,} incomplete dropped)" if self.dropped_rows else ""
        middle = (
            f"of {cpd_rows:,} CPD rows in {len(self.states):,} nodes, "
            f"after {self.rows:,} rows of data{dropped}"
        )
        if self.has_closed_form:
            return f"Dirichlet posterior {middle}: log evidence {self.log_evidence:,.3f}"
        return f"Posterior {middle}: no closed form, so it is sampled"

    def _require_closed_form(self, member: str) -> None:
        if not self.has_closed_form:
            raise InvalidModelError(
                f"{member} needs a closed form, and this posterior has none: some empty cell or "
                "hidden node has an observed descendant. Use summary(), mean_network() or query(). "
                "To check a sampler, compare it with reference draws from "
                "pk.sample(posterior, method='gibbs')."
            )

    @property
    def _budget(self) -> Budget:
        return read_budget(self._rules.max_memory)

    @property
    def _families(self) -> list[Family]:
        return [(*above, node) for node, above in self.parents.items()]

    @property
    def _alphas(self) -> list[Floats]:
        pairs = zip(self.parents, self._tally.counts, strict=True)
        return [self.pseudo_counts[node] + counts for node, counts in pairs]

    @property
    def _closed_means(self) -> Model:
        """The mean network of the prior and the counts, without the open rows."""
        nodes, means = tuple(self.parents), map(dirichlet.row_means, self._alphas)
        states = tuple(self.states[node] for node in nodes)
        return Model(nodes, states, tuple(_scopes(self.parents)), tuple(means), directed=True)

    @property
    def _tables(self) -> ParameterSpace:
        alpha, cards = end_to_end(self._alphas), [len(self.states[node]) for node in self.parents]
        return ParameterSpace.of_dirichlet(Tables(cards, _scopes(self.parents)), alpha)

    @cached
    def _open(self) -> OpenPosterior:
        rows, nodes = self._tally.open_rows, list(self.parents)
        # Sorted, so that the draws do not depend on the order in which the rows came.
        rows = rows.take(np.lexsort(rows.codes.T))
        counted = {node for node, counts in enumerate(self._tally.counts) if counts.any()}
        return OpenPosterior(self._tables, rows, nodes, counted, self._budget, self._rules.seed)

    def _plus(self, other: NetworkPosterior) -> NetworkPosterior:
        more = other._tally.laid_out(other._families, other.states, self._families, self.states)
        dropped = self.dropped_rows + other.dropped_rows
        return replace(self, _tally=tallies.total([more, self._tally]), dropped_rows=dropped)

    def _able_to_hold(self, other: Any) -> NetworkPosterior:
        """This posterior with the other's undeclared states too, if the two are of one model."""
        if not isinstance(other, NetworkPosterior):
            raise InvalidDataError(f"combine takes posteriors, not this {type(other).__name__}.")
        undeclared = self._rules.undeclared & other._rules.undeclared
        states = dict(self.states)
        for node in [*self.states, *other.states]:
            if node not in self.states or node not in other.states:
                raise InvalidModelError(f"Only one of the posteriors has the node {node!r}.")
            for what, mine, theirs in [
                ("parents", self.parents[node], other.parents[node]),
                ("states", self.states[node], other.states[node]),
            ]:
                if what == "states" and node in undeclared:
                    states[node] = merged(node, mine, theirs)
                elif set(mine) != set(theirs):
                    raise InvalidModelError(
                        f"The {what} of {node!r} are ({listing(mine)}) in one posterior, "
                        f"and ({listing(theirs)}) in another."
                    )
        families = self._families
        table_shapes(families, states, self._rules.max_memory, _COPIES_OF_THE_TABLES)
        prior, second = (own._prior_laid_out(families, states) for own in (self, other))
        for node, mine, theirs in zip(self.parents, prior, second, strict=True):
            if not np.allclose(mine, theirs, rtol=1e-9, atol=0):
                raise InvalidModelError(f"The posteriors have different priors on {node!r}.")
        return replace(
            self,
            states=states,
            pseudo_counts=dict(zip(self.parents, prior, strict=True)),
            _tally=self._tally.laid_out(families, self.states, families, states),
            _rules=replace(self._rules, undeclared=undeclared),
        )

    def _prior_laid_out(self, families: list[Family], states: States) -> list[Any]:
        """A table that gains no state is only rearranged, since it may have come by position."""
        grown = {node for node, own in states.items() if len(own) > len(self.states[node])}
        changed = [family for family in families if not grown.isdisjoint(family)]
        tables = self._rules.prior.pseudo_counts(changed, states, self._rules.max_memory)
        anew = dict(zip(changed, tables, strict=True))
        return [
            anew[family]
            if family in anew
            else rearrange(
                self.pseudo_counts[node], (*self.parents[node], node), self.states, family, states
            )
            for family, node in zip(families, (family[-1] for family in families), strict=True)
        ]


def network_posterior(
    dag: Any,
    frame: Any,
    *,
    prior: Any = 1.0,
    equivalent_sample_size: Any = None,
    states: Mapping[Any, Iterable[Label]] | None = None,
    weights: Any = None,
    drop_incomplete: bool = False,
    marginalize: bool = False,
    hidden: Any = None,
    seed: Any = 0,
    max_memory: float | None = None,
) -> NetworkPosterior:
    """The posterior of every CPD row, from a DAG and a column for each node.

    Parameters
    ----------
    dag : pgmpy or networkx DAG
        If it has CPDs, they give only the states and the order of the parents.
    frame : DataFrame of pandas, polars, Arrow or Dask
    prior : number, network or dict
        The pseudo-count of every entry; or a network, whose distribution spreads the
        ``equivalent_sample_size`` (BDe); or by node, a number or a table of pseudo-counts.
    equivalent_sample_size : number or dict, optional
        How many rows the prior is worth, in every table or by node. Alone, it is spread evenly
        (BDeu).
    states : dict, optional
        States come from here, else the DAG's CPDs, else the prior, else a categorical column, else
        the values seen, in their natural order.
    weights : column name or array, optional
        How many times each row counts.
    drop_incomplete : bool
        Leave out the rows that have an empty cell, and count them in ``dropped_rows``.
    marginalize : bool
        Sum out empty cells, which must be missing at random. With neither, one is an error.
    hidden : dict, optional
        For each node that has no column, its number of states or their names. Implies
        ``marginalize``.
    seed : int
        Of the draws that stand in where there is no closed form.
    max_memory : float, optional
        In bytes, for this call and for the result's own.

    Returns
    -------
    NetworkPosterior

    Raises
    ------
    InvalidDataError, UnknownVariableError, UnknownStateError
        If the data do not match the DAG.
    ImpossibleEvidenceError
        If zeros in the prior rule out a row.
    TooLargeError
        If the tables would pass ``max_memory``.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"rain": [0, 0, 1], "wet": [0, 1, 1]})
    >>> post = pk.network_posterior(nx.DiGraph([("rain", "wet")]), frame)
    >>> post.mean_network().get_cpds("rain").values
    array([0.6, 0.4])

    Cost: rows × (nodes + edges), plus the size of the tables. Reference: Koller and Friedman
    (2009), sections 17.4, 18.3 and 19.3.
    """
    structure = read_structure(dag)
    if not structure.directed:
        raise InvalidModelError(
            f"Expected a directed graph, but this {type(dag).__name__} is undirected."
        )
    if drop_incomplete and marginalize:
        raise InvalidDataError("Pass marginalize=True or drop_incomplete=True, not both.")
    belief = read_prior(prior, equivalent_sample_size, structure, default=1)
    declared, named = declared_states(structure, belief.states(structure.nodes), states, hidden)
    names = "column_names" if is_a(frame, "_Tabular") else "columns"
    latents = [node for node in structure.latents if node not in list(getattr(frame, names, ()))]
    rules = _Rules(
        belief,
        frozenset(),
        bool(drop_incomplete),
        memory_limit(max_memory),
        bool(marginalize or named or latents),
        frozenset([*named, *latents]),
        None if is_collection(weights) and not isinstance(weights, tuple) else weights,
        int(random_generator(seed).integers(2**63)),
    )
    known = with_latents(declared, latents)
    data = read_data(frame, rules.reading(structure.nodes, known, None, weights))
    rules = replace(rules, undeclared=data.undeclared - belief.shaped_nodes())
    return _given({scope[-1]: scope[:-1] for scope in structure.scopes}, data, rules, None)


def _given(
    parents: Mapping[Label, tuple[Label, ...]],
    data: Data,
    rules: _Rules,
    prior: Mapping[Label, Floats] | None,
) -> NetworkPosterior:
    """The posterior given these data alone. ``prior`` holds the pseudo-counts, if known."""
    families, states = [(*above, node) for node, above in parents.items()], data.states
    table_shapes(families, states, rules.max_memory, _COPIES_OF_THE_TABLES)
    if prior is None:
        tables = rules.prior.pseudo_counts(families, states, rules.max_memory)
        prior = dict(zip(parents, tables, strict=True))
    tally = tallies.tally(data.pieces, _scopes(parents), [len(states[node]) for node in parents])
    for node, counts in zip(parents, tally.counts, strict=True):
        is_ruled_out = (counts > 0) & (prior[node] == 0)
        if is_ruled_out.any():
            entry = name_dimensions(states, parents).entries(node)[is_ruled_out.argmax()]
            raise ImpossibleEvidenceError(
                f"The prior {'network ' * (rules.prior.network is not None)}fixes {entry} at 0, "
                f"but that happens in {counts.flat[is_ruled_out.argmax()]:,} of the rows. "
                "Give it a small probability in the prior."
            )
    posterior = NetworkPosterior(
        parents, states, prior, _whole_if_possible(data.dropped), tally, rules
    )
    if not posterior.has_closed_form and not all(own.all() for own in prior.values()):
        model, budget = posterior._closed_means, posterior._budget
        rows = Expectation(data.pieces, posterior._tables, budget)
        if row := rows.impossible_row(end_to_end(model.tables)):
            where = f"Row {row[0]} is ruled out by zeros in the prior. "
            raise impossible(model, evidence_of(row[1]), budget, where)
    return posterior


def _scopes(parents: Mapping[Label, tuple[Label, ...]]) -> list[Scope]:
    index = {node: at for at, node in enumerate(parents)}
    return [tuple(index[member] for member in (*above, node)) for node, above in parents.items()]


def _whole_if_possible(weight: float) -> float:
    return int(weight) if float(weight).is_integer() else float(weight)
