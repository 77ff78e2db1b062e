"""Weights that are no counts: a survey's, with its clusters and strata."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.frames import Frame
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.labels import Label
from pgmkit.core.rows import Cases, Rows, stack
from pgmkit.errors import InvalidDataError, warn
from pgmkit.problem.counting import Observed
from pgmkit.problem.dataset import Dataset, Part, observing_steps
from pgmkit.problem.specification import Specification
from pgmkit.problem.timeline import filled_column


@dataclass(frozen=True)
class Survey:
    """A sample's design, to pass as ``weights`` to ``fit_network`` or ``learn_structure``.

    Errors are then linearised, with the clusters drawn with replacement within their strata. The
    weights are scaled to a mean of 1, so AIC, BIC and priors count rows.

    Parameters
    ----------
    weights, cluster, strata : column names, optional
        The sampling weights, the primary sampling units, and the strata. The labels of clusters may
        repeat between strata. Without ``cluster``, each row or sequence is its own.

    Examples
    --------
    >>> import networkx as nx, pandas as pd, pgmkit as pk
    >>> frame = pd.DataFrame({"ill": [0, 0, 1, 1, 0, 1], "town": list("aabbcc"), "w": 500})
    >>> design = pk.Survey("w", cluster="town")
    >>> fit = pk.fit_network(nx.empty_graph(["ill"], nx.DiGraph), frame, weights=design)
    >>> fit.summary()["se"].round(3).tolist()
    [0.289, 0.289]

    Cost: errors take one more pass for each parameter. Reference: Binder (1983).
    """

    weights: Any = None
    _: KW_ONLY
    cluster: Label = None
    strata: Label = None


class Sample(NamedTuple):
    """How the cases of some weight were drawn."""

    cases: Cases  # all of them, with the weights scaled
    scale: float  # which made the weights of the steps that observe something average 1
    clusters: Ints  # by case
    strata: Ints  # by cluster

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.strata) - len(np.unique(self.strata))

    def deviations(self, by_case: Floats) -> Floats:
        """Each cluster's weighted total, less its stratum's mean. The squares sum to a variance."""
        totals = np.bincount(self.clusters, self.cases.weights * by_case, len(self.strata))
        sizes, sums = (np.bincount(self.strata, w)[self.strata] for w in (None, totals))
        return (totals - sums / sizes) * np.sqrt(sizes / np.maximum(sizes - 1, 1))


def read_sample(
    model: Specification, dataset: Dataset, observed: Observed, weights: Any, frame: Any
) -> Sample | None:
    """None if the weights are counts. Fractions are, only in a table of frequencies."""
    is_declared = isinstance(weights, Survey)
    if not is_declared and observed.fractions <= 1e-9 * observed.weight:
        return None
    cases = stack(list(dataset.collect(lambda cases: cases)))
    if is_declared:
        clusters, strata = _read_design(weights, Frame(frame), dataset)
    elif _is_a_frequency_table(model, dataset, observed, cases):
        # Fractions with a mean near 1 were rescaled, and stand for about as many rows as they are.
        if not 0.5 < observed.weight / observed.steps < 2:
            warn(
                f"The weights of {observed.steps:,} rows sum to {observed.weight:,.6g} and are not "
                "whole numbers. The rows are a table of frequencies, so AIC, BIC, priors and "
                "errors take them for counts. If they are shares, multiply them by the number of "
                "cases."
            )
        return None
    else:
        clusters, strata = np.arange(len(cases.weights)), np.zeros(len(cases.weights), int)
    scale = observing_steps(model, cases).sum() / observed.observing_weight
    return Sample(cases._replace(weights=scale * cases.weights), float(scale), clusters, strata)


def _is_a_frequency_table(
    model: Specification, dataset: Dataset, observed: Observed, cases: Cases
) -> bool:
    """It lists most combinations of states, and none twice."""
    if model.is_in_time or model.forms or len(cases.distinct().firsts) < len(cases.weights):
        return False
    seen = np.flatnonzero(observed.gaps < observed.steps)
    listed = sum(dataset.parts.collect(lambda part: len(part.cases.weights)))
    return 2 * listed > math.prod(model.tables.cards[variable] for variable in seen)


def _read_design(survey: Survey, frame: Frame, dataset: Dataset) -> tuple[Ints, Ints]:
    """A cluster belongs to the design even if none of its rows observes anything."""
    cases = dataset.whole.cases
    strata, labels = _design_column(frame, dataset.whole, survey.strata, "strata")
    units, _ = _design_column(frame, dataset.whole, survey.cluster, "cluster")
    units = np.arange(len(units)) if survey.cluster is None else units
    _, firsts, clusters = Rows(np.array([strata, units]).T, cases.weights).distinct()
    for lone in np.flatnonzero(np.bincount(strata[firsts]) == 1):
        where = "The sample" if survey.strata is None else f"The stratum {labels[lone]!r}"
        raise InvalidDataError(
            f"{where} has only one cluster, which shows no variance. Merge it with a like stratum, "
            "or name smaller clusters."
        )
    return clusters[cases.weights > 0], strata[firsts]


def _design_column(frame: Frame, part: Part, name: Label, keyword: str) -> tuple[Ints, list[Label]]:
    """The codes of a column of the design, and its labels. With no column, all the codes are 0."""
    if name is None:
        return np.zeros(len(part.cases.weights), int), []
    column = filled_column(frame, name, keyword)
    return part.origin.by_case(column.codes.astype(int), f"values of {name!r}"), column.values
