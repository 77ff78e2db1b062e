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
from pgmkit.problem.specification import Specification, States, SuppliedTable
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
                allowed = _allowed_by(self.network, family, states)
                table = np.where(table.any(axis=-1, keepdims=True), table, allowed)
            else:
                table = np.full(shape, prior.weight / (math.prod(shape) if prior.per_table else 1))
            tables.append(table)
        return one_for_each_table(model, tables, model.find(list(self.by_node)), "priors")


def _allowed_by(network: Any, family: Any, states: States) -> Any:
    """Ones, but for the zeros of the prior network's own CPD, if that has the same parents."""
    at = network.index[family[-1]]
    if not network.directed or {*network.labels(scope := network.scopes[at])} != {*family}:
        return 1
    table = SuppliedTable(
        network.labels(scope), [network.states[v] for v in scope], network.tables[at]
    )
    return table.aligned(table.values > 0, family, [states[node] for node in family])


def _named_states(axes: Sequence[tuple[Label, Axis]]) -> dict[Label, tuple[Label, ...]]:
    return {
        node: checked_states(node, axis.labels)
        for node, axis in axes
        if axis.labels and not are_numbers_from_zero(axis.labels)
    }


def read_prior(
    model: Specification, default: float, prior: Any, sample_size: Any, experience: Any
) -> tuple[Prior, list[Label]]:
    """Also the nodes that are to stay as they are, since ``experience`` leaves them out.

    ``default`` is the pseudo-count of a node not named. If it is 0, others may be too.
    """
    if is_number(prior) and prior == default:
        prior = None
    if not model.directed and (
        prior is not None or experience is not None or isinstance(sample_size, Mapping)
    ):
        raise InvalidModelError(
            "prior and experience are for the CPDs of a Bayesian network. Potentials overlap, so "
            "they cannot each have pseudo-counts. Pass a number as equivalent_sample_size to add "
            "that many rows spread evenly over all states."
        )
    network = None
    if has_tables(prior):  # in time it may leave a copy out, as the model may
        prior, network = None, read_model(unroll(prior, 2) if model.is_in_time else prior)
    if not (prior is None or is_number(prior) or isinstance(prior, Mapping)):
        raise InvalidModelError(
            "prior must be a pseudo-count or a network with tables, or a dict of pseudo-counts by "
            f"node, not {prior!r:.80}."
        )
    keywords = {"prior": prior, "equivalent_sample_size": sample_size, "experience": experience}
    by_node, for_all = dict[Label, Any](), None
    for keyword, argument in keywords.items():
        if isinstance(argument, Mapping):
            named = {
                model.nodes[variable]: _prior_of_node(model, variable, keyword, value, default)
                for key, value in argument.items()
                for variable in model.find([key])
            }
            for node in named.keys() & by_node.keys():
                raise InvalidModelError(f"{node!r} has both {keyword} and another prior.")
            by_node |= named
        elif argument is not None:
            if for_all:
                raise InvalidModelError(f"Pass {keyword} or another prior for all nodes, not both.")
            for_all = _prior_of_size(keyword, positive(argument, keyword, InvalidModelError))

    unsized = [node for node in model.nodes if node not in by_node]
    if network and unsized and not is_number(sample_size):
        raise InvalidModelError(
            "A prior network needs equivalent_sample_size: the number of rows it is worth, for "
            f"{listing(unsized)}."
        )
    found = replace(for_all or Prior(float(default), False), network=network, by_node=by_node)
    of_supplied = (by_node.get(model.title(factor), found) for factor in model.supplied)
    is_towards_uniform = any(getattr(own, "per_table", False) for own in of_supplied)
    if model.directed and not network and experience is None and is_towards_uniform:
        warn(
            "equivalent_sample_size alone shrinks the tables towards uniform ones, and not "
            "towards the model's. To start from the model's numbers, pass experience= instead."
        )
    if for_all or not isinstance(experience, Mapping):
        return found, []
    learning = {model.tie_of[variable] for variable in model.find(list(by_node))}
    return found, [model.nodes[f] for f in model.supplied if model.tie_of[f] not in learning]


def _prior_of_size(keyword: str, size: float) -> Prior:
    return Prior(size, keyword == "equivalent_sample_size", is_experience=keyword == "experience")


def _prior_of_node(
    model: Specification, variable: int, keyword: str, given: Any, default: float
) -> Prior | LabelledTable:
    node, family = model.nodes[variable], model.labels(model.scopes[variable])
    if keyword != "prior" or is_number(given):
        is_nil = keyword == "prior" and given == default == 0
        size = 0.0 if is_nil else positive(given, f"The {keyword} of {node!r}", InvalidModelError)
        return _prior_of_size(keyword, size)
    table = read_table(given, family, directed=True)
    if not (np.isfinite(table.values) & (table.values >= 0)).all():
        raise InvalidModelError(f"The pseudo-counts of {node!r} must be finite and not negative.")
    if default and not table.values.any(axis=-1).all():
        raise InvalidModelError(f"Each row of the pseudo-counts of {node!r} needs one above zero.")
    names = [axis.name for axis in table.axes]
    if names[:-1] != list(family[:-1]):
        check_order_of_parents(model, variable, f"The prior of {node!r}")
    return table
