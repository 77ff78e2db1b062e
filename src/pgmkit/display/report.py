"""One page on a sampler's run: the verdict, the tables, the pictures and the settings.

A ``Report`` keeps the findings of the few worst parameters, and not the whole run, so it stays
small when pickled. Its pictures are drawn only when the page is first needed.
"""

from __future__ import annotations

import base64
import json
import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.arviz_results import read_run
from pgmkit.core.arguments import probability, whole_number
from pgmkit.core.cached import cached
from pgmkit.core.versioned import Versioned
from pgmkit.core.writing import replacing
from pgmkit.verdicts.comparison import Verdict, judge
from pgmkit.verdicts.examination import examine
from pgmkit.verdicts.joint_tests import Pair, Shares
from pgmkit.verdicts.marginal_tests import Finding, is_node
from pgmkit.verdicts.mixing import autocorrelations
from pgmkit.verdicts.reasons import alarms, joint_faults, name_first
from pgmkit.verdicts.summaries import (
    as_html,
    as_records,
    as_text,
    joint_as_html,
    name_all,
    tabulate,
    tabulate_joint,
    worst_order,
)

_MOST_ROWS = 100
_NO_ALARM = (
    "R-hat, the effective sample sizes and the sampler's own statistics raise no alarm. Only an "
    "exact posterior or reference draws can show that the draws are right."
)
# Every rule is scoped, because in a notebook the page belongs to someone else.
_STYLE = """
.pgmkit { max-width: 76em; margin: auto; padding: 1em; background: #fff; color: #1a1a1a;
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
.pgmkit header { border-left: 8px solid #999; background: #f6f6f6; padding: .1em 1em }
.pgmkit header.agree { border-color: #009E73 }
.pgmkit header.disagree { border-color: #D55E00 }
.pgmkit header.inconclusive, .pgmkit header.alarm { border-color: #E69F00 }
.pgmkit h1 { font-size: 1.6em; margin: .5em 0 }
.pgmkit h2 { font-size: 1.25em; margin: 1.4em 0 .4em }
.pgmkit h3 { font-size: 1.05em; margin: 1.2em 0 .2em }
.pgmkit section { overflow: auto }
.pgmkit section.parameters { max-height: 32em }
.pgmkit table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
.pgmkit th, .pgmkit td { padding: .25em .35em; border-bottom: 1px solid #ddd; text-align: right;
  white-space: nowrap; color: inherit }
.pgmkit th { white-space: normal; overflow-wrap: normal }
.pgmkit thead th { position: sticky; top: 0; background: #fff; vertical-align: bottom }
.pgmkit .joint td:nth-child(-n+2), .pgmkit .joint th:nth-child(-n+2) { text-align: left;
  white-space: normal }
.pgmkit tbody th, .pgmkit .settings td { text-align: left; font-weight: normal }
.pgmkit img { max-width: 100% }
.pgmkit small { color: #555 }
"""
_KEY = (
    "“lower” and “upper” bound the central 94%. “ess least” is the least effective sample size of "
    "any statistic of location, spread or shape."
)
_TEST_KEY = (
    " “error in mcse” is the error of the mean in Monte Carlo standard errors. “p value” is the "
    "smallest of the parameter's tests, after allowing for the number of tests."
)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Versioned):
    """It prints as text, shows in a notebook, and saves as one self-contained HTML file or as JSON.

    It is true if the verdict is "agree", or with no verdict, if no diagnostic raised an alarm.

    Attributes
    ----------
    verdict : {"agree", "disagree", "inconclusive"} or None
        None where there was nothing to compare with.
    reasons, table, joint
        As in a ``Comparison``. The table also has the ``autocorrelation`` of successive draws.
    settings : mapping
        Those of the sampler, its acceptance rate and divergences, and versions, as text.
    """

    verdict: Verdict | None
    reasons: tuple[str, ...]
    table: pd.DataFrame
    settings: Mapping[str, str]
    joint: pd.DataFrame
    _passed: bool
    _plotted: tuple[Finding, ...]
    _joint_pictures: tuple[Pair | Shares, ...]
    _diverging: np.ndarray | None
    _parameter_alpha: float

    @staticmethod
    def _upgrade(state: dict[str, Any], version: int) -> dict[str, Any]:
        if version == 1:
            # That format records a run without alarms only in its reason, whose words are fixed.
            calm = state["verdict"] is None and "raise no alarm. Only" in state["reasons"][0]
            state |= {
                "joint": tabulate_joint([]),
                "_passed": calm or state["verdict"] == "agree",
                "_joint_pictures": (),
                "_parameter_alpha": state.pop("_alpha") / len(state["table"]),
            }
        return state

    def __bool__(self) -> bool:
        return self._passed

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page with its pictures inside it, or JSON if the name ends in ".json".

        Parameters
        ----------
        path : str or path
            The JSON has the keys "verdict", "passed", "reasons", "parameters", "joint" and
            "settings". A number that is not finite is null in it.

        Returns
        -------
        None

        Raises
        ------
        OSError
            If the file cannot be written.

        Examples
        --------
        >>> import numpy as np
        >>> import pgmkit as pk
        >>> pk.report(np.random.default_rng(1).normal(size=(4, 1000))).save("report.json")
        """
        is_json = Path(path).suffix.lower() == ".json"
        with replacing(Path(path)) as file:
            file.write((self._json() if is_json else self._page()).encode())

    def _json(self) -> str:
        content = {
            "verdict": self.verdict,
            "passed": self._passed,
            "reasons": self.reasons,
            "parameters": as_records(self.table.reset_index()),
            "joint": as_records(self.joint),
            "settings": dict(self.settings),
        }
        return json.dumps(content, indent=2, allow_nan=False) + "\n"

    def _page(self) -> str:
        head = (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._heading}</title></head>\n"
        )
        return f"{head}<body>{self._html}</body></html>\n"

    def __repr__(self) -> str:
        text = as_text(self._heading, self.reasons, self.table)
        shown = [name for name in ("acceptance rate", "divergences") if name in self.settings]
        return "\n".join([text, *(f"{name}: {self.settings[name]}" for name in shown)])

    def _repr_html_(self) -> str:
        return self._html

    @property
    def _heading(self) -> str:
        return f"Verdict: {self.verdict}" if self.verdict else "Sampler diagnostics"

    @cached
    def _html(self) -> str:
        tone = self.verdict or ("plain" if self._passed else "alarm")
        reasons = "".join(f"<li>{escape(reason)}</li>" for reason in self.reasons)
        settings = "".join(
            f"<tr><th>{escape(name)}</th><td>{escape(value)}</td></tr>"
            for name, value in self.settings.items()
        )
        joint = f'<h2>Joint tests</h2><section class="joint">{joint_as_html(self.joint)}</section>'
        order = ", worst first" if len(self.table) > 1 else ""
        return "\n".join(
            [
                f'<div class="pgmkit tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>',
                f'<header class="{tone}"><h1>{self._heading}</h1><ul>{reasons}</ul></header>',
                f"<h2>Parameters{order}</h2>",
                f'<section class="parameters">{as_html(self.table, _MOST_ROWS)}</section>',
                f"<p><small>{_KEY}{_TEST_KEY if self.verdict else ''}</small></p>",
                joint if len(self.joint) else "",
                *self._pictures(),
                "<h2>Settings and versions</h2>",
                f'<section><table class="settings">{settings}</table></section></div>',
            ]
        )

    def _pictures(self) -> list[str]:
        from pgmkit.display.report_figures import as_png, draw_finding, draw_joint

        def section(name: str, figure: Any) -> str:
            name, data = escape(name), base64.b64encode(as_png(figure)).decode()
            return f'<h3>{name}</h3><img alt="Plots of {name}" src="data:image/png;base64,{data}">'

        shown, total = len(self._plotted), len(self.table)
        sections = [
            section(name_all(joint.names), draw_joint(joint)) for joint in self._joint_pictures
        ]
        if shown:
            which = f", for the worst {shown} of {total:,}" if shown < total else ""
            sections.append(f"<h2>Plots{which}</h2>")
        for finding in self._plotted:
            figure = draw_finding(finding, self._diverging, self._parameter_alpha)
            sections.append(section(finding.parameter.name, figure))
        return sections


def report(
    draws: Any, exact: Any = None, *, var_name: Any = None, alpha: float = 0.01, max_plots: int = 4
) -> Report:
    """Report on MCMC draws: ``compare``'s verdict and table, with plots, settings and versions.

    Parameters
    ----------
    draws, exact, var_name, alpha
        As for ``compare``. Without ``exact`` there is no verdict, only the diagnostics.
    max_plots : int
        How many of the worst parameters are plotted, and of the joint tests that fail.

    Returns
    -------
    Report
        True if the verdict is "agree"; without ``exact``, if no diagnostic raises an alarm.

    Raises
    ------
    PgmkitError
        For bad input, as in ``compare``.

    Notes
    -----
    Cost: that of ``compare``, and about a second a plot when the page is first needed. Reference:
    Säilynoja, Bürkner and Vehtari (2022), for the plots of ECDF differences.

    Examples
    --------
    >>> import numpy as np
    >>> import pgmkit as pk
    >>> draws = np.random.default_rng(1).beta(8, 4, size=(4, 1000))
    >>> page = pk.report(draws, pk.beta_posterior(heads=7, tails=3), alpha=1e-5)
    >>> page.verdict, bool(page)
    ('agree', True)
    >>> page.save("report.html")
    >>> page.save("report.json")
    """
    alpha, max_plots = probability(alpha, "alpha"), whole_number(max_plots, "max_plots")
    run = read_run(draws)
    examined = examine(run, exact, var_name, alpha)
    findings = examined.findings
    table, joint = tabulate(findings), tabulate_joint(examined.joint)
    table["autocorrelation"] = [autocorrelations(f.parameter.values, 1)[1].mean() for f in findings]
    if exact is None:
        doubts = alarms([run], findings)
        verdict, passed = None, not doubts
        reasons = (*doubts,) or (_NO_ALARM,)
        if passed and (constants := [f for f in findings if f.mixing.is_constant]):
            reasons += (f"{name_first(constants)} never changes, and is taken for a constant.",)
    else:
        verdict, reasons = judge(examined)
        passed = verdict == "agree"
    chains, length = findings[0].parameter.values.shape
    diverging = None if run.diverging is None else run.diverging.copy()
    settings = {
        **run.settings,
        "chains": chains,
        "draws": length,
        "acceptance rate": "not recorded" if run.acceptance_rate is None else run.acceptance_rate,
        "divergences": "not recorded" if diverging is None else np.count_nonzero(diverging),
        **({} if exact is None else {"alpha": alpha}),
        "Python": platform.python_version(),
        **{name: version(name) for name in ("pgmkit", "pymc", "arviz", "numpy", "scipy")},
    }
    texts = {
        str(name): f"{value:.4g}" if isinstance(value, float) else str(value)[:200]
        for name, value in settings.items()
    }
    plotted = _worth_plotting([findings[at] for at in worst_order(table)], max_plots)
    failed = [finding for of_a_kind in joint_faults(examined) for finding in of_a_kind]
    pictures = {f.picture.names: f.picture for f in reversed(failed) if f.picture}
    return Report(
        verdict,
        reasons,
        table,
        texts,
        joint,
        passed,
        plotted,
        tuple(reversed(pictures.values()))[:max_plots],
        diverging,
        examined.parameter_alpha,
    )


def _worth_plotting(worst_first: list[Finding], most: int) -> tuple[Finding, ...]:
    """Of the two entries in a binary CPD row, one is enough: the other is its mirror image."""
    chosen: list[Finding] = []
    for finding in worst_first:
        if len(chosen) == most:
            break
        mirrored = 1 - finding.parameter.values
        if is_node(finding.parameter) or not any(
            other.parameter.values.shape == mirrored.shape
            and np.allclose(other.parameter.values, mirrored, rtol=0, atol=1e-14)
            for other in chosen
        ):
            chosen.append(finding)
    return tuple(chosen)
