"""Matching the posteriors of separate data by name, so that their statistics can be added."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pgmkit.bayes.sufficient import SufficientStatistics
from pgmkit.core.arrays import EMPTY
from pgmkit.core.labels import Label, listing
from pgmkit.core.rows import Cases, blank_codes
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.problem.constants import lone_values
from pgmkit.problem.found_states import merged
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification, States
from pgmkit.problem.ties import paired_states

Times = Mapping[str, tuple[int, int]]


def widened(first: Specification, second: Specification) -> list[Specification]:
    """Each with the other's undeclared states too, if the two are of one model."""
    if first.slices != second.slices:
        raise InvalidModelError("Only one of the posteriors is of sequences.")
    for node in set(first.nodes) ^ set(second.nodes):
        raise InvalidModelError(f"Only one of the posteriors has the node {node!r}.")
    for name in set(first.constants or ()) ^ set(second.constants or ()):
        if name in first.given and name in second.given:
            raise _no_longer_constant(name)
    undeclared = [name for name in first.undeclared if name in second.undeclared]
    grown = {name: merged(name, first.states[name], second.states[name]) for name in undeclared}
    for at, node in enumerate(first.nodes):
        name, (other,) = first.name_of(at), second.copies[node]
        for what, mine, theirs in [
            (
                "parents",
                first.labels(first.scopes[at][:-1]),
                second.labels(second.scopes[other][:-1]),
            ),
            ("states", grown.get(name, first.states[name]), grown.get(name, second.states[name])),
        ]:
            if set(mine) != set(theirs):
                raise InvalidModelError(
                    f"The {what} of {node!r} are ({listing(mine)}) in one posterior, "
                    f"and ({listing(theirs)}) in another."
                )
    if _constraints(first) != _constraints(second):
        raise InvalidModelError(
            "The posteriors do not tie the same tables, or give the same nodes."
        )
    return [
        replace(
            model, states=paired_states(model, {**model.states, **grown}), undeclared=undeclared
        )
        for model in (first, second)
    ]


def check_still_constant(model: Specification, sequences: Cases) -> None:
    for name in model.constants or ():
        if not lone_values(sequences.codes[:, model.names.index(name)], sequences.lengths)[1].all():
            raise _no_longer_constant(name)


def _no_longer_constant(name: Label) -> InvalidDataError:
    return InvalidDataError(
        f"{name!r} is a constant of each sequence in one part of the data, and not in the other, "
        "so the parts have different tables. Pass all the rows in one call."
    )


def check_same_prior(first: ParameterSpace, second: ParameterSpace) -> None:
    model = first.specification
    mine, theirs = (np.where(s.is_free, s.pseudo_counts, -s.supplied) for s in (first, second))
    differs = ~np.isclose(mine, _rearranged(theirs, second.specification, model), 1e-9, 0)
    for node, table in zip(model.nodes, model.tables.by_factor(differs), strict=True):
        if table.any():
            raise InvalidModelError(f"The posteriors have different priors on {node!r}.")


def rearranged(
    statistics: SufficientStatistics, old: Specification, new: Specification
) -> SufficientStatistics:
    """The same by name, for nodes, parents and states in another order, or more states."""
    counts, cases, weight = statistics
    columns, lookups = (
        dict(zip(old.names, cases.codes.T, strict=True)),
        _new_codes(old.states, new.states),
    )
    codes = blank_codes(len(cases.codes), new.tables.cards[: len(new.names)])
    for name, column in zip(new.names, codes.T, strict=True):
        column[:] = np.take([*lookups[name], EMPTY], columns[name])
    return SufficientStatistics(_rearranged(counts, old, new), cases._replace(codes=codes), weight)


def _rearranged(values: np.ndarray, old: Specification, new: Specification) -> np.ndarray:
    """By entry. Those of new states are zero."""
    result, lookups = np.zeros(new.tables.size, values.dtype), _new_codes(old.states, new.states)
    before = old.tables.by_factor(values)
    for node, scope, table in zip(new.nodes, new.scopes, new.tables.by_factor(result), strict=True):
        (factor,) = old.copies[node]
        axes = list(map(old.labels(old.scopes[factor]).index, new.labels(scope)))
        table[np.ix_(*(lookups[new.name_of(v)] for v in scope))] = before[factor].transpose(axes)
    return result


def _new_codes(old: States, new: States) -> dict[Label, list[int]]:
    places = {name: {state: code for code, state in enumerate(new[name])} for name in old}
    return {name: [places[name][state] for state in old[name]] for name in old}


def _constraints(model: Specification) -> tuple[set, set]:
    groups = (factors for factors in model.tables.factors_of if len(factors) > 1)
    tied = {frozenset(model.labels(model.scopes[factor]) for factor in group) for group in groups}
    return tied, set(model.given)


def times_of(timeline: Any) -> Times:
    lasts = timeline.first_times + timeline.lengths - 1
    spans = zip(timeline.first_times.tolist(), lasts.tolist(), strict=True)
    # A lone series has no label, and whole numbers may come as floats in another frame.
    is_lone = timeline.labels.name is None
    labels = ("" if is_lone else str(label).removesuffix(".0") for label in timeline.labels)
    return dict(zip(labels, spans, strict=True))


def joined_times(earlier: Times, later: Times) -> Times:
    """Separate data are separate sequences, so one that merely goes on would lose a move."""
    joined = {**earlier, **later}
    for label in sorted(earlier.keys() & later.keys()):
        (first, last), (start, end) = earlier[label], later[label]
        if start > last:
            name = f"sequence {label}" if label else "series"
            advice = "give these new labels" if label else "start their times again"
            raise InvalidDataError(
                f"The {name} ended at time {last}, and these rows go on from {start}. A posterior "
                "cannot join the two. Pass all of a sequence's rows in one call, or "
                f"{advice} if they are other sequences."
            )
        joined[label] = min(first, start), max(last, end)
    return joined
