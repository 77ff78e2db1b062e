"""A network's tables, fitted to rows that may have gaps, hidden nodes and weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from pgmkit.core.arguments import number_below, random_generator, whole_number
from pgmkit.core.arrays import Bools
from pgmkit.core.labels import Label
from pgmkit.core.memory import MAX_WORK, read_budget
from pgmkit.core.rows import Cases
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.fitting import absorbing, doubts, saturated, starts
from pgmkit.fitting.ascent import Ascent
from pgmkit.fitting.constraints import conditioned, read_space, ruled_out
from pgmkit.fitting.inputs import read_inputs
from pgmkit.fitting.labels import check_names
from pgmkit.fitting.precision import MOST_CELLS_KEPT, Peak, method_for
from pgmkit.fitting.result import NetworkFit
from pgmkit.problem.counting import Observed, observe
from pgmkit.problem.dataset import informative, only_given
from pgmkit.problem.problem import PASSES_OF_A_START, Problem
from pgmkit.problem.reading import read_data
from pgmkit.problem.space import ParameterSpace

# Most of these are the steps that L-BFGS remembers.
_COPIES_FOR_EM, _COPIES_FOR_LBFGS = 60, 90


def fit_network(
    structure: Any,
    frame: Any,
    *,
    hidden: Any = None,
    weights: Any = None,
    states: Mapping[Any, Any] | None = None,
    prior: Any = 0,
    equivalent_sample_size: Any = None,
    experience: Any = None,
    fixed: Any = (),
    tied: Any = (),
    given: Any = (),
    keep_zeros: bool | None = None,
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
        on each maximal clique, and a list of sets one on each set. A model's tables are the first
        start.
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
    experience : number or dict, optional
        Each row of the model's CPDs is a prior worth so many cases, as in Hugin and Netica. A node
        that a dict leaves out, and that has no other prior, stays as it is.
    fixed : nodes, or a Markov network's scopes
        Those whose tables in the model stay as they are.
    tied : list of groups
        Each group's nodes, or scopes, share one table. Parents pair up in their CPDs' order; where
        a bare graph leaves that open, write a member as ``(parents..., node)``.
    given : nodes
        Filled columns to condition on. Their own tables count in neither the likelihood nor the
        parameters.
    keep_zeros : bool, optional
        By default the zeros of the model's tables stay zero, and are not parameters, but for those
        that an earlier fit estimated. True keeps them all, and False none.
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
    model, belief = read_inputs(
        structure,
        hidden=hidden,
        states=states,
        weights=weights,
        prior=prior,
        equivalent_sample_size=equivalent_sample_size,
        experience=experience,
        fixed=fixed,
        tied=tied,
        given=given,
        keep_zeros=keep_zeros,
        sequence=sequence,
        time=time,
    )
    if not model.directed and model.given and belief.weight:
        raise InvalidModelError("A Markov network takes given or equivalent_sample_size, not both.")
    model, dataset = read_data(model, frame, weights, budget.memory)
    copies = _COPIES_FOR_EM if model.directed else _COPIES_FOR_LBFGS
    space, dataset = (
        read_space(model, belief, budget.memory, copies),
        dataset.changed(partial(informative, model)),
    )
    observed = observe(model, dataset)
    if not observed.weight:
        raise InvalidDataError(
            "There are no rows to fit: none observes anything, or all of their weights are zero."
        )
    doubts.warn_of_odd_data(model, observed)
    is_a_search = (observed.gaps > observed.steps / 2).any()
    runs = PASSES_OF_A_START * (effort.restarts or (starts.ENOUGH_STARTS if is_a_search else 1))
    conditions = dataset.changed(partial(only_given, model)).pooled()
    is_allowed = space.support
    space = conditioned(space, observed, conditions) if model.given else space
    return _fit(
        Problem(space, budget, dataset, runs),
        observed,
        conditions,
        is_allowed,
        belief.weight,
        effort,
    )


def _fit(
    problem: Problem,
    observed: Observed,
    conditions: Cases,
    is_allowed: Bools,
    pseudo_rows: float,
    effort: starts.Effort,
) -> NetworkFit:
    """``is_allowed`` is false only at the zeros that the user asked for."""
    space, model = problem.space, problem.specification
    is_complete = not (observed.gaps % observed.steps).any()  # but for hidden nodes
    is_kept = (
        is_complete or model.is_in_time or observed.steps * len(model.names) <= MOST_CELLS_KEPT
    )
    cases: Any = problem.dataset.pooled() if is_kept else None
    if model.is_in_time:
        # Where a state is seen to last, that it does is an estimate, with its doubt.
        never_seen, never_possible = absorbing.ways_out(space, cases)
        problem = replace(problem, space=replace(space, support=space.support & ~never_seen))
        space = replace(space, support=space.support & ~never_possible)
        doubts.warn_of_constants(model, cases)
    is_closed = space.directed and not (
        observed.gaps.any() or observed.counts[~space.support].any()
    )
    if is_closed:
        peaks, parameters = _count_once(problem.space, observed), space.cpd_parameters
    else:
        if problem.is_impossible():
            raise ruled_out(problem, observed.counts)
        check_names(space, observed)
        method = method_for(problem, observed.weight, pseudo_rows)
        peaks = starts.find_peaks(method, observed, effort)
        parameters = space.cpd_parameters if space.directed else method.count_parameters()
    best, has_deviance = peaks.best[0], is_complete and not model.is_in_time
    counts, kept = (observed.counts, None) if is_closed else (None, cases)
    columns = ["log_likelihood", "objective", "iterations", "converged"]
    fit = NetworkFit(
        float(best.log_likelihood),
        parameters,
        observed.observing_weight,
        saturated.deviance(cases, conditions, best.log_likelihood) if has_deviance else None,
        bool(best.converged),
        best.iterations,
        pd.DataFrame(peaks.starts, columns=columns).rename_axis("start"),
        np.array(best.history),
        saturated.degrees_of_freedom(problem, observed, conditions, parameters),
        model,
        best.entries,
        is_allowed & (best.entries == 0),
        problem.budget,
        Peak(space, best.entries, pseudo_rows, counts, kept, problem.budget),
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
