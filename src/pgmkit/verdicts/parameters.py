"""Draws, split into scalar parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from pgmkit.errors import InvalidDataError
from pgmkit.verdicts.exact import ExactBeta  # noqa: F401  Stored reports look for it here.


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    values: np.ndarray  # (chain, draw), in the floating-point type that the sampler gave
    exact: Any  # an entry of what read_exact gives, a Reference, or None


def entry_names(name: str, shape: tuple[int, ...], coords: Mapping[str, Sequence]) -> list[str]:
    """Such as "mu[0]", in C order."""
    cells = product(*(coords.values() or map(range, shape)))
    return [f"{name}[{', '.join(map(str, cell))}]" if cell else name for cell in cells]


def split_entries(names: Sequence[str], values: np.ndarray) -> list[Parameter]:
    """A parameter for each entry of (chain, draw, ...), with a copy of its draws."""
    flat = values.reshape(*values.shape[:2], len(names))
    if not np.isfinite(flat).all():
        chain, draw, entry = np.argwhere(~np.isfinite(flat))[0]
        raise InvalidDataError(
            f"Draw {draw} of chain {chain} of {names[entry]} is {flat[chain, draw, entry]}, "
            "but draws must be finite."
        )
    # A few entries at a time, which keeps the transposition within the cache.
    blocks = (flat[..., start : start + 32].copy() for start in range(0, len(names), 32))
    entries = (own for block in blocks for own in np.moveaxis(block, -1, 0).copy())
    return [Parameter(name, own, None) for name, own in zip(names, entries, strict=True)]


def check_same_length(parameters: Sequence[Parameter]) -> None:
    """For parameters that are tested jointly."""
    first = parameters[0]
    for other in parameters:
        if other.values.shape != first.values.shape:
            raise InvalidDataError(
                f"{first.name} and {other.name} are tested jointly, so they need the same chains "
                f"and draws, but have the shapes {first.values.shape} and {other.values.shape}."
            )
