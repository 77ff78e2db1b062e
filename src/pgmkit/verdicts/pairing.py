"""Decide which draws are compared with what.

``compare`` takes many kinds of ``exact``: a distribution, a posterior, a network, reference draws,
or a dict of them. Each kind is turned here into one ``Pairing``, so that the tests need not know
where a parameter's distribution came from. Variables are paired by name wherever both sides have
names, and by position only where one side has none.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.arviz_results import SamplerRun, Variables, is_result, read_run
from pgmkit.adapters.from_pgmpy import is_a, read_model
from pgmkit.adapters.pymc_models import COIN_VARIABLE
from pgmkit.bayes.beta import BetaPosterior
from pgmkit.bayes.network import NetworkPosterior, require_closed_form
from pgmkit.core.labels import (
    Label,
    find_nodes,
    listing,
)
from pgmkit.core.model import Model
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.verdicts.distributions import Reference, read_exact, without_rounding
from pgmkit.verdicts.multivariate import read_joint
from pgmkit.verdicts.networks import add_states, add_tables
from pgmkit.verdicts.parameters import (
    Pairing,
    Parameter,
    check_same_length,
    match_axes,
    read_draws,
    split_entries,
    wrong_shape,
)


def pair_up(run: SamplerRun, exact: Any, var_name: Any) -> Pairing:
    pairing, variables = Pairing(), run.variables
    if is_result(exact) or isinstance(exact, pd.DataFrame):
        _add_reference_run(pairing, _by_column(variables), read_run(exact), var_name)
    elif isinstance(exact, Mapping):
        _add_mapping(pairing, _by_column(variables), exact, var_name)
    elif isinstance(exact, NetworkPosterior):
        add_tables(pairing, exact, _tables_by_own_names(variables, exact, var_name))
    elif _is_network(exact):
        model = read_model(exact)
        nodes = _chosen(list(model.nodes), var_name, variables)
        variables = _named(_by_column(variables), nodes, "node")
        add_states(pairing, model, {node: (str(node), variables[node]) for node in nodes})
    else:
        _add_unnamed(pairing, variables, exact, var_name)
    if not pairing.parameters:
        raise InvalidDataError("The draws hold no parameters.")
    return pairing


def _add_unnamed(pairing: Pairing, variables: Variables, exact: Any, var_name: Any) -> None:
    """For an ``exact`` that does not say which variable it is of."""
    is_coin, is_joint = isinstance(exact, BetaPosterior), read_joint(exact) is not None
    if not (exact is None or is_joint or _is_draws(exact)):
        read_exact(exact)  # What cannot be used is refused before any variable is asked for.
    names = list(variables)
    if names == [None]:
        names = [str(var_name or (COIN_VARIABLE if is_coin else "x"))]
        variables = _named(variables, names, "variable")
    elif var_name is not None or exact is None or len(names) == 1:
        names = _chosen(names, var_name, variables)
    elif is_coin and COIN_VARIABLE in variables:
        names = [COIN_VARIABLE]
    else:
        raise InvalidDataError(
            f"The draws hold {listing(names) or 'nothing'}. Pass one as var_name, or make exact a "
            "dict by variable."
        )
    if is_joint:
        _add_distribution(pairing, variables, names, exact)
    elif _is_draws(exact):
        _add_references(pairing, variables, dict.fromkeys(names, exact))
    else:
        for name in names:
            # A coin has one parameter, so a further axis is more likely a mistake than a vector.
            if is_coin and (values := read_draws(name, variables[name]).values).ndim > 2:
                raise wrong_shape(str(name), values.shape, ())
            _add_distribution(pairing, variables, [name], exact)


def _add_mapping(pairing: Pairing, variables: Variables, exact: Mapping, var_name: Any) -> None:
    if not exact:
        raise InvalidModelError("exact is an empty dict, so there is nothing to compare with.")
    keys = list(exact)
    if var_name is not None:
        # A variable of a joint distribution brings the others with it.
        key_of = {name: key for key in keys if isinstance(key, tuple) for name in key}
        keys = _picked(key_of | _by_own_name(keys), var_name)
    variables = _named(variables, keys, "variable")
    references: dict[Any, Any] = {}
    tables: dict[NetworkPosterior, dict] = {}
    for key in keys:
        target, is_one = exact[key], key in variables or not isinstance(key, tuple)
        names = [key] if is_one else list(key)
        found = [(str(name), variables[name]) for name in names]
        if (paired := _tables_by_users_names(names, target)) is not None:
            tables.setdefault(paired[0], {}).update(zip(paired[1], found, strict=True))
        elif _is_network(target):
            model = read_model(target)
            nodes = _nodes_in_order(names, list(model.nodes), _by_own_name(model.nodes))
            add_states(pairing, model, dict(zip(nodes, found, strict=True)))
        elif is_result(target):
            run = read_run(target)
            pairing.reference_runs.append(run)
            _add_references(pairing, variables, {name: run.variables[name] for name in names})
        elif _is_draws(target) and is_one:
            references[key] = target
        elif target is None or _is_draws(target):
            raise InvalidModelError(
                f"exact[{key!r}] must be a distribution, or the reference draws of one variable."
            )
        else:
            _add_distribution(pairing, variables, names, target)
    for fit, draws in tables.items():
        add_tables(pairing, fit, draws)
    _add_references(pairing, variables, references)


def _add_distribution(pairing: Pairing, variables: Variables, names: list[Any], exact: Any) -> None:
    """Several variables stand for one vector of all their entries."""
    parameters: list[Parameter] = []
    for name in names:
        draws = read_draws(name, variables[name])
        parameters += split_entries(draws)
    if not parameters:
        return
    label, shape = ", ".join(map(str, names)), draws.values.shape
    if len(names) > 1:
        shape = (*shape[:2], len(parameters))
    if (joint := read_joint(exact)) is not None:
        if (size := len(joint.margins())) != len(parameters):
            raise wrong_shape(label, shape, (size,))
        check_same_length(parameters)
        pairing.groups.append([pairing.add_part(parameters, joint)])
        return
    distributions = np.array(None) if exact is None else read_exact(exact)
    try:
        distributions = np.broadcast_to(distributions, shape[2:])
    except ValueError:
        raise wrong_shape(label, shape, distributions.shape) from None
    pairing.add(parameters, distributions.flat)


def _add_reference_run(
    pairing: Pairing, variables: Variables, run: SamplerRun, var_name: Any
) -> None:
    theirs = _by_column(run.variables)
    names = _chosen(list(theirs), var_name, variables)
    variables = _named(variables, names, "variable")
    if var_name is None:
        names = [name for name in variables if name in theirs]
        pairing.left_out = [name for name in [*variables, *theirs] if name not in names]
    if not names:
        raise InvalidDataError(
            f"The draws hold {listing(variables) or 'nothing'}, and the reference holds "
            f"{listing(theirs) or 'nothing'}. Pair them in a dict: {{name: reference draws}}."
        )
    pairing.reference_runs.append(run)
    _add_references(pairing, variables, {name: theirs[name] for name in names})


def _add_references(pairing: Pairing, variables: Variables, references: Mapping) -> None:
    by_lengths: dict[tuple, list[Parameter]] = {}
    for name, reference in references.items():
        ours = read_draws(name, variables[name])
        theirs = read_draws(f"the reference's {name}", reference)
        is_unlabelled = all(labels == list(range(len(labels))) for labels in theirs.coords.values())
        if is_unlabelled and ours.coords:
            theirs = match_axes(theirs, ours.coords)
        elif theirs.coords:
            ours = match_axes(ours, theirs.coords)
        shape, their_shape = ours.values.shape, theirs.values.shape
        if shape[2:] != their_shape[2:]:
            raise wrong_shape(ours.name, shape, their_shape[2:])
        for drawn, right in zip(split_entries(ours), split_entries(theirs), strict=True):
            values, reference = without_rounding(drawn.values, right.values)
            pairing.parameters.append(paired := Parameter(drawn.name, values, Reference(reference)))
            by_lengths.setdefault((values.shape, reference.shape), []).append(paired)
    pairing.references += [together for together in by_lengths.values() if len(together) > 1]


def _tables_by_own_names(
    variables: Variables, fit: NetworkPosterior, var_name: Any
) -> dict[Label, tuple[str, Any]]:
    require_closed_form(fit, "Testing draws against a posterior")
    name_of, nodes = fit.conjugate.names.variable, list(fit.states)
    if var_name is not None:
        nodes = _picked(_table_names(fit), var_name)
    variables = _named(variables, list(map(name_of, nodes)), "CPD")
    drawn = filter(set(fit.conjugate.drawn.values()).__contains__, nodes)
    return {node: (name_of(node), variables[name_of(node)]) for node in drawn}


def _tables_by_users_names(
    names: list[Any], target: Any
) -> tuple[NetworkPosterior, list[Label]] | None:
    """For a posterior or a pair (posterior, node), it and the node that each name is of."""
    if isinstance(target, tuple) and len(target) == 2 and isinstance(target[0], NetworkPosterior):
        fit, chosen = target
        return fit, _nodes_in_order(names, find_nodes(_table_names(fit), chosen), {})
    if isinstance(target, NetworkPosterior):
        return target, _nodes_in_order(names, list(target.states), _table_names(target))
    return None


def _table_names(fit: NetworkPosterior) -> dict[Any, Label]:
    """A CPD goes by its node, or by the name of its variable in ``sample``."""
    nodes = fit.states
    return {fit.conjugate.names.variable(node): node for node in nodes} | _by_own_name(nodes)


def _nodes_in_order(names: list[Any], nodes: list[Label], known: Mapping) -> list[Label]:
    """The nodes of these names, if all are known, and else one name for each node in turn."""
    if all(name in known for name in names):
        return [known[name] for name in names]
    if len(names) != len(nodes):
        raise InvalidDataError(
            f"Cannot pair {listing(names)} with the nodes {listing(nodes)}. Give a tuple with a "
            "name for each node in that order, or for one CPD, {name: (posterior, node)}."
        )
    return nodes


def _by_own_name(items: Iterable[Label]) -> dict[Any, Label]:
    return {item: item for item in items}


def _picked(by_name: Mapping[Any, Label], var_name: Any) -> list[Label]:
    return list(dict.fromkeys(find_nodes(by_name, var_name)))


def _chosen(names: list[Any], var_name: Any, variables: Variables) -> list[Any]:
    """Those of the names that ``var_name`` picks."""
    if var_name is None:
        return names
    for name in var_name if isinstance(var_name, list | tuple | set) else [var_name]:
        if isinstance(name, str) and name in variables.groups and name not in names:
            variables[name]  # raises the error that names its group
    return _picked(_by_own_name(names), var_name)


def _named(variables: Variables, names: list[Any], kind: str) -> Variables:
    """A bare array takes the one name that is asked for."""
    if list(variables) != [None]:
        return variables
    if len(names) != 1:
        raise InvalidDataError(
            f"An array holds the draws of one {kind}: name it with var_name, or pass a dict."
        )
    return Variables({names[0]: variables[None]})


def _by_column(variables: Variables) -> Variables:
    """A DataFrame with no columns "chain" and "draw" is one chain, with a column a variable."""
    frame = variables.get(None)
    if not isinstance(frame, pd.DataFrame):
        return variables
    return Variables({name: column.to_numpy() for name, column in frame.items()})


def _is_network(exact: Any) -> bool:
    return isinstance(exact, Model) or is_a(exact, "Graph") or is_a(exact, "DiscreteFactor")


def _is_draws(exact: Any) -> bool:
    return isinstance(exact, np.ndarray | list | pd.Series) or is_a(exact, "DataArray")
