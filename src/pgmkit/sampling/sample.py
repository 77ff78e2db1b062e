"""MCMC draws from the models whose posteriors are known exactly."""

import time
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy.special import expit

from pgmkit.adapters.arviz_results import build_result
from pgmkit.adapters.pymc_models import COIN_COUNT, COIN_DATA, COIN_VARIABLE
from pgmkit.adapters.pymc_sampling import Settings, sample_coins
from pgmkit.bayes.beta import BetaPosterior
from pgmkit.bayes.network import NetworkPosterior
from pgmkit.core.arguments import (
    is_number,
    one_of,
    positive,
    probability,
    random_generator,
    whole_number,
)
from pgmkit.core.memory import check_memory, memory_limit
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.sampling.networks import sample_network


def sample(
    posterior: BetaPosterior | NetworkPosterior,
    *,
    method: str = "nuts",
    draws: int = 1000,
    chains: int = 4,
    seed: int | np.random.Generator | None = None,
    step_size: float | None = None,
    n_steps: int | None = None,
    tune: int = 1000,
    target_accept: float | None = None,
    nuts_sampler: str | None = None,
    thin: int | None = None,
    max_memory: float | None = None,
) -> Any:
    """Sample prior times likelihood by MCMC, and return an ArviZ result as ``pm.sample`` does.

    Each chain starts near a mode and discards its first ``tune`` iterations. Where gaps or hidden
    nodes give a network several modes, chains start at different ones and jump between those that
    differ by a node's labels. There is a warning if states swap meanings, or chains disagree.

    Parameters
    ----------
    posterior : BetaPosterior or NetworkPosterior
        What ``beta_posterior`` or ``network_posterior`` returns.
    method : {"nuts", "hmc", "gibbs"}
        "hmc" is plain HMC on the log odds, with identity mass and no adaptation. "gibbs", for a
        network, draws by turns all that each row leaves unobserved, and the tables.
    draws, chains : int
        The draws to keep from each chain, and the number of chains.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same draws.
    step_size : float, optional
        The size of a leapfrog step. HMC needs it, and uses it exactly.
    n_steps : int, optional
        The leapfrog steps in an iteration. HMC needs it, and uses it exactly.
    tune : int
        The iterations of warm-up in each chain.
    target_accept : float, optional
        For NUTS, 0.8 by default. Raise it if transitions diverge.
    nuts_sampler : {"pymc", "nutpie"}, optional
        Whose NUTS to run, PyMC's by default.
    thin : int, optional
        For Gibbs, the sweeps for each draw that is kept; 1 by default.
    max_memory : float, optional
        In bytes; by default, half of what the process may use.

    Returns
    -------
    arviz.InferenceData or xarray.DataTree
        Whichever the installed PyMC returns. It holds the variables and the data of
        ``posterior.to_pymc()``, so PyMC's functions take it together with that model.

    Raises
    ------
    InvalidModelError
        If ``posterior`` is not one of pgmkit's, or has no free parameter.
    InvalidDataError
        If a setting is out of range or belongs to the other method, or nutpie is missing.
    TooLargeError
        If the draws would pass ``max_memory``.

    Notes
    -----
    Cost: a compilation of some seconds at first, then linear in the iterations and the parameters,
    whatever the amount of complete data. Rows that break the closed form add two passes of the
    engine to each step. References: Neal (2011); Hoffman and Gelman (2014); Tanner and Wong (1987).

    Examples
    --------
    >>> import pgmkit as pk
    >>> draws = pk.sample(pk.beta_posterior(heads=52, tails=48), draws=100, tune=100, seed=1)
    >>> draws.posterior["p"].shape
    (4, 100)
    """
    settings = Settings(
        one_of(method, "method", "nuts", "hmc", "gibbs"),
        whole_number(draws, "draws", 1),
        whole_number(tune, "tune"),
        whole_number(chains, "chains", 1),
        **_method_settings(method, step_size, n_steps, target_accept, nuts_sampler, thin),
    )
    if isinstance(posterior, BetaPosterior):
        if method == "gibbs":
            raise InvalidDataError(
                "method='gibbs' is for networks. A coin has nothing to complete."
            )
        entries, run = 1, partial(_sample_coin, posterior)
    elif isinstance(posterior, NetworkPosterior):
        entries, run = posterior.conjugate.tables.size, partial(sample_network, posterior)
    else:
        raise InvalidModelError(
            "sample takes what beta_posterior or network_posterior returns, not this "
            f"{type(posterior).__name__}. For a PyMC model, call pm.sample."
        )
    # Each draw has some twenty statistics, and a few copies of the tables.
    needed = 8 * settings.chains * settings.draws * (40 + 4 * entries)
    check_memory(needed, memory_limit(max_memory), "Sampling", ", or ask for fewer draws")
    started = time.perf_counter()
    result = run(settings, random_generator(seed))
    library = "pgmkit" if method == "gibbs" else settings.nuts_sampler or "pymc"
    recorded = asdict(settings) | {
        "seed": str(seed) if is_number(seed) else None,
        "inference_library": library,
        "inference_library_version": version(library),
        "sampling_time": time.perf_counter() - started,
        "tuning_steps": settings.tune,
    }
    for group in ("posterior", "sample_stats"):
        result[group].attrs.update({k: v for k, v in recorded.items() if v is not None})
    return result


def _method_settings(
    method: str, step_size: Any, n_steps: Any, target_accept: Any, nuts_sampler: Any, thin: Any
) -> dict[str, Any]:
    if method == "gibbs":
        if any(value is not None for value in (step_size, n_steps, target_accept, nuts_sampler)):
            raise InvalidDataError(
                "method='gibbs' takes no step_size, n_steps, target_accept or nuts_sampler."
            )
        return {"thin": 1 if thin is None else whole_number(thin, "thin", 1)}
    if thin is not None:
        raise InvalidDataError("thin is for method='gibbs' only.")
    if method == "hmc":
        if target_accept is not None or nuts_sampler is not None:
            raise InvalidDataError("target_accept and nuts_sampler are for method='nuts' only.")
        if step_size is None or n_steps is None:
            raise InvalidDataError("method='hmc' needs step_size and n_steps, such as 0.05 and 10.")
        return {
            "step_size": positive(step_size, "step_size"),
            "n_steps": whole_number(n_steps, "n_steps", 1),
        }
    if step_size is not None or n_steps is not None:
        raise InvalidDataError(
            "NUTS chooses its own steps: step_size and n_steps need method='hmc'."
        )
    accept = 0.8 if target_accept is None else probability(target_accept, "target_accept")
    sampler = "pymc" if nuts_sampler is None else nuts_sampler
    return {
        "target_accept": accept,
        "nuts_sampler": one_of(sampler, "nuts_sampler", "pymc", "nutpie"),
    }


def _sample_coin(coin: BetaPosterior, settings: Settings, rng: np.random.Generator) -> Any:
    numbers = np.array([*coin.prior, coin.heads, coin.tails], float)
    log_odds, statistics = sample_coins(numbers[:, None], settings, rng)
    groups = {
        "posterior": {COIN_VARIABLE: expit(log_odds[..., 0])},
        "sample_stats": statistics,
        "observed_data": {COIN_COUNT: coin.heads},
        # PyMC takes data that it cannot find here to have changed, and then draws p from its prior.
        "constant_data": dict(zip(COIN_DATA, numbers, strict=True)),
    }
    return build_result(groups, {}, {})
