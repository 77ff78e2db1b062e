"""Fits of the same data side by side, with likelihood-ratio tests where those hold."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pgmkit.adapters.to_pandas import plain_index
from pgmkit.core.labels import is_collection
from pgmkit.core.model import spread
from pgmkit.errors import InvalidDataError
from pgmkit.fitting.result import NetworkFit
from pgmkit.imaps.checks import check_imap
from pgmkit.problem.space import ParameterSpace


def compare_fits(fits: Any) -> pd.DataFrame:
    """A line for each fit, tested against the line above by the ratio of their likelihoods.

    Parameters
    ----------
    fits : list or dict of NetworkFit
        Of the same modelled cells and weights. Given nodes and covariates may differ.

    Returns
    -------
    DataFrame
        log_likelihood, parameters, aic, bic, statistic, df and p. The statistic is twice the gain
        of the fit with more parameters, and df is how many more it has. p is NaN wherever the χ²
        distribution does not hold: unless one model is seen to be a special case of the other, with
        the same hidden states and zeros; and under a prior or a survey's weights.

    Raises
    ------
    InvalidDataError
        If the fits are of different data.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [30, 20, 20, 30]})
    >>> graphs = {"apart": nx.empty_graph("xy", nx.DiGraph), "linked": nx.DiGraph(["xy"])}
    >>> fits = {name: pk.fit_network(graph, frame, weights="n") for name, graph in graphs.items()}
    >>> pk.compare_fits(fits).loc["linked", ["statistic", "df", "p"]].round(3).tolist()
    [4.027, 1.0, 0.045]

    Cost: a pass over each fit's distinct rows; with hidden nodes, also that of its ``summary``.
    Reference: Wilks (1938).
    """
    named = dict(
        fits if isinstance(fits, Mapping) else enumerate(fits if is_collection(fits) else ())
    )
    if not named or not all(isinstance(fit, NetworkFit) for fit in named.values()):
        raise InvalidDataError("compare_fits takes a list or a dict of the results of fit_network.")
    lines, (top, above) = list[Any](), next(iter(named.items()))
    for name, fit in named.items():
        test = [math.nan] * 3
        if lines:
            if not math.isclose(fit._solved.digest, above._solved.digest, rel_tol=1e-10):
                raise InvalidDataError(
                    f"The fits {top!r} and {name!r} are not known to be of the same data, so their "
                    "likelihoods do not compare. Fit both to the same rows and weights, with the "
                    "same columns modelled and not given."
                )
            small, large = sorted([above, fit], key=lambda own: own.parameters)
            statistic, df = (
                2 * (large.log_likelihood - small.log_likelihood),
                large.parameters - small.parameters,
            )
            holds = df > 0 and statistic > -1e-6 and _is_regular(small, large)
            test = [statistic, df, chdtrc(df, max(statistic, 0)) if holds else math.nan]
        lines.append([fit.log_likelihood, fit.parameters, fit.aic, fit.bic, *test])
        above = fit
    columns = ["log_likelihood", "parameters", "aic", "bic", "statistic", "df", "p"]
    return pd.DataFrame(lines, plain_index(list(named)), columns)


def _is_regular(small: NetworkFit, large: NetworkFit) -> bool:
    """Whether both are maxima, and the smaller model lies inside the larger."""
    inner, outer = spaces = small._space, large._space
    first, second = (space.specification for space in spaces)
    if not (small and large) or any(
        s.pseudo_counts.any() or s.specification.is_survey for s in spaces
    ):
        return False
    if {n: len(first.states[n]) for n in first.hidden} != {
        n: len(second.states[n]) for n in second.hidden
    }:
        return False
    is_nested = all(_lies_inside(inner, outer, factor) for factor in first.counted_factors)
    is_plain = (
        outer.is_movable.all()
        and inner.support.all()
        and len(outer.tables.shapes) == len(second.scopes)
    )
    if (
        not is_nested
        and is_plain
        and second.directed
        and {*first.nodes} == {*second.nodes}
        and not (first.forms or second.is_in_time)
    ):
        # The arrows may differ and the independencies still be nested.
        is_nested = bool(
            check_imap(
                *(space.specification.model(space.uniform).graph() for space in (outer, inner))
            )
        )
    return is_nested and (not first.hidden or (small.is_identified and large.is_identified))


def _lies_inside(inner: ParameterSpace, outer: ParameterSpace, factor: int) -> bool:
    """Whether some table of the outer model can be whatever this one of the inner can."""
    first, second = inner.specification, outer.specification
    scope, own = first.labels(first.scopes[factor]), first.tables.positions[factor]
    for other in second.counted_factors:
        wider, at = second.labels(second.scopes[other]), second.tables.positions[other]
        if (second.directed and (not first.directed or wider[-1] != scope[-1])) or not {*scope} <= {
            *wider
        }:
            continue
        if any(
            first.states[first.name_of(v)] != second.states[first.name_of(v)]
            for v in first.scopes[factor]
        ):
            return False
        # A zero that the inner model alone has would put it on the other's boundary.
        has_same_zeros = (spread(inner.support[own], scope, wider) == outer.support[at]).all()  # type: ignore[arg-type]
        keeps_fixed = outer.is_free[at].all() or (
            not inner.is_free[own].any()
            and np.allclose(spread(inner.supplied[own], scope, wider), outer.supplied[at])  # type: ignore[arg-type]
        )
        ties = [
            {m.title(f) for f in m.tables.factors_of[m.tables.table_of[of]]}
            for m, of in [(first, factor), (second, other)]
        ]
        keeps_ties = len(ties[1]) == 1 or ties[1] <= ties[0]
        return (
            has_same_zeros
            and keeps_fixed
            and keeps_ties
            and _has_terms(inner, outer, factor, other)
        )
    return False


def _has_terms(inner: ParameterSpace, outer: ParameterSpace, factor: int, other: int) -> bool:
    """A plain table is a logit with an intercept, and holds any logit of its own parents."""
    small, large = (
        next((own for own in space.specification.regressions if at in own.factors), None)
        for space, at in [(inner, factor), (outer, other)]
    )
    if large is None:
        parents = map(outer.specification.name_of, outer.specification.scopes[other])
        return small is None or (small.form.has_reference and {*small.covariates} <= {*parents})
    if small is None:
        return large.form.has_reference and "Intercept" in large.designs[0].terms
    few, many = (
        {
            (*cell[-2 - own.form.is_in_continuous_time : -1], own.terms[cell[-1]])
            for cell in np.argwhere(own.has_term).tolist()
        }
        for own in (small, large)
    )
    has_same_predictors = {cell[:-1] for cell in few} == {cell[:-1] for cell in many}
    return type(small.form) is type(large.form) and few <= many and has_same_predictors
