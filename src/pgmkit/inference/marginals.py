"""The result that holds every node's marginal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, position, unknown_variable
from pgmkit.core.states import state_names
from pgmkit.core.versioned import Versioned
from pgmkit.errors import UnknownVariableError

if TYPE_CHECKING:
    import pandas as pd

_NODES_SHOWN = 20


class _MissingNodeError(UnknownVariableError, KeyError):
    """Also a KeyError, as a mapping's must be."""

    __str__ = Exception.__str__  # KeyError would put the message in quotes


@dataclass(frozen=True, eq=False, repr=False)
class Marginals(Versioned, Mapping[Any, Floats]):
    """A mapping from each node to its probabilities, in the order of its states."""

    _index: Mapping[Label, int]
    _states: Sequence[Sequence[Label]]
    _spans: Sequence[slice]
    _values: Floats

    def __getitem__(self, node: Any) -> Floats:
        try:
            return self._values[self._spans[self._index[node]]]
        except (KeyError, TypeError):
            raise _MissingNodeError(*unknown_variable(node, self._index).args) from None

    def __contains__(self, node: object) -> bool:
        return position(self._index, node) is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Mapping)
            and self.keys() == other.keys()
            and all(list(self[node]) == list(other[node]) for node in self)
        )

    def __repr__(self) -> str:
        lines = []
        for node, states in islice(zip(self, self._states, strict=True), _NODES_SHOWN):
            pairs = zip(state_names(states), self[node], strict=True)
            lines.append(f"{node}: " + ", ".join(f"{state}={p:.4g}" for state, p in pairs))
        if len(self) > _NODES_SHOWN:
            lines.append(f"... and {len(self) - _NODES_SHOWN:,} more; to_frame() has all")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return self.to_frame()._repr_html_()

    def to_frame(self) -> pd.DataFrame:
        """One row a state, with the columns variable, state and probability.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pk.CliqueTreeInference(pk.bayesian_network({"D": [0.6, 0.4]})).marginals().to_frame()
          variable  state  probability
        0        D      0          0.6
        1        D      1          0.4
        """
        import pandas as pd

        from pgmkit.adapters.to_pandas import plain_index

        nodes = [node for node, states in zip(self, self._states, strict=True) for _ in states]
        states = [state for states in self._states for state in states]
        return pd.DataFrame(
            {
                "variable": plain_index(nodes),
                "state": plain_index(states),
                "probability": self._values,
            }
        )
