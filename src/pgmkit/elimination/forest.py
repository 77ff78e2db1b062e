"""The clique forest of a chordal graph, rooted, with parents before their children."""

from dataclasses import dataclass

from pgmkit.core.arrays import Scope
from pgmkit.elimination.orders import Elimination


@dataclass(frozen=True)
class Forest:
    """Each maximal clique is a separator, shared with its parent, and a residual of new nodes."""

    separators: list[Scope]
    residuals: list[list[int]]
    parents: list[int]  # -1 at a root
    home: list[int]  # for each node, the clique whose residual holds it

    def cliques(self) -> list[Scope]:
        return [(*old, *new) for old, new in zip(self.separators, self.residuals, strict=True)]


def clique_forest(elimination: Elimination) -> Forest:
    """Linear time (Blair and Peyton, 1993, section 4)."""
    forest = Forest([], [], [], [-1] * len(elimination.order))
    tree = elimination.tree()
    for node in reversed(elimination.order):
        later = elimination.later[node]
        above = forest.home[tree[node]] if later else -1
        if later and len(later) == len(forest.separators[above]) + len(forest.residuals[above]):
            forest.residuals[above].append(node)
            forest.home[node] = above
        else:
            forest.home[node] = len(forest.parents)
            forest.separators.append(tuple(sorted(later)))
            forest.residuals.append([node])
            forest.parents.append(above)
    return forest
