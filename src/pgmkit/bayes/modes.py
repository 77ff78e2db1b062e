"""Where a posterior's modes are, and how its latent states are numbered.

EM finds the peaks of the posterior density. A peak's height says little of its mass, since a low
one may be wide. So the mass is estimated as Cheeseman and Stutz (1996) do. At a peak p, let n be
the expected counts of the open rows. As a function of the tables q, their likelihood is at least
L(p) × Π (q / p)ⁿ, by Jensen's inequality, with equality at p. That bound has the form of counted
rows, so its integral over the prior is the closed form's evidence with n added to the counts.
"""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from pgmkit.bayes.open_cases import OpenCases
from pgmkit.core.arrays import Floats
from pgmkit.core.graph import closure
from pgmkit.fitting.ascent import Ascent, Stopping
from pgmkit.fitting.em import EM
from pgmkit.fitting.hidden import LatentNode, latent_nodes
from pgmkit.fitting.starts import Effort, find_peaks
from pgmkit.problem.counting import Observed

# A mode with a thousandth of the mass of the largest moves a mean by about a default run's error.
_NEGLIGIBLE_LOG_MASS = 7
_TOLERANCE, _MAX_ITERATIONS = 1e-9, 500  # looser than a fit's, since a peak is only a start


class _EMForAllPeaks(EM):
    """A fit drops a start that will not beat the best peak. Here those a little lower count too."""

    def maximise(self, start: Floats, stopping: Stopping) -> Ascent:
        rival = stopping.rival - 2 * _NEGLIGIBLE_LOG_MASS  # twice, as a lower peak may be wider
        return super().maximise(start, stopping._replace(rival=rival))


def nodes_with_modes(data: OpenCases) -> list[LatentNode]:
    """The nodes that some open rows leave empty above something observed, however few the rows."""
    parents = [scope[:-1] for scope in data.space.tables.scopes]
    above = closure(parents, {v for seen in np.flatnonzero(data.is_seen) for v in parents[seen]})
    return [
        node
        for node in latent_nodes(data.space, data.observed._replace(weight=np.inf))
        if any(variable in above and data.observed.gaps[variable] for variable in node.variables)
    ]


def heavy_peaks(data: OpenCases, seed: int) -> list[Ascent]:
    """The peaks whose mass is not negligible, the heaviest first."""
    peaks = _search(_EMForAllPeaks(data.space, data.problem), data.observed, seed)
    log_masses = np.array(
        [
            peak.log_likelihood
            - xlogy(peak.counts, peak.entries).sum()
            + data.conjugate.log_evidence(peak.counts)
            for peak in peaks
        ]
    )
    least = log_masses.max() - _NEGLIGIBLE_LOG_MASS
    return [peaks[at] for at in np.argsort(-log_masses, kind="stable") if log_masses[at] >= least]


def best_fit(data: OpenCases, seed: int) -> Floats:
    """The tables of ``fit_network``, with the hidden states in its order.

    A fit has no prior by default. A prior can change which peak is the highest and which of two
    states is the commoner, so the posterior's own peak would not always be numbered alike.
    """
    # The counted rows weigh on the objective as pseudo-counts do.
    method = EM(
        replace(data.space, pseudo_counts=data.conjugate.counts * data.space.is_free), data.problem
    )
    return _search(method, data.observed, seed)[0].entries


def _search(method: EM, observed: Observed, seed: int) -> list[Ascent]:
    effort = Effort(None, np.random.default_rng(seed), _TOLERANCE, _MAX_ITERATIONS)
    return find_peaks(method, observed, effort).best
