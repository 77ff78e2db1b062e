"""All that follows from some assertions by the semigraphoid rules.

A statement about sets holds just when certain statements about pairs do, so only those are kept
(Matúš, "Ascending and descending conditional independence relations", 1992). Between them the
rules become one: (i ⟂ j | K) and (i ⟂ k | j, K) give the same two with j and k swapped.

Within this module a set of variables is a bit mask. For each pair, one long integer has bit K set
if the pair is independent given the set K. So a shift and an ``&`` apply a rule under every K.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import permutations, product

from pgmkit.core.arguments import whole_number
from pgmkit.core.graph import Graph, with_edges
from pgmkit.core.memory import check_memory, memory_limit
from pgmkit.errors import InvalidDataError, TooLargeError
from pgmkit.structure.separation import Statement

ByPair = dict[tuple[int, int], int]  # the sets given which each pair is independent

_BYTES_PER_STATEMENT = 32  # a few bits in each of the rounds that are kept


def mask(nodes: Iterable[int]) -> int:
    return sum(1 << node for node in nodes)


class Semigraphoid:
    """Answers statements as a ``Distribution`` does. ``positive`` adds the rule of intersection."""

    def __init__(
        self,
        nodes: Graph,
        premises: list[Statement],
        positive: bool,
        max_cells: int,
        max_memory: float | None = None,
    ) -> None:
        if positive not in (True, False):
            raise InvalidDataError(f"positive must be True or False, not {positive!r}.")
        _check_size(len(nodes), whole_number(max_cells, "max_cells"), memory_limit(max_memory))
        everything = set(range(len(nodes)))
        # The one graph that is an I-map of any assertions.
        self.graph = with_edges(nodes, (everything - {n} for n in nodes.order), directed=False)
        self.premises, self.positive = premises, positive
        self._without = [_subsets_of(everything - {node}) for node in range(len(nodes))]
        self._separators: ByPair = defaultdict(int)
        self._rounds: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        found, round_ = self._pairs_of_premises(), 0
        while changed := self._keep(found, round_):
            found, round_ = self._consequences(changed), round_ + 1

    def holds(self, statement: Statement) -> bool:
        """By contraction, one pair at a time, each given the variables that came before it."""
        xs, ys, given = statement
        outer = mask(given)
        for x in xs:
            inner = outer
            for y in ys:
                if not self._separators[x, y] >> inner & 1:
                    return False
                inner |= 1 << y
            outer |= 1 << x
        return True

    def separator(self, a: int, b: int) -> set[int] | None:
        """A minimal set given which the two are independent, if there is one."""
        sets = self._separators[a, b]
        lowest = (sets & -sets).bit_length() - 1
        return {node for node in self.graph.order if lowest >> node & 1} if sets else None

    def round_of(self, statement: Statement) -> float:
        """When its first pair was found: 0 if that is part of a premise, and infinity if never."""
        xs, ys, given = statement
        history, bit = self._rounds[min(xs), min(ys)], mask(given)
        return next((round_ for round_, sets in history if sets >> bit & 1), math.inf)

    def _pairs_of_premises(self) -> ByPair:
        """What decomposition and weak union give."""
        found: ByPair = defaultdict(int)
        for xs, ys, given in self.premises:
            sets = _subsets_of(xs | ys) << mask(given)
            for x, y in product(xs, ys):
                found[x, y] |= sets & self._without[x] & self._without[y]
        return found

    def _consequences(self, changed: set[tuple[int, int]]) -> ByPair:
        found: ByPair = defaultdict(int)
        for i, j, k in permutations(self.graph.order, 3):
            if (i, j) in changed or (i, k) in changed:
                with_j, with_k = self._separators[i, j], self._separators[i, k]
                # The sets K for which (i ⟂ j | K) leads to (i ⟂ j, k | K).
                if self.positive:
                    with_j |= with_j >> (1 << k) & self._without[j] & self._without[k]
                joined = with_j & with_k >> (1 << j)
                found[i, k] |= joined
                found[i, j] |= joined << (1 << k)
        return found

    def _keep(self, found: ByPair, round_: int) -> set[tuple[int, int]]:
        """Add what is new, and return the pairs that it is about, both ways round."""
        changed = set()
        for a, b in permutations(self.graph.order, 2):
            if new := (found[a, b] | found[b, a]) & ~self._separators[a, b]:
                self._separators[a, b] |= new
                self._rounds[a, b].append((round_, new))
                changed.add((a, b))
        return changed


def _subsets_of(nodes: Iterable[int]) -> int:
    sets = 1
    for node in sorted(nodes):
        sets |= sets << (1 << node)
    return sets


def _check_size(variables: int, max_cells: int, limit: float) -> None:
    statements = math.comb(variables, 2) << max(variables - 2, 0)
    if statements > max_cells:
        raise TooLargeError(
            f"Reasoning from assertions on {variables:,} variables must look at about "
            f"10^{math.log10(statements):.1f} statements about pairs, but the limit is "
            f"{max_cells:,}. Raise max_cells; or, if the assertions are a graph's, use the graph."
        )
    check_memory(_BYTES_PER_STATEMENT * statements, limit, "Reasoning from these assertions")
