"""States that no sequence is seen to leave, such as death.

The data say nothing of what follows such a state, or only that it lasts. Left to itself, a fit
would give it a uniform row, or use it as a hidden stop during skipped steps, and its forecasts
would bring the dead back. So it *stays*, unless the model's table or a prior says otherwise.
"""

from dataclasses import replace

import numpy as np

from pgmkit.core.arrays import Bools, owners_of
from pgmkit.core.model import spread
from pgmkit.core.rows import Cases
from pgmkit.problem.dataset import observing_steps
from pgmkit.problem.space import ParameterSpace

_UNKNOWN = -2


def with_stays(space: ParameterSpace, sequences: Cases) -> tuple[ParameterSpace, ParameterSpace]:
    """The space to search, and the one whose parameters count.

    Where a plain table's state is seen to last, that it does is an estimate, and has its doubt.
    """
    never_seen, never_possible = _ways_out(space, sequences)
    never_possible |= never_seen & ~space.is_movable
    searched, counted = (
        replace(space, support=space.support & ~out) for out in (never_seen, never_possible)
    )
    return searched, counted


def _ways_out(space: ParameterSpace, sequences: Cases) -> tuple[Bools, Bools]:
    """By entry: the moves out of such states, and those of a state that nothing at all follows."""
    model, tables = space.specification, space.tables
    is_seen, is_followed, is_left, is_staying = np.zeros((4, tables.size), bool)
    owners = owners_of(sequences.lengths)
    count, is_observing = len(model.names), observing_steps(model, sequences)
    for name in range(count):
        scope, positions = model.scopes[name + count], tables.positions[name + count]
        if name not in scope or getattr(
            model.forms.get(name + count), "is_in_continuous_time", False
        ):
            continue
        states, codes = np.arange(tables.cards[name]), sequences.codes[:, name]
        # Where the node is empty but its children may speak for it, it may have moved.
        if any(
            model.name_of(v) == model.names[name]
            for s in model.scopes
            if s != scope
            for v in s[:-1]
        ):
            codes = np.where(is_observing & (codes < 0), _UNKNOWN, codes)
        values, owner = codes[codes != -1], owners[codes != -1]
        is_a_pair = owner[1:] == owner[:-1]
        before, after = values[:-1][is_a_pair], values[1:][is_a_pair]
        for marks, found in (
            (is_seen, values),
            (is_followed, before),
            (is_left, before[before != after]),
        ):
            marks[positions] |= spread(np.isin(states, found), [name], scope)
        is_staying[positions] = spread(states[:, None] == states, [name, name + count], scope)
    says_otherwise = (space.pseudo_counts > 0) | (~is_staying & (space.supplied > 0))
    says_otherwise |= is_staying & ~space.support
    is_open = space.is_free & (tables.row_totals(says_otherwise.astype(float)) == 0)
    leaves = is_open & is_seen & ~is_left & ~is_staying
    return leaves, leaves & ~is_followed
