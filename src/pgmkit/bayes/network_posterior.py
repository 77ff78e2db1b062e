"""From a DAG and a frame to the posterior of the CPDs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from pgmkit.adapters.from_pgmpy import read_latents
from pgmkit.bayes.network import NetworkPosterior, _Rules, with_pinned_names
from pgmkit.core.arguments import random_generator
from pgmkit.core.labels import Label
from pgmkit.core.memory import memory_limit
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.fitting.doubts import warn_of_constants
from pgmkit.fitting.inputs import read_inputs
from pgmkit.problem.reading import Gaps, read_data


def network_posterior(
    dag: Any,
    frame: Any,
    *,
    prior: Any = 1.0,
    equivalent_sample_size: Any = None,
    experience: Any = None,
    states: Mapping[Any, Iterable[Label]] | None = None,
    weights: Any = None,
    drop_incomplete: bool = False,
    marginalize: bool = False,
    hidden: Any = None,
    tied: Any = (),
    given: Any = (),
    fixed: Any = (),
    keep_zeros: bool | None = None,
    sequence: Label = None,
    time: Label = None,
    seed: Any = 0,
    max_memory: float | None = None,
) -> NetworkPosterior:
    """The posterior of every CPD row, from a DAG and a column for each node.

    Parameters
    ----------
    dag : pgmpy or networkx DAG
        If it has CPDs, they give the states, the order of the parents, the numbering of hidden
        states, and what ``fixed`` and ``keep_zeros`` keep.
    frame : DataFrame of pandas, polars, Arrow or Dask
    prior : number, network or dict
        The pseudo-count of every entry; or a network, whose distribution spreads the
        ``equivalent_sample_size`` (BDe); or by node, a number or a table of pseudo-counts. A zero
        forbids its entry.
    equivalent_sample_size : number or dict, optional
        How many rows the prior is worth, in every table or by node. Alone, it is spread evenly
        (BDeu).
    experience : number or dict, optional
        Each row of the model's CPDs is a prior worth so many cases, as in Hugin and Netica. A node
        that a dict leaves out, and that has no other prior, stays as it is.
    states : dict, optional
        States come from here, else the DAG's CPDs, else the prior, else a categorical column, else
        the values seen, in their natural order.
    weights : column name or array, optional
        How many times each row counts.
    drop_incomplete : bool
        Leave out the rows that have an empty cell, and count them in ``dropped_rows``.
    marginalize : bool
        Sum out empty cells, which must be missing at random. With neither, one is an error.
    hidden : dict, optional
        For each node that has no column, its number of states or their names. Implies
        ``marginalize``.
    tied, given, fixed, keep_zeros : optional
        As ``fit_network`` takes them. A tied table has its prior once. The tables of given nodes
        have their posterior, but do not count in ``log_evidence``.
    sequence, time : column names, optional
        With ``time`` the DAG has two slices, and the frame has a row for each step of each
        ``sequence``. Keywords take the bare names, or (name, slice) for one of a node's tables.
    seed : int
        Of the draws that stand in where there is no closed form.
    max_memory : float, optional
        In bytes, for this call and for the result's own.

    Returns
    -------
    NetworkPosterior

    Raises
    ------
    InvalidDataError, UnknownVariableError, UnknownStateError
        If the data do not match the DAG.
    ImpossibleEvidenceError
        If zeros in the prior rule out a row.
    TooLargeError
        If the tables would pass ``max_memory``.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"rain": [0, 0, 1], "wet": [0, 1, 1]})
    >>> post = pk.network_posterior(nx.DiGraph([("rain", "wet")]), frame)
    >>> post.mean_network().get_cpds("rain").values
    array([0.6, 0.4])

    Cost: rows × (nodes + edges), plus the size of the tables. Reference: Koller and Friedman
    (2009), sections 17.4, 18.3 and 19.3.
    """
    model, belief = read_inputs(
        dag,
        hidden=hidden,
        states=states,
        weights=weights,
        prior=prior,
        equivalent_sample_size=equivalent_sample_size,
        experience=experience,
        fixed=fixed,
        tied=tied,
        given=given,
        keep_zeros=keep_zeros,
        sequence=sequence,
        time=time,
        default_prior=1,
    )
    if not model.directed:
        raise InvalidModelError(
            f"Expected a directed graph, but this {type(dag).__name__} is undirected. For arrows, "
            "pass nx.DiGraph(pairs)."
        )
    if drop_incomplete and marginalize:
        raise InvalidDataError("Pass marginalize=True or drop_incomplete=True, not both.")
    if drop_incomplete and model.is_in_time:
        raise InvalidDataError("A step cannot be dropped from a sequence. Use marginalize=True.")
    sums_out = marginalize or model.hidden or read_latents(dag)
    gaps: Gaps = "drop" if drop_incomplete else "keep" if sums_out else "refuse"
    rules = _Rules(
        belief, gaps, memory_limit(max_memory), int(random_generator(seed).integers(2**63))
    )
    model, dataset = read_data(model, frame, weights, rules.max_memory, gaps)
    shaped = model.find_names(list(belief.shaped_nodes()))
    model = replace(model, undeclared=[name for name in model.undeclared if name not in shaped])
    if model.is_in_time:
        warn_of_constants(model, dataset.whole.cases)
    return with_pinned_names(rules.posterior(rules.space(model), dataset))
