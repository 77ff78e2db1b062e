"""What ``network_likelihood`` summed out, drawn again.

The joint posterior of the parameters and the unobserved states is the posterior of the parameters
alone, times the distribution of the states given the parameters and the rows. The sampler has drawn
from the first. One exact draw from the second, for each of its draws, makes a draw from the whole.
"""

from typing import Any

import numpy as np

from pgmkit.adapters.arviz_results import read_run, read_variable
from pgmkit.core.arguments import random_generator
from pgmkit.core.dimensions import name_dimensions
from pgmkit.core.labels import listing
from pgmkit.core.memory import check_memory
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidDataError

# A batch of draws has about this many cells and entries, which is enough to hide Python's own cost.
_NUMBERS_PER_BATCH, _BYTES_PER_NUMBER = 2**19, 100


def recover(
    draws: Any, name: str, *, variables: Any = None, model: Any = None, seed: Any = None
) -> Any:
    """Draw the states that ``network_likelihood`` summed out, once for each posterior draw.

    Parameters
    ----------
    draws : ArviZ result, its posterior group, or a dict of arrays (chain, draw, ...)
        It must hold the free variables that the tables depend on.
    name : str
        As given to ``network_likelihood``, whose ``max_memory`` also holds here.
    variables : node or collection of nodes, optional
        Those to return; by default all. The choice does not change what is drawn.
    model : pymc.Model, optional
        By default, the open one.
    seed : int or Generator, optional

    Returns
    -------
    xarray.Dataset
        For each node, the positions of its states, as (chain, draw, ``{name}_row``). A filled cell
        keeps its state, and each row is one case whatever its weight. A variable's attribute
        ``states`` lists its states.

    Raises
    ------
    UnknownVariableError
        If the model has no such likelihood, or the network no such node.
    TooLargeError
        If the result would not fit in memory.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pymc as pm, pgmkit as pk
    >>> with pm.Model() as study:
    ...     share = pm.Dirichlet("share", [1, 1])
    ...     rows = pk.network_likelihood(
    ...         "rows",
    ...         nx.DiGraph([("ill", "test")]),
    ...         {"ill": share, "test": [[0.9, 0.1], [0, 1]]},
    ...         observed=pd.DataFrame({"test": [0, 1, 1]}),
    ...         states={"ill": ["no", "yes"]},
    ...     )
    >>> ill = pk.recover({"share": [[[0.5, 0.5]] * 100]}, "rows", model=study, seed=0)["ill"]
    >>> ill.shape, int(ill.sel(rows_row=0).sum())
    ((1, 100, 3), 0)

    Cost: for each draw, about three passes over the rows. Reference: Dawid, "Applications of a
    general propagation algorithm for probabilistic expert systems" (1992).
    """
    import xarray  # slow to import, as is PyMC

    from pgmkit.adapters.pymc_rows import AddedRows

    added, rng = AddedRows(name, model), random_generator(seed)
    likelihood, network = added.likelihood, added.likelihood.problem.specification
    chosen, problem = network.find_names(variables) or network.names, likelihood.problem
    nodes = list(map(network.names.index, chosen))
    values, coords = _read_draws(draws, added.inputs)
    count, rows = len(coords["chain"]) * len(coords["draw"]), len(added.labels)

    code, limit = np.min_scalar_type(-max(network.tables.cards) - 1), problem.budget.memory
    held, numbers = (
        count * rows * len(nodes) * code.itemsize,
        likelihood.part.cases.codes.size + problem.tables.size,
    )
    work, advice = f"Recovering {count:,} draws", ", thin the draws, or name fewer variables"
    check_memory(held + _BYTES_PER_NUMBER * numbers, limit, work, advice)
    room = min(_NUMBERS_PER_BATCH, (limit - held) / _BYTES_PER_NUMBER)
    size = int(min(max(room // numbers, 1), count))

    parameters_at, complete = added.compile(), likelihood.completer(size)
    states = np.empty((len(nodes), count, rows), code)
    with progress_bar("Recovering", count) as advance:
        for first in range(0, count, size):
            # The last batch is filled up with the last draw.
            batch = np.minimum(np.arange(first, first + size), count - 1)
            parameters = [parameters_at(*(value[at] for value in values)) for at in batch]
            states[:, batch] = np.moveaxis(complete(parameters, rng)[..., nodes], -1, 0)
            advance(size)

    names = name_dimensions(network.states, dict.fromkeys(network.names, ()))
    coords[added.dimension], result = added.labels, {}
    for node, drawn in zip(chosen, states, strict=True):
        (title,) = names.of_table[node]
        shaped = drawn.reshape([len(labels) for labels in coords.values()])
        result[title] = (list(coords), shaped, {"states": names.coords[title]})
    recovered, index = xarray.Dataset(result, coords), likelihood.part.origin.rows
    if not index.is_unique or index.tolist() == added.labels:
        return recovered
    # PyMC was given text for dates and the like, but these draws are to be joined to the frame.
    if index.nlevels == 1:
        return recovered.assign_coords({added.dimension: index.rename(None)})
    levels = [None if level in recovered.variables else level for level in index.names]
    return recovered.assign_coords(
        xarray.Coordinates.from_pandas_multiindex(index.set_names(levels), added.dimension)
    )


def _read_draws(draws: Any, inputs: list[Any]) -> tuple[list[np.ndarray], dict[str, Any]]:
    """The values of each input, one chain after another; and the labels of the chains and draws."""
    variables, wanted = read_run(draws).variables, [variable.name for variable in inputs]
    if missing := [name for name in wanted if name not in variables]:
        raise InvalidDataError(f"The tables depend on {listing(missing)}, which the draws lack.")
    # Tables that depend on nothing are still drawn from once for each draw.
    names = wanted or list(variables)[:1]
    values = [read_variable(name, variables[name])[0] for name in names]
    shape = values[0].shape[:2] if values else ()
    is_regular = all(
        value.shape[:2] == shape and value.ndim == 2 + variable.ndim
        for value, variable in zip(values, inputs, strict=False)
    )
    if len(shape) < 2 or 0 in shape or not is_regular:
        raise InvalidDataError(
            "Each variable's draws need the axes (chain, draw, ...), with the same chains and at "
            "least one draw. Repeat a single point, such as find_MAP's, along two new axes."
        )
    indexes = getattr(variables[names[0]], "indexes", {})
    coords = {
        dim: indexes.get(dim, range(n)) for dim, n in zip(("chain", "draw"), shape, strict=True)
    }
    return [value.reshape(-1, *value.shape[2:]) for value in values[: len(inputs)]], coords
