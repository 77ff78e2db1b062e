"""The script that runs toulbar2, apart from the caller's process. It imports nothing of pgmkit."""

import itertools
import pickle
import sys
from pathlib import Path
from typing import Any


def solve(
    cards: list[int], tables: list[tuple[list[int], Any]], forbidden: int, backtracks: int
) -> tuple[list[int] | None, float, bool]:
    """The cheapest states found, a bound below any cost, and whether the search was complete."""
    import pytoulbar2

    # Virtual arc consistency at the root settles submodular models, such as images, with no search.
    network = pytoulbar2.CFN(forbidden, vac=1)
    network.Option.backtrackLimit = backtracks
    core = network.CFN.wcsp
    post = {
        1: core.postUnaryConstraint,
        2: core.postBinaryConstraint,
        3: core.postTernaryConstraint,
    }
    try:
        core.updateUb(forbidden)
        for variable, card in enumerate(cards):
            network.AddVariable(f"x{variable}", range(card))
        for scope, costs in tables:
            flat = costs.ravel().tolist()
            if len(scope) in post:
                post[len(scope)](*scope, flat, False)
                continue
            # pytoulbar2's own AddFunction is slow here, and truncates where it should round.
            default = forbidden if 2 * flat.count(forbidden) > len(flat) else 0
            function = core.postNaryConstraintBegin(scope, default, len(flat) - flat.count(default))
            for states, cost in zip(itertools.product(*map(range, costs.shape)), flat, strict=True):
                if cost != default:
                    core.postNaryConstraintTuple(function, states, int(cost))
            core.postNaryConstraintEnd(function)
        found = network.Solve()
    except network.Contradiction:
        return None, forbidden, True
    best = None if found is None else list(found[0])
    return best, network.GetDDualBound(), not network.Option.limited


if __name__ == "__main__":
    sys.path[:], problem = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps(solve(*pickle.loads(problem))))
