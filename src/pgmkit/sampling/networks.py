"""Draws of a network's tables, by Gibbs sampling or as coins, laid out as PyMC would."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_results import build_result
from pgmkit.adapters.pymc_sampling import MoreData, Settings, Statistics, sample_coins
from pgmkit.bayes.gibbs import Run
from pgmkit.bayes.network import NetworkPosterior
from pgmkit.core.arrays import Floats
from pgmkit.core.dimensions import (
    OPEN_ROWS,
    as_coordinates,
    counts_name,
    name_dimensions,
    row_dimensions,
)
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidModelError
from pgmkit.sampling.sticks import break_sticks, join_sticks, lay_out_sticks


def sample_network(
    posterior: NetworkPosterior, settings: Settings, rng: np.random.Generator
) -> Any:
    if not any(((prior > 0).sum(axis=-1) > 1).any() for prior in posterior.pseudo_counts.values()):
        raise InvalidModelError("There is nothing to sample: every row has one possible state.")
    if settings.method == "gibbs":
        run = Run(settings.chains, settings.draws, settings.tune, settings.thin or 1)
        entries = posterior._open.draw(run, rng)
        # Every sweep is accepted. ArviZ's tools expect the group to be there.
        statistics = {"acceptance_rate": np.ones(entries.shape[:2])}
    else:
        entries, statistics = _sample_as_coins(posterior, settings, rng)
    return _result(posterior, entries, statistics)


def _sample_as_coins(
    posterior: NetworkPosterior, settings: Settings, rng: np.random.Generator
) -> tuple[Floats, Statistics]:
    priors = [posterior.pseudo_counts[node] for node in posterior.parents]
    coins = list(map(break_sticks, priors, posterior._tally.counts))
    more = None if posterior.has_closed_form else _open_rows(posterior, priors)
    with progress_bar("Sampling", settings.chains * (settings.tune + settings.draws)) as advance:
        log_odds, statistics = sample_coins(list(np.hstack(coins)), settings, rng, advance, more)
    by_table = np.split(
        log_odds, np.cumsum([own.shape[1] for own in coins[:-1]], dtype=int), axis=-1
    )
    tables = map(join_sticks, priors, by_table)
    entries = np.concatenate([own.reshape(*log_odds.shape[:2], -1) for own in tables], axis=-1)
    posterior._open.align(entries)
    return entries, statistics


def _open_rows(posterior: NetworkPosterior, priors: list[Floats]) -> MoreData:
    from pgmkit.adapters.pymc_rows import on_sticks  # PyMC is slow to import
    from pgmkit.bayes.observed_rows import pack_rows

    model, open_ = posterior._closed_means, posterior._open
    rows = pack_rows(model, range(len(priors)), open_.rows, open_.budget)
    expected = open_.pivot * open_.likelihood.gradient(open_.pivot).values
    _, _, heads, tails = np.hstack(list(map(break_sticks, priors, open_.tables.split(expected))))
    return MoreData(partial(on_sticks, lay_out_sticks(priors), rows), heads, tails)


def _result(posterior: NetworkPosterior, entries: Floats, statistics: Statistics) -> Any:
    names = name_dimensions(posterior.states, posterior.parents)
    draws, observed, dims = {}, {}, {}
    coords: dict[str, Sequence[Any]] = dict(names.coords)
    tables = posterior._tables.tables.split(entries)
    for node, table, counts in zip(posterior.parents, tables, posterior._tally.counts, strict=True):
        own = names.of_table[node]
        if counts.shape[-1] > 1:
            draws[names.variable(node)], observed[counts_name(own[-1])] = table, counts.copy()
            dims[names.variable(node)] = dims[counts_name(own[-1])] = own
    if not posterior.has_closed_form:
        observed[OPEN_ROWS] = codes = posterior._tally.open_rows.codes.astype(np.int64)
        dims[OPEN_ROWS] = rows, nodes = row_dimensions(OPEN_ROWS)
        coords |= {rows: range(len(codes)), nodes: as_coordinates(list(posterior.parents))}
    groups = {"posterior": draws, "sample_stats": statistics, "observed_data": observed}
    return build_result(groups, coords, dims)
