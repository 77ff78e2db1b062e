"""Draws, split into scalar parameters and paired with their exact distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_results import Run, read_variable
from pgmkit.adapters.pymc_models import COIN_VARIABLE
from pgmkit.bayes.beta import BetaPosterior
from pgmkit.bayes.network import NetworkPosterior
from pgmkit.core.arrays import sum_of_others
from pgmkit.core.dimensions import as_coordinates, name_dimensions
from pgmkit.core.labels import find_node, find_nodes, listing
from pgmkit.errors import InvalidDataError
from pgmkit.verdicts.exact import ExactBeta, read_exact

# ArviZ needs four draws in each half of a lone chain.
_LEAST_DRAWS = 8


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    values: np.ndarray  # (chain, draw), in the floating-point type that the sampler gave
    exact: Any  # an entry of what read_exact gives, or None


def pair_parameters(run: Run, exact: Any, var_name: Any) -> list[Parameter]:
    if isinstance(exact, NetworkPosterior):
        return _network_parameters(run, exact, var_name)
    distributions = None if exact is None else read_exact(exact)
    names = _chosen(run.variables, var_name, exact)
    unnamed = str(var_name or (COIN_VARIABLE if isinstance(exact, BetaPosterior) else "x"))
    parameters = []
    for name in names:
        label = unnamed if name is None else str(name)
        values, coords = _read_draws(label, run.variables[name])
        shape = values.shape[2:]
        if distributions is not None and shape != distributions.shape:
            raise _wrong_shape(label, values, distributions.shape)
        for at, cell in zip(
            np.ndindex(shape), product(*(coords.values() or map(range, shape))), strict=True
        ):
            entry = f"{label}[{', '.join(map(str, cell))}]" if cell else label
            own = None if distributions is None else distributions[at]
            parameters.append(_parameter(entry, values[(..., *at)], own))
    if not parameters:
        raise InvalidDataError("The draws hold no parameters.")
    return parameters


def _chosen(variables: Mapping[Any, Any], var_name: Any, exact: Any) -> list[Any]:
    names = list(variables)
    if names == [None]:
        return names
    index = {name: at for at, name in enumerate(names)}
    if var_name is not None:
        return [names[at] for at in dict.fromkeys(find_nodes(index, var_name))]
    if exact is None or len(names) == 1:
        return names
    if isinstance(exact, BetaPosterior) and COIN_VARIABLE in index:
        return [COIN_VARIABLE]
    raise InvalidDataError(f"The draws hold {listing(names) or 'nothing'}. Pass one as var_name.")


def _network_parameters(run: Run, fit: NetworkPosterior, var_name: Any) -> list[Parameter]:
    names = name_dimensions(fit.states, fit.parents)
    nodes = list(fit.states)
    if var_name is not None:
        index: dict[Any, int] = {names.variable(node): at for at, node in enumerate(nodes)}
        index |= {node: at for at, node in enumerate(nodes)}
        nodes = [nodes[at] for at in dict.fromkeys(find_nodes(index, var_name))]
    variables = dict(run.variables)
    if list(variables) == [None]:
        if len(nodes) != 1:
            raise InvalidDataError("An array holds the draws of one CPD: name it with var_name.")
        variables = {names.variable(nodes[0]): variables[None]}
    parameters = []
    for node in nodes:
        alpha, name = fit.pseudo_counts[node] + fit.counts[node], names.variable(node)
        if alpha.shape[-1] == 1:
            continue
        find_node(dict.fromkeys(variables, 0), name)
        values, coords = _read_draws(name, variables[name])
        values = _by_name(name, values, coords, {d: names.coords[d] for d in names.of_table[node]})
        if values.shape[2:] != alpha.shape:
            raise _wrong_shape(name, values, alpha.shape)
        rest = sum_of_others(alpha)
        for entry, at in zip(names.entries(node), np.ndindex(alpha.shape), strict=True):
            if alpha[at] > 0 and rest[at] > 0:
                exact = ExactBeta(float(alpha[at]), float(rest[at]))
                parameters.append(_parameter(entry, values[(..., *at)], exact))
    if not parameters:
        raise InvalidDataError("There is nothing to compare: every row has one possible state.")
    return parameters


def _by_name(
    name: str, values: np.ndarray, own: Mapping[str, list], wanted: Mapping[str, Sequence]
) -> np.ndarray:
    """Put axes and states in the wanted order, if the draws have the same named dimensions."""
    if set(own) != set(wanted):
        return values
    values = values.transpose(0, 1, *(2 + list(own).index(dim) for dim in wanted))
    for axis, (dim, states) in enumerate(wanted.items(), start=2):
        labels = own[dim] if set(own[dim]) == set(states) else as_coordinates(own[dim])
        if set(labels) == set(states):
            values = values.take([labels.index(state) for state in states], axis)
        elif own[dim] != list(range(len(own[dim]))):
            raise InvalidDataError(
                f"The draws of {name!r} give {dim!r} the states {listing(own[dim])}, "
                f"but the posterior gives it {listing(states)}."
            )
    return values


def _read_draws(name: str, variable: Any) -> tuple[np.ndarray, dict[str, list]]:
    values, coords = read_variable(name, variable)
    if values.dtype.kind not in "biuf" or not values.ndim:
        raise InvalidDataError(
            f"The draws of {name!r} must be an ArviZ result or a (chain, draw) array of real "
            f"numbers, not {variable!r:.60}."
        )
    values = np.atleast_2d(values if values.dtype == np.float32 else values.astype(np.float64))
    chains, draws = values.shape[:2]
    if not chains or draws < _LEAST_DRAWS or (draws <= 32 and chains > 4 * draws):
        raise InvalidDataError(
            f"The draws of {name!r} have the shape {values.shape}: {chains:,} chains of {draws:,} "
            f"draws. The axes must be (chain, draw), with at least {_LEAST_DRAWS} draws a chain."
        )
    return values, coords


def _wrong_shape(name: str, values: np.ndarray, shape: tuple[int, ...]) -> InvalidDataError:
    wanted = ", ".join(["chain", "draw", *map(str, shape)])
    return InvalidDataError(
        f"The draws of {name!r} have the shape {values.shape}, but the exact posterior calls for "
        f"({wanted})."
    )


def _parameter(name: str, values: np.ndarray, exact: Any) -> Parameter:
    if not np.isfinite(values).all():
        chain, draw = np.argwhere(~np.isfinite(values))[0]
        raise InvalidDataError(
            f"Draw {draw} of chain {chain} of {name} is {values[chain, draw]}, "
            "but draws must be finite."
        )
    return Parameter(name, np.array(values), exact)
