"""Draws of a network's tables, by Gibbs sampling or as coins, laid out as PyMC would."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_results import build_result
from pgmkit.adapters.pymc_sampling import MoreData, Settings, Statistics, sample_coins
from pgmkit.bayes.network import NetworkPosterior
from pgmkit.core.arrays import Floats
from pgmkit.core.dimensions import OPEN_ROWS, as_coordinates, counts_name, row_dimensions
from pgmkit.errors import InvalidModelError
from pgmkit.sampling.sticks import Sticks


def sample_network(
    posterior: NetworkPosterior, settings: Settings, rng: np.random.Generator
) -> Any:
    conjugate, chains = posterior.conjugate, settings.chains
    sticks = Sticks(conjugate.space)
    if not len(sticks.coins):
        raise InvalidModelError("There is nothing to sample: every row has one possible state.")
    if settings.method == "gibbs":
        thin = settings.thin or 1
        entries = posterior.sampler.draw(chains, settings.tune, settings.draws, thin, rng)
        # Every sweep is accepted. ArviZ's tools expect the group to be there.
        statistics = {"acceptance_rate": np.ones(entries.shape[:2])}
    else:
        numbers = sticks.flips(conjugate.prior) + sticks.flips(conjugate.counts)
        more = None if posterior.has_closed_form else _open_rows(posterior, sticks, settings, rng)
        log_odds, statistics = sample_coins(numbers, settings, rng, more)
        entries = np.exp(sticks.log_entries(log_odds), order="C")
    if not posterior.has_closed_form:
        posterior.sampler.warn_of_modes(entries, posterior.sampler.align(entries))
    return _result(posterior, entries, statistics)


def _open_rows(
    posterior: NetworkPosterior, sticks: Sticks, settings: Settings, rng: np.random.Generator
) -> MoreData:
    """Their likelihood, and the starts and the jumps of the Gibbs sampler, all as coins."""
    from pgmkit.adapters.pymc_rows import on_sticks  # PyMC is slow to import
    from pgmkit.bayes.observed_rows import GRADIENTS, ObservedRows

    sampler = posterior.sampler
    relabelling = sampler.target(1, settings.chains * (settings.tune + settings.draws)).relabelling

    def jump(log_odds: Floats, rng: np.random.Generator) -> Floats:
        if not relabelling.nodes:
            return log_odds
        return sticks.log_odds(relabelling.step(sticks.log_entries(log_odds[None]), rng)[0])

    starts = sticks.log_odds(sampler.starts(settings.chains, rng))
    flips = sticks.flips(sampler.peaks[0][1])
    space = replace(sampler.data.space, supplied=np.full(sticks.tables.size, np.nan))
    rows = ObservedRows(replace(sampler.data.problem, space=space, runs=GRADIENTS), ())
    return MoreData(partial(on_sticks, sticks, rows), flips, starts, jump)


def _result(posterior: NetworkPosterior, entries: Floats, statistics: Statistics) -> Any:
    conjugate, model = posterior.conjugate, posterior.conjugate.specification
    names, draws, observed, dims = conjugate.names, {}, {}, {}
    coords: dict[str, Sequence[Any]] = dict(names.coords)
    tables, counts = map(model.tables.by_factor, (entries, conjugate.counts))
    firsts = {first for first, *_ in model.tables.factors_of}
    for at, node in conjugate.drawn.items():
        axes = names.of_table[node]
        draws[names.variable(node)] = tables[at]
        dims[names.variable(node)] = dims[counts_name(axes[-1])] = axes
        if at in firsts:
            observed[counts_name(axes[-1])] = counts[at].copy()
    if not posterior.has_closed_form:
        observed[OPEN_ROWS] = codes = posterior.sampler.data.cases.codes.astype(np.int64)
        dims[OPEN_ROWS] = _, nodes = row_dimensions(OPEN_ROWS)
        coords[nodes] = as_coordinates(model.nodes[: codes.shape[1]])
    groups = {"posterior": draws, "sample_stats": statistics, "observed_data": observed}
    return build_result(groups, coords, dims)
