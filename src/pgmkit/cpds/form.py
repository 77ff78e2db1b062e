"""What a CPD with parameters must do.

For each joint state of its node's parents, a form has a few *linear predictors*, called eta: each
is a formula's terms times coefficients of its own. The form turns those into a table, and pulls the
engine's counts back to a gradient. Everything else is the same for all forms.

Arrays have the axes (pattern, parents..., last). A *pattern* is a distinct combination of what a
step shows the form. The last axis of eta has the predictors, and that of a table the node's states.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pgmkit.core.arrays import Bools, Floats, Ints
from pgmkit.core.labels import Label


class Inputs(NamedTuple):
    """What a form may read beside eta. The first two broadcast against a table."""

    values: Floats  # a numeric node's, with NaN if empty; in continuous time, the intervals
    is_exact: Bools  # by pattern and state: whether the state is entered at this very time
    support: Bools  # (parents..., state): False at the model's zeros
    # In continuous time eta has a line for each distinct row of covariates: by pattern, which.
    covariates: Ints
    scale: float  # the typical size of the values that were fitted


@dataclass(frozen=True)
class Form:
    # A numeric node has one state and no children, and its table is the log density of its value.
    is_numeric: ClassVar[bool] = False
    is_in_continuous_time: ClassVar[bool] = False
    # If only differences between the predictors matter, the first possible state is the reference.
    has_reference: ClassVar[bool] = False
    # The predictors that are the log of a positive number, which is reported under this name.
    log_scales: ClassVar[dict[int, str]] = {}

    def formulas(self, states: Sequence[Label]) -> Any:
        """For each predictor its formula, or None if it has none. They broadcast against eta."""
        raise NotImplementedError

    def start(self, inputs: Inputs, shares: Floats, noise: Floats) -> Floats:
        """An eta for all patterns, from a plain table's start and uniform numbers in its shape."""
        raise NotImplementedError

    def table(self, eta: Floats, inputs: Inputs) -> Floats:
        raise NotImplementedError

    def pullback(
        self, eta: Floats, inputs: Inputs, table: Floats, counts: Floats
    ) -> tuple[Floats, Floats]:
        """The gradient by eta of Σ counts × log probability, and its information.

        The information has the predictors' axis twice. It need only be near minus the curvature,
        and never negative, since steps are checked and errors do not rest on it.
        """
        raise NotImplementedError

    def units(self, scale: float) -> Any:
        """Each predictor's natural size, so that nothing depends on the data's own units."""
        return 1.0

    def is_exact(self, states: Sequence[Label]) -> Bools:
        """By state, whether its time of entry is known wherever it is observed."""
        return np.zeros(len(states), bool)

    def check(self, values: Floats) -> str | None:
        """What a numeric node's values must be, if these are not."""
        return None

    def has_collapsed(self, eta: Floats, inputs: Inputs) -> bool:
        """Whether the likelihood is on its way to infinity."""
        return False

    def draw(self, eta: Floats, rng: np.random.Generator | None) -> Floats:
        """A numeric node's value for each line of eta; without ``rng``, the likeliest."""
        raise NotImplementedError


def diagonal(values: Floats) -> Floats:
    """The information of predictors that do not interact."""
    return values[..., None] * np.eye(values.shape[-1])


def some_values(inputs: Inputs, quantiles: Floats) -> Floats:
    return np.nanquantile(inputs.values, quantiles.ravel()).reshape(quantiles.shape)
