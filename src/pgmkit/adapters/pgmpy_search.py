"""pgmpy's hill climbing, on numbered nodes and a score of ours.

pgmpy breaks a tie between two moves by the order of a set of edges. With numbers for nodes, that
order is the same under every hash seed.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import pandas as pd
from pgmpy.base import DAG
from pgmpy.structure_score import BaseStructureScore

from pgmkit.core.arrays import Scope

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    # This imports a module that pgmpy itself has deprecated.
    from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch

Edges = frozenset[tuple[int, int]]

_LEAST_GAIN = 1e-4  # of a move; pgmpy's default


class _Score(BaseStructureScore):
    def __init__(
        self, score: Callable[[int, Scope], float], wander: bool, advance: Callable[[], None]
    ) -> None:
        self.local_score, self.wander, self.advance = cache(score), wander, advance

    def structure_prior_ratio(self, operation: str) -> float:
        if operation != "flip":
            return 0
        self.advance()
        return 2 * _LEAST_GAIN * self.wander


class Search(NamedTuple):
    nodes: int
    required: Edges
    forbidden: Edges
    max_parents: int | None

    def climb(
        self,
        score: Callable[[int, Scope], float],
        start: Edges,
        moves: int,
        wander: bool,
        advance: Callable[[], None],
    ) -> Edges:
        """Where at most so many additions, removals and reversals lead.

        Reversing an arrow often gives an I-equivalent graph, of the same score, from which the
        climb can go higher. To ``wander`` is to make such a move worth taking when no other is.
        """
        dag = DAG()
        dag.add_nodes_from(range(self.nodes))
        dag.add_edges_from(sorted(start))
        search = HillClimbSearch(
            _Score(score, wander, advance),
            dag,
            tabu_length=moves,  # no move is ever undone, so reversals cannot go round in circles
            max_indegree=self.max_parents,
            expert_knowledge=ExpertKnowledge(self.forbidden, self.required),
            return_type="dag",
            epsilon=_LEAST_GAIN,
            max_iter=moves,
            show_progress=False,
        )
        # The score has the rows. Of these, the search reads only the names of the columns.
        names = pd.DataFrame(0, range(2), range(self.nodes))
        return frozenset(search.fit(names).causal_graph_.edges)
