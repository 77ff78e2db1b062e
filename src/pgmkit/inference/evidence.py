"""Evidence, from users' labels to state numbers and likelihood vectors."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.from_pgmpy import align, is_a, read_factor
from pgmkit.adapters.labelled import axis_labels, in_state_order
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import (
    find_node,
    find_nodes,
    is_collection,
    listing,
    position,
    unknown_state,
)
from pgmkit.core.model import Model
from pgmkit.errors import ImpossibleEvidenceError, InvalidDataError, InvalidModelError, PgmkitError


class Evidence(NamedTuple):
    observed: dict[int, int]
    likelihoods: list[tuple[int, Floats]]  # sets of states, and virtual evidence

    def nodes(self) -> list[int]:
        return [*self.observed, *(node for node, _ in self.likelihoods)]


def read_evidence(model: Model, evidence: Any, virtual_evidence: Any = None) -> Evidence:
    result = Evidence({}, [])
    if evidence is not None and not hasattr(evidence, "items"):
        raise InvalidDataError(f"evidence must be a dict from node to state, not {evidence!r}.")
    if getattr(evidence, "ndim", 1) == 2:
        raise InvalidDataError(
            "evidence must be a dict from node to state, not a DataFrame. Pass one of its rows, "
            "or call predict_proba to answer for each row."
        )
    index, state_index = model.index, model.state_index
    for label, state in () if evidence is None else evidence.items():
        try:
            node = index[label]
            result.observed[node] = state_index[node][state]
        except (KeyError, TypeError):
            node = find_node(index, label)
            result.likelihoods.append((node, _indicator(model, node, state)))
    if isinstance(virtual_evidence, Mapping):
        for label, values in virtual_evidence.items():
            node = find_node(index, label)
            result.likelihoods.append((node, _likelihood_by_name(model, node, values)))
    elif virtual_evidence is not None:
        several = isinstance(virtual_evidence, Iterable)
        for factor in virtual_evidence if several else [virtual_evidence]:
            result.likelihoods.append(_read_likelihood(model, factor))
    return result


def read_targets(model: Model, variables: Any, evidence: Evidence) -> tuple[int, ...]:
    """The variables asked about: at least one, each once, and none of them observed."""
    targets = find_nodes(model.index, variables)
    if not targets:
        raise InvalidDataError("variables must name at least one variable.")
    seen = set()
    for node in targets:
        if node in seen:
            raise InvalidDataError(f"variables lists {model.nodes[node]!r} more than once.")
        if node in evidence.observed:
            raise InvalidDataError(f"{model.nodes[node]!r} is both asked about and observed.")
        seen.add(node)
    return tuple(targets)


def impossible(model: Model, evidence: Evidence, where: str = "") -> PgmkitError:
    if not evidence.nodes():
        return InvalidModelError("The model gives every assignment a probability of zero.")
    parts = [
        f"{model.nodes[node]!r}={model.states[node][code]!r}"
        for node, code in evidence.observed.items()
    ]
    for node, likelihood in evidence.likelihoods:
        allowed = [model.states[node][code] for code in np.flatnonzero(likelihood)]
        parts.append(f"{model.nodes[node]!r} in {{{listing(allowed)}}}")
    if len(parts) > 12:
        parts[10:] = [f"and {len(parts) - 10:,} more"]
    return ImpossibleEvidenceError(f"{where}The evidence has probability zero: {', '.join(parts)}.")


def _indicator(model: Model, node: int, states: Any) -> Floats:
    several = is_collection(states) and not isinstance(states, Mapping)
    indicator = np.zeros(model.cards[node])
    for state in states if several else [states]:
        code = position(model.state_index[node], state)
        if code is None:
            raise unknown_state(state, model.nodes[node], model.states[node])
        indicator[code] = 1
    return indicator


def _read_likelihood(model: Model, factor: Any) -> tuple[int, Floats]:
    if not (is_a(factor, "DiscreteFactor") and len(factor.variables) == 1):
        raise InvalidDataError(
            f"Virtual evidence must be a TabularCPD or DiscreteFactor on one node, not {factor!r}."
        )
    (label,), (states,), values = read_factor(factor)
    node = find_node(model.index, label)
    for state in states:
        if state not in model.state_index[node]:
            raise unknown_state(state, label, model.states[node], "In the virtual evidence, ")
    if len(states) == model.cards[node]:
        values = align(label, states, model.states[node], values, 0)
    return node, _checked_likelihood(model, node, values)


def _likelihood_by_name(model: Model, node: int, values: Any) -> Floats:
    labels = axis_labels(values)
    if isinstance(values, Mapping):
        labels, values = [list(values)], list(values.values())
    likelihood = _checked_likelihood(model, node, values)
    for own in labels:
        likelihood = in_state_order(likelihood, 0, own, model.nodes[node], model.states[node])
    return likelihood


def _checked_likelihood(model: Model, node: int, values: Any) -> Floats:
    try:
        likelihood = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        likelihood = np.empty(0)
    usable = np.isfinite(likelihood) & (likelihood >= 0)
    if likelihood.shape != (model.cards[node],) or not usable.all():
        raise InvalidDataError(
            f"The virtual evidence on {model.nodes[node]!r} must be {model.cards[node]} finite "
            f"numbers, none negative, not {values!r}."
        )
    return np.abs(likelihood)  # -0.0 passes the test above, but the kernels read its sign bit
