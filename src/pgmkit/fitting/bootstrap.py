"""The parametric bootstrap of a likelihood ratio: its distribution if the smaller model is true."""

import math
import warnings
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidDataError, PgmkitWarning, warn
from pgmkit.fitting.fit import fit_model
from pgmkit.fitting.result import NetworkFit
from pgmkit.fitting.starts import Effort


def simulated_statistics(
    small: NetworkFit, large: NetworkFit, frame: Any, count: int, rng: np.random.Generator
) -> Floats:
    """Of those among ``count`` simulated frames that both models can be fitted to.

    The real frame is such a one. So under the smaller model it is exchangeable with these.
    """
    for fit in small, large:
        _check_can_be_repeated(fit, frame)

    def refitted(fit: Any, data: Any) -> float:
        """With fewer starts than the fit had, the ratio would come out low, and so would p."""
        effort = Effort(len(fit.starts), rng)
        return fit_model(fit._model, fit._prior, data, None, effort, fit._budget).log_likelihood

    statistics, failures = [], []
    # The larger model has more than these data hold, so it is often not identified.
    with (
        warnings.catch_warnings(action="ignore", category=PgmkitWarning),
        progress_bar("Bootstrap", count) as advance,
    ):
        for _ in range(count):
            data = small.simulate(frame, seed=rng)
            try:
                statistics.append(2 * (refitted(large, data) - refitted(small, data)))
            except InvalidDataError as error:  # as when a mixture's likelihood has no peak
                failures.append(str(error))
            advance()
    if failures:
        warn(f"p leaves out {len(failures)} of the {count} simulated frames. {failures[0]}")
    return np.array(statistics)


def _check_can_be_repeated(fit: NetworkFit, frame: Any) -> None:
    if fit._prior is None:
        raise InvalidDataError("This fit was saved by an earlier pgmkit. Fit it again.")
    if fit._model.is_survey:
        raise InvalidDataError(
            "The bootstrap draws independent cases, and a survey's are not. Compare the fits by "
            "bic, or test a term by its line in coefficients()."
        )
    if frame is None or not math.isclose(
        fit.score_samples(frame).sum(), fit.log_likelihood, abs_tol=1e-6
    ):
        raise InvalidDataError(
            "The bootstrap needs frame=, the data of the fits with a row for each case. For a "
            "table of counts n, pass frame.loc[frame.index.repeat(frame['n'])].drop(columns='n')."
        )
