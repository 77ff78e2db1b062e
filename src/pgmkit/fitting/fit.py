"""A network's tables, fitted to rows that may have gaps, hidden nodes and weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from pgmkit.adapters.partitions import Partitions
from pgmkit.adapters.to_pgmpy import build_dynamic_network, build_model
from pgmkit.core.arguments import is_number, number_below, random_generator, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, find_nodes
from pgmkit.core.memory import MAX_WORK, Budget, read_budget
from pgmkit.core.model import Model
from pgmkit.core.rows import Rows, stack_rows
from pgmkit.core.tables import Tables
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.fitting import doubts, in_time, starts
from pgmkit.fitting.ascent import Ascent
from pgmkit.fitting.constraints import conditioned, read_space
from pgmkit.fitting.counting import Observed, observe, table_shapes
from pgmkit.fitting.data import Data, EncodedRows, Reading, read_data
from pgmkit.fitting.em import EM
from pgmkit.fitting.expectation import Expectation, row_planner
from pgmkit.fitting.priors import read_prior
from pgmkit.fitting.problem import MOST_CELLS_KEPT, SolvedProblem, method_for, only_given
from pgmkit.fitting.result import NetworkFit
from pgmkit.fitting.space import ParameterSpace
from pgmkit.fitting.structure import declared_states, read_structure, unnamed_nodes, with_latents
from pgmkit.fitting.ties import paired_states, read_ties
from pgmkit.inference.clashes import impossible
from pgmkit.inference.evidence import evidence_of
from pgmkit.sequences.long_frames import is_on_sequences

# Most of these are the steps that L-BFGS remembers.
_COPIES_FOR_EM, _COPIES_FOR_LBFGS = 60, 90
_MOST_CELLS_COUNTED = 10**6  # past this, no data could fill the table, and its zeros do not matter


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
    sequence: Label = None,
    time: Label = None,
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
    tied : list of groups
        Each group's nodes, or scopes, share one table. Parents pair up in their CPDs' order; where
        a bare graph leaves that open, write a member as ``(parents..., node)``.
    given : nodes
        Filled columns to condition on. Their own tables count in neither the likelihood nor the
        parameters.
    keep_zeros : bool
        If true, the zeros of the model's tables stay zero, and are not parameters.
    sequence, time : column names, optional
        With ``time`` the structure has two slices, the frame has a row for each step of each
        ``sequence``, and the fitted network is a ``DynamicBayesianNetwork``. Keywords take the bare
        names, or (name, slice) for one of a node's tables. A weight belongs to a sequence.
    restarts : int, optional
        How many starts to ascend from. By default the search decides: from 1 to 10 where the gaps
        are few, and from 10 to 200 where some node is seldom or never observed.
    seed : int or Generator
        Of the random starts.
    tolerance : float
        An ascent ends when it gains less than this share of the objective.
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
        If kept zeros, or those of a fixed table or a prior network, rule out a row.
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
    # The model, as far as it is known without the data.
    graph, is_in_time = read_structure(structure), is_on_sequences(sequence, time)
    if is_in_time:
        graph, ties_in_time = in_time.in_both_slices(graph)
        states, hidden, given = (
            x and in_time.for_both_copies(x, graph.nodes) for x in (states, hidden, given)
        )
        prior, equivalent_sample_size = (
            in_time.by_node_in_time(x, graph.nodes) for x in (prior, equivalent_sample_size)
        )
        fixed = in_time.fixed_in_time(fixed, graph, ties_in_time)
    nodes, index = graph.nodes, {node: at for at, node in enumerate(graph.nodes)}
    given = frozenset(find_nodes(index, given))
    is_uniform = is_number(prior) and prior == 0 and not isinstance(equivalent_sample_size, Mapping)
    if not (graph.directed or is_uniform):
        raise InvalidModelError(
            "Potentials overlap, so they cannot each have pseudo-counts. Pass a number as "
            "equivalent_sample_size to add that many rows spread evenly over all states."
        )
    if not graph.directed and given and equivalent_sample_size is not None:
        raise InvalidModelError("A Markov network takes given or equivalent_sample_size, not both.")
    doubts.warn_of_arrows(structure)
    belief = read_prior(prior, equivalent_sample_size, graph, default=0)
    scopes, ties = (
        in_time.read_ties_in_time(graph, tied, ties_in_time)
        if is_in_time
        else read_ties(graph, tied)
    )
    graph = graph._replace(scopes=scopes)

    # The rows, and with them all the states. Tied nodes must list theirs in one order.
    declared, named = declared_states(graph, belief.states(nodes), states, hidden)
    unnamed = unnamed_nodes(graph, states, hidden)
    known, unseen = with_latents(declared, graph.latents), [*named, *graph.latents]
    reading = Reading(nodes, known, None, budget.memory, unseen, weights)
    read: Callable[..., Data] = read_data
    if is_in_time:
        read = partial(in_time.read_sequences, sequence=sequence, time=time)
    data = read(frame, reading)
    states = paired_states(scopes, ties, data.states)
    if states != data.states:
        data = read(frame, reading := reading._replace(states=states))
    table_shapes(
        scopes, states, budget.memory, _COPIES_FOR_EM if graph.directed else _COPIES_FOR_LBFGS
    )
    tables = Tables([len(states[node]) for node in nodes], graph.in_numbers(scopes), ties)
    if is_in_time:
        partitions, (sequences,) = data.pieces, data.pieces.pieces
        observed, size = (
            in_time.observe_steps(sequences, tables),
            in_time.steps_seen(sequences, given),
        )
    else:
        partitions = data.pieces.transformed(partial(_informative_rows, given))
        observed = observe(partitions, tables)
        size = observed.weight
    if not size:
        raise InvalidDataError(
            "There are no rows to fit: none observes anything, or all of their weights are zero."
        )
    space = read_space(graph, tables, states, belief, fixed, keep_zeros, budget.memory)
    space = replace(space, numbered={index[node] for node in unnamed})
    if is_in_time:
        space = replace(space, copies=in_time.copies_of(tables))
    if given:
        space = conditioned(space, graph, given, observed)
    is_empty = zip(nodes, observed.gaps == observed.rows, strict=True)
    doubts.warn_of_odd_data(
        observed, [n for n, empty in is_empty if empty and n not in data.hidden]
    )

    def model_with(entries: Floats) -> Model:
        arrays = tuple(tables.by_factor(entries))
        return Model(tuple(nodes), tuple(states.values()), tables.scopes, arrays, graph.directed)

    # The search. Only distinct rows, and their distinct conditions, leave their partitions.
    is_complete = not (observed.gaps % observed.rows).any()  # but for the hidden nodes
    is_closed = graph.directed and not (
        observed.gaps.any() or observed.counts[~space.support].any()
    )
    is_kept = is_complete or observed.rows * len(nodes) <= MOST_CELLS_KEPT
    if is_in_time:
        rows, conditions = sequences.distinct(), only_given(sequences, given)
        cells = in_time.free_cells(sequences, conditions, space)
    else:
        rows = _gathered(partitions, lambda rows: rows.distinct().rows) if is_kept else None
        conditions = _gathered(partitions, partial(only_given, given=given))
        cells = _free_cells(space, observed, conditions, budget)
    if is_closed:
        peaks, parameters = _count_once(space, observed), space.cpd_parameters
    else:
        is_a_search = (observed.gaps > observed.rows / 2).any()
        expected_starts = effort.restarts or (starts.ENOUGH_STARTS if is_a_search else 1)
        expectation = Expectation(partitions, space, budget, starts=expected_starts)
        loosest = space.uniform if graph.directed else space.support.astype(float)
        if not space.support.all() and expectation.gradient(loosest).log_mass == -math.inf:
            if is_in_time:
                raise in_time.ruled_out(
                    frame, reading, sequence, time, row_planner(space, budget), loosest
                )
            row = expectation.impossible_row(loosest)
            assert row is not None
            where = f"Row {row[0]} is ruled out by zeros in the model or the prior. "
            raise impossible(model_with(loosest), evidence_of(row[1]), budget, where)
        method = method_for(space, expectation, conditions, belief.weight, budget)
        peaks = starts.find_peaks(method, observed, effort)
        parameters = (
            space.cpd_parameters if isinstance(method, EM) else method.count_parameters(budget)
        )

    best = peaks.best[0]
    model, deviance = model_with(best.entries), None
    network = build_dynamic_network(model, data.hidden) if is_in_time else build_model(model)
    if data.hidden and not is_in_time:
        network.latents = (
            set(data.hidden) if graph.directed else [n for n in network if n in data.hidden]
        )
    if rows and is_complete and not is_in_time:
        # The saturated model gives each distinct row its share of the rows with its conditions.
        within, across = (
            xlogy(part.weights, part.weights / observed.weight).sum() for part in (rows, conditions)
        )
        deviance = max(0.0, 2 * float(within - across - best.log_likelihood))
    limits = space.is_free, space.support, space.pseudo_counts, belief.weight, given
    columns = ["log_likelihood", "objective", "iterations", "converged"]
    fit = NetworkFit(
        network,
        float(best.log_likelihood),
        parameters,
        size,
        deviance,
        bool(best.converged),
        best.iterations,
        pd.DataFrame(peaks.starts, columns=columns).rename_axis("start"),
        np.array(best.history),
        cells - parameters,
        SolvedProblem(
            model, ties, *limits, observed.counts, None if is_closed else rows, is_closed, budget
        ),
    )
    doubts.warn_of_the_result(fit, peaks.is_unique)
    return fit


def _gathered(partitions: Partitions, distinct: Callable[[Rows], Rows]) -> Rows:
    """Here, the distinct rows that a function leaves of all the partitions."""
    parts = list(partitions.collect(lambda partition: distinct(partition.rows)))
    return parts[0] if len(parts) == 1 else stack_rows(parts).distinct().rows


def _informative_rows(given: frozenset[int], partition: EncodedRows) -> EncodedRows:
    """Without the rows that observe nothing but what is given, whose likelihood is always 1."""
    is_informative = np.zeros(len(partition.index), bool)
    for variable, column in enumerate(partition.rows.codes.T):
        if variable not in given:
            is_informative |= column >= 0
    if is_informative.all():
        return partition
    return EncodedRows(partition.rows.take(is_informative), partition.index[is_informative])


def _count_once(space: ParameterSpace, observed: Observed) -> starts.Peaks:
    """A Bayesian network on complete rows needs one M-step."""
    entries = space.normalised(observed.counts + space.pseudo_counts)
    log_likelihood = xlogy(observed.counts, entries)[~space.is_given].sum()
    objective = log_likelihood + space.log_prior(entries)
    ascent = Ascent(entries, observed.counts, log_likelihood, [objective], 1, True)
    return starts.Peaks([ascent], [(log_likelihood, objective, 1, True)])


def _free_cells(space: ParameterSpace, observed: Observed, conditions: Rows, budget: Budget) -> int:
    """The parameters of the saturated model: for each set of conditions, its cells less one."""
    cards, is_seen, sets = (
        space.tables.cards,
        observed.gaps < observed.rows,
        len(conditions.weights),
    )
    cells = sets * math.prod(cards[v] for v in np.flatnonzero(is_seen) if v not in space.given)
    if is_seen.all() and not space.support.all() and cells <= _MOST_CELLS_COUNTED:
        # With a one for each entry that may occur, a row's mass is its number of possible cells.
        likelihood = row_planner(replace(space, directed=False), budget).lay(*conditions)
        ones = space.support.astype(float)
        cells = round(np.exp(likelihood.scores(ones).log_masses).sum())
    return cells - sets
