"""Today's fields of a fit or a posterior, from those of formats 1 to 3."""

import math
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a, read_latents, read_model
from pgmkit.bayes.network import _Rules
from pgmkit.bayes.sufficient import SufficientStatistics
from pgmkit.core.memory import read_budget
from pgmkit.core.model import Model
from pgmkit.core.rows import Rows, blank_codes
from pgmkit.fitting.precision import Peak
from pgmkit.problem.problem import Problem
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification
from pgmkit.problem.structure import specification_of

Tally, SolvedProblem = SufficientStatistics, SimpleNamespace


def upgrade_fit(state: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept only the network. Neither kept the names of the columns of time."""
    network, solved = state["network"], state.pop("_problem", None)
    fitted = solved.model if solved else read_model(network)
    model = _specification(
        fitted, is_a(network, "DynamicBayesianNetwork"), getattr(solved, "ties", None)
    )
    model = replace(model, hidden=model.find_names(read_latents(network)))
    entries = model.tables.join([fitted.tables[first] for first, *_ in model.tables.factors_of])
    zeros = (entries == 0) & getattr(solved, "support", True)
    marked = model.network(entries, zeros)
    for old, new in zip(
        *(getattr(n, "cpds", None) or n.factors for n in (network, marked)), strict=False
    ):
        old.estimated_zeros = getattr(new, "estimated_zeros", set())
    if solved is None:
        seen = [len(states) for name, states in model.states.items() if name not in model.hidden]
        state.setdefault("degrees_of_freedom", math.prod(seen) - 1 - state["parameters"])
        space, budget, peak = ParameterSpace.at(model, entries), read_budget(None), None
    else:
        model, budget = (
            replace(model, given=model.find_names(model.labels(solved.given))),
            solved.budget,
        )
        space = ParameterSpace(model, entries, solved.is_free, solved.support, solved.pseudo_counts)
        data = solved.rows, solved.counts, solved.has_closed_form
        peak = Peak(Problem(space, budget), entries, *data, solved.pseudo_rows)
    return state | {
        "_space": space,
        "_values": entries,
        "_estimated_zeros": zeros,
        "_budget": budget,
        "_peak": peak,
    }


def upgrade_posterior(state: dict[str, Any]) -> dict[str, Any]:
    parents, old = state["parents"], vars(state["_rules"])
    index = {node: at for at, node in enumerate(parents)}
    scopes = tuple(tuple(index[member] for member in (*parents[node], node)) for node in parents)
    states, priors = (
        tuple(state[key][node] for node in parents) for key in ("states", "pseudo_counts")
    )
    network = Model(tuple(parents), states, scopes, priors, True)
    model = _specification(network, old.get("time") is not None, old.get("ties"))
    names: Any = {
        key: model.find_names(old.get(key)) for key in ("hidden", "numbered", "undeclared")
    }
    model = replace(
        model, **names, **{key: old.get(key) for key in ("sequence", "time", "weights")}
    )
    prior, supplied = (
        model.tables.join([priors[f] for f, *_ in model.tables.factors_of]),
        old.get("supplied"),
    )
    if supplied is None or len(supplied) != len(prior):
        supplied = np.full(len(prior), np.nan)
    if "counts" in state:
        counts = [state["counts"][node] for node in parents]
        state["_tally"] = (
            counts,
            Rows(blank_codes(0, network.cards), np.zeros(0)),
            float(counts[0].sum()),
        )
    if "_tally" in state:  # which had an array of counts for each node
        counts, *rest = state["_tally"]
        state["_statistics"] = SufficientStatistics(np.concatenate(counts, axis=None), *rest)
    vars(old["prior"]).setdefault("by_node", {})
    gaps: Any = "drop" if old["drop_incomplete"] else "keep" if old.get("marginalize") else "refuse"
    return {
        "dropped_rows": state["dropped_rows"],
        "_space": ParameterSpace(model, supplied, np.ones(len(prior), bool), prior > 0, prior),
        "_statistics": state["_statistics"],
        "_times": {},
        "_rules": _Rules(old["prior"], gaps, old["max_memory"], old.get("seed", 0)),
    }


def _specification(network: Model, is_in_time: bool, ties: Any) -> Specification:
    model = replace(specification_of(network), supplied={}, ties=ties, constants=())
    if not is_in_time:
        return model
    states = {name: own for (name, _), own in dict[Any, Any](model.states).items()}
    return replace(model, names=tuple(states), states=states, slices=2)
