"""A network's tables, fitted to rows that may have gaps, hidden nodes and weights."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from pgmkit.adapters.to_pgmpy import build_model
from pgmkit.circuit.layout import end_to_end
from pgmkit.core.arguments import is_number, number_below, random_generator, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, find_nodes, is_collection, listing
from pgmkit.core.memory import MAX_WORK, Budget, read_budget
from pgmkit.core.model import Model, checked_table
from pgmkit.core.rows import stack_rows
from pgmkit.core.states import StateIndex
from pgmkit.core.versioned import Versioned
from pgmkit.errors import InvalidDataError, InvalidModelError, warn
from pgmkit.fitting import starts
from pgmkit.fitting.counting import table_shapes
from pgmkit.fitting.data import Data, Reading, read_data
from pgmkit.fitting.em import CPDs
from pgmkit.fitting.expectation import Census, Expectation, Tables, take_census
from pgmkit.fitting.markov import dimension
from pgmkit.fitting.priors import Prior, read_prior
from pgmkit.fitting.structure import Structure, declared_states, read_structure, with_latents
from pgmkit.inference.clashes import impossible
from pgmkit.inference.evidence import evidence_of

# Most of these are the steps that L-BFGS remembers.
_COPIES_FOR_EM, _COPIES_FOR_LBFGS = 60, 90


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
        The total weight of the rows.
    deviance : float or None
        Twice the gap in log-likelihood to the saturated model, which gives each distinct row its
        own share. None if some cells are empty.
    converged : bool
    iterations : int
        Of the start that was kept.
    starts : DataFrame
        A line for each start: log_likelihood, objective, iterations and converged.
    history : array
        The objective as the kept start climbed: the log-likelihood, plus any prior's term.
    """

    network: Any
    log_likelihood: float
    parameters: int
    rows: float
    deviance: float | None
    converged: bool
    iterations: int
    starts: pd.DataFrame
    history: Floats

    @property
    def bic(self) -> float:
        """−2 × log-likelihood + parameters × ln(rows). Lower is better."""
        return -2 * self.log_likelihood + self.parameters * math.log(self.rows)

    def __bool__(self) -> bool:
        return self.converged

    def __repr__(self) -> str:
        kind = "Bayesian" if self.network.is_directed() else "Markov"
        deviance = "" if self.deviance is None else f", deviance {self.deviance:,.3f}"
        ending = f"{'converged' if self else 'NOT converged'} in {self.iterations:,} iteration"
        ending += "s" * (self.iterations != 1)
        if len(self.starts) > 1:
            reached = np.count_nonzero(self.starts["objective"] > self.history[-1] - 1e-3)
            ending += f"; {reached} of {len(self.starts)} starts reached this fit"
        return (
            f"{kind} network of {len(self.network):,} nodes and {self.parameters:,} parameters, "
            f"fitted to {self.rows:,.15g} rows\n"
            f"log-likelihood {self.log_likelihood:,.4f}, BIC {self.bic:,.2f}{deviance}\n{ending}"
        )


def fit_network(
    structure: Any,
    frame: Any,
    *,
    hidden: Any = None,
    weights: Any = None,
    states: Mapping[Any, Any] | None = None,
    prior: Any = 0,
    equivalent_sample_size: Any = None,
    fixed: Any = (),
    restarts: int | None = None,
    seed: Any = 0,
    tolerance: float = starts.TOLERANCE,
    max_iterations: int = starts.MAX_ITERATIONS,
    max_memory: float | None = None,
    max_work: float = MAX_WORK,
    threads: int | None = None,
) -> NetworkFit:
    """Fit a network's tables to rows, summing out empty cells and hidden nodes exactly.

    Cells must be missing at random: whether one is empty may depend on the cells that are filled,
    but not on its own value.

    Parameters
    ----------
    structure : graph, list of scopes, or model
        A DAG gives a Bayesian network. An undirected graph gives a Markov network with a potential
        on each maximal clique, and a list of scopes one on each scope. A model's tables are the
        first start.
    frame : DataFrame of pandas, polars, Arrow or Dask
        A column for each node that is not hidden. Other columns are ignored.
    hidden : dict, optional
        For each node that has no column, its number of states or their names. A pgmpy graph's
        ``latents`` are hidden too.
    weights : column name or array, optional
        How many times each row counts.
    states : dict, optional
        Nodes' states, where the model and the data do not list them all.
    prior, equivalent_sample_size : optional
        Pseudo-counts, as ``network_posterior`` takes them. The default is maximum likelihood. A
        Markov network takes only a number as ``equivalent_sample_size``.
    fixed : nodes, or a Markov network's scopes
        Those whose tables in the model stay as they are.
    restarts : int, optional
        How many starts to climb from. By default one, or from 10 to 50 with hidden nodes.
    seed : int or Generator
        Of the random starts.
    tolerance : float
        A climb ends when it gains less than this share of the objective.
    max_iterations : int
        For each start.
    max_memory, max_work, threads : optional
        The bytes to use, the multiplications that one iteration may take, and the threads.

    Returns
    -------
    NetworkFit

    Raises
    ------
    InvalidDataError, UnknownVariableError, UnknownStateError
        If the data do not match the structure, or a weight is negative or NaN.
    ImpossibleEvidenceError
        If zeros in a fixed table or a prior network rule out a row.
    TooLargeError
        Before starting, if the structure is too wide for its gaps.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"rain": [0, 0, 1, None], "wet": [0, 1, 1, 0]})
    >>> fit = pk.fit_network(nx.DiGraph([("rain", "wet")]), frame)
    >>> fit.network.get_cpds("rain").values.round(3)
    array([0.75, 0.25])

    Cost: an iteration is two passes over each distinct unobserved part of the rows. References:
    Lauritzen (1995); Varadhan and Roland (2008); Koller and Friedman (2009), section 20.3.
    """
    budget = read_budget(max_memory, threads, max_work)
    effort = starts.Effort(
        None if restarts is None else whole_number(restarts, "restarts"),
        random_generator(seed),
        number_below(tolerance, "tolerance", 1),
        whole_number(max_iterations, "max_iterations", 1),
    )
    shape = read_structure(structure)
    is_uniform = is_number(prior) and prior == 0 and not isinstance(equivalent_sample_size, Mapping)
    if not (shape.directed or is_uniform):
        raise InvalidModelError(
            "Potentials overlap, so they cannot each have pseudo-counts. Pass a number as "
            "equivalent_sample_size to add that many rows spread evenly over all states."
        )
    belief = read_prior(prior, equivalent_sample_size, shape, default=0)
    declared, named = declared_states(shape, belief.states(shape.nodes), states, hidden)
    known, unseen = with_latents(declared, shape.latents), [*named, *shape.latents]
    data = read_data(frame, Reading(shape.nodes, known, None, budget.memory, unseen, weights))
    tables = _read_tables(shape, data, belief, _fixed_scopes(shape, fixed), budget)
    census = take_census(data.pieces, tables)
    if not census.weight:
        raise InvalidDataError("There are no rows to fit, or all of their weights are zero.")

    def model_with(entries: Floats) -> Model:
        own = tuple(data.states[node] for node in shape.nodes)
        arrays = tuple(tables.apart(entries))
        return Model(tuple(shape.nodes), own, tuple(tables.scopes), arrays, shape.directed)

    if shape.directed and not census.has_gaps.any() and not census.counts[~tables.support].any():
        best, climbs = starts.count_once(tables, census)
    else:
        expectation = Expectation(data.pieces, tables, budget)
        loosest = CPDs(tables).uniform if shape.directed else tables.support.astype(float)
        if not tables.support.all() and (row := expectation.impossible_row(loosest)):
            where = f"Row {row[0]} is ruled out by zeros in the fixed tables or the prior. "
            raise impossible(model_with(loosest), evidence_of(row[1]), budget, where)
        if shape.directed:
            best, climbs = starts.fit_cpds(tables, census, expectation, effort)
        else:
            best, climbs = starts.fit_potentials(
                tables, census, expectation, effort, belief.weight, budget
            )
    if not best.converged:
        warn(
            f"The fit had not converged after {best.iterations:,} iterations. Raise max_iterations."
        )
    network = build_model(model_with(best.entries))
    if data.hidden:
        network.latents = (
            set(data.hidden) if shape.directed else [n for n in network if n in data.hidden]
        )
    lines = [(c.log_likelihood, c.history[-1], c.iterations, c.converged) for c in climbs]
    table = pd.DataFrame(lines, columns=["log_likelihood", "objective", "iterations", "converged"])
    return NetworkFit(
        network,
        float(best.log_likelihood),
        _count_parameters(tables, shape.directed),
        census.weight,
        _deviance(data, census, best.log_likelihood),
        bool(best.converged),
        best.iterations,
        table.rename_axis("start"),
        np.array(best.history),
    )


def _fixed_scopes(structure: Structure, fixed: Any) -> set[int]:
    if structure.directed:
        chosen = set(find_nodes({node: at for at, node in enumerate(structure.nodes)}, fixed))
    else:
        chosen = set()
        is_one_scope = isinstance(fixed, tuple) and any(
            len(fixed) == len(scope) and all(node in scope for node in fixed)
            for scope in structure.scopes
        )
        several = is_collection(fixed) and not is_one_scope
        for scope in fixed if several else [fixed] * (fixed is not None):
            chosen.update(structure.find_scope(scope))
    bare = sorted(chosen.difference(structure.tables))
    if bare:
        names = [
            structure.scopes[at][-1] if structure.directed else structure.scopes[at] for at in bare
        ]
        raise InvalidModelError(
            f"fixed names {listing(names)}, but the model has no table to keep."
        )
    return chosen


def _read_tables(
    structure: Structure, data: Data, prior: Prior, fixed: set[int], budget: Budget
) -> Tables:
    states, directed = data.states, structure.directed
    copies = _COPIES_FOR_EM if directed else _COPIES_FOR_LBFGS
    shapes = table_shapes(structure.scopes, states, budget.memory, copies)
    given = [np.full(shape, math.nan) for shape in shapes]
    for at, (scope, labels, values) in structure.tables.items():
        family = structure.scopes[at]
        orders = [
            StateIndex(n, states[n]).order_of(own) for n, own in zip(scope, labels, strict=True)
        ]
        if None not in orders:
            table = values[np.ix_(*orders)].transpose([scope.index(node) for node in family])
            given[at] = checked_table(family, [states[node] for node in family], table, directed)
        elif at in fixed:
            node: Label = scope[orders.index(None)]
            raise InvalidModelError(
                f"A fixed table has other states of {node!r} than {listing(states[node])}."
            )
    pseudo_counts = end_to_end(prior.pseudo_counts(structure.scopes, states, budget.memory))
    is_free = np.repeat(
        [at not in fixed for at in range(len(shapes))], list(map(math.prod, shapes))
    )
    entries, index = end_to_end(given), {node: at for at, node in enumerate(structure.nodes)}
    support = np.where(is_free, (pseudo_counts > 0) | (prior.network is None), entries > 0)
    cards = [len(states[node]) for node in structure.nodes]
    scopes = [tuple(index[node] for node in scope) for scope in structure.scopes]
    return Tables(cards, scopes, entries, is_free, support, pseudo_counts)


def _count_parameters(tables: Tables, directed: bool) -> int:
    if directed:
        masks = tables.apart(tables.support & tables.is_free)
        return sum(int(mask.sum() - mask.any(axis=-1).sum()) for mask in masks)
    free = zip(tables.scopes, tables.apart(tables.is_free), strict=True)
    return dimension([scope for scope, mask in free if mask.any()], tables.cards)


def _deviance(data: Data, census: Census, log_likelihood: float) -> float | None:
    if (census.has_gaps & census.is_seen).any():
        return None
    counts = stack_rows(list(data.pieces.collect(lambda piece: piece.rows.distinct().rows)))
    weights = counts.distinct().rows.weights
    return max(0.0, 2 * float(xlogy(weights, weights / census.weight).sum() - log_likelihood))
