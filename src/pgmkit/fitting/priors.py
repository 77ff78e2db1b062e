"""The kinds of prior on a network's CPDs, each turned into pseudo-counts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pgmkit.adapters.from_pgmpy import has_tables, read_model
from pgmkit.adapters.labelled import Axis, LabelledTable, read_table
from pgmkit.core.arguments import is_number, positive
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, are_numbers_from_zero, listing
from pgmkit.core.model import Model, checked_states
from pgmkit.core.states import StateIndex, in_natural_order
from pgmkit.errors import InvalidModelError, warn
from pgmkit.inference.engine import CliqueTreeInference
from pgmkit.problem.keywords import check_order_of_parents
from pgmkit.problem.specification import Family, Specification, States
from pgmkit.problem.ties import one_for_each_table
from pgmkit.problem.unrolling import unroll


@dataclass(frozen=True, eq=False)
class Prior:
    """``weight`` is every entry's pseudo-count, or with ``per_table`` the sum of a table's.

    With a ``network`` that sum is spread as the network's distribution is. A node in ``by_node``
    has a prior of its own, or its pseudo-counts themselves.
    """

    weight: float
    per_table: bool
    network: Model | None = None
    by_node: Mapping[Label, "Prior | LabelledTable"] = field(default_factory=dict)
    is_experience: bool = False  # if so, ``weight`` is spread over each row as the model's CPD is

    def states(self, nodes: Sequence[Label]) -> dict[Label, tuple[Label, ...]]:
        """The states that the prior declares."""
        if self.network is not None:
            missing = [node for node in nodes if node not in self.network.index]
            if missing:
                raise InvalidModelError(f"The prior network does not have {listing(missing)}.")
            return {node: self.network.states[self.network.index[node]] for node in nodes}
        tables = [table for table in self.by_node.values() if isinstance(table, LabelledTable)]
        above = [
            pair for table in tables for pair in zip(table.scope[:-1], table.axes, strict=False)
        ]
        # A node's own table has the last word, and also gives their order.
        named = {node: in_natural_order(names) for node, names in _named_states(above).items()}
        return named | _named_states([(table.scope[-1], table.axes[-1]) for table in tables])

    def shaped_nodes(self) -> set[Label]:
        """The nodes whose number of states a table of pseudo-counts has settled."""
        return {
            n
            for table in self.by_node.values()
            if isinstance(table, LabelledTable)
            for n in table.scope
        }

    def pseudo_counts(self, model: Specification, max_memory: float) -> Floats:
        """By entry. A tied table has them once, and not once a member."""
        families = list(map(model.labels, model.scopes))
        states: States = dict(zip(model.nodes, model.node_states, strict=True))
        indexes = {node: StateIndex(node, names) for node, names in states.items()}
        engine = None
        if self.network is not None:
            engine = CliqueTreeInference(self.network, max_memory=max_memory)
            for node, names in self.states(list(states)).items():
                if indexes[node].order_of(names) is None:
                    raise InvalidModelError(
                        f"The states of {node!r} are {listing(states[node])}, "
                        f"but in the prior network they are {listing(names)}."
                    )
        tables = []
        for factor, family in enumerate(families):
            prior, shape = self.by_node.get(family[-1], self), [len(states[n]) for n in family]
            if factor in model.fixed:
                table = np.zeros(shape)
            elif isinstance(prior, LabelledTable):
                table = prior.aligned([indexes[node] for node in prior.scope])
                table = table.transpose([prior.scope.index(node) for node in family]).copy()
                if list(table.shape) != shape:
                    raise InvalidModelError(
                        f"The prior of {family[-1]!r} has shape {table.shape}, but the states of "
                        f"{listing(family)} call for {tuple(shape)}."
                    )
            elif prior.is_experience:
                table = prior.weight * model.supplied_table(factor)
                if np.isnan(table).any():
                    raise InvalidModelError(
                        f"experience needs the model's own table of {family[-1]!r}, on the states "
                        "of the fit. Give it one, or pass a dict of the nodes that have one."
                    )
            elif engine is not None:
                # The BDe prior: the counts expected in so many rows drawn from the network.
                joint = read_table(engine.query(list(family)), family, directed=True)
                table = prior.weight * joint.aligned([indexes[node] for node in family])
                # It has no counts for a row whose parents' states it rules out, but may have zeros.
                is_empty = ~table.any(axis=-1)
                if is_empty.any():
                    table[is_empty] = self._support(family, indexes)[is_empty]
            else:
                table = np.full(shape, prior.weight / (math.prod(shape) if prior.per_table else 1))
            tables.append(table)
        return one_for_each_table(model, tables, model.find(list(self.by_node)), "priors")

    def _support(self, family: Family, indexes: Mapping[Label, StateIndex]) -> Floats:
        """Ones, but for the zeros of the prior network's own CPD, if that has the same parents."""
        network, shape = self.network, [len(indexes[node].states) for node in family]
        assert network is not None
        at = network.index[family[-1]]
        if not (network.directed and set(network.labels(network.scopes[at])) == set(family)):
            return np.ones(shape)
        scope = [network.index[node] for node in family]
        table = network.tables[at].transpose([network.scopes[at].index(node) for node in scope])
        for axis, node in enumerate(scope):
            table = indexes[family[axis]].align(table, axis, network.states[node])
        return (table > 0).astype(float)


def _named_states(axes: Sequence[tuple[Label, Axis]]) -> dict[Label, tuple[Label, ...]]:
    return {
        node: checked_states(node, axis.labels)
        for node, axis in axes
        if axis.labels and not are_numbers_from_zero(axis.labels)
    }


def read_prior(prior: Any, sample_size: Any, model: Specification, default: float) -> Prior:
    """``default`` is the pseudo-count of a node not named. If it is 0, others may be too."""
    by_node: dict[Label, Prior | LabelledTable] = {}
    is_uniform = is_number(prior) and prior == default and not isinstance(sample_size, Mapping)
    if not (model.directed or is_uniform):
        raise InvalidModelError(
            "Potentials overlap, so they cannot each have pseudo-counts. Pass a number as "
            "equivalent_sample_size to add that many rows spread evenly over all states."
        )
    if isinstance(sample_size, Mapping):
        for variable, size in _by_variable(model, sample_size).items():
            node = model.nodes[variable]
            name = f"The equivalent_sample_size of {node!r}"
            by_node[node] = Prior(positive(size, name, InvalidModelError), True)
        sample_size = None
    elif sample_size is not None:
        sample_size = positive(sample_size, "equivalent_sample_size", InvalidModelError)
    if isinstance(prior, Mapping):
        for variable, given in _by_variable(model, prior).items():
            if (node := model.nodes[variable]) in by_node:
                raise InvalidModelError(f"{node!r} is in both prior and equivalent_sample_size.")
            by_node[node] = _read_node_prior(given, model, variable, default)
        prior = default
    if has_tables(prior):
        unsized = [node for node in model.nodes if node not in by_node]
        if sample_size is None and unsized:
            raise InvalidModelError(
                "A prior network needs equivalent_sample_size: the number of rows it is worth"
                + (f", for {listing(unsized)} too." if by_node else ".")
            )
        # In time a prior network may leave a copy out, as the model may.
        network = read_model(unroll(prior, 2) if model.is_in_time else prior)
        return Prior(sample_size or 0.0, True, network, by_node)
    if not is_number(prior):
        raise InvalidModelError(
            "prior must be a pseudo-count or a network with tables, or a dict of pseudo-counts by "
            f"node, not {prior!r:.80}."
        )
    if sample_size is None:
        return replace(_flat_prior(prior, "prior", default), by_node=by_node)
    if prior != default:
        raise InvalidModelError(
            f"Pass the pseudo-count prior={prior!r} or equivalent_sample_size, not both."
        )
    return Prior(sample_size, True, None, by_node)


def with_experience(
    model: Specification, prior: Prior, experience: Any, is_default: bool
) -> tuple[Prior, list[Label]]:
    """Also the nodes that are to stay as they are. ``is_default`` is of the prior for all nodes."""
    if experience is None:
        priors = (prior.by_node.get(model.nodes[f], prior) for f in model.supplied)
        if model.directed and any(
            isinstance(own, Prior) and own.per_table and own.network is None for own in priors
        ):
            warn(
                "equivalent_sample_size alone shrinks the tables towards uniform ones, and not "
                "towards the model's. To start from the model's numbers, pass experience= instead."
            )
        return prior, []
    if not model.directed:
        raise InvalidModelError("experience is for the CPDs of a Bayesian network.")

    def worth(cases: Any) -> Prior:
        return Prior(positive(cases, "experience", InvalidModelError), False, is_experience=True)

    if not isinstance(experience, Mapping):
        if not is_default:
            raise InvalidModelError("Pass experience or another prior for all nodes, not both.")
        return replace(worth(experience), by_node=prior.by_node), []
    by_node = dict(prior.by_node)
    for variable, cases in _by_variable(model, experience).items():
        if by_node.setdefault(node := model.nodes[variable], own := worth(cases)) is not own:
            raise InvalidModelError(f"{node!r} has both experience and another prior.")
    ties = model.ties or range(len(model.nodes))
    learning = {ties[variable] for variable in model.find(list(by_node))}
    left_out = [model.nodes[factor] for factor in model.supplied if ties[factor] not in learning]
    return replace(prior, by_node=by_node), left_out if is_default else []


def _by_variable(model: Specification, by_key: Mapping[Any, Any]) -> dict[int, Any]:
    return {variable: value for key, value in by_key.items() for variable in model.find([key])}


def _flat_prior(count: Any, name: str, default: float) -> Prior:
    return Prior(0.0 if count == default == 0 else positive(count, name, InvalidModelError), False)


def _read_node_prior(
    given: Any, model: Specification, variable: int, default: float
) -> Prior | LabelledTable:
    node, family = model.nodes[variable], model.labels(model.scopes[variable])
    if is_number(given):
        return _flat_prior(given, f"The prior of {node!r}", default)
    table = read_table(given, family, directed=True)
    if not (np.isfinite(table.values) & (table.values >= 0)).all():
        raise InvalidModelError(f"The pseudo-counts of {node!r} must be finite and not negative.")
    if default and not table.values.any(axis=-1).all():
        raise InvalidModelError(f"Each row of the pseudo-counts of {node!r} needs one above zero.")
    names = [axis.name for axis in table.axes]
    if names[:-1] != list(family[:-1]):
        check_order_of_parents(model, variable, f"The prior of {node!r}")
    return table
