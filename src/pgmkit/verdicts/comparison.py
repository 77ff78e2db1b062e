"""A verdict on a sampler: do its draws come from the exact distribution?

The tests share ``alpha``, so a right sampler is told "disagree" with probability about ``alpha``,
however many parameters it has. Finding no difference proves nothing if the tests had no power, so
"agree" also needs chains that mix.
"""

from dataclasses import dataclass
from html import escape
from typing import Any, Literal

import pandas as pd

from pgmkit.adapters.arviz_results import read_run
from pgmkit.core.arguments import probability
from pgmkit.core.labels import listing
from pgmkit.core.versioned import Versioned
from pgmkit.errors import InvalidModelError
from pgmkit.verdicts.examination import Examination, examine
from pgmkit.verdicts.reasons import alarms, differences, reference_alarms
from pgmkit.verdicts.summaries import as_html, as_text, tabulate, tabulate_joint

Verdict = Literal["agree", "disagree", "inconclusive"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Versioned):
    """What ``compare`` found. It is true only if the verdict is "agree".

    Attributes
    ----------
    verdict : {"agree", "disagree", "inconclusive"}
    reasons : tuple of str
        What is wrong, where, and what to try.
    table : DataFrame
        A row for each parameter.
    joint : DataFrame
        A row for each test of several parameters together, the clearest difference first.
    """

    verdict: Verdict
    reasons: tuple[str, ...]
    table: pd.DataFrame
    joint: pd.DataFrame

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        return {"joint": tabulate_joint([])} | state

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def __repr__(self) -> str:
        return as_text(self.verdict, self.reasons, self.table)

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{escape(reason)}</li>" for reason in self.reasons)
        body = f"<b>{self.verdict}</b><ul>{reasons}</ul>{as_html(self.table)}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def compare(draws: Any, exact: Any, *, var_name: Any = None, alpha: float = 0.01) -> Comparison:
    """Test MCMC draws against an exact distribution, or against reference draws.

    Parameters
    ----------
    draws : ArviZ result, array, dict of arrays or DataFrame
        An array has the axes (chain, draw, ...). A DataFrame has a column for each variable, and
        the columns or index levels "chain" and "draw". Against a network, a dict or a reference
        run it may lack those two, and is then one chain.
    exact : distribution, network, reference draws or dict
        One of these, or a dict of them by variable or by tuple of variables:

        - a pgmkit posterior; in a dict, also ``(posterior, node)`` for one CPD;
        - a continuous or discrete SciPy distribution, which broadcasts over a vector;
        - SciPy's ``multivariate_normal``, ``multivariate_t``, ``dirichlet`` or
          ``normal_inverse_gamma``;
        - a Bayesian or Markov network, for draws of its nodes' states;
        - reference draws, as an ArviZ result or an array.
    var_name : name or list of names, optional
        The variables or nodes to test.
    alpha : float
        The chance that a right sampler is told "disagree".

    Returns
    -------
    Comparison
        Its verdict is "disagree" if a difference is significant at ``alpha``, after allowing for
        autocorrelation and for the number of tests. It is "agree" if none is and no diagnostic
        raises an alarm. Otherwise, and whenever reference draws raise one, it is "inconclusive".

    Raises
    ------
    InvalidModelError
        If ``exact`` is none of the above.
    InvalidDataError
        If the draws are not finite, or have the wrong axes.
    UnknownVariableError, UnknownStateError
        If the draws lack a variable, or hold a value that is not a state of its node.
    TooLargeError
        If a network is too large for exact inference.

    Notes
    -----
    Cost: n log n for each parameter with n draws, and an exact query for each table of a network.
    A multivariate normal or t of d parameters adds d³ + n d². References: Vehtari, Gelman, Simpson,
    Carpenter and Bürkner (2021), for the effective sample sizes and R-hat; Rosenblatt (1952).

    Examples
    --------
    >>> import numpy as np
    >>> import pgmkit as pk
    >>> from scipy import stats
    >>> draws = np.random.default_rng(1).normal(size=(4, 1000, 2))
    >>> pk.compare({"b": draws}, {"b": stats.norm(0, 1)}, alpha=1e-5).verdict
    'agree'
    >>> pk.compare(draws, stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]])).verdict
    'disagree'
    """
    alpha = probability(alpha, "alpha")
    if exact is None:
        raise InvalidModelError("compare needs an exact posterior. Without one, use pk.report.")
    examined = examine(read_run(draws), exact, var_name, alpha)
    return Comparison(*judge(examined), tabulate(examined.findings), tabulate_joint(examined.joint))


def assert_agrees(draws: Any, exact: Any, *, var_name: Any = None, alpha: float = 0.01) -> None:
    """Fail, with the reasons and the table, unless ``compare`` says "agree".

    Parameters
    ----------
    draws, exact, var_name, alpha
        As for ``compare``. A right sampler fails with probability about ``alpha``, so in a test
        suite make that small.

    Returns
    -------
    None

    Raises
    ------
    AssertionError
        If the verdict is "disagree" or "inconclusive". Bad input raises as in ``compare``.

    Notes
    -----
    Cost and references: as ``compare``.

    Examples
    --------
    >>> import numpy as np
    >>> import pgmkit as pk
    >>> from scipy import stats
    >>> draws = np.random.default_rng(1).poisson(2, size=(4, 1000))
    >>> pk.assert_agrees(draws, stats.poisson(2), alpha=1e-5)
    """
    __tracebackhide__ = True
    result = compare(draws, exact, var_name=var_name, alpha=alpha)
    if not result:
        raise AssertionError(str(result))


def judge(examined: Examination) -> tuple[Verdict, tuple[str, ...]]:
    """The verdict, and the reasons for it."""
    faults = differences(examined)
    reasons = alarms([examined.run], examined.findings, faults)
    verdict: Verdict = "disagree" if faults else "inconclusive" if reasons else "agree"
    if poor := reference_alarms(examined):
        verdict, reasons = "inconclusive", [*poor, *reasons]
    if verdict == "agree":
        ordered = any(finding.scores is not None for finding in examined.findings)
        least = min(finding.mixing.least_ess for finding in examined.findings)
        tested = "location, spread or shape" if ordered else "frequency"
        reasons.append(
            f"No difference in {tested}{', or in dependence,' if examined.joint else ''} is "
            f"significant at alpha = {examined.alpha:g}, with at least "
            f"{least:,.0f} effective draws for every parameter. To look for "
            "smaller differences, draw more."
        )
    if examined.left_out:
        reasons.append(f"Only one of the runs holds {listing(examined.left_out)}: not compared.")
    return verdict, tuple(reasons)
