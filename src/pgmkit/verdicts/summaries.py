"""The tables of a verdict, and those tables as text, HTML and JSON.

There is a row for each parameter, and one for each joint test. A run may have thousands of
parameters, so what is printed is sorted with the worst first, and cut short.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.core.effective_sizes import LEAST_ESS, effective_size
from pgmkit.verdicts.distributions import INTERVAL, central_interval
from pgmkit.verdicts.joint_tests import JointFinding
from pgmkit.verdicts.marginal_tests import Finding
from pgmkit.verdicts.mixing import MOST_R_HAT
from pgmkit.verdicts.transforms import quantiles

_ROWS_IN_TEXT = 6
_ROWS_IN_HTML = 10
_LONGEST_HEADING = 12


def tabulate(findings: Sequence[Finding]) -> pd.DataFrame:
    names = pd.Index([finding.parameter.name for finding in findings], name="parameter")
    with np.errstate(all="ignore"):
        return pd.DataFrame([_table_row(finding) for finding in findings], names)


def tabulate_joint(findings: Sequence[JointFinding]) -> pd.DataFrame:
    rows = [
        (finding.test, name_all(finding.names), finding.p_value, finding.ess)
        for finding in sorted(findings, key=lambda finding: finding.p_value)
    ]
    return pd.DataFrame(rows, columns=["test", "parameters", "p_value", "ess"])


def name_all(names: Sequence[str]) -> str:
    if len(names) > 4:
        return f"{', '.join(names[:3])} and {len(names) - 3:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def worst_order(table: pd.DataFrame) -> np.ndarray:
    """Clear differences, then alarms, then the rest by p-value and by effective draws."""
    p_value = table["p_value"] if "p_value" in table else np.ones(len(table))
    alarm = (table["r_hat"] > MOST_R_HAT) | (table["ess_least"] < LEAST_ESS)
    return np.lexsort([table["ess_least"], p_value, ~alarm, np.minimum(p_value, 0.01)])


def _formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, with as many digits of a position as its spread makes meaningful."""
    with np.errstate(all="ignore"):
        digits = np.ceil(np.log10(table["mean"].abs() / table["sd"])) + 3
    digits = np.clip(np.nan_to_num(digits, posinf=4), 4, 15).astype(int)
    fixed = {"error_in_mcse": "+.1f", "r_hat": ".3f", "p_value": ".2g", "mcse": ".2g"}
    fixed["autocorrelation"] = "+.2f"
    text = {}
    for name, column in table.items():
        spec = ",.0f" if name.startswith("ess") else "#.3g" if "sd" in name else fixed.get(name)
        text[name] = [format(v, spec or f"#.{d}g") for v, d in zip(column, digits, strict=True)]
    return pd.DataFrame(text, table.index).mask(table.isna(), "n/a")


def as_text(heading: str, reasons: Sequence[str], table: pd.DataFrame) -> str:
    shown, note = _worst_rows(table, _ROWS_IN_TEXT)
    lines = [
        textwrap.fill(reason, 100, initial_indent="- ", subsequent_indent="  ")
        for reason in reasons
    ]
    return "\n".join([heading, *lines, *_text_table(shown), note]).rstrip()


def _text_table(shown: pd.DataFrame) -> list[str]:
    """A column a parameter, so that it fits a terminal. Long names go in a key below."""
    if len(shown) == 1 or shown.index.str.len().max() <= _LONGEST_HEADING:
        return [shown.T.to_string()]
    marks = [f"[{number}]" for number in range(1, len(shown) + 1)]
    key = [f"{mark} {name}" for mark, name in zip(marks, shown.index, strict=True)]
    return [shown.set_axis(marks).T.to_string(), *key]


def as_html(table: pd.DataFrame, most: int = _ROWS_IN_HTML) -> str:
    shown, note = _worst_rows(table, most)
    shown.columns = shown.columns.str.replace("_", " ")  # so that a heading can wrap
    return shown.to_html(border=0) + (f"<p>{note}</p>" if note else "")


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For JSON, which has no NaN or infinity. pandas' own writer rounds small numbers to zero."""
    return [
        {key: None if isinstance(v, float) and not np.isfinite(v) else v for key, v in row.items()}
        for row in table.to_dict("records")
    ]


def joint_as_html(joint: pd.DataFrame) -> str:
    formats = {"p_value": "{:.2g}".format, "ess": "{:,.0f}".format}
    shown = joint[:_ROWS_IN_HTML].to_html(border=0, index=False, formatters=formats, na_rep="n/a")
    note = f"<p>These are the worst {_ROWS_IN_HTML} of the {len(joint):,} tests in .joint.</p>"
    return shown.replace("p_value", "p value", 1) + (note if len(joint) > _ROWS_IN_HTML else "")


def _worst_rows(table: pd.DataFrame, most: int) -> tuple[pd.DataFrame, str]:
    note = f"These are the worst {most} of the {len(table):,} parameters in .table."
    shown = _formatted(table.iloc[worst_order(table)[:most]]).rename_axis(None)
    return shown, note if len(table) > most else ""


def _table_row(finding: Finding) -> dict[str, float]:
    values, exact = finding.parameter.values.astype(np.float64), finding.parameter.exact
    mean, sd = values.mean(), values.std(ddof=1)
    moves = sd > 0 and values.min() < values.max() and not finding.mixing.is_constant
    mcse = error = sd / np.sqrt(effective_size((values - mean) / sd)) if moves else np.nan
    names, drawn = ("mean", "sd", "lower", "upper"), [mean, sd, *quantiles(values, INTERVAL)]
    row = dict(zip(names, drawn, strict=True))
    if exact is not None:
        row, truth = {}, [exact.mean(), exact.std(), *central_interval(exact)]
        for name, value, true in zip(names, drawn, truth, strict=True):
            row |= {f"exact_{name}": float(true), name: value}
        if finding.reference_mixing is not None:
            error = np.hypot(mcse, truth[1] / np.sqrt(finding.reference_mixing.location_ess))
        row |= {"error_in_mcse": (mean - truth[0]) / error, "p_value": finding.p_value}
    return row | {
        "mcse": mcse,
        "ess_bulk": finding.mixing.location_ess,
        "ess_least": finding.mixing.least_ess,
        "r_hat": finding.mixing.r_hat,
    }
