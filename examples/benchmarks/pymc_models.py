"""network_likelihood beside the same models summed by hand in PyTensor, and beside pymc-extras."""

import logging
import os
import tempfile
import time
from unittest import mock

import networkx as nx
import numpy as np
import pandas as pd
from common import data_folder, header, row, run, sized, worker

import pgmkit as pk
from pgmkit.core.effective_sizes import effective_sizes

QUIET = {"nuts_sampler": "pymc", "random_seed": 0, "progressbar": False, "cores": 1}


def processor_seconds():
    """With those of child processes, such as the C compiler's."""
    return sum(os.times()[:4])


def dawid_skene(by_hand):
    """The seconds from importing PyMC to the draws, and the posterior mean of the shares."""
    start = processor_seconds()
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.ERROR)
    long = pd.read_csv(data_folder() / "tables" / "anesthesia.csv") - 1
    long["turn"] = long.groupby(["item", "rater"]).cumcount()
    ratings = long.pivot(index="item", columns=["rater", "turn"], values="rating")
    raters = ratings.columns.get_level_values("rater").to_numpy()
    with pm.Model():
        shares = pm.Dirichlet("shares", np.ones(4))
        errors = pm.Dirichlet("errors", np.tile(1 + 4 * np.eye(4), (5, 1, 1)))
        if by_hand:
            logs = pm.math.log(errors)[raters, :, ratings.to_numpy()].sum(axis=1)
            pm.Potential("ratings", pm.math.logsumexp(pm.math.log(shares) + logs, axis=1))
        else:
            tables = {column: errors[column[0]] for column in ratings} | {"class": shares}
            graph = nx.DiGraph(("class", column) for column in ratings)
            pk.network_likelihood("ratings", graph, tables, observed=ratings, states={"class": 4})
        draws = pm.sample(sized(1000, 3), tune=sized(1000, 3), chains=2, **QUIET).posterior
    return processor_seconds() - start, draws["shares"].values.mean(axis=(0, 1))


def first_draws():
    seconds, shares = {}, {}
    for by_hand in (False, True):
        with tempfile.TemporaryDirectory() as cache:
            folders = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
            for process in ("Empty caches", "A second process"):
                with mock.patch.dict(os.environ, folders), worker() as call:
                    seconds[process, by_hand], shares[by_hand] = call(dawid_skene, by_hand)
    np.testing.assert_allclose(shares[False], shares[True], atol=sized(0.02, 1))
    header("Dawid-Skene on anesthesia, to the draws", "network_likelihood s", "By hand s", "Ratio")
    for process in ("Empty caches", "A second process"):
        ours, theirs = seconds[process, False], seconds[process, True]
        row(process, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")


def election_model(by_hand, with_party):
    import pymc as pm

    items = pd.read_csv(data_folder() / "tables" / "election.csv")
    party = pd.read_csv(data_folder() / "tables" / "election_covariates.csv")["PARTY"]
    is_complete = items.notna().all(axis=1) & party.notna()
    items, party = items[is_complete].astype(int) - 1, party[is_complete].to_numpy()
    with pm.Model() as model:
        answers = pm.Dirichlet("answers", np.ones((12, 3, 4)))
        logits = pm.Normal("intercepts", shape=3)
        if with_party:
            logits = logits + pm.Normal("slopes", shape=3) * party[:, None]
        if by_hand:
            # A product with indicators is quicker than indexing, whose gradient is a scatter.
            indicators = np.eye(4)[items.to_numpy()].reshape(len(items), -1)
            logs = indicators @ pm.math.log(answers).transpose(0, 2, 1).reshape((-1, 3))
            logs += pm.math.log_softmax(logits, axis=-1)
            pm.Potential("rows", pm.math.logsumexp(logs, axis=1))
        else:
            tables = {item: answers[at] for at, item in enumerate(items)}
            network = pk.bayesian_network(
                {"class": np.ones(3) / 3} | dict.fromkeys(items, np.ones((3, 4)) / 4),
                parents={item: ["class"] for item in items},
            )
            tables["class"] = pm.math.softmax(logits, axis=-1)
            pk.network_likelihood("rows", network, tables, observed=items)
    return model


def gradient_function(model, spread=0):
    """What NUTS calls, at a fixed point about this far from its start."""
    function = model.logp_dlogp_function(ravel_inputs=True)
    function.trust_input = True
    start = model.initial_point()
    point = np.concatenate([start[value.name] for value in model.value_vars], axis=None)
    point += np.random.default_rng(0).normal(0, spread, len(point))
    return lambda: function([point], extra_vars={})


def microseconds(functions, calls, rounds=9):
    """The least time a call of each, over rounds in which they take turns."""
    times = np.empty((rounds, len(functions)))
    for turn, at in np.ndindex(times.shape):
        start = time.process_time()
        for _ in range(calls):
            functions[at]()
        times[turn, at] = time.process_time() - start
    return times.min(axis=0) / calls * 1e6


def gradients():
    header("A gradient, three classes of election", "network_likelihood µs", "By hand µs", "Ratio")
    for title, with_party in (("shares that follow PARTY", True), ("the same shares", False)):
        functions = [gradient_function(election_model(h, with_party), 1) for h in (False, True)]
        for ours, theirs in zip(functions[0](), functions[1](), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
        ours, theirs = microseconds(functions, calls=sized(300, 1))
        row(title, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}")


def gaussian_chain(way, steps):
    """Three regimes. Every way has the same priors and the same density."""
    import pymc as pm
    import pytensor

    rng = np.random.default_rng(0)
    seen = rng.normal(3.0 * (np.cumsum(rng.random(steps) < 0.1) % 3))
    first, ordered = np.ones(3) / 3, pm.distributions.transforms.ordered
    with pm.Model() as model:
        mean = pm.Normal("mean", [0, 3, 6], 2, transform=ordered)
        spread, moves = pm.HalfNormal("spread", 2), pm.Dirichlet("moves", np.ones((3, 3)))
        logs = pm.logp(pm.Normal.dist(mean, spread), seen[:, None])
        if way == "network_likelihood":
            pk.network_likelihood(
                "seen",
                nx.DiGraph([(("regime", 0), ("regime", 1))]),
                {("regime", 0): first, "regime": moves},
                observed=pd.DataFrame({"step": range(steps)}),
                time="step",
                states={"regime": 3},
                log_likelihoods={"regime": logs},
            )
        elif way == "scan":

            def forward(densities, predicted, moves):
                joint = predicted * densities
                return (joint / joint.sum()) @ moves, joint.sum()

            peaks = logs.max(axis=1, keepdims=True)
            _, masses = pytensor.scan(
                forward, [pm.math.exp(logs - peaks)], [first, None], [moves], return_updates=False
            )
            pm.Potential("seen", pm.math.log(masses).sum() + peaks.sum())
        else:
            import pymc_extras

            start = pm.Categorical.dist(first)
            regime = pymc_extras.DiscreteMarkovChain("regime", moves, init_dist=start, shape=steps)
            pm.Normal("seen", mean[regime], spread, observed=seen)
            return pymc_extras.marginalize(model, ["regime"])
    return model


def chains():
    """The density is the same, so ESS a draw differs only by chance. Slow ways get fewer draws."""
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.ERROR)
    header("A Gaussian chain", "µs a gradient", "Draws", "Least ESS", "ESS a second", "Our lead")
    densities, rates, tune = [], [], sized(200, 5)
    for way in ("network_likelihood", "scan", "pymc-extras"):
        model = gaussian_chain(way, sized(1000, 5))
        gradient = gradient_function(model)
        densities.append(gradient()[0])
        np.testing.assert_allclose(densities[-1], densities[0])
        (cost,) = microseconds([gradient], calls=sized(20, 1))
        count, moments = sized(3000 if cost < 10_000 else 300, 5), []

        def note(moments=moments, **_):
            moments.append(time.process_time())  # so that compiling and tuning are left out

        draws = pm.sample(count, model=model, tune=tune, chains=1, callback=note, **QUIET).posterior
        values = [draws[name].values.reshape(1, count, -1) for name in ("mean", "spread", "moves")]
        size = effective_sizes(np.moveaxis(np.concatenate(values, axis=-1), -1, 0)).min()
        rates.append(size / (moments[-1] - moments[tune - 1]))
        cells = f"{size:.0f}", f"{rates[-1]:.1f}", f"{rates[0] / rates[-1]:.2f}"
        row(way, f"{cost:.0f}", count, *cells)


def compile_chains(lengths):
    seconds = []
    for steps in lengths:
        start = processor_seconds()
        gradient_function(gaussian_chain("network_likelihood", steps))()
        seconds.append(processor_seconds() - start)
    return seconds


def compiling():
    """In a new cache, which the first chain fills with what they all share."""
    lengths = sized((500, 100, 1000, 100_000), (4, 5))
    with tempfile.TemporaryDirectory() as cache:
        flags = {"PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        with mock.patch.dict(os.environ, flags), worker() as call:
            seconds = call(compile_chains, lengths)
    header("Building, compiling and one gradient of the Gaussian chain", "Seconds")
    for steps, spent in zip(lengths[1:], seconds[1:], strict=True):
        row(f"{steps:,} steps", f"{spent:.1f}")


if __name__ == "__main__":
    run(first_draws, gradients, compiling, chains)
