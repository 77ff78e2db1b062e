"""Warnings that a fit is probably not what was meant. Each costs next to nothing to check."""

from pgmkit.core.labels import Label, listing
from pgmkit.core.rows import Cases
from pgmkit.errors import warn
from pgmkit.fitting.result import NetworkFit
from pgmkit.problem.constants import is_constant
from pgmkit.problem.counting import Observed
from pgmkit.problem.specification import Specification

_FEWEST_REPEATS = 10  # fewer may be chance


def warn_of_empty_columns(model: Specification, observed: Observed) -> None:
    gaps = zip(model.names, observed.gaps, strict=False)
    if empty_columns := [
        n for n, count in gaps if count == observed.steps and n not in model.hidden
    ]:
        warn(
            f"No row has a value of {listing(empty_columns)}, which is therefore fitted as hidden. "
            "If that is meant, drop the column and name the node in hidden=."
        )


def warn_of_constants(model: Specification, sequences: Cases) -> None:
    """Of a cause that never changes within a sequence, though the model draws it at every step."""
    count, causes = (
        len(model.names),
        {model.name_of(v) for scope in model.scopes for v in scope[:-1]},
    )
    for at, name in enumerate(model.names):
        codes = sequences.codes[:, at]
        if name in model.given or name not in causes or len(model.scopes[at + count]) > 1:
            continue
        is_telling = (
            len(codes) > len(sequences.lengths) + _FEWEST_REPEATS and len({*codes[codes >= 0]}) > 1
        )
        if is_telling and is_constant(codes, sequences.lengths):
            warn(
                f"{name!r} is the same throughout each sequence, but the model draws it anew at "
                f"every step, in forecasts too. If it is a constant, pass given={name!r}."
            )


def warn_of_the_result(fit: NetworkFit, is_unique: bool, separated: list[Label]) -> None:
    if separated:
        warn(
            f"Some coefficients of {listing(separated)} have no finite estimate, as under perfect "
            "separation, or for a move that never happens. The fit is false, and their errors are "
            "NaN. compare_fits can still test it against a smaller fit. Otherwise leave out the "
            "term or the move."
        )
    elif not fit:
        warn(
            f"The fit had not converged after {fit.iterations:,} iterations. Raise max_iterations."
        )
    if fit.degrees_of_freedom is not None and fit.degrees_of_freedom < 0:
        warn(
            f"The model is not identified: it has {fit.parameters:,} parameters on "
            f"{fit.parameters + fit.degrees_of_freedom:,} degrees of freedom. Give hidden nodes "
            "fewer states, or tie or fix some tables."
        )
    elif not is_unique:
        warn(
            "The model is not identified: equally good starts ended with different tables, so "
            "these depend on the seed. Give hidden nodes fewer states, or tie or fix some tables."
        )
