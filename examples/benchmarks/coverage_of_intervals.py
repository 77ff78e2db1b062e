"""How often a 90% interval holds the truth.

Each trial draws the CPDs of the student network from the prior, draws rows from them, fits those
rows, and asks for an interval. The truth and the rows come from the full joint table, with NumPy
alone.
"""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, run, sized

import pgmkit as pk

TRIALS = sized(3000, 1)  # a standard error of 0.55 points
TRIALS_WITH_GAPS = sized(1000, 1)  # and of 0.95
NODES = "DIGSL"
CARDS = dict(zip(NODES, (2, 2, 3, 2, 2), strict=True))
STATES = {node: range(card) for node, card in CARDS.items()}
FAMILIES = ["D", "I", "IDG", "IS", "GL"]
DAG = nx.DiGraph(["DG", "IG", "IS", "GL"])
# The query, its evidence, the number of rows, and the pseudo-count.
CASES = [
    ("L", {}, 20, 1.0),
    ("I", {"L": 0, "S": 1}, 0, 1.0),
    ("I", {"L": 0, "S": 1}, 50, 1.0),
    ("D", {"G": 2, "S": 0}, 2000, 1.0),
    ("G", {"L": 1}, 50, 0.2),
]


def simulate(rows, pseudo_count, rng):
    tables = [
        rng.dirichlet([pseudo_count] * CARDS[family[-1]], [CARDS[node] for node in family[:-1]])
        for family in FAMILIES
    ]
    joint = np.einsum(f"{','.join(FAMILIES)}->{NODES}", *tables)
    cells = np.unravel_index(rng.choice(joint.size, rows, p=joint.ravel()), joint.shape)
    return (
        dict(zip(FAMILIES, tables, strict=True)),
        joint,
        pd.DataFrame(dict(zip(NODES, cells, strict=True))),
    )


def holds_the_answer(posterior, joint, variable, evidence, **options):
    fitting = joint[tuple(evidence.get(node, slice(None)) for node in NODES)]
    mass = np.einsum(f"{''.join(n for n in NODES if n not in evidence)}->{variable}", fitting)
    answer = posterior.query(variable, evidence, prob=0.9, **options).loc[0]
    return answer["lower"] <= mass[0] / mass.sum() <= answer["upper"]


def complete_rows():
    rng = np.random.default_rng(0)
    header("Query", "Rows", "Pseudo-count", "Trials", "Covered %")
    for variable, evidence, rows, pseudo_count in CASES:
        covered = []
        for _ in range(TRIALS):
            _, joint, frame = simulate(rows, pseudo_count, rng)
            posterior = pk.network_posterior(DAG, frame, prior=pseudo_count, states=STATES)
            covered.append(holds_the_answer(posterior, joint, variable, evidence, seed=rng))
        given = ", ".join(f"{node}={state}" for node, state in evidence.items())
        query = f"P({variable}=0{' given ' if given else ''}{given})"
        row(query, f"{rows:,}", pseudo_count, f"{TRIALS:,}", f"{100 * np.mean(covered):.1f}")


def one_trial_with_gaps(seed):
    rng = np.random.default_rng(seed)
    tables, joint, frame = simulate(31, 1.0, rng)
    case, frame = frame.loc[0, ["L", "S"]].to_dict(), frame[1:].mask(rng.random((30, 5)) < 0.3)
    posterior = pk.network_posterior(DAG, frame, states=STATES, marginalize=True, seed=seed)
    by_node = {family[-1]: (family, table) for family, table in tables.items()}
    families = [(by_node[node], "".join(above) + node) for node, above in posterior.parents.items()]
    truth = np.concatenate(
        [np.einsum(f"{own}->{wanted}", table) for (own, table), wanted in families], None
    )
    with warnings.catch_warnings(action="ignore"):
        summary = posterior.summary(0.9)
        new_case = holds_the_answer(posterior, joint, "I", case, new_case=True, seed=rng)
    return np.mean((summary["lower"] <= truth) & (truth <= summary["upper"])), new_case


def rows_with_gaps():
    rates = np.mean([one_trial_with_gaps(seed) for seed in range(TRIALS_WITH_GAPS)], axis=0)
    header("30 rows, 30% of cells missing", "Trials", "Covered %")
    for name, rate in zip(
        ["every CPD entry", "P(I=0) in a new case, given its L and S"], rates, strict=True
    ):
        row(name, f"{TRIALS_WITH_GAPS:,}", f"{100 * rate:.1f}")


if __name__ == "__main__":
    run(complete_rows, rows_with_gaps)
