"""The tables that a fit reports: its entries, its coefficients, and their covariance."""

from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

from pgmkit.core.arrays import Floats
from pgmkit.core.memory import check_memory
from pgmkit.fitting.covariance import Covariance, wilson_bound
from pgmkit.problem.forms import MEASURED
from pgmkit.problem.space import ParameterSpace


def entry_summary(covariance: Covariance, values: Floats, prob: float) -> pd.DataFrame:
    space, z, is_unknown = covariance.space, covariance.quantile(prob), covariance.is_unknown
    entries, trials = values[: space.tables.size], np.where(is_unknown, np.nan, covariance.trials)
    lower, upper = (wilson_bound(entries, trials, end, space.directed) for end in (-z, z))
    numbers = {"estimate": entries, "se": np.where(is_unknown, np.nan, covariance.errors)}
    return space.specification.by_line(
        numbers | {"lower": lower, "upper": upper, "on_boundary": covariance.on_boundary}
    )


def coefficient_summary(covariance: Covariance, values: Floats, prob: float) -> pd.DataFrame:
    lines, combinations = _coefficient_lines(covariance.space, len(values))
    is_log, estimates = lines.pop("is_log").to_numpy(bool), combinations @ values
    errors, z = (
        np.linalg.norm(_loadings(covariance, combinations), axis=1),
        covariance.quantile(prob),
    )
    freedom, scores = covariance.degrees_of_freedom, -np.abs(estimates / errors)
    p = 2 * (special.ndtr(scores) if freedom == np.inf else special.stdtr(freedom, scores))
    ends = estimates + np.outer([0, -z, z], np.nan_to_num(errors))
    np.exp(ends, out=ends, where=is_log)
    ends[1:, np.isnan(errors)] = np.nan
    return lines.assign(
        estimate=ends[0],
        se=errors * np.where(is_log, ends[0], 1),
        lower=ends[1],
        upper=ends[2],
        p=np.where(is_log, np.nan, p),
    )


def covariance_table(covariance: Covariance, limit: float) -> pd.DataFrame:
    space, values = covariance.space, covariance.values
    entries, (lines, combinations) = (
        space.specification.entry_lines(),
        _coefficient_lines(space, len(values)),
    )
    index, positions = entries.index.append(lines.index), entries["position"].to_numpy()
    check_memory(
        32 * len(index) ** 2, limit, f"A covariance of {len(index):,} lines", " in fit_network"
    )
    # The slope of a number that is fitted as its log is that number.
    slopes = np.exp(lines["is_log"].to_numpy(bool) * (combinations @ values))
    of_entries = _loadings(covariance, sparse.eye_array(len(values), format="csr")[positions])
    loadings = np.vstack([of_entries, slopes[:, None] * _loadings(covariance, combinations)])
    return pd.DataFrame(loadings @ loadings.T, index, index)


def _loadings(covariance: Covariance, combinations: Any) -> Floats:
    """Of linear combinations of the values. They are NaN for one that is not determined."""
    slopes, far = (
        (combinations @ covariance.directions.T).toarray(),
        covariance.elsewhere - covariance.values,
    )
    is_unknown = covariance.is_undetermined(
        slopes, combinations @ covariance.flat.T, combinations @ far, 0
    )
    # One more axis, in case there is none.
    loadings = np.pad(covariance.loadings(slopes), [(0, 0), (0, 1)])
    return np.where(is_unknown[:, None], np.nan, loadings)


def _coefficient_lines(space: ParameterSpace, values: int) -> tuple[pd.DataFrame, Any]:
    """Their labels, and each as a combination of the values, since those are for other terms."""
    model, lines, titles = space.specification, list[Any](), []
    cells: list[tuple[int, int, float]] = []
    for regression in model.regressions:
        form, factor = regression.form, regression.factors[0]
        is_used = regression.is_used(space.support[model.tables.positions[factor]])
        basis = linalg.block_diag(*(design.basis for design in regression.designs))
        units = np.broadcast_to(form.units(regression.scale), is_used.shape[-2])
        *above, own = model.axis_texts(factor)
        for *parents, predictor, term in np.argwhere(is_used).tolist():
            positions = regression.positions[tuple(parents)]
            reference = is_used[tuple(parents)].any(axis=1).argmax()
            if form.has_reference and predictor == reference:
                continue
            for sign, at in [(1, predictor), (-1, reference)][: 1 + form.has_reference]:
                weights = sign * units[predictor] * basis[term]
                cells += zip(repeat(len(lines)), positions[at], weights)
            given = tuple(
                model.node_states[v][at]
                for v, at in zip(model.parents[factor], parents, strict=True)
            )
            state = None if form.is_numeric else model.node_states[factor][predictor]
            name = form.log_scales.get(predictor, regression.terms[term])
            lines.append((regression.title, given, state, name, predictor in form.log_scales))
            node = own[0].removesuffix(f"={MEASURED}") if form.is_numeric else own[predictor]
            conditions = ", ".join(texts[at] for texts, at in zip(above, parents, strict=True))
            titles.append(f"{node} | {conditions}: {name}" if conditions else f"{node}: {name}")
    rows, columns, weights = np.reshape(cells, (-1, 3)).T
    combinations = sparse.csr_array(
        (weights, (rows.astype(int), columns.astype(int))), (len(lines), values)
    )
    names = ["variable", "given", "state", "term", "is_log"]
    return pd.DataFrame(lines, titles, names, dtype=object), combinations
