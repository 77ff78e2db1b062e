"""Final states whose time of entry is known, such as death, and the steps that show them."""

import numpy as np

from pgmkit.core.arrays import Bools
from pgmkit.core.labels import Label
from pgmkit.core.model import spread
from pgmkit.core.rows import Cases
from pgmkit.errors import InvalidModelError
from pgmkit.problem.dataset import count_so_far
from pgmkit.problem.specification import Specification


def entries_to_exact(model: Specification, name: Label, is_exact: Bools, cases: Cases) -> Bools:
    """Whether each step is the first of its sequence to show that the node is in an exact state.

    It shows in the node's own column, or in a state of a child that no other state can give.
    """
    shows, factor = np.zeros(len(cases.codes), bool), model.copies[name][-1]
    if not is_exact.any():
        return shows
    signs = {} if name in model.hidden else {name: is_exact}
    for child in filter(lambda child: factor in model.parents[child], model.supplied):
        is_fixed = child in model.fixed
        zeros = model.supplied_table(child) == 0 if is_fixed else model.binding_zeros(child)
        if zeros is not None and model.name_of(child) not in model.hidden:
            by_others = ~zeros & spread(~is_exact, [factor], model.scopes[child])
            signs[model.name_of(child)] = ~by_others.reshape(-1, zeros.shape[-1]).any(axis=0)
    if not any(map(np.any, signs.values())):
        raise InvalidModelError(
            f"Nothing shows when the hidden {name!r} enters an exact state. Pass a model in which "
            "a child has a state that only it can give, or give the node a column."
        )
    for column, is_a_sign in signs.items():
        shows |= np.isin(cases.codes[:, model.names.index(column)], np.flatnonzero(is_a_sign))
    return shows & (count_so_far(cases, shows) == 1)
