"""Read a variable's draws, and split them into scalar parameters.

Every test works on one number per draw, in an array with the axes (chain, draw). This module gets
there from whatever a sampler gave. It matches labelled axes and their labels by name, and refuses
arrays whose axes look swapped, since those would be tested without complaint and give a wrong
verdict. A ``Pairing`` collects the parameters, each with its exact distribution, and says which of
them are tested together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.arviz_results import SamplerRun, read_variable
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.arrays import Floats
from pgmkit.core.dimensions import as_coordinates
from pgmkit.core.labels import listing
from pgmkit.errors import InvalidDataError
from pgmkit.verdicts.distributions import (
    ExactBeta,  # noqa: F401  Stored reports look for it here.
    wrap_angles,
)
from pgmkit.verdicts.multivariate import Joint
from pgmkit.verdicts.transforms import ranks

# An effective sample size needs four draws in each half of a chain.
_LEAST_DRAWS = 8
# With fewer rows than this, the first axis is too short to be a run's draws.
_ROWS_OF_A_RUN = 16


class Draws(NamedTuple):
    """One variable's draws."""

    name: str
    values: np.ndarray  # floats, with the axes (chain, draw, ...)
    coords: Mapping[str, Sequence]  # the labels along the further axes, if those have names


def read_draws(key: object, variable: Any) -> Draws:
    name = str(key)
    values, coords = read_variable(name, variable)
    if values.dtype.kind not in "biuf" or not values.ndim:
        raise InvalidDataError(
            f"The draws of {name!r} must be an ArviZ result or a (chain, draw) array of real "
            f"numbers, not {variable!r:.60}."
        )
    if values.dtype != np.float32:
        values = values.astype(np.float64, copy=False)
    values = np.atleast_2d(values)
    check_axes(name, values, labelled=is_a(variable, "DataArray"))
    return Draws(name, values, coords)


def check_axes(name: str, values: np.ndarray, *, labelled: bool) -> None:
    chains, draws = values.shape[:2]
    if not chains or draws < _LEAST_DRAWS or (not labelled and 4 * draws < chains and draws <= 32):
        cause = f", with at least {_LEAST_DRAWS} draws a chain"
    elif not labelled and _runs_down_the_rows(values):
        cause = ", but these draws follow one another along the first axis"
    else:
        return
    advice = " If they are (draw, walker), as from emcee, pass array.swapaxes(0, 1)."
    advice = advice if chains >= _LEAST_DRAWS else ""
    raise InvalidDataError(
        f"The draws of {name!r} have the shape {values.shape}: {chains:,} chains of {draws:,} "
        f"draws. The axes must be (chain, draw){cause}.{advice}"
    )


def _runs_down_the_rows(values: np.ndarray) -> bool:
    """Whether neighbouring rows are correlated, as successive draws are and chains are not."""
    if len(values) < _ROWS_OF_A_RUN:
        return False
    for at in list(np.ndindex(values.shape[2:]))[:8]:
        ranked = ranks(values[(..., *at)])
        # The mean squared step is twice the variance, times one less the lag-1 correlation.
        # Between independent chains that correlation has a standard error of 1 / √moves.
        down, across = (np.mean(np.diff(ranked, axis=axis) ** 2) for axis in (0, 1))
        moves = np.count_nonzero(np.diff(ranked))
        if 0 < down < across and down < 2 * ranked.var() * (1 - max(0.05, 6 / np.sqrt(moves))):
            return True
    return False


def match_axes(draws: Draws, wanted: Mapping[str, Sequence]) -> Draws:
    """Put axes and their labels in the wanted order. What has no match goes by position."""
    name, values, found = draws
    if len(found) != len(wanted):
        return Draws(name, values, wanted)
    spare = (dim for dim in found if dim not in wanted)
    dims = [dim if dim in found else next(spare) for dim in wanted]
    values = values.transpose(0, 1, *(2 + list(found).index(dim) for dim in dims))
    for axis, (dim, states) in enumerate(zip(dims, map(list, wanted.values()), strict=True), 2):
        labels = found[dim] if set(found[dim]) == set(states) else as_coordinates(found[dim])
        if labels == states:
            continue
        if set(labels) == set(states):
            position_of = {label: at for at, label in enumerate(labels)}
            values = values.take([position_of[state] for state in states], axis)
        elif dim in wanted and found[dim] != list(range(len(found[dim]))):
            raise InvalidDataError(
                f"The draws of {name!r} give {dim!r} the states {listing(found[dim])}, "
                f"but are compared with {listing(states)}."
            )
    return Draws(name, values, wanted)


def wrong_shape(name: str, found: Sequence[int], shape: Sequence[int]) -> InvalidDataError:
    """``shape`` is that of one draw."""
    wanted = ", ".join(["chain", "draw", *map(str, shape)])
    return InvalidDataError(
        f"The draws of {name!r} have the shape {found}, but what they are compared with calls for "
        f"({wanted})."
    )


def are_whole(values: np.ndarray) -> bool:
    return bool(values.flat[0] % 1 == 0 and (values % 1 == 0).all() and abs(values).max() < 2**53)


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    values: np.ndarray  # (chain, draw), in the floating-point type that the sampler gave
    exact: Any  # an entry of what read_exact gives, a Reference, or None


def split_entries(draws: Draws, names: Sequence[str] = ()) -> list[Parameter]:
    """A parameter for each entry, with a copy of its draws. By default it is named as "mu[0]"."""
    name, values, coords = draws
    cells = product(*(coords.values() or map(range, values.shape[2:])))
    names = names or [f"{name}[{', '.join(map(str, cell))}]" if cell else name for cell in cells]
    flat = values.reshape(*values.shape[:2], len(names))
    if not np.isfinite(flat).all():
        chain, draw, entry = np.argwhere(~np.isfinite(flat))[0]
        raise InvalidDataError(
            f"Draw {draw} of chain {chain} of {names[entry]} is {flat[chain, draw, entry]}, "
            "but draws must be finite."
        )
    return [Parameter(name, flat[..., at].copy(), None) for at, name in enumerate(names)]


def check_same_length(parameters: Sequence[Parameter]) -> None:
    """For parameters that are tested jointly."""
    first = parameters[0]
    for other in parameters:
        if other.values.shape != first.values.shape:
            raise InvalidDataError(
                f"{first.name} and {other.name} are tested jointly, so they need the same chains "
                f"and draws, but have the shapes {first.values.shape} and {other.values.shape}."
            )


@dataclass(frozen=True, eq=False)
class RandomVector:
    """Parameters with a joint distribution, independent of the other vectors in their group."""

    parameters: list[Parameter]
    joint: Joint


@dataclass(frozen=True, eq=False)
class DrawnScope:
    """Nodes of a network, and their exact joint probabilities."""

    parameters: list[Parameter]
    probabilities: Floats


@dataclass(eq=False)
class Pairing:
    """What is to be tested: each parameter alone, and which of them together."""

    parameters: list[Parameter] = field(default_factory=list)
    groups: list[list[RandomVector]] = field(default_factory=list)
    scopes: list[DrawnScope] = field(default_factory=list)
    references: list[list[Parameter]] = field(default_factory=list)  # those of one reference run
    reference_runs: list[SamplerRun] = field(default_factory=list)
    left_out: list[Any] = field(default_factory=list)  # variables that a reference run lacks

    def add(self, parameters: list[Parameter], distributions: Any) -> list[Parameter]:
        """The parameters, each with its distribution, as they now stand in the pairing."""
        pairs = zip(parameters, distributions, strict=True)
        paired = [Parameter(p.name, wrap_angles(p.values, exact), exact) for p, exact in pairs]
        self.parameters += paired
        return paired

    def add_part(self, parameters: list[Parameter], joint: Joint) -> RandomVector:
        return RandomVector(self.add(parameters, joint.margins()), joint)
