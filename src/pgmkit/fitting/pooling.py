"""Rubin's rules: one table from the analyses of several imputed frames."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pgmkit.core.arguments import probability
from pgmkit.core.labels import is_collection
from pgmkit.errors import InvalidDataError


def pool_estimates(tables: Any, *, prob: float = 0.94) -> pd.DataFrame:
    """Pool the analyses of the frames that ``NetworkFit.imputations`` gave, by Rubin's rules.

    Parameters
    ----------
    tables : list of DataFrame
        One for each frame, with the same lines and the columns estimate and se, as ``summary``,
        ``coefficients`` and ``estimate`` give them. For a small sample or few clusters, those also
        have ``attrs["degrees_of_freedom"]``, which widens the intervals.
    prob : float
        The confidence level.

    Returns
    -------
    DataFrame
        estimate, se, lower, upper, p and missing, which is the share of the variance that the gaps
        cause. Intervals are Student's t, and symmetric. So pool a ratio as its log.
        p tests whether the number is 0. An entry that is on the boundary in every table, or
        has no se in one, gets only its estimate.

    Examples
    --------
    >>> import pandas as pd, pgmkit as pk
    >>> tables = [pd.DataFrame({"estimate": [x], "se": [0.2]}) for x in (0.9, 1.0, 1.1)]
    >>> pk.pool_estimates(tables)[["estimate", "se", "missing"]].round(3).values.tolist()
    [[1.0, 0.231, 0.25]]

    Cost: the size of the tables. References: Rubin (1987), section 3.1; Barnard and Rubin (1999).
    """
    prob, tables = probability(prob, "prob"), list(tables if is_collection(tables) else ())
    if len(tables) < 2 or not all(
        isinstance(own, pd.DataFrame)
        and {"estimate", "se"} <= {*own}
        and own.index.equals(tables[0].index)
        for own in tables
    ):
        raise InvalidDataError(
            "pool_estimates takes a list of two or more DataFrames, with the same lines in the "
            "same order, and the columns estimate and se. If a state occurs in only some frames, "
            "declare the states with states=."
        )
    estimates, errors = (
        np.array([own[key] for own in tables], float) for key in ("estimate", "se")
    )
    m, mean, within = len(tables), estimates.mean(axis=0), np.mean(errors**2, axis=0)
    # At 0 or 1 the standard error is 0, however few cases the estimate rests on.
    if all("on_boundary" in own for own in tables):
        within[np.all([own["on_boundary"] for own in tables], axis=0)] = np.nan
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    error = np.sqrt(within + between)
    # The floors are for a fixed number, and for one that varies only between the frames.
    missing = between / error.clip(1e-150) ** 2
    of_complete = min(1e12, *(own.attrs.get("degrees_of_freedom", np.inf) for own in tables))
    of_observed = of_complete * (of_complete + 1) / (of_complete + 3) * (1 - missing).clip(1e-6)
    degrees_of_freedom = 1 / (missing**2 / (m - 1) + 1 / of_observed)
    reach = special.stdtrit(degrees_of_freedom, (1 + prob) / 2) * error
    p = 2 * special.stdtr(degrees_of_freedom, -np.abs(mean) / error.clip(1e-150))
    columns = {"estimate": mean, "se": error, "lower": mean - reach, "upper": mean + reach}
    return pd.DataFrame(columns | {"p": p, "missing": missing}, tables[0].index)


def with_freedom(table: pd.DataFrame, degrees_of_freedom: float) -> pd.DataFrame:
    """Marked with the least degrees of freedom of its intervals, which pooling must not exceed."""
    table.attrs["degrees_of_freedom"] = float(degrees_of_freedom)
    return table
