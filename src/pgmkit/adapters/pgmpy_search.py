"""pgmpy's hill climbing, on numbered nodes and a score of ours.

pgmpy breaks a tie between two moves by the order of a set of edges. With numbers for nodes, that
order is the same under every hash seed.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import pandas as pd
from pgmpy.base import DAG
from pgmpy.structure_score import BaseStructureScore

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    # This imports a module that pgmpy itself has deprecated.
    from pgmpy.causal_discovery import ExpertKnowledge, HillClimbSearch

Edges = frozenset[tuple[int, int]]

_LEAST_GAIN = 1e-4  # of a move; pgmpy's default


@dataclass
class Search(BaseStructureScore):
    """The settings of a climb. It is also the score that pgmpy is given."""

    nodes: range
    required: Edges
    forbidden: Edges
    max_parents: int
    advance: Callable[[], None]  # keeps a progress bar alive
    # Reversing an arrow often gives an I-equivalent graph, of the same score, from which the climb
    # can go higher. To wander is to make such a move worth taking when no other is.
    wanders: bool = True

    def climb(self, score: Callable, start: Edges, moves: int) -> Edges:
        """Where at most so many additions, removals and reversals lead."""
        self.local_score, dag = cache(score), DAG()
        dag.add_nodes_from(self.nodes)
        dag.add_edges_from(sorted(start))
        search = HillClimbSearch(
            self,
            dag,
            tabu_length=moves,  # no move is ever undone, so reversals cannot go round in circles
            max_indegree=self.max_parents,
            expert_knowledge=ExpertKnowledge(self.forbidden, self.required),
            return_type="dag",
            epsilon=_LEAST_GAIN,
            max_iter=moves,
            show_progress=False,
        )
        # The score has the rows. Of this frame, the search reads only the names of the columns.
        return frozenset(search.fit(pd.DataFrame(0, [0, 1], self.nodes)).causal_graph_.edges)

    def structure_prior_ratio(self, operation: str) -> float:
        """What pgmpy adds to the gain of each move that it considers."""
        if operation != "flip":
            return 0
        self.advance()
        return 2 * _LEAST_GAIN * self.wanders
