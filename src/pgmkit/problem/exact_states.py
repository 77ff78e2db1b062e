"""Final states whose time of entry is known, such as death, and the steps that show them."""

from collections.abc import Mapping

import numpy as np

from pgmkit.core.arrays import Bools, Ints
from pgmkit.core.labels import Label
from pgmkit.core.model import spread
from pgmkit.core.rows import Cases
from pgmkit.errors import InvalidModelError
from pgmkit.problem.specification import Specification


def signs_of_exact(model: Specification, factor: int) -> dict[Label, Ints]:
    """The node's own exact states, and the states of its children that no other state can give."""
    is_exact = model.forms[factor].is_exact(model.node_states[factor])
    if not is_exact.any():
        return {}
    signs = {model.name_of(factor): np.flatnonzero(is_exact)}
    for child in filter(lambda child: factor in model.parents[child], model.supplied):
        is_fixed = child in model.fixed
        zeros = model.supplied_table(child) == 0 if is_fixed else model.binding_zeros(child)
        if zeros is not None:
            by_others = ~zeros & spread(~is_exact, [factor], model.scopes[child])
            is_shared = by_others.reshape(-1, zeros.shape[-1]).any(axis=0)
            signs[model.name_of(child)] = np.flatnonzero(~is_shared)
    if not any(len(codes) and name not in model.hidden for name, codes in signs.items()):
        raise InvalidModelError(
            f"Nothing shows when the hidden {model.name_of(factor)!r} enters an exact state. Pass "
            "a model in which a child has a state that only it can give, or give the node a column."
        )
    return signs


def entries_to_exact(model: Specification, signs: Mapping[Label, Ints], cases: Cases) -> Bools:
    """Whether each step is the first of its sequence to show one of the signs."""
    shows = np.zeros(len(cases.codes), bool)
    for name, codes in signs.items():
        shows |= np.isin(cases.codes[:, model.names.index(name)], codes)
    earlier, firsts = shows.cumsum() - shows, np.cumsum(cases.lengths) - cases.lengths
    return shows & (earlier == earlier[firsts].repeat(cases.lengths))
