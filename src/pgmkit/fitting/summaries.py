"""The tables that a fit reports: its entries, its coefficients, and their covariance."""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

from pgmkit.core.arrays import Floats
from pgmkit.core.memory import check_memory
from pgmkit.fitting.covariance import Covariance, wilson_bound
from pgmkit.fitting.pooling import with_freedom
from pgmkit.problem.forms import MEASURED
from pgmkit.problem.patterns import title_of
from pgmkit.problem.regression import Regression
from pgmkit.problem.space import ParameterSpace


def entry_summary(covariance: Covariance, values: Floats, prob: float) -> pd.DataFrame:
    space, z, is_unknown = covariance.space, covariance.quantile(prob), covariance.is_unknown
    entries, trials = values[: space.tables.size], np.where(is_unknown, np.nan, covariance.trials)
    lower, upper = (wilson_bound(entries, trials, end, space.directed) for end in (-z, z))
    numbers = {"estimate": entries, "se": np.where(is_unknown, np.nan, covariance.errors)}
    numbers |= {"lower": lower, "upper": upper, "on_boundary": covariance.on_boundary}
    return with_freedom(space.specification.by_line(numbers), covariance.degrees_of_freedom)


def point_estimates(space: ParameterSpace, values: Floats) -> pd.DataFrame:
    """Of the entries and then the coefficients. They need no covariance."""
    lines, combinations = _coefficient_lines(space, len(values))
    estimates = combinations @ values
    np.exp(estimates, out=estimates, where=lines["is_log"].to_numpy(bool))
    entries = space.specification.by_line({"estimate": values})["estimate"]
    index = entries.index.append(lines.index)
    return pd.DataFrame({"estimate": np.append(entries, estimates)}, index)


def coefficient_summary(covariance: Covariance, values: Floats, prob: float) -> pd.DataFrame:
    """A normal node has the t and χ² intervals of least squares, and any other has Wald's."""
    lines, combinations = _coefficient_lines(covariance.space, len(values))
    is_log, estimates = lines.pop("is_log").to_numpy(bool), combinations @ values
    errors = np.linalg.norm(_loadings(covariance, combinations), axis=1)
    is_sd, tails = (
        is_log & (lines["term"] == "sd").to_numpy(),
        np.array([[1 - prob], [1 + prob]]) / 2,
    )
    cases, residual = _residual_freedom(lines, np.where(is_sd, errors, np.nan))
    is_normal = np.isfinite(cases) & (covariance.degrees_of_freedom == np.inf)
    # With so many degrees of freedom, Student's t is the normal distribution.
    freedom = np.where(is_normal, residual, min(covariance.degrees_of_freedom, 1e12))
    unbiased = errors * np.sqrt(np.where(is_normal, cases / residual, 1))
    with np.errstate(divide="ignore", over="ignore"):  # an sd of almost no cases has no upper end
        of_an_sd = np.log(cases / special.chdtri(residual, tails)) / 2
        reaches = np.where(is_sd & is_normal, of_an_sd, special.stdtrit(freedom, tails) * unbiased)
        ends = np.vstack([estimates, estimates + reaches])
        np.exp(ends, out=ends, where=is_log)
    table = lines.assign(
        estimate=ends[0],
        se=errors * np.where(is_log, ends[0], 1),
        lower=ends[1],
        upper=ends[2],
        p=np.where(is_log, np.nan, 2 * special.stdtr(freedom, -np.abs(estimates / unbiased))),
    )
    return with_freedom(table, freedom.min(initial=np.inf))


def _residual_freedom(lines: pd.DataFrame, errors_of_log_sds: Floats) -> tuple[Floats, Floats]:
    """By coefficient: the cases that its sd is worth, and those less the terms of its mean.

    From n complete cases the log of an sd has the variance 1 / 2n. Both are NaN if it has no sd.
    """
    owners = pd.factorize(pd.Series(zip(lines["variable"], lines["given"], strict=True)))[0]
    by_owner = pd.Series(1 / (2 * errors_of_log_sds**2)).groupby(owners)
    cases, terms = by_owner.transform("max").to_numpy(), by_owner.transform("size").to_numpy() - 1
    # Hidden states can leave fewer cases than terms. The two agree where one is left over.
    return cases, np.maximum(cases - terms, cases / (terms + 1))


def covariance_table(covariance: Covariance, limit: float) -> pd.DataFrame:
    space, values = covariance.space, covariance.values
    entries = space.specification.entry_lines()
    lines, combinations = _coefficient_lines(space, len(values))
    index, positions = entries.index.append(lines.index), entries["position"].to_numpy()
    work = f"A covariance of {len(index):,} lines"
    check_memory(32 * len(index) ** 2, limit, work, " in fit_network")
    # The slope of a number that is fitted as its log is that number.
    slopes = np.exp(lines["is_log"].to_numpy(bool) * (combinations @ values))
    of_entries = _loadings(covariance, sparse.eye_array(len(values), format="csr")[positions])
    loadings = np.vstack([of_entries, slopes[:, None] * _loadings(covariance, combinations)])
    return pd.DataFrame(loadings @ loadings.T, index, index)


def _loadings(covariance: Covariance, combinations: Any) -> Floats:
    """Of linear combinations of the values. They are NaN for one that is not determined."""
    slopes = (combinations @ covariance.directions.T).toarray()
    far = combinations @ (covariance.elsewhere - covariance.values)
    is_unknown = covariance.is_undetermined(slopes, combinations @ covariance.flat.T, far, 0)
    # One more axis, in case there is none.
    loadings = np.pad(covariance.loadings(slopes), [(0, 0), (0, 1)])
    return np.where(is_unknown[:, None], np.nan, loadings)


def _coefficient_lines(space: ParameterSpace, values: int) -> tuple[pd.DataFrame, Any]:
    """Their labels, and each as a combination of the values, since those are for other terms."""
    model, lines, titles = space.specification, list[Any](), []
    cells: list[tuple[int, int, float]] = []
    tables = [(own, factor) for own in model.regressions for factor in own.factors]
    for regression, factor in (pair for pair in tables if pair[1] in model.listed_factors):
        form, variable = regression.form, title_of(model, factor)
        *above, own = model.axis_texts(factor)
        for (*parents, predictor, term), positions, weights in _combinations(space, regression):
            cells += zip(repeat(len(lines)), positions, weights)
            states = [model.node_states[parent] for parent in model.parents[factor]]
            given = tuple(of_parent[at] for of_parent, at in zip(states, parents, strict=True))
            state = None if form.is_numeric else model.node_states[factor][predictor]
            name = form.log_scales.get(predictor, regression.terms[term])
            lines.append((variable, given, state, name, predictor in form.log_scales))
            node = own[0].removesuffix(f"={MEASURED}") if form.is_numeric else own[predictor]
            conditions = ", ".join(texts[at] for texts, at in zip(above, parents, strict=True))
            titles.append(f"{node} | {conditions}: {name}" if conditions else f"{node}: {name}")
    rows, columns, numbers = np.reshape(cells, (-1, 3)).T
    places = rows.astype(int), columns.astype(int)
    labels = pd.DataFrame(lines, titles, ["variable", "given", "state", "term", "is_log"], object)
    return labels, sparse.csr_array((numbers, places), (len(lines), values))


def _combinations(space: ParameterSpace, regression: Regression) -> Iterator[tuple[Any, ...]]:
    """Each coefficient that is reported, as (parents..., predictor, term); and what it sums."""
    is_used = regression.is_used(space.support[space.tables.positions[regression.factors[0]]])
    basis = linalg.block_diag(*(design.basis for design in regression.designs))
    units = np.broadcast_to(regression.form.units(regression.scale), is_used.shape[-2])
    for cell in np.argwhere(is_used).tolist():
        *parents, predictor, term = cell
        positions, weights = regression.positions[*parents], units[predictor] * basis[term]
        if not regression.form.has_reference:
            yield cell, positions[predictor], weights
        elif predictor != (reference := is_used[*parents].any(axis=1).argmax()):
            yield cell, positions[[predictor, reference]].ravel(), np.append(weights, -weights)
