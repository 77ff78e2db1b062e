"""Formulas, by formulaic: from covariates to a design matrix, alike for every later frame."""

import ast
import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Column
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, listing
from pgmkit.core.states import StateIndex, in_natural_order, spelling
from pgmkit.errors import InvalidDataError, InvalidModelError, PgmkitError

_COLLINEAR = 1e-11  # the share of a term's length that the terms before it leave unexplained


def covariates_of(formula: Any) -> list[str]:
    if formula == "1":  # formulaic is slow to import
        return []
    from formulaic import Formula
    from formulaic.formula import SimpleFormula
    from formulaic.transforms import TRANSFORMS

    try:
        parsed = Formula(formula)
    except Exception as error:
        raise InvalidModelError(f"The formula {formula!r} cannot be read: {error}") from None
    if not (isinstance(formula, str) and isinstance(parsed, SimpleFormula) and len(parsed)):
        raise InvalidModelError(
            f"A formula is text with terms alone, such as 'x', not {formula!r}."
        )
    # formulaic's own list leaves out the arguments of transforms such as center().
    names = set[str]()
    for factor in (factor for term in parsed for factor in term.factors):
        if factor.eval_method.value == "lookup":
            names.add(factor.expr)
        elif factor.eval_method.value == "python":
            names.update(re.findall(r"`(.*?)`", factor.expr))
            code = list(ast.walk(ast.parse(re.sub(r"`.*?`", "None", factor.expr))))
            called = {getattr(node.func, "id", "") for node in code if isinstance(node, ast.Call)}
            names |= (
                {node.id for node in code if isinstance(node, ast.Name)}
                - TRANSFORMS.keys()
                - called
            )
    return sorted(names)


class Design(NamedTuple):
    """Its columns are the terms times ``basis``, which made them orthonormal on the fitted rows.

    So neither a covariate's unit nor its origin bears on the search.
    """

    formula: str
    levels: Mapping[Label, tuple[Label, ...] | None]  # by covariate; None for numbers
    transforms: Any  # formulaic's ModelSpec
    terms: tuple[str, ...]
    basis: Floats

    def matrix(self, columns: Mapping[Label, Column], rows: int) -> Floats:
        return _evaluated(self.formula, self.transforms, self.levels, columns, rows)[0] @ self.basis


def fit_design(formula: str, columns: Mapping[Label, Column], rows: int) -> tuple[Design, Floats]:
    """Also its matrix on these rows."""
    levels: Any = {name: _levels(columns[name], formula) for name in covariates_of(formula)}
    matrix, transforms = _evaluated(formula, None, levels, columns, rows)
    terms = transforms.column_names if transforms else ("Intercept",)
    lengths = np.sqrt((matrix**2).sum(axis=0)).clip(1e-300)
    triangle: Any = np.linalg.qr(
        np.vstack([matrix / lengths, np.zeros((len(terms),) * 2)]), mode="r"
    )
    for at in np.flatnonzero(np.abs(triangle.diagonal()) < _COLLINEAR):
        raise InvalidDataError(
            f"The terms of {formula!r} are collinear: on the rows that it reads, {terms[at]!r} is "
            f"determined by {listing(terms[:at]) or 'nothing'}. Leave one out."
        )
    basis = np.linalg.inv(triangle) * np.sqrt(rows) / lengths[:, None]
    return Design(formula, levels, transforms, terms, basis), matrix @ basis


def _levels(column: Column, formula: str) -> tuple[Label, ...] | None:
    held = column.held()
    texts = [value for value in held if not isinstance(value, int | float)]
    if column.is_declared:
        return tuple(held)
    numbers = len(held) - sum(spelling(value)[0] != "number" for value in texts)
    if not texts or (numbers == len(held) and not isinstance(texts[0], str)):
        return None
    if 2 * numbers > len(held) and f"C({column.name}" not in formula.replace("`", ""):
        raise InvalidDataError(
            f"The covariate {column.name!r} holds numbers, but also text, such as "
            f"{max(texts, key=lambda text: spelling(text)[0] != 'number')!r}. Convert it with "
            f"pd.to_numeric, or write C({column.name}) to give each value a level."
        )
    return in_natural_order(held)


def _evaluated(
    formula: str, transforms: Any, levels: Any, columns: Mapping[Label, Column], rows: int
) -> tuple[Floats, Any]:
    if formula == "1":
        return np.ones((rows, 1)), None
    from formulaic import Formula
    from formulaic.errors import DataMismatchWarning

    frame = pd.DataFrame(
        {name: _series(columns[name], levels[name]) for name in levels}, range(rows)
    )
    options = {} if transforms else {"na_action": "ignore", "output": "numpy"}
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            matrix = (transforms or Formula(formula)).get_model_matrix(frame, context={}, **options)
        numbers = np.array(matrix, float)
    except Exception as error:
        cause = str(error).partition(" They are being")[0]
        raise InvalidDataError(f"The formula {formula!r} fails on these rows: {cause}") from None
    for term, count in zip(
        matrix.model_spec.column_names, (~np.isfinite(numbers)).sum(axis=0), strict=True
    ):
        if count:
            raise InvalidDataError(f"The term {term!r} is infinite or undefined in {count:,} rows.")
    return numbers, matrix.model_spec


def _series(column: Column, levels: tuple[Label, ...] | None) -> Any:
    """formulaic would take a number where it fitted a level, and make nonsense of it."""
    if levels is None:
        numbers = column.numbers()  # whole ones stay whole, for the names of C()'s levels
        return (
            numbers
            if (numbers % 1).any() or np.abs(numbers).max(initial=0) > 2**15
            else numbers.astype(int)
        )
    try:
        return pd.Categorical.from_codes(column.encode(StateIndex(column.name, levels)), levels)
    except PgmkitError as error:
        raise InvalidDataError(f"A covariate has a level that the fit never saw. {error}") from None
