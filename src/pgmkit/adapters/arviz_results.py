"""ArviZ results in and out, and ArviZ's diagnostics of a (chain, draw) array.

ArviZ 0.x keeps a result in an ``InferenceData``, and 1.x in an ``xarray.DataTree``.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_quiet import quietly
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import listing
from pgmkit.errors import InvalidDataError

_BOOKKEEPING = {"creation_library", "creation_library_language", "sample_dims"}


@dataclass(frozen=True, eq=False)
class Run:
    """A sampler's output. The variables are as they came: labelled arrays, or anything else."""

    variables: Mapping[Any, Any]
    diverging: np.ndarray | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)


@functools.cache
def load_arviz() -> Any:
    with quietly():
        import arviz
    return arviz


def is_legacy() -> bool:
    return load_arviz().__version__.startswith("0.")


def read_run(source: Any) -> Run:
    """From an ArviZ result, its posterior group, a dict of arrays, or one array, named None."""
    statistics: Any = {}
    if is_a(source, "InferenceData") or (is_a(source, "DataTree") and source.children):
        groups = list(source.children if is_a(source, "DataTree") else source.groups())
        if "posterior" not in groups:
            raise InvalidDataError(
                f"The result has no posterior group, only {listing(groups) or 'nothing'}."
            )
        statistics = source["sample_stats"] if "sample_stats" in groups else {}
        source = source["posterior"]
    if is_a(source, "DataArray"):
        return Run({source.name: source})
    if not (is_a(source, "Dataset") or is_a(source, "DataTree")):
        return Run(source if isinstance(source, Mapping) else {None: source})
    diverging = statistics["diverging"].values if "diverging" in statistics else None
    settings = {name: value for name, value in source.attrs.items() if name not in _BOOKKEEPING}
    return Run(dict(source.data_vars), diverging, settings)


def read_variable(name: str, variable: Any) -> tuple[np.ndarray, dict[str, list[Any]]]:
    """The values with chain and draw first, and the labels along any other named dimensions."""
    if not is_a(variable, "DataArray"):
        try:
            if np.ma.is_masked(variable):
                variable = variable.astype(float).filled(np.nan)
            return np.asarray(variable), {}
        except (TypeError, ValueError) as error:
            raise InvalidDataError(f"The draws of {name!r} are not an array: {error}") from None
    if "draw" not in variable.dims:
        raise InvalidDataError(
            f"The draws of {name!r} need the dimensions chain and draw, not {variable.dims}."
        )
    if "chain" not in variable.dims:
        variable = variable.expand_dims("chain")
    variable = variable.transpose("chain", "draw", ...)
    return variable.values, {dim: variable[dim].values.tolist() for dim in variable.dims[2:]}


def build_result(
    groups: Mapping[str, Mapping[str, Any]],
    coords: Mapping[str, Sequence[Any]],
    dims: Mapping[str, Sequence[str]],
) -> Any:
    """What ``pm.sample`` would return for these groups of arrays."""
    az = load_arviz()
    labels = {
        "coords": {dim: list(values) for dim, values in coords.items()},
        "dims": {name: list(own) for name, own in dims.items()},
    }
    with quietly():
        return az.from_dict(**groups, **labels) if is_legacy() else az.from_dict(groups, **labels)


def effective_size(values: Floats) -> float:
    """The effective sample size for the mean. ArviZ would give a constant its full length."""
    if values.min() == values.max():
        return 1.0
    return float(load_arviz().ess(values, method="mean"))


def r_hat(values: Floats) -> float:
    """The rank-normalised split R-hat."""
    with np.errstate(all="ignore"):
        return float(load_arviz().rhat(at_least_two_chains(values)))


def at_least_two_chains(values: Floats) -> Floats:
    """A lone chain as its two halves: ArviZ cannot compare one chain with itself."""
    return values if len(values) > 1 else values[0, values.size % 2 :].reshape(2, -1)
