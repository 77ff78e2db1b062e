"""A list of products run in NumPy, for one row of a small model, with no need of the compiler.

Steps that are equally far from the leaves do not wait for each other. So such a *level* takes a few
calls of NumPy however many steps it has, where ``passes.py`` takes several for each step.
"""

import numpy as np

from pgmkit.circuit.kernels import LARGEST, SMALLEST
from pgmkit.circuit.listing import Listing
from pgmkit.core.arrays import Floats

# Nanoseconds of both passes, timed on alarm, insurance and hailfinder.
_COST_PER_LEVEL, _COST_PER_PRODUCT = 10_000, 15


class Levels:
    def __init__(self, listing: Listing) -> None:
        heights = [0] * listing.plan.leaf_count
        by_height: dict[int, list[np.ndarray]] = {}
        for step, products in zip(listing.plan.steps, listing.by_step, strict=True):
            heights.append(1 + max(heights[step.x], heights[step.y]))
            by_height.setdefault(heights[-1], []).append(products)
        self.levels = [np.vstack(own).T.astype(np.intp, "C") for own in by_height.values()]
        self.addresses = listing.addresses
        self.cost = _COST_PER_LEVEL * len(self.levels) + _COST_PER_PRODUCT * len(listing.products)

    @np.errstate(over="ignore", invalid="ignore")
    def slopes(self, constants: Floats, evidence: Floats) -> Floats | None:
        """The mass's derivatives by the evidence; None if some number left the kernels' range."""
        values, slopes = numbers = np.zeros((2, self.addresses))
        first, end = len(constants), len(constants) + len(evidence)
        values[:first], values[first:end], slopes[-1] = constants, evidence, 1
        for x, y, z in self.levels:
            np.add.at(values, z, values.take(x) * values.take(y))
        for x, y, z in reversed(self.levels):
            above = slopes.take(z)
            np.add.at(slopes, x, above * values.take(y))
            np.add.at(slopes, y, above * values.take(x))
        is_safe = numbers.max() <= LARGEST and not numbers[numbers < SMALLEST].any()
        return slopes[first:end] if is_safe else None
