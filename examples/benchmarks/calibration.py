"""How often pk.compare is wrong, for each kind of exact distribution, and how long it takes.

    python calibration.py [margins] [nuts] [kinds] [gibbs] [faults] [speed]

With no arguments it runs every part. Every run is 4 chains of 1,000 draws, judged at alpha = 0.01.
Synthetic chains are a function of a stationary Gaussian AR(1) process, so their distribution is
known exactly. Exits with 1 if right draws get "disagree" too often (1.5%, or 2% up to a correlation
of 0.9), if independent ones get "agree" less than 90% of the time, if a fault is caught less than
95% of the time, or if 5,000 normal parameters take 10 s.
"""

import sys
import time
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, sized
from scipy import signal, special, stats

import pgmkit as pk

ALPHA = 0.01
VERDICTS = ("agree", "inconclusive", "disagree")
COLUMNS = ("runs", *(f"{verdict} %" for verdict in VERDICTS))
NORMAL = stats.norm(0, 1)
# For each fault: the exact distribution, and draws as a function of standard normal chains.
FAULTS_OF_MARGINS = {
    "shift of 0.15 sd": (NORMAL, lambda z: z + 0.15),
    "spread 10% too wide": (NORMAL, lambda z: z * 1.1),
    "spread 10% too narrow": (NORMAL, lambda z: z * 0.9),
    "Beta(8, 4) with no Jacobian": (
        stats.beta(8, 4),
        lambda z: special.betaincinv(7, 3, special.ndtr(z)),
    ),
    "uniform with the right mean and sd": (NORMAL, lambda z: 12**0.5 * (special.ndtr(z) - 0.5)),
}

TABLES = {
    "D": [0.6, 0.4],
    "I": [0.7, 0.3],
    "G": [[[0.3, 0.4, 0.3], [0.05, 0.25, 0.7]], [[0.9, 0.08, 0.02], [0.5, 0.3, 0.2]]],
    "S": [[0.95, 0.05], [0.2, 0.8]],
    "L": [[0.1, 0.9], [0.4, 0.6], [0.99, 0.01]],
}
PARENTS = {"G": ["I", "D"], "S": ["I"], "L": ["G"]}
STUDENT = pk.bayesian_network(TABLES, parents=PARENTS)
# A four-cycle with joint states as rare as one in 100,000.
POTENTIALS = [
    ("AB", [[30, 5], [1, 10]]),
    ("BC", [[1000, 1], [1, 1000]]),
    ("CD", [[1, 100], [100, 1]]),
    ("DA", [[100, 1], [1, 100]]),
]
CYCLE = pk.markov_network([(list(scope), table) for scope, table in POTENTIALS])
CYCLE_JOINT = np.einsum("AB,BC,CD,DA->ABCD", *(table for _, table in POTENTIALS))
ALPHAS = np.array([2.0, 5.0, 0.5])
FIT = pk.network_posterior(
    nx.DiGraph([("a", "b")]), pd.DataFrame({"a": list("xxxxyy"), "b": list("uuvwvv")})
)
COIN = pk.beta_posterior(heads=7, tails=3)


def covariance(r):
    return np.array([[1, r], [r, 1]])


class Chains:
    """Draws whose underlying normal chains have this lag-1 correlation."""

    def __init__(self, rho, rng):
        self.rho, self.rng = rho, rng

    def normal(self, *shape, draws=1000):
        noise = self.rng.normal(size=(4, draws, *shape))
        noise[:, 1:] *= np.sqrt(1 - self.rho**2)
        return signal.lfilter([1], [1, -self.rho], noise, axis=1)

    def of(self, distribution):
        """By its quantiles, on a grid that is fine enough to interpolate."""
        key = distribution.dist.name, distribution.args
        if key not in QUANTILES:
            QUANTILES[key] = distribution.ppf(special.ndtr(GRID))
        return np.interp(self.normal(), GRID, QUANTILES[key])

    def choice(self, probabilities, draws=1000):
        """The last axis holds the probabilities, and any others are chain and draw."""
        uniform = special.ndtr(self.normal(1, draws=draws))
        return (uniform > np.cumsum(probabilities, axis=-1)[..., :-1]).sum(axis=-1)

    def correlated(self, r, draws=1000):
        return self.normal(2, draws=draws) @ np.linalg.cholesky(covariance(r)).T

    def dirichlet(self, alphas):
        gammas = np.stack([self.of(GAMMAS[alpha]) for alpha in alphas], axis=-1)
        return gammas / gammas.sum(axis=-1, keepdims=True)

    def student(self):
        draws = {}
        for node, table in TABLES.items():
            draws[node] = self.choice(np.array(table)[tuple(map(draws.get, PARENTS.get(node, [])))])
        return draws


GRID, QUANTILES = np.linspace(-6, 6, 24_001), {}
GAMMAS = {a: stats.gamma(a) for a in (0.5, 1, 2, 3, 5)}
BETAS = [stats.beta(a, ALPHAS.sum() - a) for a in ALPHAS]
COIN_BETA, PREDICTIVE = COIN.to_scipy(), COIN.predictive(10)
POISSON, RARE = stats.poisson(2), stats.bernoulli(0.001)
POISSON_MASSES = {rate: stats.poisson(rate).pmf(range(30)) for rate in (2, 2.3)}
BIVARIATE = stats.multivariate_normal(cov=covariance(-0.5))
STUDENT_T = stats.multivariate_t(shape=covariance(-0.5), df=4)
CONJUGATE = stats.normal_inverse_gamma(1, 4, 3, 2)


def mean_and_variance(c):
    variance = 2 / c.of(GAMMAS[3])
    draws = {"mu": 1 + c.normal() * np.sqrt(variance / 4), "s2": variance}
    return draws, {("mu", "s2"): CONJUGATE}


def tables(c):
    rows = np.stack([c.dirichlet([3, 2, 2]), c.dirichlet([1, 3, 1])], axis=2)
    return {"p_a": c.dirichlet([5, 3]), "p_b": rows}, FIT


def cycle(c):
    cells = c.choice(CYCLE_JOINT.ravel() / CYCLE_JOINT.sum())
    return dict(zip("ABCD", np.unravel_index(cells, CYCLE_JOINT.shape), strict=True)), CYCLE


def against_reference(c, length):
    draws, reference = (
        {"b": c.correlated(-0.5, draws=n), "k": c.choice(POISSON_MASSES[2], draws=n)}
        for n in (1000, length)
    )
    return draws, reference


def shuffled_apart(c):
    return {node: c.rng.permuted(own, axis=1) for node, own in c.student().items()}, STUDENT


# Each gives the arguments of compare.
KINDS = {
    "a mapping": lambda c: ({"p": c.of(COIN_BETA), "b": c.normal(2)}, {"p": COIN, "b": NORMAL}),
    "multivariate normal": lambda c: (c.correlated(-0.5), BIVARIATE),
    "multivariate t": lambda c: (
        c.correlated(-0.5) / np.sqrt(c.of(GAMMAS[2]) / 2)[..., None],
        STUDENT_T,
    ),
    "Dirichlet": lambda c: (c.dirichlet(ALPHAS), stats.dirichlet(ALPHAS)),
    "normal-inverse-gamma": mean_and_variance,
    "a network's posterior": tables,
    "Poisson(2)": lambda c: (c.choice(POISSON_MASSES[2]), POISSON),
    "Bernoulli(0.001)": lambda c: (c.choice([0.999, 0.001]), RARE),
    "a coin's predictive": lambda c: (c.choice(PREDICTIVE.pmf(range(11))), PREDICTIVE),
    "the student network": lambda c: (c.student(), STUDENT),
    "a Markov network with rare states": cycle,
    "10,000 reference draws": lambda c: against_reference(c, 2500),
    "2,400 reference draws": lambda c: against_reference(c, 600),
}
FAULTS = {
    "correlation -0.3 for -0.5": lambda c: (c.correlated(-0.3), BIVARIATE),
    "independent Betas for a Dirichlet": lambda c: (
        np.stack([c.of(beta) for beta in BETAS], axis=-1),
        stats.dirichlet(ALPHAS),
    ),
    "Poisson(2.3) for Poisson(2)": lambda c: (c.choice(POISSON_MASSES[2.3]), POISSON),
    "the student's columns shuffled apart": shuffled_apart,
    "shift of 0.2 sd from 10,000 reference draws": lambda c: (
        c.normal() + 0.2,
        c.normal(draws=2500),
    ),
    "correlation -0.3 for the reference's -0.5": lambda c: (
        c.correlated(-0.3),
        c.correlated(-0.5, draws=2500),
    ),
}


def show(label, runs, *more):
    """Print and return the percentage of each verdict. ``more`` are functions of the run count."""
    tally = Counter(pk.compare(draws, exact, alpha=ALPHA).verdict for draws, exact in runs)
    rates = {verdict: 100 * tally[verdict] / tally.total() for verdict in VERDICTS}
    figures = [*rates.values(), *(own(tally.total()) for own in more)]
    row(label, f"{tally.total():,}", *(f"{figure:.1f}" for figure in figures))
    return rates


def beside_ks(label, runs):
    """With a Kolmogorov-Smirnov test, which takes the draws to be independent."""
    rejections = []

    def tested():
        for draws, values, exact in runs:
            rejections.append(stats.kstest(values.ravel(), exact.cdf).pvalue < ALPHA)
            yield draws, exact

    return show(label, tested(), lambda count: 100 * sum(rejections) / count)["disagree"]


def margins(rng):
    def runs(count, rho, exact, transform):
        for _ in range(sized(count, 1)):
            values = transform(Chains(rho, rng).normal())
            yield values, values, exact

    header("Right draws", *COLUMNS, "KS rejects %")
    false_alarms = [
        beside_ks(f"lag-1 correlation {rho}", runs(2000, rho, NORMAL, lambda z: z))
        for rho in (-0.5, 0, 0.5, 0.9)
    ]
    # Worth about 20 independent draws, which is too few to estimate that very number from.
    beside_ks("lag-1 correlation 0.99", runs(500, 0.99, NORMAL, lambda z: z))
    header("Wrong draws", *COLUMNS, "KS rejects %")
    detections = [
        beside_ks(f"{name}, correlation {rho}", runs(200, rho, *fault))
        for name, fault in FAULTS_OF_MARGINS.items()
        for rho in (-0.5, 0, 0.5)
    ]
    return max(false_alarms) <= 2 and min(detections) >= 95


def nuts(rng):
    """Real runs, each on a coin and a number of flips of its own."""

    def runs():
        for _ in range(sized(200, 1)):
            flips = int(10 ** rng.uniform(1, 4))
            heads = rng.binomial(flips, rng.uniform())
            coin = pk.beta_posterior(heads=heads, tails=flips - heads)
            draws = pk.sample(coin, draws=sized(1000, 25), tune=sized(1000, 25), seed=rng)
            yield draws, draws.posterior["p"].values, coin.to_scipy()

    header("Right draws", *COLUMNS, "KS rejects %")
    # Too few runs to hold to 2%: a true rate of 1% would pass it one time in twenty.
    beside_ks("NUTS on coins of 10 to 10,000 flips", runs())
    return True


def kinds(rng):
    header("Right draws", *COLUMNS)
    met = []
    for name, make in KINDS.items():
        for rho in (0, 0.5):
            rates = show(
                f"{name}, correlation {rho}",
                (make(Chains(rho, rng)) for _ in range(sized(1000, 1))),
            )
            met.append(rates["disagree"] <= 1.5 and (rho > 0 or rates["agree"] >= 90))
    return all(met)


def gibbs(rng):
    """A real Gibbs sampler on the student network, whose rare states are sticky."""
    runs = sized(1000, 1)
    joint = np.einsum("D,I,IDG,IS,GL->DIGSL", *TABLES.values())
    start = rng.choice(joint.size, 4 * runs, p=joint.ravel())
    state = list(np.unravel_index(start, joint.shape))
    draws = np.empty((5, 4 * runs, 1000), np.int8)
    for sweep in range(1000):
        for node in range(5):
            weights = np.moveaxis(joint, node, -1)[(*state[:node], *state[node + 1 :])].cumsum(1)
            state[node] = (rng.random((4 * runs, 1)) * weights[:, -1:] > weights).sum(axis=1)
        draws[..., sweep] = state
    header("Right draws", *COLUMNS)
    each = ((dict(zip(TABLES, own, strict=True)), STUDENT) for own in np.split(draws, runs, 1))
    return show("Gibbs on the student network", each)["disagree"] <= 1.5


def faults(rng):
    header("Wrong draws", *COLUMNS)
    detections = [
        show(f"{name}, correlation {rho}", (make(Chains(rho, rng)) for _ in range(sized(200, 1))))[
            "disagree"
        ]
        for name, make in FAULTS.items()
        for rho in (0, 0.5)
    ]
    return min(detections) >= 95


def speed(rng):
    """Beside ArviZ's bulk ESS and R-hat of the same draws, which test nothing."""
    import arviz as az

    size = sized(5000, 10)

    def seconds(function, *arguments, **options):
        start = time.process_time()
        function(*arguments, **options)
        return time.process_time() - start

    def diagnose(draws):
        for own in np.moveaxis(draws.reshape(4, 1000, -1), -1, 0):
            az.ess(own, method="bulk"), az.rhat(own)

    rows = {"a": np.arange(4 * size) % (size // 5), "b": rng.integers(5, size=4 * size)}
    fit = pk.network_posterior(nx.DiGraph([("a", "b")]), pd.DataFrame(rows))
    gammas = rng.gamma(fit.counts["b"] + 1, size=(4, 1000, size // 5, 5))
    normal = rng.normal(size=(4, 1000, size))
    cases = {
        "a normal distribution": (normal, stats.norm(np.zeros(size)), None),
        "a network's posterior": (gammas / gammas.sum(axis=-1, keepdims=True), fit, "b"),
        "reference draws": (normal, rng.normal(size=normal.shape), None),
    }
    header(f"{size:,} parameters against", "CPU seconds", "Times ArviZ's ESS and R-hat")
    peer, times = seconds(diagnose, normal), []
    for name, (draws, exact, var_name) in cases.items():
        times.append(seconds(pk.compare, draws, exact, var_name=var_name))
        row(name, f"{times[-1]:.1f}", f"{times[-1] / peer:.2f}")
    return times[0] < 10


def main(*names):
    parts = {part.__name__: part for part in (margins, nuts, kinds, gibbs, faults, speed)}
    if unknown := set(names) - set(parts):
        sys.exit(f"There is no part {unknown.pop()!r}. The parts are {', '.join(parts)}.")
    met = [parts[name](np.random.default_rng(0)) for name in names or parts]
    return int(not sized(all(met), True))  # one run of each has no rate to judge


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
