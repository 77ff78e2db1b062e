"""What is known of a model before its data are read. A fit and a posterior take it alike."""

from typing import Any, NamedTuple

from pgmkit.core.labels import Label
from pgmkit.fitting import in_time
from pgmkit.fitting.priors import Prior, read_prior
from pgmkit.fitting.structure import States, Structure, declared_states, unnamed_nodes
from pgmkit.fitting.ties import read_ties


class Specification(NamedTuple):
    structure: Structure  # with both slices for sequences, and tied parents in their paired order
    prior: Prior
    ties: list[int]  # as ``Tables`` takes them
    ties_in_time: list[int] | None  # those between slices alone; None unless there are sequences
    states: States  # as far as they are declared
    hidden: list[Label]  # by the keyword, and not as a graph's latents
    numbered: set[Label]  # the hidden nodes whose states were counted, and not named


def read_specification(
    structure: Structure,
    *,
    on_sequences: bool,
    states: Any,
    hidden: Any,
    tied: Any,
    prior: Any,
    equivalent_sample_size: Any,
    default_prior: float,
) -> Specification:
    """From the keywords of ``fit_network`` or ``network_posterior``."""
    ties_in_time = None
    if on_sequences:
        structure, ties_in_time = in_time.in_both_slices(structure)
        states = states and in_time.for_both_copies(states, structure.nodes)
        hidden = hidden and in_time.for_both_copies(hidden, structure.nodes)
        prior = in_time.by_node_in_time(prior, structure.nodes)
        equivalent_sample_size = in_time.by_node_in_time(equivalent_sample_size, structure.nodes)
    belief = read_prior(prior, equivalent_sample_size, structure, default=default_prior)
    if ties_in_time:
        scopes, ties = in_time.read_ties_in_time(structure, tied, ties_in_time)
    else:
        scopes, ties = read_ties(structure, tied)
    structure = structure._replace(scopes=scopes)
    declared, named = declared_states(structure, belief.states(structure.nodes), states, hidden)
    numbered = unnamed_nodes(structure, states, hidden)
    return Specification(structure, belief, ties, ties_in_time, declared, named, numbered)
