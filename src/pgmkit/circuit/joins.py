"""A clique tree refined into a binary join tree (Shenoy, 1997).

Each step multiplies two tables and sums, or maximises, over the variables that nothing else
mentions. Only the messages are ever stored, never a whole clique's table.
"""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

from pgmkit.core.arrays import Scope
from pgmkit.elimination.orders import positions_in

Variables = frozenset[int]

_WINDOW = 8  # pairs are compared among this many of a clique's smallest tables
_WORTH_REGROUPING = 2_000  # multiplications; fewer take less time than Python needs to try


@dataclass(frozen=True)
class JoinTree:
    """Tables are numbered: the probes, the factors, tables of one 1, and then a table a step."""

    scopes: list[Scope]
    steps: list[tuple[int, int, bool]]  # two operands, and whether the step maximises
    terms: list[int]  # the multiplications of each step

    @property
    def work(self) -> int:
        return sum(self.terms)


def plan_joins(
    cards: Sequence[int],
    order: Sequence[int],
    factors: Sequence[Scope],
    probes: Sequence[Scope],
    keep: Scope,
    maximised: Collection[int],
) -> JoinTree:
    """Eliminate all but ``keep`` in ``order``, where sums come before any ``maximised``.

    A probe is one more factor, which carries evidence or whose belief is wanted.
    """
    tree = _Builder(cards, [*probes, *factors], keep, maximised)
    # A probe on one variable is joined last, wherever that is cheapest.
    late = {table: scope[0] for table, scope in enumerate(probes) if len(scope) == 1}
    tree.eliminate([table for table in range(len(tree.scopes)) if table not in late], order)
    tree.regroup()
    tree.attach(late)
    return tree.finish([*probes, *factors], positions_in(order), keep)


class _Builder:
    def __init__(
        self, cards: Sequence[int], leaves: list[Scope], keep: Scope, maximised: Collection[int]
    ) -> None:
        self.card = cards.__getitem__
        self.keep, self.maximised = frozenset(keep), frozenset(maximised)
        self.scopes: list[Variables] = list(map(frozenset, leaves))
        self.operands: dict[int, tuple[int, int]] = {}
        self.maximising: set[int] = set()
        self.mentions: Counter[int] = Counter()
        self.leaves, self.root = len(leaves), -1

    def size(self, scope: Collection[int]) -> int:
        return math.prod(map(self.card, scope))

    def add(self, scope: Variables) -> int:
        self.scopes.append(scope)
        return len(self.scopes) - 1

    def eliminate(self, leaves: list[int], order: Sequence[int]) -> None:
        turn = positions_in(order)
        buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]

        def place(table: int) -> None:
            free = self.scopes[table] - self.keep
            buckets[min(map(turn.__getitem__, free), default=len(order))].append(table)

        for table in leaves:
            self.mentions.update(self.scopes[table])
            place(table)
        for variable, bucket in zip(order, buckets, strict=False):
            if bucket:
                place(self.join_all(bucket, variable in self.maximised))
        # The root is a step of its own, so that its axes can follow ``keep``.
        self.root = self.join_all(buckets[-1] or [self.add(frozenset())], False)

    def join_all(self, tables: list[int], maximise: bool) -> int:
        scopes = self.scopes
        if len(tables) == 1:
            tables.append(self.add(frozenset()))
        tables.sort(key=lambda table: -self.size(scopes[table]))
        while len(tables) > 1:
            a, b = tables[-2:]
            if len(tables) > 2 and scopes[a] != scopes[b]:
                pairs = combinations(tables[-_WINDOW:], 2)
                a, b = min(pairs, key=lambda pair: self.size(scopes[pair[0]] | scopes[pair[1]]))
            rest = [table for table in tables[-_WINDOW:] if table not in (a, b)]
            tables[-_WINDOW:] = [*rest, self.join(a, b, maximise)]
        return tables[0]

    def join(self, a: int, b: int, maximise: bool) -> int:
        mentions = self.mentions
        for variable in self.scopes[a] & self.scopes[b]:
            mentions[variable] -= 1
        joined = self.add(
            frozenset(
                variable
                for variable in self.scopes[a] | self.scopes[b]
                if mentions[variable] > 1
                or variable in self.keep
                or (variable in self.maximised and not maximise)
            )
        )
        self.operands[joined] = a, b
        if maximise:
            self.maximising.add(joined)
        return joined

    def regroup(self) -> None:
        """Turn (a b) c into (a c) b wherever that is cheaper, until nowhere is."""
        scopes, size = self.scopes, self.size
        above = {operand: table for table, pair in self.operands.items() for operand in pair}
        pending = [table for table in self.operands if table in above]
        while pending:
            inner = pending.pop()
            if inner not in above or inner not in self.operands:
                continue
            outer, pair = above[inner], self.operands[inner]
            c = sum(self.operands[outer]) - inner
            cost = self.price(pair[0], pair[1], scopes[inner]) + size(scopes[inner] | scopes[c])
            if cost < _WORTH_REGROUPING or len({inner, outer} & self.maximising) == 1:
                continue
            options = []
            for a, b in (pair, pair[::-1]):
                scope = (scopes[a] | scopes[c]) & (scopes[b] | scopes[outer])
                options.append((self.price(a, c, scope) + size(scope | scopes[b]), a, b, scope))
            cheaper, a, b, scope = min(options)
            if cheaper < cost:
                scopes[inner] = scope
                self.operands[inner], self.operands[outer] = (a, c), (inner, b)
                above[c], above[b] = inner, outer
                pending += [outer, a, b, c, inner]

    def price(self, a: int, b: int, result: Variables) -> int:
        """The multiplications, and a charge for storing the result and reading it again."""
        return self.size(self.scopes[a] | self.scopes[b]) + 2 * self.size(result)

    def attach(self, probes: dict[int, int]) -> None:
        if not probes:
            return
        above = {operand: table for table, pair in self.operands.items() for operand in pair}
        by_size = sorted(above, key=lambda table: -self.size(self.scopes[table]))
        smallest = {variable: table for table in by_size for variable in self.scopes[table]}
        # Where a table is multiplied by 1 just to be summed, a probe can take the 1's place.
        beside_one = {
            variable: one
            for pair in self.operands.values()
            for table, one in (pair, pair[::-1])
            if one >= self.leaves and one not in self.operands
            for variable in self.scopes[table]
        }
        for probe, variable in probes.items():
            one = beside_one.get(variable, -1)
            if one in above:
                outer = above.pop(one)
                self.operands[outer] = sum(self.operands[outer]) - one, probe
                continue
            host = smallest[variable]
            joined, outer = self.add(self.scopes[host]), above[host]
            self.operands[joined] = host, probe
            self.operands[outer] = joined, sum(self.operands[outer]) - host
            above[host], above[joined] = joined, outer

    def finish(self, leaves: list[Scope], turn: list[int], keep: Scope) -> JoinTree:
        """Number the steps depth first, so that a message is read soon after it is written."""
        steps, stack = [], [self.root]
        while stack:
            table = stack.pop()
            if table in self.operands:
                steps.append(table)
                stack += self.operands[table]
        steps.reverse()
        plain = [table for table in range(len(self.scopes)) if table not in self.operands]
        number = {table: i for i, table in enumerate([*plain, *steps])}
        scopes = leaves + [()] * (len(plain) - len(leaves))
        scopes += [tuple(sorted(self.scopes[table], key=turn.__getitem__)) for table in steps]
        scopes[-1] = keep
        pairs = [self.operands[table] for table in steps]
        return JoinTree(
            scopes,
            [
                (number[a], number[b], table in self.maximising)
                for table, (a, b) in zip(steps, pairs, strict=True)
            ],
            [self.size(self.scopes[a] | self.scopes[b]) for a, b in pairs],
        )
