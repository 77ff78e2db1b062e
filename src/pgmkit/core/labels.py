"""Users' names for nodes and states: any hashable values, of mixed types.

The algorithms see only positions. This module finds a name's position, words the error when there
is none, and sorts names that Python cannot compare, so that no result depends on the hash seed.
"""

import difflib
from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import islice
from numbers import Integral, Real
from typing import Any, TypeVar

from pgmkit.errors import InvalidDataError, UnknownStateError, UnknownVariableError

Label = Hashable
L = TypeVar("L", bound=Hashable)
T = TypeVar("T")


def in_canonical_order(labels: Iterable[L]) -> list[L]:
    """Sort labels the same way under any hash seed and any order of arrival."""
    items: list[Any] = list(labels)
    if set(map(type, items)) in ({str}, {int}):
        return sorted(items)
    return sorted(items, key=_sort_key)


def _sort_key(label: Any) -> tuple[int, Any]:
    if isinstance(label, Real):
        return 0, label
    if isinstance(label, str):
        return 1, label
    if isinstance(label, tuple):
        return 2, [_sort_key(part) for part in label]
    if isinstance(label, frozenset):
        return 3, sorted(_sort_key(part) for part in label)
    # The default repr holds an address, which differs from run to run.
    has_own_repr = type(label).__repr__ is not object.__repr__
    return 4, (type(label).__qualname__, repr(label) if has_own_repr else "")


def listing(labels: Collection[Any], most: int = 8) -> str:
    """The first few labels, for a message."""
    shown = ", ".join(repr(label) for label in islice(labels, most))
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def suggestion(wrong: object, known: Iterable[Label]) -> str:
    """A sentence naming the nearest known label, with a leading space; or nothing."""
    by_text = {str(label).casefold(): label for label in known}
    close = difflib.get_close_matches(str(wrong).casefold(), by_text, n=1)
    return f" Did you mean {by_text[close[0]]!r}?" if close else ""


def is_collection(value: Any) -> bool:
    """Text is one name, and an array with no axes cannot be iterated though it claims to."""
    if isinstance(value, str | bytes):
        return False
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0


def are_numbers_from_zero(labels: Collection[Label]) -> bool:
    """Whether they are 0, 1, ... in any order. False and True are not."""
    whole = all(isinstance(label, Integral) and not isinstance(label, bool) for label in labels)
    return whole and set(labels) == set(range(len(labels)))


def position(index: Mapping[Label, T], label: Any) -> T | None:
    """Where a label stands, or None; an unhashable value stands nowhere."""
    try:
        return index.get(label)
    except TypeError:
        return None


def unknown_variable(label: object, known: Collection[Label]) -> UnknownVariableError:
    hint = suggestion(label, known) or f" The variables are {listing(known) or 'none'}."
    if {node[1:] if isinstance(node, tuple) else None for node in known} == {(0,), (1,)}:
        hint += " With time=, a model of two slices takes a long frame, and the bare names."
    return UnknownVariableError(f"Unknown variable {label!r}.{hint}")


def unknown_state(
    state: object, node: Label, known: Collection[Label], where: str = ""
) -> UnknownStateError:
    return UnknownStateError(
        f"{where}{state!r} is not a state of {node!r}, whose states are {listing(known)}."
        + suggestion(state, known)
    )


def find_node(index: Mapping[Label, T], label: Any) -> T:
    found = position(index, label)
    if found is None:
        raise unknown_variable(label, index)
    return found


def find_nodes(index: Mapping[Label, T], argument: Any) -> list[T]:
    """Resolve an argument that is one node, or else a collection of nodes.

    Repeats are kept, and so is the order, where the collection has one.
    """
    if argument is None:
        return []
    found = position(index, argument)
    if found is not None:
        return [found]
    if not is_collection(argument):
        raise unknown_variable(argument, index)
    if isinstance(argument, set | frozenset):
        argument = in_canonical_order(argument)
    return [find_node(index, label) for label in argument]


def find_disjoint_sets(
    index: Mapping[Label, int], x: Any, y: Any, given: Any
) -> tuple[set[int], set[int], set[int]]:
    """Resolve the three sides of an independence statement, which must not overlap."""
    xs, ys, zs = (set(find_nodes(index, side)) for side in (x, y, given))
    for sides, shared in (("x and y", xs & ys), ("x and given", xs & zs), ("y and given", ys & zs)):
        if shared:
            names = [label for label, node in index.items() if node in shared]
            raise InvalidDataError(f"{sides} must not overlap, but both hold {listing(names)}.")
    for name, side in (("x", xs), ("y", ys)):
        if not side:
            raise InvalidDataError(f"{name} must name at least one variable.")
    return xs, ys, zs


def find_order(index: Mapping[Label, int], order: Any, argument: str) -> list[int]:
    """Resolve an argument that must list every node once."""
    if isinstance(order, set | frozenset) or not isinstance(order, Iterable):
        raise InvalidDataError(f"{argument} must be a sequence of nodes, not {order!r}.")
    nodes: dict[int, None] = {}
    for label in order:
        node = find_node(index, label)
        if node in nodes:
            raise InvalidDataError(f"{argument} lists {label!r} more than once.")
        nodes[node] = None
    missing = [label for label, node in index.items() if node not in nodes]
    if missing:
        raise InvalidDataError(f"{argument} must list every node, but misses {listing(missing)}.")
    return list(nodes)
