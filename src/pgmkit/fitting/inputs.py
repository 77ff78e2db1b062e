"""A model, its keywords and its prior, as a fit and a posterior both take them."""

from dataclasses import replace
from functools import partial
from typing import Any

from pgmkit.core.labels import Label, is_collection
from pgmkit.errors import InvalidDataError
from pgmkit.fitting.constraints import check_size
from pgmkit.fitting.priors import Prior, read_prior
from pgmkit.problem.counting import Observed, observe
from pgmkit.problem.dataset import Dataset, informative
from pgmkit.problem.forms import with_forms
from pgmkit.problem.keywords import with_fixed, with_given, with_states, with_time
from pgmkit.problem.reading import in_memory_if_needed, read_data
from pgmkit.problem.specification import Specification
from pgmkit.problem.structure import read_structure
from pgmkit.problem.survey import Sample, Survey, read_sample
from pgmkit.problem.ties import with_ties

# Most of these are the steps that L-BFGS remembers.
_COPIES_FOR_EM, _COPIES_FOR_LBFGS = 60, 90


def read_inputs(
    structure: Any,
    *,
    hidden: Any = None,
    states: Any = None,
    weights: Any = None,
    prior: Any = 0,
    equivalent_sample_size: Any = None,
    experience: Any = None,
    cpds: Any = None,
    fixed: Any = (),
    tied: Any = (),
    given: Any = (),
    keep_zeros: bool | None = None,
    sequence: Label = None,
    time: Label = None,
    default_prior: float = 0,
) -> tuple[Specification, Prior]:
    by_table = fixed, prior, equivalent_sample_size, experience, cpds
    model = with_ties(with_time(read_structure(structure), sequence, time, by_table), tied)
    belief, unchanged = read_prior(model, default_prior, prior, equivalent_sample_size, experience)
    fixed = [*model.labels(model.find(fixed)), *unchanged] if unchanged else fixed
    from_prior = {model.find_names([n])[0]: own for n, own in belief.states(model.nodes).items()}
    model = with_given(with_states(model, states, hidden, from_prior), given)
    model = with_forms(with_fixed(model, fixed, keep_zeros), cpds)
    is_an_array = is_collection(weights) and not isinstance(weights, tuple)
    return replace(model, weights=None if is_an_array else weights), belief


def read_weighted(
    model: Specification, frame: Any, weights: Any, limit: float
) -> tuple[Specification, Dataset, Observed, Sample | None]:
    """The cases that say something. A declared survey's weights are scaled to count rows."""
    is_declared, named = isinstance(weights, Survey), weights
    if is_declared:
        model, named = replace(model, is_survey=True, weights=None), weights.weights
    frame = in_memory_if_needed(model, frame)
    model, dataset = read_data(model, frame, named, limit)
    check_size(model, limit, _COPIES_FOR_EM if model.directed else _COPIES_FOR_LBFGS)
    dataset = dataset.changed(partial(informative, model))
    if not (observed := observe(model, dataset)).weight:
        raise InvalidDataError(
            "There are no rows to fit: none observes anything, or all of their weights are zero."
        )
    if (sample := read_sample(model, dataset, observed, weights, frame)) is None:
        return model, dataset, observed, None
    if is_declared:
        scale = sample.scale
        dataset = dataset.changed(lambda cases: cases._replace(weights=scale * cases.weights))
        observed, sample = observe(model, dataset), sample._replace(scale=1.0)
    return replace(model, is_survey=True), dataset, observed, sample
