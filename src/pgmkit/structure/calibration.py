"""Sum-product message passing on a clique tree, with every step kept for a reader.

A clique's *potential* is the product of the factors that it was given. Its *message* to a neighbour
is that potential times the messages from its other neighbours, summed over the variables that the
two do not share. Once one has crossed each edge in each direction the tree is *calibrated*: a
clique's *belief*, its potential times all that it received, is the unnormalised marginal of its
variables. This is algorithm 10.2 of Koller and Friedman (2009).

The engine does not send these messages: it prunes, splits cliques and rescales. Here nothing is
normalised or divided, so each number can be checked by hand, and zeros need no care.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pgmkit.adapters.from_pgmpy import read_factor
from pgmkit.adapters.to_pgmpy import build_factor
from pgmkit.core.arrays import Floats, logarithm
from pgmkit.core.model import Model, spread
from pgmkit.core.states import state_names
from pgmkit.core.versioned import Versioned

if TYPE_CHECKING:
    from pgmpy.factors.discrete import DiscreteFactor

_TABLES_SHOWN, _ROWS_SHOWN = 40, 16


class Message(NamedTuple):
    """``sender`` and ``receiver`` are positions in the tree's ``cliques``."""

    sender: int
    receiver: int
    factor: DiscreteFactor


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Versioned):
    """What ``CliqueTree.calibrate`` did. It prints as a worked example.

    Attributes
    ----------
    potentials, beliefs : tuple of DiscreteFactor
        One for each of the tree's cliques, before and after the messages. The potentials are zero
        where they contradict the evidence. Each belief sums to the evidence's mass, so in a forest
        it has also been multiplied by the masses of the other trees.
    messages : tuple of Message
        In the order sent, each with its ``sender``, ``receiver`` and ``factor``.
    separator_beliefs : tuple of DiscreteFactor
        One for each of the tree's edges: the marginal on which its two cliques agree.
    log_partition : float
        The natural log of the evidence's mass; for a Bayesian network, of its probability.
    """

    potentials: tuple[DiscreteFactor, ...]
    messages: tuple[Message, ...]
    beliefs: tuple[DiscreteFactor, ...]
    separator_beliefs: tuple[DiscreteFactor, ...]
    log_partition: float

    def __repr__(self) -> str:
        steps, lines = self._steps(), []
        for heading, factor in islice(steps, _TABLES_SHOWN):
            rows = factor_rows(factor, _ROWS_SHOWN)
            width = max(len(states) for states, _ in rows)
            lines += [heading, *(f"  {states:{width}}  {number:>12}" for states, number in rows)]
        if next(steps, None):
            lines.append("... and more; .potentials, .messages and .beliefs have all")
        return "\n".join([*lines, f"Each belief sums to {math.exp(self.log_partition):,.7g}."])

    def _steps(self) -> Iterator[tuple[str, DiscreteFactor]]:
        for clique, factor in enumerate(self.potentials):
            yield f"Potential of clique {clique}", factor
        for number, (sender, receiver, factor) in enumerate(self.messages, 1):
            summed = [str(v) for v in self.potentials[sender].variables if v not in factor.scope()]
            recipe = f"{self._product(sender, receiver)}, summed over {', '.join(summed)}"
            yield f"Message {number}, from clique {sender} to {receiver}: {recipe}", factor
        is_forest = len(self.beliefs) > len(self.separator_beliefs) + 1
        others = " * the other trees' masses" if is_forest else ""
        for clique, factor in enumerate(self.beliefs):
            yield f"Belief of clique {clique}: {self._product(clique)}{others}", factor

    def _product(self, clique: int, but: int | None = None) -> str:
        return f"potential {clique}" + "".join(
            f" * message {number}"
            for number, (sender, receiver, _) in enumerate(self.messages, 1)
            if receiver == clique and sender != but
        )


def factor_rows(factor: DiscreteFactor, most: int) -> list[tuple[str, str]]:
    """A factor's first joint states and their values, as text, the last variable fastest."""
    nodes, states, values = read_factor(factor)
    cells = islice(product(*map(state_names, states)), most)
    rows = [
        (", ".join(map("{}={}".format, nodes, cell)), f"{value:,.7g}")
        for cell, value in zip(cells, values.flat, strict=False)
    ]
    return rows if values.size <= most else [*rows, (f"... {values.size - most:,} more", "")]


def pass_messages(
    model: Model,
    scopes: Sequence[Sequence[int]],
    potentials: Sequence[Floats],
    parents: Mapping[int, int],
    edges: Sequence[tuple[int, int]],
) -> Calibration:
    """``parents`` has every clique, after its own parent. That of a root is -1."""
    received: list[dict[int, Floats]] = [{} for _ in scopes]

    def gather(clique: int, but: int | None = None) -> Floats:
        others = (table for sender, table in received[clique].items() if sender != but)
        return math.prod(others, start=potentials[clique])

    def onto_separator(table: Floats, clique: int, other: int) -> tuple[list[int], Floats]:
        scope = scopes[clique]
        summed = tuple(axis for axis, node in enumerate(scope) if node not in scopes[other])
        return [node for node in scope if node in scopes[other]], table.sum(summed)

    downward = [(parent, child) for child, parent in parents.items() if parent >= 0]
    upward = [(child, parent) for parent, child in reversed(downward)]
    messages = []
    for sender, receiver in upward + downward:
        separator, table = onto_separator(gather(sender, receiver), sender, receiver)
        received[receiver][sender] = spread(table, separator, scopes[receiver])
        messages.append(Message(sender, receiver, build_factor(model, separator, table)))

    masses = {root: gather(root).sum() for root, parent in parents.items() if parent < 0}
    elsewhere: dict[int, float] = {}
    for clique, parent in parents.items():
        others = (own for root, own in masses.items() if root != clique)
        elsewhere[clique] = math.prod(others) if parent < 0 else elsewhere[parent]
    beliefs = [gather(clique) * elsewhere[clique] for clique in range(len(scopes))]
    as_factor = partial(build_factor, model)
    return Calibration(
        tuple(map(as_factor, scopes, potentials)),
        tuple(messages),
        tuple(map(as_factor, scopes, beliefs)),
        tuple(as_factor(*onto_separator(beliefs[a], a, b)) for a, b in edges),
        float(logarithm(np.prod(list(masses.values())))),
    )
