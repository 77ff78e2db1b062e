"""Rows of a network as an observed variable of PyMC. Importing this imports PyMC."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.raise_op import CheckAndRaise

from pgmkit.adapters.pytensor_ops import DrawRows, RowLogs, TotalLog
from pgmkit.core.arrays import Floats, Ints
from pgmkit.errors import InvalidModelError


def as_expression(table: Any, name: str) -> Any:
    try:
        if isinstance(table, list | tuple) and any(isinstance(own, list | tuple) for own in table):
            table = [as_expression(own, name) for own in table]
        return pt.as_tensor(table)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InvalidModelError(
            f"{name} is not a PyTensor expression or an array: {error}"
        ) from None


def is_expression(table: Any) -> bool:
    return isinstance(table, pytensor.graph.Variable)


def shapes_of(expressions: Sequence[Any]) -> list[tuple[int, ...]]:
    """A variable with named dimensions has no static shape, so that has to be worked out."""
    unknown = list({id(own): own for own in expressions if None in own.type.shape}.values())
    found = {}
    if unknown:
        mode = pytensor.Mode("py", "fast_run").excluding("cxx_only", "fusion", "inplace")
        shapes = pytensor.function([], [own.shape for own in unknown], mode=mode)()
        found = {id(own): tuple(shape.tolist()) for own, shape in zip(unknown, shapes, strict=True)}
    return [found.get(id(own), own.type.shape) for own in expressions]


def all_entries(tables: Sequence[Floats], expressions: Mapping[int, Any]) -> Any:
    """The tables end to end, with expressions in place of some. A tied one appears only once."""
    pieces, places = [], []
    starts: dict[int, int] = {}
    constants = [table.ravel() for at, table in enumerate(tables) if at not in expressions]
    used, constant = sum(map(len, constants)), 0
    for at, table in enumerate(tables):
        if at not in expressions:
            start, constant = constant, constant + table.size
        elif (start := starts.setdefault(id(expressions[at]), used)) == used:
            pieces.append(
                pt.cast(pt.specify_shape(expressions[at], table.shape).ravel(), "float64")
            )
            used += table.size
        places.append(start + np.arange(table.size))
    return pt.concatenate([np.concatenate([np.empty(0), *constants]), *pieces])[
        np.concatenate(places)
    ]


def add_observed_rows(
    name: str,
    entries: Any,
    likelihood: Any,
    codes: Ints,
    coords: Mapping[str, Sequence[Any]],
) -> Any:
    """Add the variable to the open model. ``coords`` labels the rows and columns of ``codes``."""
    model = pm.Model.get_context(error_if_none=False)
    if model is None:
        raise InvalidModelError("network_likelihood must be called inside `with pm.Model():`.")
    unchanged = CheckAndRaise(
        ValueError, f"{name} is planned for its observed rows, and scores no others."
    )

    def logp(value: Any, entries: Any) -> Any:
        return RowLogs(likelihood)(unchanged(entries.ravel(), pt.eq(value, codes).all()))

    def dist(entries: Any, size: Any) -> Any:
        return DrawRows(likelihood)(entries.ravel(), pm.Uniform.dist(0, 2.0**53))

    coords = {model.name_for(dimension): labels for dimension, labels in coords.items()}
    model.add_coords(coords)
    return pm.CustomDist(
        name,
        entries,
        dist=dist,
        logp=logp,
        signature="(e)->(n)",
        dtype="int64",
        observed=codes,
        dims=tuple(coords),
    )


def on_sticks(sticks: Any, likelihood: Any, log_heads: Any, log_tails: Any) -> Any:
    """The rows' log likelihood, with the tables as chains of coins as ``sticks`` lays them out."""
    heads, tails = (
        pt.zeros(len(sticks.firsts))[sticks.coins].set(own) for own in (log_heads, log_tails)
    )
    passed = pt.cumsum(tails) - tails
    entries = pt.exp(heads + passed - passed[sticks.firsts]) * sticks.is_possible
    return TotalLog(likelihood)(entries)[0]
