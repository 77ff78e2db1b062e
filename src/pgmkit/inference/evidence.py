"""Evidence, from users' labels to state numbers and likelihood vectors.

An observed node is fixed at one state. Any other finding is a likelihood, a number for each state,
by which the joint distribution is multiplied. "One of these states" is the likelihood that is 1 on
them and 0 elsewhere, and virtual evidence gives the numbers outright.
"""

from collections.abc import Iterable, Mapping, Set
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a, read_factor
from pgmkit.adapters.labelled import read_table
from pgmkit.core.arrays import Codes, Floats
from pgmkit.core.labels import find_node, find_nodes, is_collection, listing
from pgmkit.core.model import Model
from pgmkit.core.states import MISSING_TO_PANDAS, StateIndex, is_missing
from pgmkit.errors import InvalidDataError, InvalidModelError, UnknownStateError, warn

NO_MASS = "The model gives every assignment a probability of zero."


class Evidence(NamedTuple):
    observed: dict[int, int]
    likelihoods: list[tuple[int, Floats]]  # sets of states, and virtual evidence

    def nodes(self) -> list[int]:
        return [*self.observed, *(node for node, _ in self.likelihoods)]

    def findings(self, model: Model) -> list[str]:
        """Each in words: the observations, and then the likelihoods."""
        parts = [
            f"{model.nodes[node]!r}={model.states[node][code]!r}"
            for node, code in self.observed.items()
        ]
        for node, likelihood in self.likelihoods:
            allowed = [model.states[node][code] for code in np.flatnonzero(likelihood)]
            parts.append(f"{model.nodes[node]!r} in {{{listing(allowed)}}}")
        return parts


def evidence_of(row: Codes) -> Evidence:
    return Evidence({node: code for node, code in enumerate(row.tolist()) if code >= 0}, [])


def read_evidence(model: Model, evidence: Any, virtual_evidence: Any = None) -> Evidence:
    result = Evidence({}, [])
    if evidence is not None and not isinstance(evidence, dict):
        if is_a(evidence, "DataFrame"):
            raise InvalidDataError(
                "evidence must be a dict from node to state, not a DataFrame. Pass one of its "
                "rows, or call predict_proba to answer for each row."
            )
        if not hasattr(evidence, "items"):
            raise InvalidDataError(f"evidence must be a dict from node to state, not {evidence!r}.")
    index, state_index = model.index, model.state_index
    for label, value in () if evidence is None else evidence.items():
        try:
            node = index[label]
            result.observed[node] = state_index[node].exact[value]
        except (KeyError, TypeError):
            node = find_node(index, label)
            _add_finding(result, node, state_index[node], value)
    if isinstance(virtual_evidence, Mapping):
        for label, values in virtual_evidence.items():
            node = find_node(index, label)
            result.likelihoods.append((node, _read_likelihood(state_index[node], values)))
    elif virtual_evidence is not None:
        several = isinstance(virtual_evidence, Iterable)
        for factor in virtual_evidence if several else [virtual_evidence]:
            result.likelihoods.append(_read_factor_on_one_node(model, factor))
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


def _add_finding(evidence: Evidence, node: int, states: StateIndex, value: Any) -> None:
    """For a value that is not itself a state: one spelt alike, nothing at all, or several."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if is_missing(value):
        if lost := sorted(MISSING_TO_PANDAS.intersection(states.exact)):
            warn(
                f"{states.node!r} is given as {value!r}, so it is unobserved. For its state "
                f"{lost[0]!r}, pass that text."
            )
    elif is_collection(value) and not (isinstance(value, tuple) and states.find(value) is not None):
        evidence.likelihoods.append((node, _indicator(states, value)))
    else:
        evidence.observed[node] = states.require(value)


def _indicator(states: StateIndex, several: Any) -> Floats:
    advice = f"For a likelihood, pass virtual_evidence={{{states.node!r}: ...}}."
    if isinstance(several, Mapping):
        raise UnknownStateError(f"{states.unknown(several)} {advice}")
    values = list(several)
    could_be_likelihood = not isinstance(several, Set) and len(values) == len(states.states)
    could_be_likelihood &= all(
        isinstance(value, Real | np.bool_) and not value < 0 for value in values
    )
    indicator = np.zeros(len(states.states))
    for value in values:
        code = states.find(value)
        if code is None:
            error = states.unknown(value)
            raise UnknownStateError(f"{error} {advice}") if could_be_likelihood else error
        indicator[code] = 1
    if could_be_likelihood and len(values) > 1 and max(values) <= 1:
        warn(
            f"The evidence {several!r} on {states.node!r} was read as any one of those states. "
            f"{advice} To say that you mean states, pass a set."
        )
    return indicator


def _read_factor_on_one_node(model: Model, factor: Any) -> tuple[int, Floats]:
    if not (is_a(factor, "DiscreteFactor") and len(factor.variables) == 1):
        raise InvalidDataError(
            f"Virtual evidence must be a TabularCPD or DiscreteFactor on one node, not {factor!r}."
        )
    (label,), (labels,), _ = read_factor(factor)
    node = find_node(model.index, label)
    for state in labels:
        model.state_index[node].require(state, "In the virtual evidence, ")
    return node, _read_likelihood(model.state_index[node], factor)


def _read_likelihood(states: StateIndex, values: Any) -> Floats:
    try:
        table = read_table(values, [states.node], directed=True)
        is_usable = len(table.values) == len(states.states)
        is_usable &= bool((np.isfinite(table.values) & (table.values >= 0)).all())
    except InvalidModelError:
        is_usable = False
    if not is_usable:
        raise InvalidDataError(
            f"The virtual evidence on {states.node!r} must be {len(states.states)} finite "
            f"numbers, none negative, not {values!r}."
        )
    return np.abs(table.aligned([states]))  # so that no answer is -0.0
