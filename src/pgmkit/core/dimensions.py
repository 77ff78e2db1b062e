"""Names for a network's nodes and states that PyMC, ArviZ and netCDF files all accept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any

from pgmkit.core.labels import Label
from pgmkit.core.states import state_names

OPEN_ROWS = "rows_with_gaps"


@dataclass(frozen=True)
class Dimensions:
    coords: dict[str, list[str | int]]
    of_table: dict[Label, tuple[str, ...]]  # the parents' and then the node's
    shown: dict[str, Sequence[Any]]  # the states as a person reads them, but still distinct

    def variable(self, node: Label) -> str:
        return cpd_name(self.of_table[node][-1])

    def entries(self, node: Label) -> list[str]:
        """A name such as "P(G=0 | I=1, D=0)" for each entry of a CPD, in C order."""
        axes = [[f"{dim}={state}" for state in self.shown[dim]] for dim in self.of_table[node]]
        return [
            f"P({state} | {', '.join(given)})" if given else f"P({state})"
            for *given, state in product(*axes)
        ]


def name_dimensions(
    states: Mapping[Label, Sequence[Label]], parents: Mapping[Label, Sequence[Label]]
) -> Dimensions:
    """One dimension a node, under the node's own name wherever that is allowed and free."""
    taken = {"", "chain", "draw", OPEN_ROWS, *row_dimensions(OPEN_ROWS)}
    names = {}
    for node in sorted(states, key=lambda node: not isinstance(node, str)):
        # A slash separates groups in a file, and PyMC reserves double colons and underscores.
        name = stem = str(node).replace("/", "_").replace("::", ":").strip(":")
        copy = 1
        while name.endswith("__") or taken & {name, cpd_name(name), counts_name(name)}:
            copy += 1
            name = f"{stem}.{copy}"
        taken |= {name, cpd_name(name), counts_name(name)}
        names[node] = name
    coords, shown = {}, dict[str, Sequence[Any]]()
    for node, name in names.items():
        coords[name], texts = as_coordinates(states[node]), state_names(states[node])
        shown[name] = texts if len(set(texts)) == len(texts) else coords[name]
    of_table = {node: tuple(names[n] for n in (*parents[node], node)) for node in states}
    return Dimensions({names[node]: coords[names[node]] for node in states}, of_table, shown)


def as_coordinates(states: Sequence[Any]) -> list[str | int]:
    whole = [int(s) for s in states if isinstance(s, Integral) and not isinstance(s, bool)]
    if len(whole) == len(states):
        return [*whole]
    return [*map(str if len(set(map(str, states))) == len(states) else repr, states)]


def cpd_name(dimension: str) -> str:
    return f"p_{dimension}"


def counts_name(dimension: str) -> str:
    return f"counts_{dimension}"


def row_dimensions(name: str) -> tuple[str, str]:
    return f"{name}_row", f"{name}_node"
