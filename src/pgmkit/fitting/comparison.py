"""Fits of the same data side by side, with likelihood-ratio tests where those hold."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pgmkit.adapters.to_pandas import plain_index
from pgmkit.core.arguments import random_generator, whole_number
from pgmkit.core.labels import Label, is_collection
from pgmkit.core.model import spread
from pgmkit.errors import InvalidDataError
from pgmkit.fitting.bootstrap import simulated_statistics
from pgmkit.fitting.result import NetworkFit
from pgmkit.imaps.checks import check_imap
from pgmkit.problem.regression import Regression
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification

_ROUNDING = 1e-6  # of a statistic


def compare_fits(
    fits: Any, *, bootstrap: int = 0, frame: Any = None, seed: Any = 0
) -> pd.DataFrame:
    """A line for each fit, tested against the line above by the ratio of their likelihoods.

    Parameters
    ----------
    fits : list or dict of NetworkFit
        Of the same modelled cells and weights. Given nodes and covariates may differ.
    bootstrap : int
        If above 0, p is found by simulation, and so holds between numbers of classes too. That many
        frames are simulated from the smaller fit of each pair, and both models are fitted to each,
        from as many starts as they had. If k of B statistics reach the real one, p is
        (k + 1) / (B + 1). A frame that cannot be fitted is left out of B, with a warning. The empty
        cells, times and covariates stay as they are, as in ``NetworkFit.simulate``.
    frame : DataFrame of pandas, polars or Arrow
        For the bootstrap: the fits' data, with a row for each case.
    seed : int or Generator
        Of the bootstrap.

    Returns
    -------
    DataFrame
        log_likelihood, parameters, aic, bic, statistic, df and p. The statistic is twice the gain
        of the fit with more parameters, and df is how many more it has. Without the bootstrap, p is
        NaN wherever the χ² distribution does not hold: unless one model is seen to be a special
        case of the other, with the same hidden states and zeros; and under a prior or a survey's
        weights. Formulas are seen to be nested by the names of their terms.

    Raises
    ------
    InvalidDataError
        If the fits are of different data, or the bootstrap lacks their frame.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [30, 20, 20, 30]})
    >>> graphs = {"apart": nx.empty_graph("xy", nx.DiGraph), "linked": nx.DiGraph(["xy"])}
    >>> fits = {name: pk.fit_network(graph, frame, weights="n") for name, graph in graphs.items()}
    >>> pk.compare_fits(fits).loc["linked", ["statistic", "df", "p"]].round(3).tolist()
    [4.027, 1.0, 0.045]

    Cost: a pass over each fit's distinct rows; with hidden nodes, also that of its ``summary``.
    The bootstrap costs two fits a frame. References: Wilks (1938); McLachlan (1987).
    """
    if not isinstance(fits, Mapping):
        fits = dict(enumerate(fits if is_collection(fits) else ()))
    if not fits or not all(isinstance(fit, NetworkFit) for fit in fits.values()):
        raise InvalidDataError("compare_fits takes a list or a dict of the results of fit_network.")
    for above, below in pairwise(fits):
        if not math.isclose(fits[above]._solved.digest, fits[below]._solved.digest, rel_tol=1e-10):
            raise InvalidDataError(
                f"The fits {above!r} and {below!r} are not known to be of the same data, so their "
                "likelihoods do not compare. Fit both to the same rows and weights, with the same "
                "columns modelled and not given."
            )
    figures = ["log_likelihood", "parameters", "aic", "bic"]
    table = pd.DataFrame({name: [getattr(fit, name) for fit in fits.values()] for name in figures})
    replicates, rng = whole_number(bootstrap, "bootstrap"), random_generator(seed)
    tests = [[math.nan] * 3]
    for pair in pairwise(fits.values()):
        small, large = sorted(pair, key=lambda fit: fit.parameters)
        statistic = 2 * (large.log_likelihood - small.log_likelihood)
        df, p = large.parameters - small.parameters, math.nan
        if replicates:
            simulated = simulated_statistics(small, large, frame, replicates, rng)
            p = (np.sum(simulated > statistic - _ROUNDING) + 1) / (len(simulated) + 1)
        elif df > 0 and statistic > -_ROUNDING and _is_regular(small, large):
            p = chdtrc(df, max(statistic, 0))
        tests.append([statistic, df, p])
    table[["statistic", "df", "p"]] = np.array(tests)
    return table.set_axis(plain_index(list(fits)))


def _is_regular(small: NetworkFit, large: NetworkFit) -> bool:
    """Wilks's conditions: both are maxima of a likelihood, identified, and nested.

    Only the smaller model's peak need be finite. The larger may reach its upper bound at infinity,
    as when some move happens not to be seen in one wave.
    """
    if not (small and (large or large._is_separated)):
        return False
    if any(fit._model.is_survey or fit._space.pseudo_counts.any() for fit in (small, large)):
        return False
    hidden = [{n: len(m.states[n]) for n in m.hidden} for m in (small._model, large._model)]
    if hidden[0] != hidden[1] or not _is_nested(small._space, large._space):
        return False
    if not hidden[0]:
        return True
    has_ridge = len(large._solved.covariance.flat) > 0
    return small.is_identified and (large.is_identified or (large._is_separated and not has_ridge))


def _is_nested(inner: ParameterSpace, outer: ParameterSpace) -> bool:
    first, second = inner.specification, outer.specification
    if all(_lies_inside(inner, outer, factor) for factor in first.counted_factors):
        return True
    # Between plain networks the arrows may differ, and the independencies still be nested.
    is_untied = len(outer.tables.shapes) == len(second.scopes)
    is_plain = is_untied and outer.is_movable.all() and inner.support.all() and not first.forms
    if not (is_plain and second.directed and {*first.nodes} == {*second.nodes}) or first.is_in_time:
        return False
    return bool(check_imap(second.model(outer.uniform).graph(), first.model(inner.uniform).graph()))


def _lies_inside(inner: ParameterSpace, outer: ParameterSpace, factor: int) -> bool:
    """Whether some table of the outer model can be whatever this one of the inner can."""
    first, second = inner.specification, outer.specification
    scope: Any = first.labels(first.scopes[factor])
    for other in second.counted_factors:
        wider: Any = second.labels(second.scopes[other])
        is_of_the_node = first.directed and wider[-1] == scope[-1]
        if {*scope} <= {*wider} and (is_of_the_node or not second.directed):
            break
    else:
        return False
    if any(first.states[n] != second.states[n] for n in map(first.name_of, first.scopes[factor])):
        return False
    own, at = inner.tables.positions[factor], outer.tables.positions[other]
    support, supplied = (spread(a[own], scope, wider) for a in (inner.support, inner.supplied))
    # A zero that the inner model alone has would put it on the other's boundary.
    has_same_zeros = (support == outer.support[at]).all()
    is_fixed_alike = not inner.is_free[own].any() and np.allclose(supplied, outer.supplied[at])
    ties = _tied_to(second, other)
    return (
        has_same_zeros
        and (outer.is_free[at].all() or is_fixed_alike)
        and (len(ties) == 1 or ties <= _tied_to(first, factor))
        and _has_terms(first.regression_of(factor), second, other)
    )


def _tied_to(model: Specification, factor: int) -> set[Label]:
    return set(map(model.title, model.tables.factors_of[model.tables.table_of[factor]]))


def _has_terms(small: Regression | None, outer: Specification, factor: int) -> bool:
    """A plain table is a logit with an intercept, and holds any logit of its parents' values."""
    large, count = outer.regression_of(factor), len(outer.names)
    if large is None:
        beside = {outer.name_of(v) for v in outer.scopes[factor] if v // count == factor // count}
        return small is None or (small.form.has_reference and {*small.covariates} <= beside)
    if small is None:
        return large.form.has_reference and "Intercept" in large.terms
    few, many = _terms_by_predictor(small), _terms_by_predictor(large)
    is_alike = type(small.form) is type(large.form) and few.keys() == many.keys()
    return is_alike and all(few[predictor] <= many[predictor] for predictor in few)


def _terms_by_predictor(regression: Regression) -> dict[tuple[int, ...], set[str]]:
    """A rate's predictor is a pair of states."""
    axes, terms = 1 + regression.form.is_in_continuous_time, dict[Any, set[str]]()
    for *cell, term in np.argwhere(regression.has_term).tolist():
        terms.setdefault(tuple(cell[-axes:]), set()).add(regression.terms[term])
    return terms
