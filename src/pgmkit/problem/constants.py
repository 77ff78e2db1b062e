"""Columns that do not change within a sequence, such as a patient's sex.

Such a column need be filled only once in each. A given one is also a constant of the network that
goes back: its later copy repeats the one before, so that no forecast draws it anew.
"""

from dataclasses import replace

import numpy as np

from pgmkit.core.arrays import EMPTY, Codes, Ints, starts_of
from pgmkit.core.rows import Cases
from pgmkit.problem.specification import Specification


def lone_values(codes: Codes, lengths: Ints) -> tuple[Codes, np.ndarray]:
    """By sequence: its highest code, and whether it has no other but EMPTY."""
    starts = starts_of(lengths)
    highest = np.maximum.reduceat(codes, starts)
    lowest = np.minimum.reduceat(np.where(codes == EMPTY, highest.repeat(lengths), codes), starts)
    return highest, lowest == highest


def is_constant(codes: Codes, lengths: Ints) -> bool:
    return len(codes) > len(lengths) and bool(lone_values(codes, lengths)[1].all())


def carried(codes: Codes, lengths: Ints) -> Codes:
    """With a sequence's one value, if it has just one, at all of its steps."""
    value, is_lone = lone_values(codes, lengths)
    return np.where(is_lone.repeat(lengths), value.repeat(lengths), codes)


def with_constants(model: Specification, cases: Cases) -> Specification:
    count, scopes, ties = len(model.names), list(model.scopes), list(model.tie_of)
    later = [model.copies[name][1] for name in model.given]
    later = [v for v in later if is_constant(cases.codes[:, v - count], cases.lengths)]
    for variable in later:
        scopes[variable], ties[variable] = (variable - count, variable), variable
    return replace(
        model,
        scopes=tuple(scopes),
        ties=ties,
        supplied={factor: table for factor, table in model.supplied.items() if factor not in later},
        fixed=(*model.fixed, *later),
        constants=tuple(map(model.name_of, later)),
    )


def carry_constants(model: Specification, cases: Cases) -> None:
    """In place."""
    for variable in map(model.names.index, model.constants or ()):
        cases.codes[:, variable] = carried(cases.codes[:, variable], cases.lengths)
