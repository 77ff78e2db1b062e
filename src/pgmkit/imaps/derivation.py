"""The steps from premises to a claim, by the rules as textbooks give them.

The closure works on pairs, and knows in which round it found each. Walking back through the rounds
finds the statements that a claim rests on, and each becomes two steps: a contraction or an
intersection that joins two variables on one side, and a rule that takes one of them out again.
"""

from collections.abc import Iterator

from pgmkit.core.graph import closure
from pgmkit.imaps.semigraphoid import Masks, Semigraphoid, members, to_masks

Line = tuple[Masks, str, tuple[Masks, ...]]  # a statement, its rule and what that was applied to


def derive(known: Semigraphoid, claim: Masks) -> list[Line]:
    """For a claim that holds. Each line rests on earlier ones, and the last is the claim."""
    proof = _Proof(known)
    proof.prove(claim)
    sources = {key: list(map(_unordered, line[2])) for key, line in proof.lines.items()}
    used = closure(sources, [_unordered(claim)])
    *lines, (_, rule, last_sources) = (line for key, line in proof.lines.items() if key in used)
    return [*lines, (claim, rule, last_sources)]


class _Proof:
    def __init__(self, known: Semigraphoid) -> None:
        self.known = known
        # Sorted, so that the order of the assertions changes nothing; the simplest come first.
        self.premises = sorted(
            set(map(to_masks, known.premises)), key=lambda sides: (sum(sides).bit_count(), sides)
        )
        self.lines: dict[Masks, Line] = {}
        for premise in self.premises:
            self._add(premise, "premise")

    def prove(self, statement: Masks) -> None:
        if self._is_at_hand(statement):
            self._take_from_premise(statement)
        elif (statement[0] | statement[1]).bit_count() == 2:
            self._prove_pair(statement)
        else:
            halves = max(self._splits(statement), key=lambda two: sum(map(self._is_at_hand, two)))
            for half in halves:
                self.prove(half)
            self._add(statement, "contraction", *halves)

    def _add(self, statement: Masks, rule: str, *sources: Masks) -> None:
        self.lines.setdefault(_unordered(statement), (statement, rule, sources))

    def _is_at_hand(self, statement: Masks) -> bool:
        return _unordered(statement) in self.lines or any(self._premises_behind(statement))

    def _premises_behind(self, statement: Masks) -> Iterator[Masks]:
        """Those that give it by decomposition and weak union alone, turned to match its sides."""
        x, y, given = statement
        for a, b, c in self.premises:
            if not (c & ~given or given & ~(a | b | c)):
                yield from ((p, q, c) for p, q in ((a, b), (b, a)) if not (x & ~p or y & ~q))

    def _take_from_premise(self, statement: Masks) -> None:
        if _unordered(statement) in self.lines:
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

    def _splits(self, statement: Masks) -> Iterator[tuple[Masks, Masks]]:
        """Ways to get it by contraction: a side is cut as a premise cuts it, or at a variable."""
        x, y, given = statement
        cuts = {side for premise in self.premises for side in premise[:2]}
        cuts |= {1 << node for node in members(x | y)}
        for kept, split in ((x, y), (y, x)):
            subsets = {split & cut for cut in cuts} | {split & ~cut for cut in cuts}
            for subset in sorted(subsets - {0, split}):
                yield (kept, subset, given), (kept, split ^ subset, given | subset)

    def _prove_pair(self, statement: Masks) -> None:
        # Not by recursion, since a derivation can be deeper than Python's stack.
        waiting = [statement]
        while waiting:
            pair = waiting[-1]
            if self._is_at_hand(pair):
                self._take_from_premise(waiting.pop())
                continue
            joined, rule, sources = min(self._ways_to(pair), key=lambda way: self._cost(way[2]))
            if unproved := [source for source in sources if _unordered(source) not in self.lines]:
                waiting.append(unproved[0])
                continue
            self._add(joined, rule, *sources)
            self._add(pair, "decomposition" if joined[2] == pair[2] else "weak union", joined)

    def _ways_to(self, pair: Masks) -> Iterator[Line]:
        """Statements (i ⟂ j, k | K) that hold the pair, and that earlier rounds were enough for."""
        a, b, given = pair
        round_ = self._round(pair)
        others = [1 << node for node in range(len(self.known.graph)) if not (a | b) >> node & 1]
        for i, j in ((a, b), (b, a)):
            for k in others:
                rest = given & ~k
                ways = [
                    ("contraction", ((i, j, rest), (i, k, rest | j))),
                    ("contraction", ((i, k, rest), (i, j, rest | k))),
                ]
                if self.known.positive:
                    ways.append(("intersection", ((i, j, rest | k), (i, k, rest | j))))
                for rule, sources in ways:
                    if max(map(self._round, sources)) < round_:
                        yield (i, j | k, rest), rule, sources

    def _round(self, pair: Masks) -> float:
        return self.known.round_of(pair[0].bit_length() - 1, pair[1].bit_length() - 1, pair[2])

    def _cost(self, sources: tuple[Masks, ...]) -> float:
        """A guess at the lines still to write: the later a statement was found, the more."""
        unproved = (source for source in sources if _unordered(source) not in self.lines)
        return sum(self._round(source) + 1 for source in unproved)


def _unordered(statement: Masks) -> Masks:
    x, y, given = statement
    return min(x, y), max(x, y), given
