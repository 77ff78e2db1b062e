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
from pgmkit.core.labels import Label
from pgmkit.core.memory import MAX_WORK, Budget, read_budget
from pgmkit.errors import InvalidModelError
from pgmkit.fitting import absorbing, doubts, saturated, starts
from pgmkit.fitting.ascent import Ascent
from pgmkit.fitting.constraints import conditioned, read_space, ruled_out
from pgmkit.fitting.inputs import read_inputs, read_weighted
from pgmkit.fitting.labels import check_names
from pgmkit.fitting.markov import Potentials
from pgmkit.fitting.precision import MOST_CELLS_KEPT, Peak, method_for
from pgmkit.fitting.priors import Prior
from pgmkit.fitting.result import NetworkFit
from pgmkit.problem.counting import Observed
from pgmkit.problem.dataset import only_given
from pgmkit.problem.problem import PASSES_OF_A_START, Problem
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification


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
    cpds: Mapping[Any, Any] | None = None,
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
    weights : column name, array or Survey, optional
        How many times each row counts. Fractions are a survey's, except in a table of frequencies.
    states : dict, optional
        Nodes' states, where the model and the data do not list them all.
    prior, equivalent_sample_size : optional
        Pseudo-counts, as ``network_posterior`` takes them. The default is maximum likelihood. A
        Markov network takes only a number as ``equivalent_sample_size``.
    experience : number or dict, optional
        Each row of the model's CPDs is a prior worth so many cases, as in Hugin and Netica. A node
        that a dict leaves out, and that has no other prior, stays as it is.
    cpds : dict, optional
        From a node to a form that takes its table's place: ``Logit``, ``Normal``, ``Poisson`` or
        ``Rates``. Their formulas name covariates, which are columns that are not nodes.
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
        cpds=cpds,
        fixed=fixed,
        tied=tied,
        given=given,
        keep_zeros=keep_zeros,
        sequence=sequence,
        time=time,
    )
    if not model.directed and model.given and belief.weight:
        raise InvalidModelError("A Markov network takes given or equivalent_sample_size, not both.")
    return fit_model(model, belief, frame, weights, effort, budget)


def fit_model(
    model: Specification,
    prior: Prior,
    frame: Any,
    weights: Any,
    effort: starts.Effort,
    budget: Budget,
) -> NetworkFit:
    """The model may be that of an earlier fit, which then keeps its states."""
    model, dataset, observed, sample = read_weighted(model, frame, weights, budget.memory)
    doubts.warn_of_empty_columns(model, observed)
    allowed = read_space(model, prior, budget.memory)
    conditions = dataset.changed(partial(only_given, model)).pooled()
    space = conditioned(allowed, observed, conditions) if model.given else allowed
    is_complete = not (observed.gaps % observed.steps).any()  # but for hidden nodes
    is_kept = (
        is_complete or model.is_in_time or observed.steps * len(model.names) <= MOST_CELLS_KEPT
    )
    cases: Any = dataset.pooled() if is_kept else None
    searched = space
    if model.is_in_time:
        doubts.warn_of_constants(model, cases)
        searched, space = absorbing.with_stays(space, cases)

    is_a_search = (observed.gaps > observed.steps / 2).any()
    runs = PASSES_OF_A_START * (effort.restarts or (starts.ENOUGH_STARTS if is_a_search else 1))
    problem = Problem(
        searched, budget, dataset, runs, dataset.whole.patterns if model.forms else ()
    )
    is_closed = model.directed and not (
        model.forms or observed.gaps.any() or observed.counts[~space.support].any()
    )
    if is_closed:
        peaks, parameters, separated = _count_once(searched, observed), space.cpd_parameters, []
    else:
        if problem.is_impossible():
            raise ruled_out(problem, observed.counts)
        check_names(space, observed)
        method = method_for(problem, observed.weight, prior.weight)
        peaks = starts.find_peaks(method, observed, effort)
        parameters = (
            method.count_parameters() if isinstance(method, Potentials) else space.cpd_parameters
        )
        found = method.expectations(peaks.best[0].entries)
        separated = [own.bound.regression.title for own in found if own.is_separated()]

    best, scale = peaks.best[0], sample.scale if sample else 1
    has_deviance = is_complete and not (model.is_in_time or model.forms)
    # The errors are those of weights that count rows.
    at_peak = Problem(
        replace(space, pseudo_counts=scale * space.pseudo_counts), budget, patterns=problem.patterns
    )
    columns = ["log_likelihood", "objective", "iterations", "converged"]
    fit = NetworkFit(
        float(best.log_likelihood),
        parameters,
        float(round(scale * observed.observing_weight)) if sample else observed.observing_weight,
        saturated.deviance(cases, conditions, best.log_likelihood) if has_deviance else None,
        bool(best.converged and not separated),
        best.iterations,
        pd.DataFrame(peaks.starts, columns=columns).rename_axis("start"),
        np.array(best.history),
        saturated.degrees_of_freedom(problem, observed, conditions, parameters),
        _space=space,
        _values=best.entries,
        _estimated_zeros=allowed.support & (best.entries[: model.tables.size] == 0),
        _budget=budget,
        _peak=Peak(
            at_peak,
            best.entries,
            cases,
            observed.counts,
            is_closed,
            scale * prior.weight,
            sample,
        ),
        _weight_of_a_row=1 / scale,
        _prior=prior,
        _is_separated=bool(best.converged and separated),
    )
    doubts.warn_of_the_result(fit, peaks.is_unique, separated)
    return fit


def _count_once(space: ParameterSpace, observed: Observed) -> starts.Peaks:
    """A Bayesian network on complete rows needs one M-step."""
    entries = space.normalised(observed.counts + space.pseudo_counts)
    log_likelihood = xlogy(observed.counts, entries)[~space.is_given].sum()
    objective = log_likelihood + space.log_prior(entries)
    ascent = Ascent(entries, observed.counts, log_likelihood, [objective], 1, True)
    return starts.Peaks([ascent], [(log_likelihood, objective, 1, True)])
