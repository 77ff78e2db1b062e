"""Formulas, by formulaic: from covariates to a design matrix, alike for every later frame."""

import ast
import datetime
import re
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Column
from pgmkit.core.arrays import Floats
from pgmkit.core.labels import Label, listing
from pgmkit.core.memory import check_memory
from pgmkit.core.states import StateIndex, in_natural_order, spelling
from pgmkit.errors import InvalidDataError, InvalidModelError, PgmkitError

_COLLINEAR = 1e-11  # the share of a term's length that the terms before it leave unexplained
_BYTES_PER_CELL = 48  # of a design matrix, while it is made orthonormal

Kind = tuple[Label, ...] | type  # how formulaic gets a covariate: as these levels, or as this type


def covariates_of(formula: Any) -> list[str]:
    if formula == "1":  # formulaic is slow to import
        return []
    from formulaic import Formula
    from formulaic.formula import SimpleFormula

    try:
        parsed = Formula(formula)
    except Exception as error:
        cause = str(error).partition("\n")[0]  # the rest is in a terminal's colours
        raise InvalidModelError(
            f"The formula {formula!r} cannot be read: {cause} A name with spaces goes in backticks."
        ) from None
    if not (isinstance(formula, str) and isinstance(parsed, SimpleFormula) and len(parsed)):
        raise InvalidModelError(
            f"A formula is text with terms alone, such as 'x', not {formula!r}."
        )
    names = set[str]()
    for factor in (factor for term in parsed for factor in term.factors):
        if factor.eval_method.value == "lookup":
            names.add(factor.expr)
        elif factor.eval_method.value == "python":
            names |= _names_in(factor.expr)
    return sorted(names)


def _names_in(code: str) -> set[str]:
    """formulaic's own list leaves out the arguments of transforms such as center()."""
    from formulaic.transforms import TRANSFORMS

    quoted = re.findall(r"`(.*?)`", code) + re.findall(r"\bQ\(['\"](.*?)['\"]\)", code)
    nodes = list(ast.walk(ast.parse(re.sub(r"`.*?`", "None", code))))
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    called = {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}
    return names.difference(TRANSFORMS, called).union(quoted)


class Design(NamedTuple):
    """Its columns are the terms times ``basis``, which made them orthonormal on the fitted rows.

    So neither a covariate's unit nor its origin bears on the search.
    """

    formula: str
    kinds: Mapping[Label, Kind]  # by covariate
    transforms: Any  # formulaic's ModelSpec
    terms: tuple[str, ...]
    basis: Floats

    def matrix(self, columns: Mapping[Label, Column], rows: int) -> Floats:
        if not rows:
            return np.zeros((0, len(self.terms)))
        return _evaluated(self.formula, self.transforms, self.kinds, columns, rows)[0] @ self.basis


def fit_design(formula: str, columns: Mapping[Label, Column], rows: int, limit: float) -> Design:
    kinds: Any = {name: _kind(columns[name], formula) for name in covariates_of(formula)}
    for name in (name for name, kind in kinds.items() if kind not in (float, bool)):
        levels = len(columns[name].held())
        work = f"A term for each of the {levels:,} levels of {name!r}"
        check_memory(_BYTES_PER_CELL * rows * levels, limit, work, ", or merge levels")
    matrix, transforms = _evaluated(formula, None, kinds, columns, rows)
    terms = transforms.column_names if transforms else ("Intercept",)
    lengths = np.linalg.norm(matrix, axis=0).clip(1e-300)
    padded = np.vstack([matrix / lengths, np.zeros((len(terms),) * 2)])  # in case of few rows
    triangle: Any = np.linalg.qr(padded, mode="r")
    for at in np.flatnonzero(np.abs(triangle.diagonal()) < _COLLINEAR):
        raise InvalidDataError(
            f"The terms of {formula!r} are collinear: on the rows that it reads, {terms[at]!r} is "
            f"determined by {listing(terms[:at]) or 'nothing'}. Leave one out."
        )
    basis = np.linalg.inv(triangle) * np.sqrt(rows) / lengths[:, None]
    return Design(formula, kinds, transforms, terms, basis)


def _kind(column: Column, formula: str) -> Kind:
    """Numbers are floats, whose powers do not wrap round, but for the names of C()'s levels."""
    name, held = column.name, column.held()
    if column.is_declared:
        return tuple(held)
    is_wrapped = re.search(rf"\bC\(\s*`?{re.escape(str(name))}(?!\w)", formula)
    words = [v for v in held if not isinstance(v, int | float) and spelling(v)[0] != "number"]
    texts = words + [value for value in held if isinstance(value, str)]
    if not texts:
        return bool if all(isinstance(v, bool) for v in held) else int if is_wrapped else float
    if not is_wrapped and isinstance(texts[0], datetime.date | datetime.timedelta):
        raise InvalidDataError(
            f"The covariate {name!r} holds dates or durations. Convert it to a number, of days or "
            f"years, or write C({name}) to give each value a level."
        )
    if not is_wrapped and 2 * len(words) < len(held):
        raise InvalidDataError(
            f"The covariate {name!r} holds numbers, but also text, such as {texts[0]!r}. Convert "
            f"it with pd.to_numeric, or write C({name}) to give each value a level."
        )
    return in_natural_order(held)


def _evaluated(
    formula: str, transforms: Any, kinds: Any, columns: Mapping[Label, Column], rows: int
) -> tuple[Floats, Any]:
    if formula == "1":
        return np.ones((rows, 1)), None
    from formulaic import Formula
    from formulaic.errors import DataMismatchWarning

    frame = pd.DataFrame({name: _series(columns[name], kinds[name]) for name in kinds}, range(rows))
    options = {} if transforms else {"na_action": "ignore", "output": "numpy"}
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            matrix = (transforms or Formula(formula)).get_model_matrix(frame, context={}, **options)
        numbers = np.array(matrix, float)
    except Exception as error:
        cause = str(error).partition(" They are being")[0]
        raise InvalidDataError(f"The formula {formula!r} fails on these rows: {cause}") from None
    faults = (~np.isfinite(numbers)).sum(axis=0)
    for at in np.flatnonzero(faults):
        term = matrix.model_spec.column_names[at]
        raise InvalidDataError(
            f"The term {term!r} is infinite or undefined in {faults[at]:,} rows."
        )
    return numbers, matrix.model_spec


def _series(column: Column, kind: Kind) -> Any:
    """formulaic would take a number where it fitted a level, and make nonsense of it."""
    if isinstance(kind, type):
        numbers = column.numbers()
        typed: Any = numbers.clip(-(2**53), 2**53).astype(kind)
        return typed if np.array_equal(typed, numbers) else numbers
    try:
        return pd.Categorical.from_codes(column.encode(StateIndex(column.name, kind)), kind)
    except PgmkitError as error:
        raise InvalidDataError(f"A covariate has a level that the fit never saw. {error}") from None
