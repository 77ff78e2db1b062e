"""Small inputs on which pgmpy and pgmkit answer differently, and the reason."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pgmpy
import pyagrum
from common import row
from pgmpy.base import DAG
from pgmpy.factors.discrete import DiscreteFactor, JointProbabilityDistribution, TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import UAIWriter
from scipy import stats

import pgmkit as pk

EDGE = (["a", "b"], [[2, 1], [1, 2]])


def shown(ask):
    try:
        return str(ask())
    except (ValueError, TypeError, KeyError) as error:
        return f"`{type(error).__name__}`"


def both(question, theirs, ours, reason):
    row(question, shown(theirs), shown(ours), reason)


def both_engines(question, model, ask, reason):
    engines = VariableElimination(model), pk.CliqueTreeInference(model)
    row(question, *(shown(lambda engine=engine: ask(engine)) for engine in engines), reason)


def marginal(node, **options):
    def ask(engine):
        values = engine.query([node], show_progress=False, **options).values
        return ", ".join(f"{p:.3g}" for p in values / values.sum())

    return ask


def structure():
    fork = DAG([(1, 0), (0, 2)])
    both(
        "1 → 0 → 2: are 1 and 2 connected given node `0`?",
        lambda: fork.is_dconnected(1, 2, 0),
        lambda: not pk.is_separated(fork, 1, 2, 0),
        "0 is a node like any other",
    )
    one, other = DAG(["AD", "BD", "CD"]), DAG(["CD", "BD", "AD"])
    both(
        "Is a DAG I-equivalent to itself with its edges added in reverse?",
        lambda: one.is_iequivalent(other),
        lambda: pk.is_i_equivalent(one, other),
        "an immorality's parents have no order",
    )
    xor = JointProbabilityDistribution(list("abc"), [2] * 3, np.array([1, 0, 0, 1, 0, 1, 1, 0]) / 4)
    both(
        "c = a XOR b: is c independent of {a, b}?",
        lambda: xor.check_independence(["c"], ["a", "b"]),
        lambda: pk.is_independent(xor, "c", ["a", "b"]),
        "sets are tested jointly",
    )
    rare = JointProbabilityDistribution(["a", "b"], [2, 2], [1 - 1e-9, 0, 0, 1e-9])
    both(
        "a = b always, and P(a=1) = 1e-9: independent?",
        lambda: rare.check_independence(["a"], ["b"]),
        lambda: pk.is_independent(rare, "a", "b"),
        "the tolerance is relative",
    )
    pair = pk.markov_network([EDGE])
    both(
        "How many CPDs has a two-node Markov network, made Bayesian?",
        lambda: len(pair.to_bayesian_model().cpds),
        lambda: len(pk.to_bayesian_network(pair).cpds),
        "the tables are converted too",
    )


def inference():
    twice = pk.markov_network([EDGE, (["a"], [1, 3]), (["a"], [1, 3])])
    both_engines(
        "P(a) by MinFill, for an edge [[2, 1], [1, 2]] and the factor [1, 3] on a, twice",
        twice,
        marginal("a", elimination_order="MinFill"),
        "equal factors both count",
    )
    swapped = pk.markov_network([(["a"], [1, 9])], states={"a": ["lo", "hi"]})
    swapped.add_factors(DiscreteFactor(["a"], [2], [4, 1], {"a": ["hi", "lo"]}))
    both_engines(
        "P(a), for the factors {lo: 1, hi: 9} and {hi: 4, lo: 1}",
        swapped,
        marginal("a"),
        "states are matched by name",
    )
    both_engines(
        "P(a), for that edge and the likelihood [0.9, 0.1] on b",
        pk.markov_network([EDGE]),
        marginal("a", virtual_evidence=[TabularCPD("b", 2, [[0.9], [0.1]])]),
        "virtual evidence applies to Markov networks",
    )
    both_engines(
        "P(c), given a state of b that has probability zero",
        pk.bayesian_network({"b": [1, 0], "c": [0.5, 0.5]}),
        marginal("c", evidence={"b": 1}),
        "nothing can be conditioned on it",
    )
    children = [f"c{i}" for i in range(120)]
    star = pk.bayesian_network(
        {"root": [0.3, 0.7], **dict.fromkeys(children, ((0.001, 0.999),) * 2)},
        parents=dict.fromkeys(children, "root"),
    )
    both_engines(
        "P(root) = 0.3, 0.7, given 120 uninformative children of probability 0.001",
        star,
        marginal("root", evidence=dict.fromkeys(children, 0)),
        "tables are rescaled as they go",
    )


def elsewhere():
    """What the pages on files, network posteriors and the coin say of other libraries."""
    first = np.array([[0.1, 0.2], [0.3, 0.4]])
    network = pk.bayesian_network(
        {"a": [0.5, 0.5], "b": [0.5, 0.5], "c": np.stack([first, 1 - first], axis=-1)},
        parents={"c": ["a", "b"]},
        states={node: ["no", "yes"] for node in "abc"},
    )
    print(f"\nP(c=no | a, b) is {first.ravel()}. With pyAgrum {pyagrum.__version__}:")
    with tempfile.TemporaryDirectory() as folder:
        bif, xdsl, uai = (str(Path(folder, f"m.{suffix}")) for suffix in ("bif", "xdsl", "uai"))
        pk.save(network, bif)
        peer = pyagrum.loadBN(bif)
        for path in (xdsl, uai):
            pyagrum.saveBN(peer, path)
        print("- its XDSL file is read as", pk.load(xdsl).cpds[-1].get_values()[0])
        print("- its UAI file holds", *Path(uai).read_text().split()[-8::2])
        pk.save(network, xdsl)
        peer = pyagrum.loadBN(xdsl)
        row = peer.cpt("c")[{"a": 0, "b": 1}]
        print("- it reads P(c=no | a=no, b=yes) in pgmkit's XDSL as", row[0])
        UAIWriter(network).write(uai)
        print("pgmpy's UAI file holds", Path(uai).read_text().splitlines()[-1])

    rows = pd.DataFrame("no", range(10), list("abc"))
    fit = pk.network_posterior(network, rows, prior=network, equivalent_sample_size=10)
    network.fit_update(rows, n_prev_samples=10)
    for name, model in (("fit_update", network), ("network_posterior", fit.mean_network())):
        print(f"After 10 rows of 'no', {name} gives", model.get_cpds("c").get_values()[0])

    interval = pk.beta_posterior(prior=(1000, 1e9)).interval(0.94, "eti")
    median = stats.beta(1000, 1e9).median()
    print(f"Beta(1000, 1e9) has 94% of its mass in {interval}; SciPy's median is {median}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    row("Question", f"pgmpy {pgmpy.__version__}", "pgmkit", "In pgmkit")
    print("|---|---|---|---|")
    structure()
    inference()
    elsewhere()
