"""Best assignments from toulbar2's branch and bound (Hurley and others, 2016).

toulbar2 keeps its options in globals, holds the interpreter's lock and writes to the terminal, so
it runs in a process of its own, which Ctrl-C or the memory limit can end. It takes whole-number
costs, so the logarithms are rounded here, finely enough for ``TOLERANCE``. Costs stop at 2⁵², so
where 2.2e-16 × the number of tables × the range of the log mass is more, that is the bound instead.
"""

import importlib.util
import math
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from pgmkit.core.arrays import Floats, Ints, Scope

# A proven assignment's log mass is within this of the best's, if costs up to _MOST_COST allow.
TOLERANCE = 1e-6
_MOST_COST = 2**52
# What a backtrack is worth in multiplications: a fixed part, and a part for each table entry.
_BACKTRACK, _BACKTRACK_PER_ENTRY = 50_000, 10
# Virtual arc consistency at the root settles submodular models, such as images, with no search.
# It doubles the time of a brief search on others.
_BRIEF_WORK, _FEW_VARIABLES = 1_000_000_000, 500
_LIBRARIES = 100 * 2**20
BYTES_PER_ENTRY = 100  # here and in the child, before any search
# A process that is killed cannot end its child, and the child is too busy to notice. So a third
# process reads the child's number from a pipe. The read ends only when the system closes the pipe,
# at this process's death, and then the guard kills the child.
_GUARD = [sys.executable, "-I", "-S", "-c", "import os, sys; os.kill(int(sys.stdin.read()), 9)"]


class BranchAndBound(NamedTuple):
    codes: Ints | None  # the best found
    bound: float  # on any assignment's log mass
    is_proven: bool  # that it is the best, or that there is none
    ending: str = "ran out of steps"


def is_installed() -> bool:
    return importlib.util.find_spec("pytoulbar2") is not None


def search(
    cards: Sequence[int], tables: Sequence[tuple[Scope, Floats]], work: float, max_memory: float
) -> BranchAndBound:
    """``tables`` hold logarithms. The backtracks allowed are worth ``work`` multiplications."""
    peaks = [float(table.max()) for _, table in tables]
    if min(peaks) == -math.inf:
        return BranchAndBound(None, -math.inf, True)
    costs = [
        (scope, peak - table) for (scope, table), peak in zip(tables, peaks, strict=True) if scope
    ]
    worst = sum(float(cost.max(where=np.isfinite(cost), initial=0)) for _, cost in costs)
    unit = max(TOLERANCE / (len(costs) + 1), worst / _MOST_COST)
    forbidden = round(worst / unit) + len(costs) + 1
    variables = sorted({variable for scope, _ in costs for variable in scope})
    number = {variable: at for at, variable in enumerate(variables)}
    entries = sum(cost.size for _, cost in costs)
    is_pairwise = all(len(scope) <= 2 for scope, _ in costs)
    problem = (
        [int(cards[variable]) for variable in variables],
        [
            ([number[v] for v in scope], np.minimum(np.rint(cost / unit), forbidden).tobytes())
            for scope, cost in costs
        ],
        forbidden,
        int(min(work / (_BACKTRACK + _BACKTRACK_PER_ENTRY * entries), 2**60)) + 1,
        work > _BRIEF_WORK or (is_pairwise and len(variables) > _FEW_VARIABLES),
    )
    outcome = _solve_apart(problem, max_memory)
    if isinstance(outcome, str):
        return BranchAndBound(None, math.fsum(peaks), False, outcome)
    states, lowest, is_complete = outcome
    codes = None
    if states is not None:
        codes = np.zeros(len(cards), np.int64)
        codes[variables] = states
    return BranchAndBound(codes, math.fsum(peaks) - (lowest - len(costs)) * unit, is_complete)


def _solve_apart(problem: object, max_memory: float) -> tuple[list[int] | None, float, bool] | str:
    """The child's answer, or why there is none."""
    script = Path(__file__).with_name("toulbar2_child.py")
    quiet = subprocess.DEVNULL
    # These files have no names, so nothing is left behind however this process ends.
    with (
        tempfile.TemporaryFile() as question,
        tempfile.TemporaryFile() as answer,
        subprocess.Popen(_GUARD, stdin=subprocess.PIPE, stderr=quiet, text=True) as guard,
    ):
        pickle.dump((sys.path, problem), question)
        question.seek(0)
        command = [sys.executable, "-P", script]
        child = psutil.Popen(command, stdin=question, stdout=answer, stderr=quiet)
        try:
            print(child.pid, file=guard.stdin, flush=True)
            while child.poll() is None:
                if child.memory_info().rss > max_memory + _LIBRARIES:
                    return "ran out of memory"
                time.sleep(0.01)
        except psutil.NoSuchProcess:
            pass  # it ended between two looks
        finally:
            if child.poll() is None:
                child.kill()
            guard.kill()
            child.wait()
        answer.seek(0)
        return "failed" if child.returncode else pickle.load(answer)
