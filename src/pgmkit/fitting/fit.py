"""A network's tables, fitted to rows that may have gaps, hidden nodes and weights."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from pgmkit.core.arguments import is_number, number_below, random_generator, whole_number
from pgmkit.core.labels import Label, find_nodes
from pgmkit.core.memory import MAX_WORK, Budget, read_budget
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.fitting import doubts, in_time, starts
from pgmkit.fitting.ascent import Ascent
from pgmkit.fitting.constraints import conditioned, read_space
from pgmkit.fitting.counting import Observed
from pgmkit.fitting.data import Reading
from pgmkit.fitting.em import EM
from pgmkit.fitting.expectation import Expectation
from pgmkit.fitting.problem import SolvedProblem, method_for
from pgmkit.fitting.result import NetworkFit
from pgmkit.fitting.sources import RowSource, SequenceSource
from pgmkit.fitting.space import ParameterSpace
from pgmkit.fitting.specification import read_specification
from pgmkit.fitting.structure import read_structure, with_latents
from pgmkit.sequences.long_frames import is_on_sequences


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
    graph, on_sequences = read_structure(structure), is_on_sequences(sequence, time)
    is_uniform = is_number(prior) and prior == 0 and not isinstance(equivalent_sample_size, Mapping)
    if not (graph.directed or is_uniform):
        raise InvalidModelError(
            "Potentials overlap, so they cannot each have pseudo-counts. Pass a number as "
            "equivalent_sample_size to add that many rows spread evenly over all states."
        )
    graph, belief, ties, ties_in_time, declared, named, numbered = read_specification(
        graph,
        on_sequences=on_sequences,
        states=states,
        hidden=hidden,
        tied=tied,
        prior=prior,
        equivalent_sample_size=equivalent_sample_size,
        default_prior=0,
    )
    doubts.warn_of_arrows(structure)
    if ties_in_time:
        given = given and in_time.for_both_copies(given, graph.nodes)
        fixed = in_time.fixed_in_time(fixed, graph, ties_in_time)
    index = {node: at for at, node in enumerate(graph.nodes)}
    given = frozenset(find_nodes(index, given))
    if not graph.directed and given and equivalent_sample_size is not None:
        raise InvalidModelError("A Markov network takes given or equivalent_sample_size, not both.")

    # The data, and with them all the states.
    known, unseen = with_latents(declared, graph.latents), [*named, *graph.latents]
    reading = Reading(graph.nodes, known, None, budget.memory, unseen, weights)
    source: RowSource
    if on_sequences:
        source = SequenceSource(frame, reading, graph, ties, given, sequence=sequence, time=time)
    else:
        source = RowSource(frame, reading, graph, ties, given)
    if not source.size:
        raise InvalidDataError(
            "There are no rows to fit: none observes anything, or all of their weights are zero."
        )
    space = read_space(
        graph, source.tables, source.states, belief, fixed, keep_zeros, budget.memory
    )
    space = replace(space, numbered={index[node] for node in numbered}, copies=source.copies)
    if given:
        space = conditioned(space, graph, given, source.observed)
    return _fit(source, space, ties, belief.weight, effort, budget)


def _fit(
    source: RowSource,
    space: ParameterSpace,
    ties: list[int],
    pseudo_rows: float,
    effort: starts.Effort,
    budget: Budget,
) -> NetworkFit:
    observed = source.observed
    is_empty = zip(source.structure.nodes, observed.gaps == observed.rows, strict=True)
    doubts.warn_of_odd_data(
        observed, [n for n, empty in is_empty if empty and n not in source.hidden]
    )
    is_closed = space.directed and not (
        observed.gaps.any() or observed.counts[~space.support].any()
    )
    if is_closed:
        peaks, parameters = _count_once(space, observed), space.cpd_parameters
    else:
        is_a_search = (observed.gaps > observed.rows / 2).any()
        expected_starts = effort.restarts or (starts.ENOUGH_STARTS if is_a_search else 1)
        expectation = Expectation(source.partitions, space, budget, starts=expected_starts)
        loosest = space.uniform if space.directed else space.support.astype(float)
        if not space.support.all() and expectation.gradient(loosest).log_mass == -math.inf:
            raise source.ruled_out(space, loosest, budget)
        method = method_for(space, expectation, source.conditions, pseudo_rows, budget)
        peaks = starts.find_peaks(method, observed, effort)
        parameters = (
            space.cpd_parameters if isinstance(method, EM) else method.count_parameters(budget)
        )
    best = peaks.best[0]
    model, rows = source.model(best.entries), None if is_closed else source.rows
    limits = space.is_free, space.support, space.pseudo_counts, pseudo_rows, source.given
    columns = ["log_likelihood", "objective", "iterations", "converged"]
    fit = NetworkFit(
        source.network(model),
        float(best.log_likelihood),
        parameters,
        source.size,
        source.deviance(best.log_likelihood),
        bool(best.converged),
        best.iterations,
        pd.DataFrame(peaks.starts, columns=columns).rename_axis("start"),
        np.array(best.history),
        source.free_cells(space, budget) - parameters,
        SolvedProblem(model, ties, *limits, observed.counts, rows, is_closed, budget),
    )
    doubts.warn_of_the_result(fit, peaks.is_unique)
    return fit


def _count_once(space: ParameterSpace, observed: Observed) -> starts.Peaks:
    """A Bayesian network on complete rows needs one M-step."""
    entries = space.normalised(observed.counts + space.pseudo_counts)
    log_likelihood = xlogy(observed.counts, entries)[~space.is_given].sum()
    objective = log_likelihood + space.log_prior(entries)
    ascent = Ascent(entries, observed.counts, log_likelihood, [objective], 1, True)
    return starts.Peaks([ascent], [(log_likelihood, objective, 1, True)])
