"""A network's tables, fitted to rows that may have gaps, hidden nodes and weights."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from pgmkit.adapters.partitions import Partitions
from pgmkit.adapters.to_pgmpy import build_model
from pgmkit.core.arguments import is_number, number_below, random_generator, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import find_nodes
from pgmkit.core.memory import MAX_WORK, read_budget
from pgmkit.core.model import Model
from pgmkit.core.rows import Rows, blank_codes, stack_rows
from pgmkit.core.tables import Tables
from pgmkit.core.versioned import Versioned
from pgmkit.errors import InvalidDataError, InvalidModelError, warn
from pgmkit.fitting import starts
from pgmkit.fitting.ascent import Ascent
from pgmkit.fitting.constraints import conditioned, read_space
from pgmkit.fitting.counting import Observed, observe, table_shapes
from pgmkit.fitting.data import Piece, Reading, read_data
from pgmkit.fitting.em import EM
from pgmkit.fitting.expectation import Expectation, in_one_partition
from pgmkit.fitting.markov import Potentials, dimension
from pgmkit.fitting.priors import read_prior
from pgmkit.fitting.space import ParameterSpace
from pgmkit.fitting.structure import declared_states, read_structure, unnamed_nodes, with_latents
from pgmkit.fitting.ties import paired_states, read_ties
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
    tied: Any = (),
    given: Any = (),
    keep_zeros: bool = False,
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
    graph = read_structure(structure)
    nodes, index = graph.nodes, {node: at for at, node in enumerate(graph.nodes)}
    conditions = set(find_nodes(index, given))
    is_uniform = is_number(prior) and prior == 0 and not isinstance(equivalent_sample_size, Mapping)
    if not (graph.directed or is_uniform):
        raise InvalidModelError(
            "Potentials overlap, so they cannot each have pseudo-counts. Pass a number as "
            "equivalent_sample_size to add that many rows spread evenly over all states."
        )
    belief = read_prior(prior, equivalent_sample_size, graph, default=0)
    scopes, ties = read_ties(graph, tied)
    graph = graph._replace(scopes=scopes)

    declared, named = declared_states(graph, belief.states(nodes), states, hidden)
    unnamed = unnamed_nodes(graph, states, hidden)
    known, unseen = with_latents(declared, graph.latents), [*named, *graph.latents]
    data = read_data(frame, Reading(nodes, known, None, budget.memory, unseen, weights))
    states = paired_states(scopes, ties, data.states)
    if states != data.states:
        data = read_data(frame, Reading(nodes, states, None, budget.memory, unseen, weights))
    table_shapes(
        scopes, states, budget.memory, _COPIES_FOR_EM if graph.directed else _COPIES_FOR_LBFGS
    )
    tables = Tables([len(states[node]) for node in nodes], graph.in_numbers(scopes), ties)
    partitions = data.pieces.transformed(partial(_informative_rows, conditions))
    observed = observe(partitions, tables)
    if not observed.weight:
        raise InvalidDataError(
            "There are no rows to fit: none observes anything, or all of their weights are zero."
        )
    space = read_space(graph, tables, states, belief, fixed, keep_zeros, budget.memory)
    space = replace(space, numbered={index[node] for node in unnamed})
    if conditions:
        space = conditioned(space, graph, conditions, observed)

    def model_with(entries: Floats) -> Model:
        arrays = tuple(tables.by_factor(entries))
        return Model(tuple(nodes), tuple(states.values()), tables.scopes, arrays, graph.directed)

    if graph.directed and not observed.gaps.any() and not observed.counts[~space.support].any():
        peaks = _count_once(space, observed)
    else:
        rows = Expectation(partitions, space, budget)
        loosest = space.uniform if graph.directed else space.support.astype(float)
        if not space.support.all() and (row := rows.impossible_row(loosest)):
            where = f"Row {row[0]} is ruled out by zeros in the model or the prior. "
            raise impossible(model_with(loosest), evidence_of(row[1]), budget, where)
        method: EM | Potentials = EM(space, rows)
        if not graph.directed:
            blank = Rows(blank_codes(1, tables.cards), np.array([observed.weight]))
            normaliser = Expectation(in_one_partition(blank), space, budget, "for its log Z")
            method = Potentials(space, rows, normaliser, observed.weight, belief.weight)
        peaks = starts.find_peaks(method, observed, effort)
    best = peaks.best[0]
    if not best.converged:
        warn(
            f"The fit had not converged after {best.iterations:,} iterations. Raise max_iterations."
        )
    network = build_model(model_with(best.entries))
    if data.hidden:
        network.latents = (
            set(data.hidden) if graph.directed else [n for n in network if n in data.hidden]
        )
    columns = ["log_likelihood", "objective", "iterations", "converged"]
    return NetworkFit(
        network,
        float(best.log_likelihood),
        _count_parameters(space),
        observed.weight,
        _deviance(partitions, observed, best.log_likelihood),
        bool(best.converged),
        best.iterations,
        pd.DataFrame(peaks.starts, columns=columns).rename_axis("start"),
        np.array(best.history),
    )


def _informative_rows(given: set[int], partition: Piece) -> Piece:
    """Without the rows that observe nothing but what is given, whose likelihood is always 1."""
    is_informative = np.zeros(len(partition.index), bool)
    for variable, column in enumerate(partition.rows.codes.T):
        if variable not in given:
            is_informative |= column >= 0
    if is_informative.all():
        return partition
    return Piece(partition.rows.take(is_informative), partition.index[is_informative])


def _count_once(space: ParameterSpace, observed: Observed) -> starts.Peaks:
    """A Bayesian network on complete rows needs one M-step."""
    entries = space.normalised(observed.counts + space.pseudo_counts)
    terms = space.tables.split(xlogy(observed.counts, entries))
    counted = {space.tables.table_of[factor] for factor in space.counted_factors}
    log_likelihood = math.fsum(terms[table].sum() for table in counted)
    objective = log_likelihood + space.log_prior(entries)
    ascent = Ascent(entries, observed.counts, log_likelihood, [objective], 1, True)
    return starts.Peaks([ascent], [(log_likelihood, objective, 1, True)])


def _count_parameters(space: ParameterSpace) -> int:
    tables = space.tables
    if space.directed:
        masks = tables.split(space.is_movable)
        return sum(int(mask.sum() - mask.any(axis=-1).sum()) for mask in masks)
    free = zip(tables.scopes, tables.by_factor(space.is_free), strict=True)
    return dimension([scope for scope, mask in free if mask.any()], tables.cards)


def _deviance(partitions: Partitions, observed: Observed, log_likelihood: float) -> float | None:
    if (observed.gaps % observed.rows).any():
        return None
    counts = stack_rows(list(partitions.collect(lambda part: part.rows.distinct().rows)))
    weights = counts.distinct().rows.weights
    return max(0.0, 2 * float(xlogy(weights, weights / observed.weight).sum() - log_likelihood))
