"""The posterior of every CPD of a Bayesian network.

With complete data and independent Dirichlet priors, each row of each CPD is a many-sided coin of
its own: its posterior is the Dirichlet distribution of its pseudo-counts plus its counts.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import plain_index
from pgmkit.adapters.from_pgmpy import read_dag, read_factor
from pgmkit.adapters.pymc_models import network_model
from pgmkit.adapters.to_pgmpy import build_model
from pgmkit.bayes import counting, dirichlet
from pgmkit.bayes.counting import Families, States
from pgmkit.bayes.dimensions import name_dimensions
from pgmkit.bayes.priors import Prior, read_prior
from pgmkit.core.arguments import probability, random_generator, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, find_node, listing
from pgmkit.core.memory import memory_limit
from pgmkit.core.model import Model, checked_states, make_model
from pgmkit.core.versioned import Versioned
from pgmkit.errors import ImpossibleEvidenceError, InvalidDataError, InvalidModelError

if TYPE_CHECKING:
    import pymc
    from pgmpy.models import DiscreteBayesianNetwork


@dataclass(frozen=True)
class _Rules:
    """How the first rows were read, and so how further rows are."""

    prior: Prior
    undeclared: frozenset[Label]  # the nodes whose states are the values seen so far
    drop_incomplete: bool
    max_memory: float


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPosterior(Versioned):
    """A Dirichlet distribution for each CPD row. ``network_posterior`` makes one.

    The axes of ``counts[node]`` and ``pseudo_counts[node]`` are ``parents[node]`` and then the
    node, each in the order of ``states``.
    """

    parents: Mapping[Label, tuple[Label, ...]]
    states: States
    counts: Mapping[Label, np.ndarray]
    pseudo_counts: Mapping[Label, Floats]
    dropped_rows: int
    _rules: _Rules

    @property
    def rows(self) -> int:
        """How many rows of data were counted."""
        return int(next(iter(self.counts.values())).sum())

    @property
    def log_evidence(self) -> float:
        """The natural log of the prior probability of all the rows: the BD score of the DAG."""
        return math.fsum(
            dirichlet.log_marginal_likelihood(self.pseudo_counts[node], counts)
            for node, counts in self.counts.items()
        )

    def mean_network(self) -> DiscreteBayesianNetwork:
        """The pgmpy network of posterior means, which is the distribution of the next row."""
        return build_model(self._mean_model())

    def summary(self, prob: float = 0.94) -> pd.DataFrame:
        """A line for each CPD entry, with its count, mean, sd and exact equal-tailed interval.

        The column "given" holds the parents' states, in the order of ``parents``.
        """
        prob = probability(prob, "prob")
        names = name_dimensions(self.states, self.parents)
        parts = []
        for node, family in _families(self.parents).items():
            cells = list(product(*(self.states[member] for member in family)))
            labels = {
                "variable": [node] * len(cells),
                "state": [cell[-1] for cell in cells],
                "given": [cell[:-1] for cell in cells],
            }
            part = pd.DataFrame(labels, names.entries(node), dtype=object)
            numbers = dirichlet.summarize_entries(self._alpha(node), prob)
            parts.append(part.assign(count=self.counts[node].ravel(), **numbers))
        return pd.concat(parts)

    def query(
        self,
        variable: Label,
        evidence: Mapping[Any, Any] | None = None,
        *,
        prob: float = 0.94,
        seed: int | np.random.Generator | None = None,
        draws: int = 4000,
    ) -> pd.DataFrame:
        """How well the data pin down P(variable | evidence): its mean, sd and interval, by state.

        Each of ``draws`` networks is drawn from the posterior and answers the query exactly. The
        interval is equal-tailed. The evidence is part of the question, and not one more row.

        >>> frame = pd.DataFrame({node: [0, 1] * 50 for node in "DIGSL"})
        >>> answer = pk.network_posterior(student, frame).query("I", {"S": 1}, seed=1)
        >>> answer.columns.tolist(), bool(answer.loc[1, "lower"] > 0.9)
        (['mean', 'sd', 'lower', 'upper'], True)

        Cost: ``draws`` exact queries, in batches. Reference: Van Allen, Singh, Greiner and Hooper
        (2008).
        """
        from pgmkit.inference.batches import query_many

        prob, count = probability(prob, "prob"), whole_number(draws, "draws", 2)
        rng, model = random_generator(seed), self._mean_model()
        states = model.states[find_node(model.index, variable)]

        def draw_table(node: int, size: int) -> Floats:
            return dirichlet.draw_log_rows(self._alpha(model.nodes[node]), size, rng)

        answers = query_many(model, draw_table, count, variable, evidence, self._rules.max_memory)
        # The k-th smallest of n draws has k / (n + 1) of the mass below it on average, so with
        # these plotting positions the coverage is right however few the draws.
        lower, upper = np.quantile(answers, [(1 - prob) / 2, (1 + prob) / 2], 0, method="weibull")
        numbers = {"mean": answers.mean(0), "sd": answers.std(0, ddof=1)}
        index = plain_index(states).rename(variable)
        return pd.DataFrame({**numbers, "lower": lower, "upper": upper}, index)

    def update(self, frame: pd.DataFrame) -> NetworkPosterior:
        """A new posterior that has also seen these rows: the same as one pass over all the rows.

        A node whose states were never declared gains a state for each new value.
        """
        columns = counting.find_columns(frame, self.states)
        more = _fit(self.parents, self.states, columns, self._rules, self.pseudo_counts)
        return more._plus(self)

    def combine(self, *others: NetworkPosterior) -> NetworkPosterior:
        """The posterior given the rows of all these posteriors, with their one prior counted once.

        >>> frame = pd.DataFrame({node: [0, 1, 1] for node in "DIGSL"})
        >>> first, rest = (pk.network_posterior(student, part) for part in (frame[:1], frame[1:]))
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
        variable.
        """
        names = name_dimensions(self.states, self.parents)
        tables = []
        for node, prior in self.pseudo_counts.items():
            if not prior.all():
                raise InvalidModelError(
                    f"The prior fixes {names.entries(node)[prior.argmin()]} at 0, which PyMC's "
                    "Dirichlet cannot express. pk.sample can sample this posterior."
                )
            if prior.shape[-1] > 1:
                tables.append(
                    (names.variable(node), names.of_table[node], prior, self.counts[node])
                )
        return network_model(names.coords, tables)

    def __repr__(self) -> str:
        cpd_rows = sum(math.prod(counts.shape[:-1]) for counts in self.counts.values())
        dropped = f" ({self.dropped_rows:,} incomplete dropped)" if self.dropped_rows else ""
        return (
            f"Dirichlet posterior of {cpd_rows:,} CPD rows in {len(self.states):,} nodes, after "
            f"{self.rows:,} rows of data{dropped}: log evidence {self.log_evidence:,.3f}"
        )

    def _alpha(self, node: Label) -> Floats:
        return self.pseudo_counts[node] + self.counts[node]

    def _mean_model(self) -> Model:
        families = _families(self.parents).items()
        means = [(family, dirichlet.row_means(self._alpha(node))) for node, family in families]
        return make_model(self.states, means, directed=True)

    def _laid_out(self, tables: Mapping[Label, Any], like: Families, states: States) -> dict:
        own = _families(self.parents)
        return {
            node: counting.rearrange(tables[node], own[node], self.states, family, states)
            for node, family in like.items()
        }

    def _plus(self, other: NetworkPosterior) -> NetworkPosterior:
        more = other._laid_out(other.counts, _families(self.parents), self.states)
        counts = {node: own + more[node] for node, own in self.counts.items()}
        return replace(self, counts=counts, dropped_rows=self.dropped_rows + other.dropped_rows)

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
                    states[node] = counting.merged(node, mine, theirs)
                elif set(mine) != set(theirs):
                    raise InvalidModelError(
                        f"The {what} of {node!r} are ({listing(mine)}) in one posterior, "
                        f"and ({listing(theirs)}) in another."
                    )
        families = _families(self.parents)
        counting.table_shapes(families, states, self._rules.max_memory)
        prior, second = (fit._prior_laid_out(families, states) for fit in (self, other))
        for node in prior:
            if not np.allclose(prior[node], second[node], rtol=1e-9, atol=0):
                raise InvalidModelError(f"The posteriors have different priors on {node!r}.")
        counts = self._laid_out(self.counts, families, states)
        rules = replace(self._rules, undeclared=undeclared)
        return NetworkPosterior(self.parents, states, counts, prior, self.dropped_rows, rules)

    def _prior_laid_out(self, families: Families, states: States) -> dict[Label, Floats]:
        if self._rules.undeclared:
            return self._rules.prior.pseudo_counts(families, states)
        return self._laid_out(self.pseudo_counts, families, states)


def network_posterior(
    dag: Any,
    frame: pd.DataFrame,
    *,
    prior: Any = 1.0,
    equivalent_sample_size: float | None = None,
    states: Mapping[Any, Iterable[Label]] | None = None,
    drop_incomplete: bool = False,
    max_memory: float | None = None,
) -> NetworkPosterior:
    """The exact Dirichlet posterior of every CPD row, from a DAG and a column for each node.

    ``prior`` is the pseudo-count of every entry. ``equivalent_sample_size`` alone spreads that many
    pseudo-counts evenly over each table (BDeu). With a network as ``prior``, they are spread as
    that network's distribution spreads them (BDe).

    States come from ``states``, else the DAG's CPDs, else the prior network, else a categorical
    column, else the sorted values seen. An empty cell is an error; with ``drop_incomplete`` its row
    is left out, and counted in ``dropped_rows``.

    >>> import networkx as nx
    >>> frame = pd.DataFrame({"rain": [0, 0, 1], "wet": [0, 1, 1]})
    >>> fit = pk.network_posterior(nx.DiGraph([("rain", "wet")]), frame)
    >>> fit.mean_network().get_cpds("rain").values
    array([0.6, 0.4])

    Cost: rows × (nodes + edges), plus the size of the tables. Reference: Koller and Friedman
    (2009), sections 17.4 and 18.3.
    """
    parents, declared = _read_structure(dag)
    belief = read_prior(prior, equivalent_sample_size)
    if not (states is None or isinstance(states, Mapping)):
        raise InvalidModelError(f"states must be a dict by node, not {type(states).__name__}.")
    index = dict.fromkeys(parents, 0)
    declared = belief.states(list(parents)) | declared
    for node, own in (states or {}).items():
        find_node(index, node)
        declared[node] = checked_states(node, own)
    columns = counting.find_columns(frame, parents)
    known = {n: declared.get(n) or counting.categories(column) for n, column in columns.items()}
    undeclared = frozenset(node for node, own in known.items() if own is None)
    rules = _Rules(belief, undeclared, bool(drop_incomplete), memory_limit(max_memory))
    return _fit(parents, {node: own or () for node, own in known.items()}, columns, rules, None)


def _read_structure(dag: Any) -> tuple[dict[Label, tuple[Label, ...]], dict[Label, tuple]]:
    """Each node's parents, in its CPD's order if it has one, and the states that CPDs declare."""
    graph = read_dag(dag)
    if not graph.nodes:
        raise InvalidModelError("The graph has no nodes.")
    parents = {label: tuple(graph.labels(graph.parents[n])) for label, n in graph.index.items()}
    declared = {}
    # A model that is about to be fitted may lack some CPDs, or have gained edges since.
    for (node, *above), (states, *_), _ in map(read_factor, getattr(dag, "cpds", ())):
        if node in parents:
            declared[node] = checked_states(node, states)
            if set(above) == set(parents[node]):
                parents[node] = tuple(above)
    return parents, declared


def _families(parents: Mapping[Label, tuple[Label, ...]]) -> Families:
    return {node: (*above, node) for node, above in parents.items()}


def _fit(
    parents: Mapping[Label, tuple[Label, ...]],
    states: States,
    columns: Mapping[Label, pd.Series],
    rules: _Rules,
    prior: Mapping[Label, Floats] | None,
) -> NetworkPosterior:
    """The posterior given these columns alone. ``prior`` holds the pseudo-counts, if known."""
    codes, grown, dropped = counting.encode_rows(
        columns, states, rules.undeclared, rules.drop_incomplete
    )
    families = _families(parents)
    shapes = counting.table_shapes(families, grown, rules.max_memory)
    if prior is None or grown != states:
        prior = rules.prior.pseudo_counts(families, grown)
    counts = {}
    for node, family in families.items():
        counts[node] = counting.count_family([codes[member] for member in family], shapes[node])
        impossible = (counts[node] > 0) & (prior[node] == 0)
        if impossible.any():
            entry = name_dimensions(grown, parents).entries(node)[impossible.argmax()]
            raise ImpossibleEvidenceError(
                f"The prior network fixes {entry} at 0, but that happens in "
                f"{counts[node].flat[impossible.argmax()]:,} of the rows. "
                "Give it a small probability in the prior."
            )
    return NetworkPosterior(parents, grown, counts, prior, dropped, rules)
