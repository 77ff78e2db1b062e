"""What the numbers, and not just the scopes, say can be left out of a computation."""

import math
from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.plan import Goal
from pgmkit.core.arrays import Codes, Floats, Ints
from pgmkit.inference.pruning import LIKELIHOOD, Factor, mentions_of


class Simplified(NamedTuple):
    """The same product, over fewer states."""

    cards: tuple[int, ...]
    factors: list[Factor]
    kept: dict[int, Ints]  # the old numbers of the states, for each variable that lost some
    old_cards: Sequence[int]

    def restore_codes(self, codes: Codes) -> None:
        for variable, states in self.kept.items():
            codes[..., variable] = states[codes[..., variable]]

    def restore_answer(self, goal: Goal, values: Floats) -> Floats:
        if not self.kept:
            return values
        tables, start = [np.empty(0)], 0
        for scope in goal.reported or ([goal.keep] if goal.keep else []):
            states = [self.kept.get(v, np.arange(self.cards[v])) for v in scope]
            table, shape = np.zeros([self.old_cards[v] for v in scope]), list(map(len, states))
            table[np.ix_(*states)] = values[start : start + math.prod(shape)].reshape(shape)
            tables.append(table.ravel())
            start += math.prod(shape)
        return np.concatenate(tables)


def simplify(cards: Sequence[int], factors: list[Factor]) -> Simplified:
    """Remove the states that zeros rule out, and then the axes on which a table does not depend."""
    variables = list(mentions_of(factors))
    kept = _possible_states(cards, factors)
    if kept is None:
        kept, factors = (
            dict.fromkeys(variables, np.zeros(1, int)),
            [Factor((), np.zeros(()), LIKELIHOOD)],
        )
    new_cards = tuple(len(kept[v]) if v in kept else card for v, card in enumerate(cards))
    smaller = [_without_idle_axes(_restricted(factor, kept)) for factor in factors]
    # A variable that no table depends on still has its states to be summed or chosen.
    idle = sorted(set(variables).difference(mentions_of(smaller)))
    smaller += [Factor((v,), np.ones(new_cards[v]), LIKELIHOOD) for v in idle]
    return Simplified(new_cards, smaller, kept, cards)


def _possible_states(cards: Sequence[int], factors: list[Factor]) -> dict[int, Ints] | None:
    """Arc consistency (Mackworth, 1977). None if some factor is left with nothing."""
    binding = [factor for factor in factors if not factor.table.all()]
    mentions, queue = mentions_of(binding), deque(range(len(binding)))
    queued = set(queue)
    kept: dict[int, Ints] = {}
    while queue:
        at = queue.popleft()
        queued.remove(at)
        scope, table, _ = _restricted(binding[at], kept)
        if not table.any():
            return None
        for axis, variable in enumerate(scope):
            is_possible = table.any(axis=tuple(a for a in range(len(scope)) if a != axis))
            if not is_possible.all():
                kept[variable] = kept.get(variable, np.arange(cards[variable]))[is_possible]
                waking = [
                    other for other in mentions[variable] if other != at and other not in queued
                ]
                queue.extend(waking)
                queued.update(waking)
    return kept


def _restricted(factor: Factor, kept: dict[int, Ints]) -> Factor:
    scope, table, source = factor
    for axis, variable in enumerate(scope):
        if variable in kept:
            table = table.take(kept[variable], axis)
    return Factor(scope, table, source)


def _without_idle_axes(factor: Factor) -> Factor:
    scope, table, source = factor
    for axis in reversed(range(len(scope))):
        first = table[(*[slice(None)] * axis, slice(1))]
        if (table == first).all():
            scope, table = scope[:axis] + scope[axis + 1 :], first.squeeze(axis)
    return Factor(scope, table, source)


def determined_by(factors: list[Factor], variables: Collection[int]) -> frozenset[int]:
    """These variables, and those that have only one possible state once these are given."""
    known, mentions, pending = set(variables), mentions_of(factors), list(factors)
    while pending:
        scope, table, _ = pending.pop()
        unknown = [axis for axis, variable in enumerate(scope) if variable not in known]
        if len(unknown) == 1 and np.count_nonzero(table, unknown[0]).max() <= 1:
            known.add(scope[unknown[0]])
            pending += [factors[at] for at in mentions[scope[unknown[0]]]]
    return frozenset(known)
