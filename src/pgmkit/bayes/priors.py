"""The three kinds of prior on a network's CPDs, each turned into pseudo-counts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmkit.adapters.from_pgmpy import has_tables, read_factor, read_model
from pgmkit.bayes.counting import Families, States, rearrange
from pgmkit.core.arguments import is_number, positive
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, listing
from pgmkit.core.model import Model
from pgmkit.errors import InvalidModelError


@dataclass(frozen=True, eq=False)
class Prior:
    """``weight`` is every entry's pseudo-count, or with ``per_table`` the sum of a table's."""

    weight: float
    per_table: bool
    network: Model | None = None

    def states(self, nodes: list[Label]) -> dict[Label, tuple[Label, ...]]:
        if self.network is None:
            return {}
        missing = [node for node in nodes if node not in self.network.index]
        if missing:
            raise InvalidModelError(f"The prior network does not have {listing(missing)}.")
        return {node: self.network.states[self.network.index[node]] for node in nodes}

    def pseudo_counts(self, families: Families, states: States) -> dict[Label, Floats]:
        if self.network is not None:
            return self._from_network(self.network, families, states)
        tables = {}
        for node, family in families.items():
            shape = [len(states[member]) for member in family]
            tables[node] = np.full(shape, self.weight / (math.prod(shape) if self.per_table else 1))
        return tables

    def _from_network(
        self, model: Model, families: Families, states: States
    ) -> dict[Label, Floats]:
        """The BDe prior: the counts expected in ``weight`` rows drawn from the network."""
        from pgmkit.inference.engine import CliqueTreeInference

        for node, own in self.states(list(families)).items():
            if set(own) != set(states[node]):
                raise InvalidModelError(
                    f"The states of {node!r} are {listing(states[node])}, "
                    f"but in the prior network they are {listing(own)}."
                )
        engine = CliqueTreeInference(model)
        tables = {}
        for node, family in families.items():
            scope, names, joint = read_factor(engine.query(list(family)))
            listed = dict(zip(scope, map(tuple, names), strict=True))
            table = self.weight * rearrange(joint, tuple(scope), listed, family, states)
            # The prior says nothing of a row whose parents' states it rules out.
            table[~table.any(axis=-1)] = 1.0
            tables[node] = table
        return tables


def read_prior(prior: Any, sample_size: Any) -> Prior:
    if sample_size is not None:
        sample_size = positive(sample_size, "equivalent_sample_size", InvalidModelError)
    if has_tables(prior):
        if sample_size is None:
            raise InvalidModelError(
                "A prior network needs equivalent_sample_size: the number of rows it is worth."
            )
        return Prior(sample_size, True, read_model(prior))
    if not is_number(prior):
        raise InvalidModelError(
            f"prior must be a pseudo-count or a network with tables, not {prior!r:.80}."
        )
    if sample_size is None:
        return Prior(positive(prior, "prior", InvalidModelError), False)
    if prior != 1:
        raise InvalidModelError(
            f"Pass the pseudo-count prior={prior!r} or equivalent_sample_size, not both."
        )
    return Prior(sample_size, True)
