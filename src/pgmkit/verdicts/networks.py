"""Draws of a network's tables, paired with its posterior; and of its states, with the network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.arviz_results import read_variable
from pgmkit.adapters.frames import encode_column
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.bayes.network import NetworkPosterior
from pgmkit.core.arrays import EMPTY, Floats
from pgmkit.core.labels import Label
from pgmkit.core.model import Model
from pgmkit.core.progress import progress_bar
from pgmkit.core.states import state_names
from pgmkit.errors import InvalidDataError
from pgmkit.verdicts.distributions import Categorical
from pgmkit.verdicts.multivariate import Dirichlet
from pgmkit.verdicts.parameters import (
    DrawnScope,
    Pairing,
    Parameter,
    check_axes,
    check_same_length,
    match_axes,
    read_draws,
    split_entries,
    wrong_shape,
)

# For each node, the name of its draws and the draws themselves.
NodeDraws = Mapping[Label, tuple[str, Any]]


def add_tables(pairing: Pairing, posterior: NetworkPosterior, by_node: NodeDraws) -> None:
    """Each CPD row is a Dirichlet distribution, and independent of every other row.

    Tied nodes have one table, so draws that only repeat another member's are passed over.
    """
    names, parts = posterior.conjugate.names, []
    table_of = dict(zip(posterior.parents, posterior.conjugate.tables.table_of, strict=True))
    first_drawn: dict[int, Floats] = {}
    for node, named in by_node.items():
        alpha = posterior.pseudo_counts[node] + posterior.counts[node]
        draws = match_axes(read_draws(*named), {d: names.coords[d] for d in names.of_table[node]})
        name, values, _ = draws
        if values.shape[2:] != alpha.shape:
            raise wrong_shape(name, values.shape, alpha.shape)
        if np.array_equal(values, first_drawn.get(table_of[node], ())):
            continue
        first_drawn.setdefault(table_of[node], values)
        entries = split_entries(draws, names.entries(node))
        for number, row in enumerate(alpha.reshape(-1, alpha.shape[-1])):
            if len(free := np.flatnonzero(row)) > 1:
                chosen = [entries[number * len(row) + at] for at in free]
                parts.append(pairing.add_part(chosen, Dirichlet(row[free])))
    if not parts:
        raise InvalidDataError("There is nothing to compare: every row has one possible state.")
    # Tables with different numbers of draws cannot be of one run.
    for shape in dict.fromkeys(part.parameters[0].values.shape for part in parts):
        pairing.groups.append([part for part in parts if part.parameters[0].values.shape == shape])


def add_states(pairing: Pairing, model: Model, draws: NodeDraws) -> None:
    """Each node alone, and as much of each family or factor scope as was drawn."""
    from pgmkit.inference.engine import CliqueTreeInference

    states = {node: model.states[model.index[node]] for node in draws}
    parameters = [_encode(*draws[node], states[node]) for node in draws]
    check_same_length(parameters)
    cut = (tuple(filter(draws.__contains__, model.labels(scope))) for scope in model.scopes)
    scopes = {frozenset(scope): scope for scope in cut if len(scope) > 1}.values()
    engine = CliqueTreeInference(model)
    margins = engine.marginals(variables=list(draws))
    exact = [
        Categorical(np.arange(float(len(own))), margins[node], state_names(own))
        for node, own in states.items()
    ]
    paired = dict(zip(draws, pairing.add(parameters, exact), strict=True))
    with progress_bar("Finding exact probabilities", len(scopes)) as advance:
        for scope in scopes:
            table = engine.query(list(scope)).values
            pairing.scopes.append(DrawnScope([paired[node] for node in scope], table))
            advance()


def _encode(name: str, variable: Any, states: tuple[Label, ...]) -> Parameter:
    """The draws as the positions of their states."""
    if isinstance(variable, list | tuple):
        variable = np.array(variable, dtype=object)  # or NumPy would make text of mixed types
    values = np.atleast_2d(read_variable(name, variable)[0])
    if values.ndim != 2:
        raise wrong_shape(name, values.shape, ())
    codes = encode_column(pd.Series(values.ravel(), name=name), states).reshape(values.shape)
    if (codes == EMPTY).any():
        chain, draw = np.argwhere(codes == EMPTY)[0]
        raise InvalidDataError(f"Draw {draw} of chain {chain} of {name} is empty, and not a state.")
    check_axes(name, codes, labelled=is_a(variable, "DataArray"))
    return Parameter(name, codes.astype(np.float64), None)
