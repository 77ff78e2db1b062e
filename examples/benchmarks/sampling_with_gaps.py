"""Gibbs beside JAGS, and NUTS through network_likelihood beside pymc-extras' marginalize."""

import logging
import subprocess
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from common import data_folder, header, network, row, run, timed, with_gaps

import pgmkit as pk
from pgmkit.core.effective_sizes import effective_sizes


def least_ess(draws):
    """Of draws with the axes (chain, draw, parameter)."""
    return effective_sizes(np.moveaxis(draws, -1, 0)).min()


def jags_draws(posterior, frame, draws, tune):
    """One chain, and the seconds from the end of compiling to its last draw."""
    number = {node: at for at, node in enumerate(posterior.parents)}
    priors, likelihoods, data = [], [], [f"N <- {len(frame)}"]
    for node, parents in posterior.parents.items():
        at, card = number[node], len(posterior.states[node])
        loops = "".join(
            f"for (j{i} in 1:{len(posterior.states[p])}) {{ " for i, p in enumerate(parents)
        )
        own, seen = (
            "".join(f"{index}," for index in own)
            for own in (
                [f"j{i}" for i in range(len(parents))],
                [f"x{number[p]}[n]" for p in parents],
            )
        )
        priors.append(f"{loops}p{at}[{own}1:{card}] ~ ddirch(rep(1, {card})){' }' * len(parents)}")
        likelihoods.append(f"x{at}[n] ~ dcat(p{at}[{seen}1:{card}])")
        data.append(
            f"x{at} <- "
            f"c({', '.join(str(c + 1) if c >= 0 else 'NA' for c in frame[node].cat.codes)})"
        )
    with tempfile.TemporaryDirectory() as folder:
        lines = ["model {", *priors, "for (n in 1:N) {", *likelihoods, "} }"]
        Path(folder, "model").write_text("\n".join(lines))
        Path(folder, "data").write_text("\n".join(data) + "\n")
        script = [
            'model in "model"',
            'data in "data"',
            "compile",
            "initialize",
            'parameters to "ready"',
            f"update {tune}",
        ]
        script += [
            *(f"monitor p{at}" for at in number.values()),
            f"update {draws}",
            'parameters to "done"',
            "coda *",
            "exit",
        ]
        Path(folder, "script").write_text("\n".join(script) + "\n")
        subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
        ready, done = (Path(folder, name).stat().st_mtime for name in ("ready", "done"))
        values = pd.read_csv(Path(folder, "CODAchain1.txt"), sep=r"\s+", header=None)[1]
    return values.to_numpy().reshape(-1, draws).T[None], done - ready


def beside_jags():
    model = network("alarm")
    frame, draws, tune = with_gaps(model, 1000), 3000, 200
    options = {"method": "gibbs", "chains": 1, "draws": draws, "tune": tune, "seed": 0}
    for _ in range(2):  # to compile the kernels, some of which wait for a second use
        pk.sample(pk.network_posterior(model, frame, marginalize=True), **options)
    start = time.perf_counter()
    posterior = pk.network_posterior(model, frame, marginalize=True)
    result = pk.sample(posterior, **options).posterior
    ours = (
        np.concatenate([own.values.reshape(1, draws, -1) for own in result.data_vars.values()], -1),
        time.perf_counter() - start,
    )
    theirs = jags_draws(posterior, frame, draws, tune)
    means = [np.sort(own[0].mean(axis=(0, 1))) for own in (ours, theirs)]
    np.testing.assert_allclose(*means, atol=0.02)
    header(
        "1,000 rows of alarm, a fifth missing", "ms a sweep", "Least ESS", "ESS a second", "Ratio"
    )
    base = least_ess(theirs[0]) / theirs[1]
    for name, (values, seconds) in {"pgmkit's Gibbs": ours, "JAGS": theirs}.items():
        rate = least_ess(values) / seconds
        row(
            name,
            f"{seconds / (draws + tune) * 1e3:.2f}",
            f"{least_ess(values):.0f}",
            f"{rate:.1f}",
            f"{rate / base:.0f}",
        )


def beside_pymc_extras():
    import pymc as pm
    import pymc_extras

    logging.getLogger("pymc").setLevel(logging.ERROR)
    frame = pd.read_csv(data_folder() / "tables" / "election.csv").dropna().astype(int) - 1
    fit = pk.fit_network(
        nx.DiGraph(("class", item) for item in frame), frame, hidden={"class": 3}
    ).network
    start = {"share": fit.get_cpds("class").values}
    start["answers"] = 0.004 + 0.984 * np.array([fit.get_cpds(item).values.T for item in frame])
    header("Three classes of election", "Sampling s", "Least ESS", "ESS a second", "Ratio")
    rates = []
    for name in ("pymc-extras", "network_likelihood"):
        with pm.Model() as model:
            share, answers = (
                pm.Dirichlet("share", np.ones(3)),
                pm.Dirichlet("answers", np.ones((12, 3, 4))),
            )
            if name == "network_likelihood":
                tables = {"class": share} | {item: answers[at] for at, item in enumerate(frame)}
                pk.network_likelihood("rows", fit, tables, observed=frame)
            else:
                classes = pm.Categorical("class", share, shape=len(frame))
                for at, item in enumerate(frame):
                    pm.Categorical(item, answers[at][classes], observed=frame[item].to_numpy())
        model = pymc_extras.marginalize(model, ["class"]) if name == "pymc-extras" else model
        options = {
            "nuts_sampler": "pymc",
            "initvals": start,
            "random_seed": 0,
            "progressbar": False,
        }
        draws = pm.sample(500, tune=500, chains=2, cores=1, model=model, **options).posterior
        size = least_ess(
            np.concatenate([draws[own].values.reshape(2, 500, -1) for own in start], -1)
        )
        rates.append(size / draws.attrs["sampling_time"])
        row(
            name,
            f"{draws.attrs['sampling_time']:.1f}",
            f"{size:.0f}",
            f"{rates[-1]:.1f}",
            f"{rates[-1] / rates[0]:.1f}",
        )


def compiling():
    import pymc as pm

    def tied_chain(nodes, rows):
        edges = [(i, i + 1) for i in range(nodes - 1)]
        model = pk.markov_network([(edge, [[2, 1], [1, 2]]) for edge in edges])
        with pm.Model() as own:
            table = pm.math.exp(pm.Normal("logs", shape=(2, 2)))
            pk.network_likelihood(
                "rows", model, dict.fromkeys(edges, table), observed=with_gaps(model, rows)
            )
        own.compile_dlogp(mode="NUMBA")(own.initial_point())

    header("Building, compiling and one gradient", "Rows", "Seconds")
    tied_chain(5, 50)  # to load the kernels
    for nodes, rows in ((10, 100), (10, 100_000), (1000, 100)):
        row(
            f"a chain of {nodes:,} with one tied table",
            f"{rows:,}",
            f"{timed(tied_chain, nodes, rows)[0]:.1f}",
        )


if __name__ == "__main__":
    run(beside_jags, beside_pymc_extras, compiling)
