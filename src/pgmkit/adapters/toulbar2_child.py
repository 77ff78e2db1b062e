"""The script that runs toulbar2, apart from the caller's process.

The problem comes pickled on standard input, and the answer goes to standard output, which is a
file. It imports neither pgmkit nor NumPy, which would take longer than many searches do.
"""

import itertools
import os
import pickle
import sys


def solve(
    cards: list[int],
    tables: list[tuple[list[int], bytes]],
    forbidden: int,
    backtracks: int,
    with_vac: bool,
) -> tuple[list[int] | None, float, bool]:
    """The cheapest states found, a bound below any cost, and whether the search was complete."""
    import pytoulbar2

    network = pytoulbar2.CFN(forbidden, vac=int(with_vac))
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
            flat = memoryview(costs).cast("d").tolist()
            if len(scope) in post:
                post[len(scope)](*scope, flat, False)
                continue
            # pytoulbar2's own AddFunction is slow here, and truncates where it should round.
            default = forbidden if 2 * flat.count(forbidden) > len(flat) else 0
            function = core.postNaryConstraintBegin(scope, default, len(flat) - flat.count(default))
            every = itertools.product(*(range(cards[variable]) for variable in scope))
            for states, cost in zip(every, flat, strict=True):
                if cost != default:
                    core.postNaryConstraintTuple(function, states, int(cost))
            core.postNaryConstraintEnd(function)
        found = network.Solve()
    except network.Contradiction:
        return None, forbidden, True
    best = None if found is None else list(found[0])
    return best, network.GetDDualBound(), not network.Option.limited


if __name__ == "__main__":
    sys.path[:], problem = pickle.load(sys.stdin.buffer)
    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what toulbar2 prints is dropped with the errors
        answer.seek(0)  # over anything that Python printed as it started
        pickle.dump(solve(*problem), answer)
