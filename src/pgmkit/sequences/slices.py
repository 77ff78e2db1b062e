"""The two slices of a model, as rows of the engine.

The variables are the n names in slice 0, then in slice 1, and then any that a step always observes,
such as its row's number. A factor that has a variable of slice 1 belongs to the later steps, and
any other to the first. A later step's row has what it saw in slice 1, and what the step before saw
in slice 0.

A step sees the past only through the *interface*: the nodes of the previous slice that have a child
in this one, and that are not always observed (Murphy, 2002).
"""

import math

import numpy as np

from pgmkit.circuit.one_tree import Leaves
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.questions import Question
from pgmkit.core.arrays import EMPTY, Codes, Scope
from pgmkit.core.cached import cached

ADVICE = " or let fewer hidden nodes cross between the slices"


class Slice:
    """The first steps, or the later ones: their leaves, and the plans that they all share.

    ``past`` and ``future`` are the scopes of the messages that meet a step. The first has no past.
    """

    def __init__(self, leaves: Leaves, past: list[Scope], future: Scope) -> None:
        self.leaves, self.past, self.future = leaves, past, future
        self.shape = [leaves.question.tables.cards[v] for v in future]
        self.width = math.prod(self.shape)  # the joint states of the future

    def write_states(self, codes: Codes, states: Codes) -> None:
        """Such joint states, as a column for each of their variables."""
        each = np.indices(self.shape, codes.dtype).reshape(len(self.shape), self.width)
        codes.T[list(self.future)] = each.take(states, axis=1)

    @cached
    def beliefs(self) -> Plan:
        return self._plan(self.leaves.goal, [*self.past, self.future])

    @cached
    def forward(self) -> Plan:
        return self._plan(self.leaves.upward_goal(keep=self.future, decoded=True), self.past)

    @cached
    def backward(self) -> Plan:
        return self._plan(self.leaves.upward_goal(keep=self.past[0]), [self.future])

    def _plan(self, goal: Goal, messages: list[Scope]) -> Plan:
        cards, limit = self.leaves.question.tables.cards, self.leaves.question.budget.memory
        plan = Plan(cards, [*self.leaves.scopes, *messages], goal, runs=10, max_memory=limit)
        return plan.within(limit, ADVICE)


def two_slices(question: Question, names: int, codes: Codes) -> tuple[Slice, Slice]:
    """For steps that have these codes."""
    always, ever = codes.min(axis=0, initial=0) >= 0, codes.max(axis=0, initial=EMPTY) >= 0
    scopes = question.tables.scopes
    later = [f for f in question.factors if any(names <= v < 2 * names for v in scopes[f])]
    first = [f for f in question.factors if f not in later]
    interface = tuple(sorted({v for f in later for v in scopes[f] if v < names and not always[v]}))
    # A node of the interface has a child in the next step, and so is no leaf.
    cpds = {f for f in question.cpds if scopes[f][-1] % names not in interface}
    in_both = np.concatenate([always[:names], always])
    of_first = Leaves(
        question._replace(factors=first, cpds=cpds), in_both, np.concatenate([ever[:names], ever])
    )
    # What the step before saw of the interface is in its message, and must not count twice.
    reported = tuple(name + names for name in question.reported)
    of_later = Leaves(
        question._replace(factors=later, cpds=cpds, reported=reported),
        in_both,
        np.concatenate([always[:names], ever]),
    )
    future = tuple(name + names for name in interface)
    return Slice(of_first, [], interface), Slice(of_later, [interface], future)
