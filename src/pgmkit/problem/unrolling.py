"""A two-slice model as a plain network."""

from typing import Any

from pgmkit.adapters.from_pgmpy import has_tables, read_model
from pgmkit.adapters.to_pgmpy import build_bare_network, build_model
from pgmkit.core.arguments import whole_number
from pgmkit.core.memory import check_memory, memory_limit
from pgmkit.core.model import Model
from pgmkit.problem.slices import in_two_slices
from pgmkit.problem.structure import read_structure

_BYTES_PER_NODE = 3_000  # a rough allowance for pgmpy's graph and CPD objects


def unroll(model: Any, steps: int) -> Any:
    """A two-slice model as a plain network, with a copy of each node for each step.

    Parameters
    ----------
    model : DynamicBayesianNetwork, or a DAG or Bayesian network on (name, 0) and (name, 1)
    steps : int

    Returns
    -------
    DiscreteBayesianNetwork
        On the nodes (name, step), from step 0, and with CPDs if the model has them.

    Examples
    --------
    >>> import pgmkit as pk
    >>> tables = {("rain", 0): [0.5, 0.5], ("rain", 1): [[0.9, 0.1], [0.3, 0.7]]}
    >>> weather = pk.bayesian_network(tables, parents={("rain", 1): [("rain", 0)]})
    >>> engine = pk.CliqueTreeInference(pk.unroll(weather, 3))
    >>> engine.query([("rain", 2)], {("rain", 0): 1}).values.round(2)
    array([0.48, 0.52])

    Cost: linear in the steps. Fitting and inference need no unrolling: pass them ``time=``, which
    is much quicker. Reference: Koller and Friedman (2009), section 6.2.2.
    """
    steps, is_bare = whole_number(steps, "steps", 1), not has_tables(model)
    both = in_two_slices(read_structure(model if is_bare else read_model(model)))
    count, tables = len(both.names), [] if is_bare else both.complete_tables()
    needed = steps * (count * _BYTES_PER_NODE + sum(table.nbytes for table in tables))
    check_memory(
        needed, memory_limit(None), f"Unrolling {steps:,} steps", " or pass time= in its place"
    )
    nodes = tuple((name, step) for step in range(steps) for name in both.names)
    scopes = both.scopes[:count] + tuple(
        tuple(variable + step * count for variable in scope)
        for step in range(steps - 1)
        for scope in both.scopes[count:]
    )
    if is_bare:
        return build_bare_network(Model(nodes, (), scopes, (), True).graph())
    tables = tables[:count] + tables[count:] * (steps - 1)
    return build_model(Model(nodes, both.node_states[:count] * steps, scopes, tuple(tables), True))
