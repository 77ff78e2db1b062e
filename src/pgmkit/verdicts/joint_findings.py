"""What a test of several parameters together found, and the evidence to show for it."""

from dataclasses import dataclass

import numpy as np

from pgmkit.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Pair:
    """Two parameters, with some of the sampler's draws and some right ones, as (2, draw)."""

    names: tuple[str, str]
    drawn: np.ndarray
    right: np.ndarray
    right_label: str
    correlations: tuple[float, float]  # of their normal ranks: drawn, and right
    differs: bool  # whether those two are clearly apart


@dataclass(frozen=True, eq=False)
class Shares:
    """The joint states of some nodes whose shares of the draws are furthest off."""

    names: tuple[str, ...]
    cells: list[str]
    drawn: Floats
    right: Floats


@dataclass(frozen=True, eq=False)
class JointFinding:
    test: str
    names: tuple[str, ...]  # of the parameters at fault, or nearest to it
    p_value: float  # after allowing for the number of tests
    ess: float
    evidence: str
    picture: Pair | Shares | None = None  # of a test that failed
