"""The posterior of every CPD of a Bayesian network.

With complete data and independent Dirichlet priors, each row of each CPD is a many-sided coin of
its own: its posterior is the Dirichlet distribution of its pseudo-counts plus its counts. Where
gaps break that closed form, the rows are kept and the posterior is sampled.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.adapters.pymc_models import network_model
from pgmkit.adapters.to_pandas import bytes_of_entry_table, entry_labels, plain_index
from pgmkit.adapters.to_pgmpy import build_dynamic_network, build_model
from pgmkit.bayes import queries
from pgmkit.bayes.conjugate import ConjugatePosterior
from pgmkit.bayes.families import Families
from pgmkit.bayes.open_rows import OpenRows, OpenSequences
from pgmkit.bayes.sampler import Sampler
from pgmkit.bayes.sufficient import SufficientStatistics, pooled, sufficient_statistics
from pgmkit.core.arguments import probability, random_generator, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.cached import cached
from pgmkit.core.dimensions import OPEN_ROWS
from pgmkit.core.labels import Label, is_collection, listing
from pgmkit.core.memory import Budget, check_memory, memory_limit, read_budget
from pgmkit.core.rows import Rows, blank_codes
from pgmkit.core.versioned import Versioned
from pgmkit.errors import (
    ImpossibleEvidenceError,
    InvalidDataError,
    InvalidModelError,
    TooLargeError,
)
from pgmkit.fitting.constraints import read_space
from pgmkit.fitting.counting import table_shapes
from pgmkit.fitting.data import Data, Reading, merged, read_data
from pgmkit.fitting.expectation import Expectation
from pgmkit.fitting.in_time import copies_of, for_both_copies, read_sequences
from pgmkit.fitting.priors import Prior
from pgmkit.fitting.space import ParameterSpace
from pgmkit.fitting.specification import read_specification
from pgmkit.fitting.structure import States, read_structure, with_latents
from pgmkit.fitting.ties import paired_states, tied_pseudo_counts
from pgmkit.inference.clashes import impossible
from pgmkit.inference.evidence import evidence_of, read_evidence, read_targets
from pgmkit.inference.solver import Solver
from pgmkit.sequences.long_frames import is_on_sequences

if TYPE_CHECKING:
    import pymc
    from pgmpy.models import DiscreteBayesianNetwork

# Counts and pseudo-counts, and working copies of each.
_COPIES_OF_THE_TABLES = 5
_MOST_ENTRIES_SHOWN = 10_000  # a summary of more takes over a second


@dataclass(frozen=True)
class _Rules:
    """How the model and the first rows were read, and so how further rows are."""

    prior: Prior
    undeclared: frozenset[Label]  # the nodes whose states are the values seen so far
    drop_incomplete: bool
    max_memory: float
    marginalize: bool = False
    hidden: frozenset[Label] = frozenset()
    weights: Label = None  # the column that gave them
    seed: int = 0
    ties: Sequence[int] | None = None  # by node, as ``Tables`` takes them
    # What a fit would number the hidden states by: ``ParameterSpace`` has the same two.
    numbered: frozenset[Label] = frozenset()
    supplied: Floats | None = None
    sequence: Label = None
    time: Label = None  # None unless the data are sequences

    @property
    def budget(self) -> Budget:
        return read_budget(self.max_memory)

    def read(
        self,
        frame: Any,
        weights: Any,
        parents: Mapping[Label, tuple[Label, ...]],
        states: States,
        growing: frozenset[Label] | None,
    ) -> tuple[Data, Families]:
        gaps = "drop" if self.drop_incomplete else "keep" if self.marginalize else "refuse"
        reading = Reading(
            list(parents),
            states,
            growing,
            self.max_memory,
            self.hidden,
            weights,
            self.weights,
            gaps,
        )
        read = partial(read_sequences, sequence=self.sequence, time=self.time)
        reader: Callable[..., Data] = read_data if self.time is None else read
        data = reader(frame, reading)
        families = self.families(parents, data.states)
        if turned := {node for node in parents if families.states[node] != data.states[node]}:
            again = reader(frame, reading._replace(states=families.states, growing=()))
            data = again._replace(undeclared=data.undeclared - turned)
        return data, families

    def families(self, parents: Mapping[Label, tuple[Label, ...]], states: States) -> Families:
        """With tied nodes' states in one order, once it is known that the tables fit in memory."""
        scopes = [(*above, node) for node, above in parents.items()]
        table_shapes(scopes, states, self.max_memory, _COPIES_OF_THE_TABLES)
        if self.ties:
            states = paired_states(scopes, self.ties, states)
        return Families(parents, states, self.ties)

    def pseudo_counts(self, families: Families) -> dict[Label, Floats]:
        arguments = families.tables, families.scopes, families.states, self.max_memory
        return families.by_node(tied_pseudo_counts(self.prior, *arguments))


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPosterior(Versioned):
    """What is known of each CPD row. ``network_posterior`` makes one.

    The axes of ``counts[node]`` and ``pseudo_counts[node]`` are ``parents[node]`` and then the
    node, each in the order of ``states``. Tied nodes show the one table that they share.

    It holds the rows' sufficient statistics, and hands each question to one of two parts:
    ``conjugate``, the closed form, or ``sampler``. Those are for pgmkit's own modules.
    """

    parents: Mapping[Label, tuple[Label, ...]]
    states: States
    pseudo_counts: Mapping[Label, Floats]
    dropped_rows: float
    _statistics: SufficientStatistics
    _rules: _Rules

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1:
            by_node = state.pop("counts")
            counts = [by_node[node] for node in state["parents"]]
            no_rows = Rows(blank_codes(0, [table.shape[-1] for table in counts]), np.zeros(0))
            state["_tally"] = counts, no_rows, float(counts[0].sum())
        if "_tally" in state:  # which had an array of counts for each node
            counts, *rest = state.pop("_tally")
            state["_statistics"] = SufficientStatistics(np.concatenate(counts, axis=None), *rest)
        return state

    @cached
    def conjugate(self) -> ConjugatePosterior:
        families = Families(self.parents, self.states, self._rules.ties)
        prior = families.tables.join([self.pseudo_counts[node] for node in families.owners])
        return ConjugatePosterior(families, prior, self._statistics.counts)

    @cached
    def sampler(self) -> Sampler:
        conjugate, rules = self.conjugate, self._rules
        space = replace(
            ParameterSpace.of_dirichlet(conjugate.tables, conjugate.alpha),
            states=conjugate.mean_network.states,
            numbered={at for at, node in enumerate(self.parents) if node in rules.numbered},
        )
        # A table that has gained states since is no longer the model's.
        if rules.supplied is not None and len(rules.supplied) == conjugate.tables.size:
            space = replace(space, supplied=rules.supplied)
        _, open_rows, weight = self._statistics
        kind = OpenRows
        if rules.time is not None:
            kind = OpenSequences
            space = replace(space, copies=copies_of(space.tables))
        return Sampler(conjugate, kind(space, open_rows, weight, rules.budget), rules.seed)

    @property
    def rows(self) -> float:
        """How many rows of data were used, each by its weight."""
        return _whole_if_possible(self._statistics.weight)

    @property
    def has_closed_form(self) -> bool:
        """True unless some empty cell or hidden node has an observed descendant."""
        return not len(self._statistics.open_rows.weights)

    @cached
    def counts(self) -> Mapping[Label, np.ndarray]:
        """By node, how often each entry of its CPD was seen. It needs the closed form."""
        require_closed_form(self, "counts")
        return self.conjugate.families.by_node(self._statistics.counts)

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
        build = build_model if self._rules.time is None else build_dynamic_network
        if self.has_closed_form:
            return build(self.conjugate.mean_network)
        means = self.sampler.default_draws[0].mean(axis=(0, 1))
        return build(self.conjugate.families.network(means))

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
        prob, model = probability(prob, "prob"), self.conjugate.mean_network
        lines = np.concatenate(self.conjugate.tables.positions, axis=None)
        needed = bytes_of_entry_table(model)
        check_memory(needed, self._rules.max_memory, f"A summary of {len(lines):,} entries")
        if self.has_closed_form:
            numbers = self.conjugate.summary(prob)
        else:
            draws, sizes = self.sampler.default_draws
            numbers = queries.summarize_draws(draws.reshape(-1, len(sizes)), prob)
            numbers |= {"mcse": numbers["sd"] / np.sqrt(sizes), "ess": sizes}
        return entry_labels(model).assign(**{name: numbers[name][lines] for name in numbers})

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
        >>> answer = post.query("ill", {"test": 1}, new_case=True, seed=1)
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
        if self.has_closed_form and not (new_case and self._rules.ties):
            answers = queries.exact_answers(solver, self.conjugate, *question)
            numbers = queries.summarize_draws(answers, prob)
        else:
            answers, sizes = queries.sampled_answers(solver, self.sampler, *question)
            numbers = queries.summarize_draws(answers, prob)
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
        data, families = rules.read(frame, weights, self.parents, self.states, rules.undeclared)
        prior = self.pseudo_counts if data.states == self.states else rules.pseudo_counts(families)
        return _given(families, data, rules, prior)._plus(self)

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
            total = total._able_to_hold(other)._plus(other)
        return total

    def to_pymc(self) -> pymc.Model:
        """A new PyMC model: for each node X, a Dirichlet "p_X" and a Multinomial "counts_X".

        Each node is a dimension with its states as coordinates. A node with one state has no
        variable. The distinct rows that counts cannot stand for are one more observed variable,
        "rows_with_gaps", as ``network_likelihood`` makes it. Of tied nodes the first has the
        Dirichlet and all their counts, and each other "p_X" is a Deterministic copy.

        Returns
        -------
        pymc.Model

        Raises
        ------
        InvalidModelError
            If the prior has zeros, which PyMC's Dirichlet cannot express.
        """
        conjugate, families = self.conjugate, self.conjugate.families
        if not self.has_closed_form and self._rules.time is not None:
            raise InvalidModelError(
                "to_pymc cannot sum out the gaps or hidden nodes of sequences. Use pk.sample, or "
                "write the model with pk.network_likelihood and time=."
            )
        if not conjugate.prior.all():
            raise InvalidModelError(
                f"The prior fixes {families.entry_name(int(conjugate.prior.argmin()))} at 0, which "
                "PyMC's Dirichlet cannot express. pk.sample can sample this posterior."
            )
        names, counts = families.names, families.by_node(conjugate.counts)
        cpds = {
            at: (names.variable(node), names.of_table[node], self.pseudo_counts[node], counts[node])
            for at, node in enumerate(self.parents)
            if len(self.states[node]) > 1
        }
        groups = [
            [cpds[at] for at in tied] for tied in conjugate.tables.factors_of if tied[0] in cpds
        ]
        model = network_model(names.coords, groups)
        if not self.has_closed_form:
            from pgmkit.bayes.observed_rows import observe_rows

            expressions = {at: model[name] for at, (name, *_) in cpds.items()}
            rows, columns = self.sampler.data.rows, tuple(range(len(self.parents)))
            with model:
                observe_rows(
                    OPEN_ROWS,
                    conjugate.mean_network,
                    expressions,
                    rows,
                    columns,
                    self._rules.budget,
                )
        return model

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

    def _plus(self, other: NetworkPosterior) -> NetworkPosterior:
        more = other._statistics.rearranged(other.conjugate.families, self.conjugate.families)
        dropped = self.dropped_rows + other.dropped_rows
        return replace(self, _statistics=pooled([more, self._statistics]), dropped_rows=dropped)

    def _able_to_hold(self, other: Any) -> NetworkPosterior:
        """This posterior with the other's undeclared states too, if the two are of one model."""
        if not isinstance(other, NetworkPosterior):
            raise InvalidDataError(f"combine takes posteriors, not this {type(other).__name__}.")
        if (self._rules.time is None) != (other._rules.time is None):
            raise InvalidModelError("Only one of the posteriors is of sequences.")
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
        old, new = self.conjugate.families, self._rules.families(self.parents, states)
        if old.tied_scopes() != other.conjugate.families.tied_scopes():
            raise InvalidModelError("The posteriors do not tie the same tables.")
        prior, second = self._prior_on(new), other._prior_on(new)
        for node in self.parents:
            if not np.allclose(prior[node], second[node], rtol=1e-9, atol=0):
                raise InvalidModelError(f"The posteriors have different priors on {node!r}.")
        return replace(
            self,
            states=states,
            pseudo_counts=prior,
            _statistics=self._statistics.rearranged(old, new),
            _rules=replace(self._rules, undeclared=undeclared),
        )

    def _prior_on(self, new: Families) -> dict[Label, Floats]:
        """A table that gains no state is only rearranged, since it may have come by position."""
        grown = {node for node in new.nodes if len(new.states[node]) > len(self.states[node])}
        anew = self._rules.pseudo_counts(new) if grown else {}
        return {
            node: new.rearranged(self.pseudo_counts[node], node, self.conjugate.families)
            if grown.isdisjoint(scope)
            else anew[node]
            for node, scope in zip(new.nodes, new.scopes, strict=True)
        }


def require_closed_form(posterior: NetworkPosterior, purpose: str) -> None:
    if not posterior.has_closed_form:
        raise InvalidModelError(
            f"{purpose} needs a closed form, and this posterior has none: some empty cell or "
            "hidden node has an observed descendant. Use summary(), mean_network() or query(). "
            "To check a sampler, compare it with reference draws from "
            "pk.sample(posterior, method='gibbs')."
        )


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
    tied: Any = (),
    sequence: Label = None,
    time: Label = None,
    seed: Any = 0,
    max_memory: float | None = None,
) -> NetworkPosterior:
    """The posterior of every CPD row, from a DAG and a column for each node.

    Parameters
    ----------
    dag : pgmpy or networkx DAG
        If it has CPDs, they give only the states, the order of the parents, and the numbering of
        hidden states.
    frame : DataFrame of pandas, polars, Arrow or Dask
    prior : number, network or dict
        The pseudo-count of every entry; or a network, whose distribution spreads the
        ``equivalent_sample_size`` (BDe); or by node, a number or a table of pseudo-counts. A zero
        forbids its entry, which in ``fit_network`` takes ``keep_zeros``.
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
    tied : groups of nodes, optional
        Nodes that share one table, as ``fit_network`` takes them. The table has its prior once.
    sequence, time : column names, optional
        With ``time`` the DAG has two slices, and the frame has a row for each step of each
        ``sequence``. Keywords take the bare names, or (name, slice) for one of a node's tables.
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
    on_sequences = is_on_sequences(sequence, time)
    if drop_incomplete and on_sequences:
        raise InvalidDataError("A step cannot be dropped from a sequence. Use marginalize=True.")
    structure, belief, ties, _, declared, named, numbered = read_specification(
        structure,
        on_sequences=on_sequences,
        states=states,
        hidden=hidden,
        tied=tied,
        prior=prior,
        equivalent_sample_size=equivalent_sample_size,
        default_prior=1,
    )
    names = "column_names" if is_a(frame, "_Tabular") else "columns"
    columns = list(getattr(frame, names, ()))
    if on_sequences:
        columns = list(for_both_copies(columns, structure.nodes))
    latents = [node for node in structure.latents if node not in columns]
    rules = _Rules(
        belief,
        frozenset(),
        bool(drop_incomplete),
        memory_limit(max_memory),
        bool(marginalize or named or latents),
        frozenset([*named, *latents]),
        None if is_collection(weights) and not isinstance(weights, tuple) else weights,
        int(random_generator(seed).integers(2**63)),
        ties if len(set(ties)) < len(ties) else None,
        frozenset(numbered),
        sequence=sequence,
        time=time,
    )
    parents = {scope[-1]: scope[:-1] for scope in structure.scopes}
    data, families = rules.read(frame, weights, parents, with_latents(declared, latents), None)
    rules = replace(rules, undeclared=data.undeclared - belief.shaped_nodes())
    if structure.tables and rules.marginalize:
        arguments = families.tables, families.states, belief, (), False, rules.max_memory
        rules = replace(rules, supplied=read_space(structure, *arguments).supplied)
    return _given(families, data, rules, rules.pseudo_counts(families))


def _given(
    families: Families, data: Data, rules: _Rules, prior: Mapping[Label, Floats]
) -> NetworkPosterior:
    """The posterior given these data alone, if the prior's zeros allow them."""
    statistics = sufficient_statistics(data.pieces, families.tables)
    posterior = NetworkPosterior(
        families.parents, data.states, prior, _whole_if_possible(data.dropped), statistics, rules
    )
    is_forbidden = posterior.conjugate.prior == 0
    contradictions = statistics.counts * is_forbidden
    if contradictions.any():
        at = int(contradictions.argmax())
        raise ImpossibleEvidenceError(
            f"The {'prior' if rules.prior.network is None else 'prior network'} fixes "
            f"{families.entry_name(at)} at 0, but that happens in {contradictions[at]:,} of the "
            "rows. Give it a small probability in the prior."
        )
    if is_forbidden.any() and not posterior.has_closed_form:
        space = posterior.sampler.data.space
        if rules.time is not None:
            if posterior.sampler.data.expectation.gradient(space.uniform).log_mass == -np.inf:
                raise ImpossibleEvidenceError(
                    "Some sequence is ruled out by zeros in the prior. Give them small values."
                )
        elif row := Expectation(data.pieces, space, rules.budget).impossible_row(space.uniform):
            where = f"Row {row[0]} is ruled out by zeros in the prior. "
            model = families.network(space.uniform)
            raise impossible(model, evidence_of(row[1]), rules.budget, where)
    return posterior


def _whole_if_possible(weight: float) -> float:
    return int(weight) if float(weight).is_integer() else float(weight)
