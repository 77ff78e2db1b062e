"""PyMC models of counts: always prior times likelihood, never a closed form.

Each is made with ``model=None``, so that it does not join a model that the caller has open.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_quiet import quietly
from pgmkit.core.arrays import Floats
from pgmkit.core.dimensions import counts_name

COIN_VARIABLE = "p"
COIN_COUNT = "seen"
LOG_ODDS = "log_odds"
# The numbers of a coin are data, so that one compiled model serves every data set. They are floats,
# because pm.Data would keep whole numbers in 32 bits.
COIN_DATA = ("prior_heads", "prior_tails", "heads", "tails")


def coin_model(*numbers: Any) -> Any:
    """One coin, from the numbers that ``COIN_DATA`` names."""
    with quietly():
        import pymc as pm

        with pm.Model(model=None) as model:
            a, b, heads, tails = _as_data(numbers)
            p = pm.Beta(COIN_VARIABLE, a, b)
            pm.Binomial(COIN_COUNT, (heads + tails).astype("int64"), p, observed=heads)
    return model


def log_odds_model(coins: int, more: Callable[[Any, Any], Any] | None) -> Any:
    """Many coins, as their log odds: on that scale no probability rounds to 0 or 1.

    Its data are still to be set. ``more`` gives a further log likelihood, from the logs of heads
    and of tails.
    """
    with quietly():
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model(model=None) as model:
            a, b, heads, tails = _as_data(np.ones((4, coins)))
            log_odds = pm.Flat(LOG_ODDS, shape=coins)
            log_p, log_q = -pt.softplus(-log_odds), -pt.softplus(log_odds)
            # The change of scale multiplies the Beta density by p (1 − p).
            pm.Potential("prior", a * log_p + b * log_q)
            pm.Potential("likelihood", heads * log_p + tails * log_q)
            if more is not None:
                pm.Potential("more", more(log_p, log_q))
    return model


def network_model(
    coords: Mapping[str, Sequence[str | int]],
    groups: Iterable[Sequence[tuple[str, Sequence[str], Floats, Floats]]],
) -> Any:
    """A Dirichlet and a Multinomial for each group of (name, dimensions, pseudo-counts, counts).

    A group is of tied nodes: the first stands for them all, and the others are copies of it.
    Counts that are fractions have no Multinomial, and enter as a Potential.
    """
    with quietly():
        import pymc as pm

        from pgmkit.adapters.pymc_zeros import dirichlet_with_zeros

        with pm.Model(coords=coords, model=None) as model:
            for (name, dims, prior, counts), *others in groups:
                p = (pm.Dirichlet if prior.all() else dirichlet_with_zeros)(
                    name, prior.copy(), dims=dims
                )
                for other_name, other_dims, *_ in others:
                    pm.Deterministic(other_name, p, dims=other_dims)
                if counts.dtype.kind == "f":
                    pm.Potential(
                        counts_name(dims[-1]), (counts[prior > 0] * pm.math.log(p[prior > 0])).sum()
                    )
                else:
                    seen = counts.astype(np.int64)
                    pm.Multinomial(counts_name(dims[-1]), seen.sum(-1), p, observed=seen, dims=dims)
    return model


def _as_data(numbers: Iterable[Any]) -> list[Any]:
    import pymc as pm

    return [
        pm.Data(name, np.array(value, dtype=float), shape=np.shape(value))
        for name, value in zip(COIN_DATA, numbers, strict=True)
    ]
