"""Which of a latent node's exchangeable states is which: the choice among equally good fits."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.labels import Label, listing
from pgmkit.core.model import spread
from pgmkit.core.states import spelling
from pgmkit.errors import InvalidModelError
from pgmkit.fitting.hidden import LatentNode, latent_nodes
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
            order = _best_order(counts[moves].sum(axis=0), node.groups)
        else:
            totals = sum(
                np.moveaxis(counts[positions], axes[-1], 0).reshape(len(node.groups), -1).sum(1)
                for positions, axes in node.places
            )
            keys = np.vstack([counts[node.profiles.T[::-1]], totals]) / (np.sum(totals) or 1)
            # Rounded, so that a tie in size is settled by the other counts and not by noise.
            ranked, order = np.lexsort(-keys.round(5)), np.arange(len(node.groups))
            for group in set(node.groups.tolist()):
                order[node.groups == group] = ranked[node.groups[ranked] == group]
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
    latent = {variable for node in nodes for variable in node.variables}
    for node in nodes if space.directed else ():
        tables = [(model.scopes[f], model.tables.positions[f]) for f in node.factors]
        children = [(scope, at) for scope, at in tables if scope[-1] not in node.variables]
        axes = [
            {
                model.name_of(v): axis
                for axis, v in enumerate(s[:-1])
                if v in node.variables or v not in latent
            }
            for s, _ in children
        ]
        shared = [name for name in (axes or [{}])[0] if all(name in own for own in axes)]
        name = model.name_of(node.variables[0])
        if name not in shared or len(shared) == 1:
            continue
        front = [*(other for other in shared if other != name), name]
        # (group, class, entry of some child)
        profiles = np.concatenate(
            [
                np.moveaxis(at, [own[n] for n in front], range(len(front))).reshape(
                    -1, len(node.groups), at.size // np.prod([at.shape[own[n]] for n in front])
                )
                for (_, at), own in zip(children, axes, strict=True)
            ],
            axis=2,
        )
        sizes = counts[profiles].sum(axis=(1, 2))
        largest = entries[profiles[sizes.argmax()]]
        for profile in profiles[sizes > 0]:
            start[profile] = entries[
                profile[_best_order(largest @ entries[profile].T, node.groups)]
            ]
        if (start[profiles] != entries[profiles]).any():  # the classes' own tables are found again
            for scope, at in tables:
                start[at] = 1 if scope[-1] in node.variables else start[at]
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
    items: dict[int, Counter] = {variable: Counter() for variable in node_of}
    for *parents, child in model.scopes:
        for parent in node_of.keys() & parents if child not in node_of else ():
            items[parent][frozenset(model.node_states[child])] += 1
    waves: dict[LatentNode, Ints | None] = {}
    for variable in filter(node_of.__contains__, model.parents_first):
        node, states = node_of[variable], model.node_states[variable]
        if node in waves:
            continue
        waves[node] = None
        for axis, parent in enumerate(model.scopes[variable][:-1]):
            is_alike = items.get(parent) == items[variable] and model.node_states[parent] == states
            if is_alike and items[variable] and node_of[parent] is not node:
                moves = np.moveaxis(model.tables.positions[variable], axis, -2)
                waves[node] = moves.reshape(-1, len(states), len(states))
    return list(waves.items())


def _best_order(overlaps: Floats, groups: Ints) -> Ints:
    """For each line a column of its own group, so that their overlaps have the greatest sum."""
    return linear_sum_assignment(
        np.where(groups[:, None] == groups, overlaps, -np.inf), maximize=True
    )[1]


def _are_numbers(states: Sequence[Label]) -> bool:
    return all(spelling(state)[0] == "number" for state in states)
