"""Which of a latent node's exchangeable states is which: the choice among equally good fits."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.graph import reverse
from pgmkit.core.labels import Label, in_canonical_order, listing
from pgmkit.core.model import spread
from pgmkit.core.states import spelling
from pgmkit.errors import InvalidModelError
from pgmkit.fitting.hidden import LatentNode, best_order, latent_nodes
from pgmkit.problem.counting import Observed, state_layout
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification


def agreements(space: ParameterSpace, nodes: Sequence[LatentNode]) -> tuple[Floats, Floats]:
    """For each entry, how many of its node's parents are in the state of the same name.

    Only a parent with the very same states counts, or a latent one whose states are words that its
    child has too. The first array is for pairs of which one is latent and has named states, as a
    true class and a rating of it. The second is for pairs of which both are latent, as a state and
    the next.
    """
    tables, latent = space.tables, {variable for node in nodes for variable in node.variables}
    model = space.specification
    states, numbered = model.node_states, model.find(model.numbered)
    with_observed, with_latent = np.zeros((2, tables.size))
    for scope, positions in zip(tables.scopes, tables.positions, strict=True):
        for parent in scope[:-1]:
            pair = parent, scope[-1]
            unseen = latent.intersection(pair)
            is_named = unseen.isdisjoint(numbered)
            above, below = ({*states[variable]} for variable in pair)
            is_within = unseen == {parent} and above < below and not _are_numbers(states[parent])
            if unseen and (is_named or len(unseen) == 2) and (above == below or is_within):
                same = np.array([[a == b for b in states[pair[1]]] for a in states[parent]])
                found = with_latent if len(unseen) == 2 else with_observed
                found[positions] += spread(same, pair, scope)
    return with_observed, with_latent


def put_in_order(
    space: ParameterSpace, nodes: Sequence[LatentNode], entries: Floats, counts: Floats
) -> None:
    """Number the exchangeable states of a fit, in place, along with its expected ``counts``.

    The first rule that tells them apart decides: to match the model's own tables; to agree with
    observed neighbours that have the same states; to agree with the same node in an earlier wave;
    or else with the commonest first.
    """
    supplied, agreeing = np.nan_to_num(space.supplied), agreements(space, nodes)[0]
    for node, moves in _with_earlier_waves(space.specification, nodes):
        if np.ptp(supplied[node.profiles], axis=0).any():
            order = node.nearest_orders(entries[None], supplied, node.groups)[0]
        elif np.ptp(agreeing[node.profiles], axis=0).any():
            order = node.nearest_orders(counts[None], agreeing, node.groups)[0]
        elif moves is not None:
            order = best_order(counts[moves].sum(axis=tuple(range(moves.ndim - 2))), node.groups)
        else:
            totals = sum(
                np.moveaxis(counts[positions], axes[-1], 0).reshape(len(node.groups), -1).sum(1)
                for positions, axes in node.places
            )
            keys = np.vstack([counts[node.profiles.T[::-1]], totals]) / (np.sum(totals) or 1)
            # Rounded, so that a tie in size is settled by the other counts and not by noise.
            ranked = np.lexsort([*-keys.round(5), node.groups])
            order = ranked[node.groups.argsort(kind="stable").argsort()]
        node.relabel(entries, order)
        node.relabel(counts, order)


def check_names(space: ParameterSpace, observed: Observed) -> None:
    """Refuse names for a hidden node's states if only their sizes would tell them apart."""
    model, nodes = space.specification, latent_nodes(space, observed)
    seen = state_layout(space.tables).split(observed.state_counts)
    hints = np.array([np.nan_to_num(space.supplied), agreements(space, nodes)[0]])
    for node, moves in _with_earlier_waves(model, nodes):
        name, states = model.name_of(node.variables[0]), model.node_states[node.variables[0]]
        keys = np.column_stack([node.groups, *hints[:, node.profiles]])
        is_hidden = not any(seen[variable].any() for variable in node.variables)
        if (
            is_hidden
            and moves is None
            and not _are_numbers(states)
            and len(np.unique(keys, axis=0)) < len(keys)
        ):
            raise InvalidModelError(
                f"Nothing says which state of {name!r} is which of {listing(states)}: the data fit "
                "as well with them swapped. Pin them with a model whose tables are a rough guess, "
                "a prior, some labelled rows, or children that have the same states. Or pass "
                f"hidden={{{name!r}: {len(states)}}}, and name them when you have seen the tables."
            )


def matched_between_groups(
    space: ParameterSpace, nodes: Sequence[LatentNode], entries: Floats, counts: Floats
) -> Floats | None:
    """A start at which each class has a like profile in every group; None if that is so already.

    A *group* is a joint state of the observed parents that all of a latent node's children have.
    No table links the groups, so each may have its classes in an order of its own.
    """
    model, start = space.specification, entries.copy()
    latent = {model.name_of(variable) for node in nodes for variable in node.variables}
    for node in nodes if space.directed else ():
        name, positions = model.name_of(node.variables[0]), space.tables.positions
        parents = {
            child: list(map(model.name_of, model.parents[child]))
            for child in node.factors
            if child not in node.variables
        }
        shared = set.intersection(*map(set, parents.values() or [()]))
        front = [*in_canonical_order(shared - latent), name]
        if name not in shared or len(front) == 1:
            continue
        shape = math.prod(len(model.states[n]) for n in front[:-1]), len(node.groups), -1
        # (group, class, entry of some child)
        profiles = np.dstack(
            [
                np.moveaxis(positions[child], [*map(own.index, front)], range(len(front))).reshape(
                    shape
                )
                for child, own in parents.items()
            ]
        )
        sizes = counts[profiles].sum(axis=(1, 2))
        largest = entries[profiles[sizes.argmax()]]
        for profile in profiles[sizes > 0]:
            start[profile] = entries[profile[best_order(largest @ entries[profile].T, node.groups)]]
        if (start[profiles] != entries[profiles]).any():  # the classes' own tables are found again
            for variable in node.variables:
                start[positions[variable]] = 1
    return start if (start != entries).any() else None


def _with_earlier_waves(
    model: Specification, nodes: Sequence[LatentNode]
) -> list[tuple[LatentNode, Ints | None]]:
    """The nodes, parents first, each with the positions (..., earlier, own) of its moves, or None.

    A latent parent is an earlier wave if it has the same states, and its observed children do too.
    """
    if not (model.directed and nodes):
        return [(node, None) for node in nodes]
    node_of = {variable: node for node in nodes for variable in node.variables}
    states, children = model.node_states, reverse(model.parents)
    items = {
        v: Counter(frozenset(states[child]) for child in children[v] if child not in node_of)
        for v in node_of
    }
    waves: dict[LatentNode, Ints | None] = {}
    for v in filter(node_of.__contains__, model.parents_first):
        moves = None
        for axis, parent in enumerate(model.parents[v]):
            is_alike = items.get(parent) == items[v] and states[parent] == states[v]
            if is_alike and items[v] and node_of[parent] is not node_of[v]:
                moves = np.moveaxis(model.tables.positions[v], axis, -2)
        waves.setdefault(node_of[v], moves)
    return list(waves.items())


def _are_numbers(states: Sequence[Label]) -> bool:
    return all(spelling(state)[0] == "number" for state in states)
