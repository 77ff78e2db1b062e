"""A verdict on a sampler: do its draws come from the exact posterior?

Each parameter gets three tests (see ``statistics``). They share ``alpha`` by Bonferroni's rule, so
a right sampler is told "disagree" with probability about ``alpha``, however many parameters it
has. Finding no difference proves nothing if the tests had no power, so "agree" also needs chains
that mix.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

import pandas as pd

from pgmkit.adapters.arviz_results import Run, read_run
from pgmkit.core.arguments import probability
from pgmkit.core.versioned import Versioned
from pgmkit.errors import InvalidModelError
from pgmkit.verdicts.findings import Finding, examine
from pgmkit.verdicts.reasons import alarms, differences
from pgmkit.verdicts.tables import as_html, as_text, tabulate

Verdict = Literal["agree", "disagree", "inconclusive"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Versioned):
    """The verdict, the reasons for it, and a line of ``table`` for each parameter."""

    verdict: Verdict
    reasons: tuple[str, ...]
    table: pd.DataFrame

    def __bool__(self) -> bool:
        return self.verdict == "agree"

    def __repr__(self) -> str:
        return as_text(self.verdict, self.reasons, self.table)

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{escape(reason)}</li>" for reason in self.reasons)
        body = f"<b>{self.verdict}</b><ul>{reasons}</ul>{as_html(self.table)}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def compare(draws: Any, exact: Any, *, var_name: Any = None, alpha: float = 0.01) -> Comparison:
    """Test MCMC draws against the exact posterior, in location, spread and shape.

    ``draws`` is an ArviZ result, a (chain, draw) array, or a dict of such arrays. ``exact`` is a
    pgmkit posterior or a continuous SciPy distribution, such as ``stats.norm(0, 1)`` or
    ``stats.Normal()``. ``var_name`` picks a variable of the draws, or some of a network's nodes.

    The verdict is "disagree" if a difference is significant at ``alpha``, after allowing for
    autocorrelation and for the number of parameters. It is "agree" if none is, every statistic has
    400 effective draws, R-hat is at most 1.01, nothing diverged and no two chains are identical.
    Otherwise it is "inconclusive". The result is true only for "agree".

    >>> draws = np.random.default_rng(1).beta(8, 4, size=(4, 1000))
    >>> pk.compare(draws, pk.beta_posterior(heads=7, tails=3)).verdict
    'agree'
    >>> pk.compare(draws, pk.beta_posterior(heads=8, tails=4)).verdict
    'disagree'

    Cost: n log n for each parameter with n draws. Reference: Vehtari, Gelman, Simpson, Carpenter
    and Bürkner (2021), for the effective sample sizes and R-hat.
    """
    alpha = probability(alpha, "alpha")
    if exact is None:
        raise InvalidModelError("compare needs an exact posterior. Without one, use pk.report.")
    run = read_run(draws)
    return judge(run, examine(run, exact, var_name), alpha)


def assert_agrees(draws: Any, exact: Any, *, var_name: Any = None, alpha: float = 0.01) -> None:
    """Raise ``AssertionError``, with the reasons and the table, unless ``compare`` says "agree".

    A right sampler fails with probability about ``alpha``, so fix the seed of a test.

    >>> from scipy import stats
    >>> pk.assert_agrees(np.random.default_rng(1).normal(size=(4, 1000)), stats.norm(0, 1))

    Cost and reference: as ``compare``.
    """
    __tracebackhide__ = True
    result = compare(draws, exact, var_name=var_name, alpha=alpha)
    if not result:
        raise AssertionError(str(result))


def judge(run: Run, findings: Sequence[Finding], alpha: float) -> Comparison:
    faults, doubts = differences(findings, alpha), alarms(run, findings)
    table = tabulate(findings)
    if faults or doubts:
        return Comparison("disagree" if faults else "inconclusive", (*faults, *doubts), table)
    reason = (
        f"No difference in location, spread or shape is significant at alpha = {alpha:g}, with at "
        f"least {table['ess_least'].min():,.0f} effective draws for every statistic. To look for "
        "smaller differences, draw more."
    )
    return Comparison("agree", (reason,), table)
