"""Reference draws of one parameter, standing in for its exact distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Reference:
    values: np.ndarray  # (chain, draw)

    def ppf(self, level: Any) -> Floats:
        return np.quantile(self.values.astype(np.float64), level)

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def mean(self) -> float:
        return float(self.values.mean(dtype=np.float64))

    def std(self) -> float:
        return float(self.values.std(dtype=np.float64, ddof=1))


def without_rounding(values: np.ndarray, reference: np.ndarray) -> tuple[Floats, Floats]:
    """Both runs, less the differences that come from arithmetic alone.

    Two right samplers round a probability near 1, or the diagonal of a correlation matrix, each in
    its own way, and ranks would show it.
    """
    coarsest = np.finfo(np.float32 if np.float32 in (values.dtype, reference.dtype) else float)
    anchor = float(reference.flat[0]) if is_constant(reference) else 1.0

    def tidy(draws: np.ndarray) -> Floats:
        draws = draws.astype(np.float64)
        draws[np.abs(draws) < coarsest.tiny] = 0
        draws[np.abs(draws - anchor) <= 32 * float(coarsest.eps) * abs(anchor)] = anchor
        return draws

    return tidy(values), tidy(reference)


def is_constant(values: np.ndarray) -> bool:
    """Whether all draws are equal, but for their last few bits."""
    low, high = float(values.min()), float(values.max())
    return high - low <= 8 * float(np.finfo(values.dtype).eps) * abs(high)
