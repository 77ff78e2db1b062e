"""PyMC's NUTS and HMC, and nutpie's NUTS, on a model that is compiled once.

The chains are stepped here and not by ``pm.sample``, which compiles several more functions on
every call, starts processes that need a ``__main__`` guard, and answers Ctrl-C with fewer draws.
"""

import functools
import importlib.util
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.arviz_quiet import quietly
from pgmkit.adapters.pymc_models import COIN_DATA, LOG_ODDS, log_odds_model
from pgmkit.core.arrays import Floats
from pgmkit.core.progress import progress_bar
from pgmkit.errors import InvalidDataError

Statistics = dict[str, Any]  # each as (chain, draw)

# A compiled model holds one data set at a time.
_IN_USE = threading.Lock()
# From the samplers' own names for statistics to those in a result of pm.sample.
_RENAMED = {
    "model_logp": "lp",
    "mean_tree_accept": "acceptance_rate",
    "depth": "tree_depth",
    "tree_size": "n_steps",
    "logp": "lp",
    "maxdepth_reached": "reached_max_treedepth",
}


@dataclass(frozen=True)
class Settings:
    """Validated arguments of ``sample``. Those that the method does not take are None."""

    method: str
    draws: int
    tune: int
    chains: int
    nuts_sampler: str | None = None
    target_accept: float | None = None
    step_size: float | None = None
    n_steps: int | None = None
    thin: int | None = None


class MoreData(NamedTuple):
    """A further likelihood on a vector of coins, which may give the posterior several modes."""

    log_likelihood: Callable[[Any, Any], Any]  # from the logs of heads and of tails
    flips: Sequence[Floats]  # about how many heads, and tails, of each coin it is worth
    starts: Floats  # log odds, as (chain, coin)
    # A move of the log odds between modes, which leaves the posterior as it is.
    jump: Callable[[Floats, np.random.Generator], Floats]


def sample_coins(
    numbers: Iterable[Floats],
    settings: Settings,
    rng: np.random.Generator,
    more: MoreData | None = None,
) -> tuple[Floats, Statistics]:
    """Draws of the log odds, as (chain, draw, coin), and their statistics.

    ``numbers`` follow ``COIN_DATA``, and each is a vector by coin.
    """
    data = dict(zip(COIN_DATA, numbers, strict=True))
    with quietly():
        import pytensor

    # One run at a time, in double precision whatever ``floatX`` the user has set.
    with _IN_USE, pytensor.config.change_flags(floatX="float64"), np.errstate(all="ignore"):
        run = _sample_with_nutpie if settings.nuts_sampler == "nutpie" else _sample_with_pymc
        log_odds, statistics = run(data, settings, rng, more)
    return log_odds, {_RENAMED.get(key, key): values for key, values in statistics.items()}


def _sample_with_pymc(
    data: dict[str, Floats], settings: Settings, rng: np.random.Generator, more: MoreData | None
) -> tuple[Floats, Statistics]:
    a, b = data["prior_heads"] + data["heads"], data["prior_tails"] + data["tails"]
    if more:
        a, b = a + more.flips[0], b + more.flips[1]
    if rng.bit_generator.seed_seq is None:  # then it cannot spawn a generator for each chain
        rng = np.random.default_rng(rng.integers(2**63))
    # From PyMC's own start and scale, warm-up would take longer the more flips there are.
    mode, variance = np.log(a) - np.log(b), 1 / a + 1 / b
    reach = np.minimum(1, 3 * np.sqrt(variance))
    model, gradient = _compile_for_pymc(len(mode), more and more.log_likelihood)
    for name, value in data.items():
        model[name].set_value(value)
    log_odds = np.empty((settings.chains, settings.draws, len(mode)))
    statistics: Statistics = defaultdict(list)
    with progress_bar("Sampling", settings.chains * (settings.tune + settings.draws)) as advance:
        for chain, chain_rng in enumerate(rng.spawn(settings.chains)):
            start = more.starts[chain] if more else mode + reach * chain_rng.uniform(-1, 1, len(a))
            point = {LOG_ODDS: start}
            shared = {"model": model, "logp_dlogp_func": gradient, "initial_point": point}
            step = _make_step(settings, mode, variance, shared | {"rng": chain_rng})
            records = []
            for draw in range(-settings.tune, settings.draws):
                if draw == 0:
                    step.stop_tuning()
                if more:
                    point = {LOG_ODDS: more.jump(point[LOG_ODDS], chain_rng)}
                point, (record,) = step.step(point)
                if draw >= 0:
                    log_odds[chain, draw] = point[LOG_ODDS]
                    records.append(record)
                advance()
            for key in record:
                if key not in ("warning", "tune"):
                    statistics[key].append(np.array([own[key] for own in records]))
    return log_odds, statistics


def _make_step(settings: Settings, mode: Floats, variance: Floats, shared: dict[str, Any]) -> Any:
    import pymc as pm
    from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt

    if settings.step_size is None or settings.n_steps is None:
        metric = QuadPotentialDiagAdapt(
            len(mode), mode, variance, 10, rng=shared["rng"].spawn(1)[0]
        )
        return pm.NUTS(potential=metric, target_accept=settings.target_accept, **shared)
    return pm.HamiltonianMC(
        # PyMC divides the step by the fourth root of the dimension, and rounds the count down.
        step_scale=settings.step_size * len(mode) ** 0.25,
        path_length=(settings.n_steps + 0.5) * settings.step_size,
        max_steps=settings.n_steps,
        adapt_step_size=False,
        step_rand=None,
        scaling=np.ones(len(mode)),
        is_cov=True,
        **shared,
    )


@functools.lru_cache(maxsize=16)
def _compile_for_pymc(coins: int, more: Any) -> tuple[Any, Any]:
    model, point = log_odds_model(coins, more), {LOG_ODDS: np.zeros(coins)}
    with quietly():
        import pytensor

        # Numba alone: it needs no C compiler, and on a cold cache each C module takes seconds.
        with pytensor.config.change_flags(cxx=""):
            gradient = model.logp_dlogp_function(
                ravel_inputs=True, initial_point=point, mode="NUMBA"
            )
            gradient.trust_input = True
            gradient([np.zeros(coins)], extra_vars={})  # Numba compiles at the first call.
    return model, gradient


@functools.lru_cache(maxsize=16)
def _compile_for_nutpie(coins: int, more: Any) -> Any:
    import nutpie

    return nutpie.compile_pymc_model(log_odds_model(coins, more))


def _sample_with_nutpie(
    data: dict[str, Floats], settings: Settings, rng: np.random.Generator, more: MoreData | None
) -> tuple[Floats, Statistics]:
    if importlib.util.find_spec("nutpie") is None:
        raise InvalidDataError(
            "nuts_sampler='nutpie' needs the nutpie package: pip install nutpie."
        )
    with quietly():
        import nutpie

        model = _compile_for_nutpie(len(data["heads"]), more and more.log_likelihood).with_data(
            **data
        )
        # nutpie does not say which chain it wants a start for, so each start gets a run to itself.
        models = [_starting_at(start, model) for start in more.starts] if more else [model]
        results = [
            nutpie.sample(
                started,
                draws=settings.draws,
                tune=max(settings.tune, 1),  # With none, nutpie panics.
                chains=settings.chains // len(models),
                target_accept=settings.target_accept,
                seed=int(rng.integers(2**30)),
                save_warmup=False,
                progress_bar=False,
            )
            for started in models
        ]
    statistics = {
        key: np.concatenate([run["sample_stats"][key] for run in results])
        for key, column in results[0]["sample_stats"].data_vars.items()
        if column.ndim == 2 and column.dtype.kind in "biuf"
    }
    return np.concatenate([run["posterior"][LOG_ODDS] for run in results]), statistics


def _starting_at(start: Floats, compiled: Any) -> Any:
    return replace(compiled, initial_point_func=lambda seed: start.copy())
