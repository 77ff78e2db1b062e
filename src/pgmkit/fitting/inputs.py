"""A model, its keywords and its prior, as a fit and a posterior both take them."""

from dataclasses import replace
from typing import Any

from pgmkit.core.labels import Label, is_collection
from pgmkit.fitting.priors import Prior, read_prior, with_experience
from pgmkit.problem.keywords import with_fixed, with_given, with_states, with_time
from pgmkit.problem.specification import Specification
from pgmkit.problem.structure import read_structure
from pgmkit.problem.ties import with_ties


def read_inputs(
    structure: Any,
    *,
    hidden: Any = None,
    states: Any = None,
    weights: Any = None,
    prior: Any = 0,
    equivalent_sample_size: Any = None,
    experience: Any = None,
    fixed: Any = (),
    tied: Any = (),
    given: Any = (),
    keep_zeros: bool | None = None,
    sequence: Label = None,
    time: Label = None,
    default_prior: float = 0,
) -> tuple[Specification, Prior]:
    by_table = fixed, prior, equivalent_sample_size, experience
    model = with_ties(with_time(read_structure(structure), sequence, time, by_table), tied)
    belief = read_prior(prior, equivalent_sample_size, model, default_prior)
    is_default = belief.weight == default_prior and not belief.per_table
    belief, unchanged = with_experience(model, belief, experience, is_default)
    fixed = [*model.labels(model.find(fixed)), *unchanged] if unchanged else fixed
    from_prior = {model.find_names([n])[0]: own for n, own in belief.states(model.nodes).items()}
    model = with_given(with_states(model, states, hidden, from_prior), given)
    is_an_array = is_collection(weights) and not isinstance(weights, tuple)
    return replace(
        with_fixed(model, fixed, keep_zeros), weights=None if is_an_array else weights
    ), belief
