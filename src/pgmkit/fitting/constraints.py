"""From a specification and a prior to the space of tables that they allow."""

import math
from dataclasses import replace

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import listing
from pgmkit.core.memory import check_memory
from pgmkit.core.model import spread
from pgmkit.core.rows import Cases
from pgmkit.errors import ImpossibleEvidenceError, InvalidModelError, PgmkitError
from pgmkit.fitting.priors import Prior
from pgmkit.inference.clashes import impossible_step
from pgmkit.problem.counting import Observed, count_scopes
from pgmkit.problem.problem import Problem
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification
from pgmkit.problem.ties import one_for_each_table


def read_space(model: Specification, prior: Prior, limit: float, copies: int = 1) -> ParameterSpace:
    """So many ``copies`` of the tables must fit within the limit."""
    check_size(model, limit, copies)
    for factor in model.forms.keys() & model.find(list(prior.by_node)):
        raise InvalidModelError(
            f"{model.nodes[factor]!r} has a form, and pseudo-counts are for tables."
        )
    arrays = list(map(model.supplied_table, range(len(model.scopes))))
    supplied = one_for_each_table(model, arrays, model.fixed, "fixed tables")
    pseudo_counts, is_free = (
        prior.pseudo_counts(replace(model, fixed=(*model.fixed, *model.forms)), limit),
        ~model.entries_of(model.fixed),
    )
    support = np.where(is_free, (pseudo_counts > 0) | (prior.network is None), supplied > 0)
    support |= model.entries_of(model.forms)
    if model.keep_zeros and not model.supplied:
        raise InvalidModelError("keep_zeros needs a model with tables.")
    zeros = {f: bound for f in model.supplied if (bound := model.binding_zeros(f)) is not None}
    if zeros:
        allowed = [np.where(zeros.get(f, False), 0, np.ones(a.shape)) for f, a in enumerate(arrays)]
        support &= one_for_each_table(model, allowed, model.supplied, "zeros") > 0
        if model.directed and not model.tables.row_totals(support.astype(float)).all():
            raise InvalidModelError("The zeros of the model and of the prior leave a row empty.")
    space = ParameterSpace(model, supplied, is_free, support, pseudo_counts * (is_free & support))
    if model.directed and (model.entries_of(model.given_variables) != space.is_given).any():
        raise InvalidModelError("A given node's table cannot be tied to one that is not given.")
    return space


def conditioned(space: ParameterSpace, observed: Observed, conditions: Cases) -> ParameterSpace:
    """The tables of the given nodes are no parameters, nor is what no condition reaches.

    A given node's CPD is set from its own counts.
    """
    model, is_reached = space.specification, np.zeros(space.tables.size, bool)
    by_factor = list(zip(model.scopes, model.tables.by_factor(is_reached), strict=True))
    for rows, *_, factors in conditions.windows(len(model.names)):
        for scope, table in by_factor[factors]:
            given = [variable for variable in scope if variable in model.given_variables]
            (counts,) = count_scopes(rows, [tuple(given)], model.tables.cards)
            table |= spread(counts, given, scope) > 0
    is_aside, counted = space.is_given, space.normalised(observed.counts + space.pseudo_counts)
    values = counted if space.directed else np.nan_to_num(space.supplied, nan=1)
    return replace(
        space,
        supplied=np.where(is_aside, values, space.supplied),
        is_free=space.is_free & ~is_aside,
        support=space.support | is_aside,
        pseudo_counts=space.pseudo_counts * ~is_aside,
        is_reached=is_reached | is_aside,
    )


def ruled_out(problem: Problem, counts: Floats) -> PgmkitError:
    """The error for the first step that has no mass, where it is known that there is one."""
    model, entries = problem.specification, problem.space.loosest
    name, codes = problem.first_impossible()
    where = f"{name} is ruled out by zeros in the model or the prior. "
    if (seen := counts * ~problem.space.support).any():
        entry = model.entry_name(int(seen.argmax()))
        where += f"They fix {entry} at 0, but that happens in {seen.max():,.15g} of the rows. "
    error = impossible_step(model.model(entries), codes, problem.budget, where)
    advice = "give those entries small values"
    if any(form.is_in_continuous_time for form in model.forms.values()):
        advice = "allow moves in Rates that can reach this visit"
    if any(
        model.binding_zeros(factor) is not None for factor in model.supplied.keys() - model.fixed
    ):
        advice += "; or pass keep_zeros=False if the model's zeros are only a start"
        if problem.space.pseudo_counts.any():
            advice += "; any that the prior or experience= repeats need small values"
    return ImpossibleEvidenceError(f"{error} Correct the data, or {advice}.")


def check_size(model: Specification, limit: float, copies: int) -> None:
    cards = model.tables.cards
    largest = max(model.scopes, key=lambda scope: math.prod(cards[v] for v in scope))
    *others, last = model.labels(largest)
    advice = (
        f", or give {last!r} fewer parents or states: with ({listing(others)}) its table is "
        f"{tuple(cards[v] for v in largest)!s:.200}"
    )
    check_memory(8 * copies * model.tables.size, limit, "Counting", advice)
