"""The parametric bootstrap of a likelihood ratio: its distribution if the smaller model is true."""

import math
import warnings
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidDataError, PgmkitWarning
from pgmkit.fitting.fit import fit_model
from pgmkit.fitting.result import NetworkFit
from pgmkit.fitting.starts import Effort


def simulated_statistics(
    small: NetworkFit, large: NetworkFit, frame: Any, count: int, rng: np.random.Generator
) -> Floats:
    if small._model.is_survey or large._model.is_survey:
        raise InvalidDataError(
            "The bootstrap draws independent cases, and a survey's are not. Compare the fits by "
            "bic, or test a term by its line in coefficients()."
        )
    if frame is None or not math.isclose(small.score_samples(frame).sum(), small.log_likelihood):
        raise InvalidDataError(
            "The bootstrap needs frame=, the data of the fits with a row for each case. For a "
            "table of counts n, pass frame.loc[frame.index.repeat(frame['n'])].drop(columns='n')."
        )

    def refitted(fit: NetworkFit, data: Any) -> float:
        """With fewer starts than the fit had, the ratio would come out low, and so would p."""
        if fit._prior is None:
            raise InvalidDataError("This fit was saved by an earlier pgmkit. Fit it again.")
        effort = Effort(len(fit.starts), rng)
        return fit_model(fit._model, fit._prior, data, None, effort, fit._budget).log_likelihood

    statistics = np.empty(count)
    # The larger model has more than these data hold, so it is often not identified.
    with (
        warnings.catch_warnings(action="ignore", category=PgmkitWarning),
        progress_bar("Bootstrap", count) as advance,
    ):
        for at in range(count):
            data = small.simulate(frame, seed=rng)
            statistics[at] = 2 * (refitted(large, data) - refitted(small, data))
            advance()
    return statistics
