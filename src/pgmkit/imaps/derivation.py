"""The steps from premises to a claim, by the rules as textbooks give them.

The closure works on pairs, and knows in which round it found each. Walking back through the rounds
finds the statements that a claim rests on, and each becomes two steps: a contraction or an
intersection that joins two variables on one side, and a rule that takes one of them out again.
"""

from collections.abc import Iterable, Iterator
from itertools import permutations

from pgmkit.core.graph import closure
from pgmkit.imaps.semigraphoid import Semigraphoid, mask
from pgmkit.structure.separation import Statement, subsets

Line = tuple[Statement, str, tuple[Statement, ...]]  # with its rule, and what that was applied to


def derive(known: Semigraphoid, claim: Statement) -> list[Line]:
    """For a claim that holds. Each line rests on earlier ones, and the last is the claim."""
    proof = _Proof(known)
    proof.prove(claim)
    sources = {key: map(_key, line[2]) for key, line in proof.lines.items()}
    used = closure(sources, [_key(claim)])
    *lines, (_, rule, last_sources) = (line for key, line in proof.lines.items() if key in used)
    return [*lines, (claim, rule, last_sources)]


class _Proof:
    def __init__(self, known: Semigraphoid) -> None:
        self.known = known
        # Sorted, so that the order of the assertions changes nothing; the simplest come first.
        self.premises = sorted(
            known.premises, key=lambda own: (sum(map(len, own)), *map(mask, own))
        )
        self.lines: dict[tuple, Line] = {}
        for premise in self.premises:
            self._add(premise, "premise")

    def prove(self, claim: Statement) -> None:
        # Not by recursion, since a derivation can be deeper than Python's stack.
        waiting = [claim]
        while waiting:
            x, y, given = statement = waiting[-1]
            if self._is_at_hand(statement):
                self._take_from_premise(waiting.pop())
                continue
            ways = self._splits(statement) if len(x | y) > 2 else self._joins(statement)
            joined, rule, sources = min(ways, key=lambda way: self._cost(way[2]))
            if unproved := [source for source in sources if _key(source) not in self.lines]:
                waiting.append(unproved[0])
                continue
            self._add(joined, rule, *sources)
            self._add(statement, "decomposition" if joined[2] == given else "weak union", joined)

    def _add(self, statement: Statement, rule: str, *sources: Statement) -> None:
        self.lines.setdefault(_key(statement), (statement, rule, sources))

    def _is_at_hand(self, statement: Statement) -> bool:
        return _key(statement) in self.lines or any(self._premises_behind(statement))

    def _premises_behind(self, statement: Statement) -> Iterator[Statement]:
        """Those that give it by decomposition and weak union alone, turned to match its sides."""
        x, y, given = statement
        for a, b, c in self.premises:
            if c <= given <= a | b | c:
                yield from ((p, q, c) for p, q in ((a, b), (b, a)) if x <= p and y <= q)

    def _take_from_premise(self, statement: Statement) -> None:
        if _key(statement) in self.lines:
            return
        x, y, given = statement
        a, b, c = last = next(self._premises_behind(statement))
        a_kept, b_kept = a & (x | given), b & (y | given)
        for rule, step in (
            ("decomposition", (a, b_kept, c)),
            ("decomposition", (a_kept, b_kept, c)),
            ("weak union", (a_kept, y, c | b & given)),
            ("weak union", statement),
        ):
            self._add(step, rule, last)
            last = step

    def _splits(self, statement: Statement) -> Iterator[Line]:
        """Ways to get it by contraction: a side is cut as a premise cuts it, or at a variable."""
        x, y, given = statement
        cuts = [side for premise in self.premises for side in premise[:2]]
        for kept, split in ((x, y), (y, x)):
            for cut in [*cuts, *({node} for node in sorted(split))]:
                for first, second in permutations([split & cut, split - cut]):
                    if first and second:
                        yield (
                            statement,
                            "contraction",
                            ((kept, first, given), (kept, second, given | first)),
                        )

    def _joins(self, pair: Statement) -> Iterator[Line]:
        """Statements (i ⟂ j, k | K) that hold the pair, and that earlier rounds were enough for."""
        a, b, given = pair
        for i, j in ((a, b), (b, a)):
            for k in subsets(set(self.known.graph.order) - a - b, [1]):
                rest = given - k
                ways = [
                    ("contraction", ((i, j, rest), (i, k, rest | j))),
                    ("contraction", ((i, k, rest), (i, j, rest | k))),
                ]
                if self.known.positive:
                    ways.append(("intersection", ((i, j, rest | k), (i, k, rest | j))))
                for rule, sources in ways:
                    if max(map(self.known.round_of, sources)) < self.known.round_of(pair):
                        yield (i, j | k, rest), rule, sources

    def _cost(self, sources: Iterable[Statement]) -> float:
        """A guess at the lines still to write: the later a statement was found, the more."""
        return sum(self.known.round_of(own) + 1 for own in sources if not self._is_at_hand(own))


def _key(statement: Statement) -> tuple:
    """The same for either order of its sides."""
    x, y, given = map(mask, statement)
    return min(x, y), max(x, y), given
