"""Fit alarm on a million rows beside pgmpy's Bayesian estimator, then time credible intervals.

    PGMKIT_DATA=/path/to/data python fitting.py

The network is read from $PGMKIT_DATA/bnlearn/alarm.bif.gz. Both libraries get the same categorical
columns and the same BDeu prior, end with a pgmpy network, and must give the same tables.
"""

import numpy as np
from common import network, sized, timed
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.parameter_estimator import DiscreteBayesianEstimator

import pgmkit as pk

ROWS = sized(1_000_000, 5000)
SAMPLE_SIZE = 5


def best_of_three(work):
    return min((timed(work) for _ in range(sized(3, 1))), key=lambda run: run[0])


def largest_difference(ours, theirs):
    """Entry by entry, by name."""
    differences = []
    for cpd in ours.cpds:
        other = theirs.get_cpds(cpd.variable)
        values = other.values.transpose([other.variables.index(node) for node in cpd.variables])
        codes = [[other.name_to_no[n][s] for s in cpd.state_names[n]] for n in cpd.variables]
        differences.append(np.abs(values[np.ix_(*codes)] - cpd.values).max())
    return max(differences)


def main():
    alarm = network("alarm")
    frame = pk.CliqueTreeInference(alarm).sample(ROWS, seed=0)

    def with_pgmpy():
        estimator = DiscreteBayesianEstimator(equivalent_sample_size=SAMPLE_SIZE)
        return DiscreteBayesianNetwork(alarm.edges).fit(frame, estimator=estimator)

    def posterior(rows):
        dag = DiscreteBayesianNetwork(alarm.edges)
        return pk.network_posterior(dag, rows, equivalent_sample_size=SAMPLE_SIZE)

    ours, fitted = best_of_three(lambda: posterior(frame).mean_network())
    theirs, reference = best_of_three(with_pgmpy)
    difference = largest_difference(fitted, reference)
    assert difference < 1e-12, difference
    print("| rows | pgmkit, s | pgmpy, s | times as fast | largest difference |")
    print("|--:|--:|--:|--:|--:|")
    print(f"| {ROWS:,} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f} | {difference:.1e} |")

    fit, engine = posterior(frame), pk.CliqueTreeInference(fitted)
    leaves = {node: frame[node].iloc[0] for node in alarm if not alarm.out_degree(node)}
    print("\n| interval on HYPOVOLEMIA, 4,000 draws | first call, s | best of three more, s |")
    print("|---|--:|--:|")
    for label, evidence in (
        ("given BP", {"BP": "LOW"}),
        (f"given all {len(leaves)} leaves", leaves),
    ):
        first, _ = timed(fit.query, "HYPOVOLEMIA", evidence, seed=0)
        best, answer = best_of_three(lambda e=evidence: fit.query("HYPOVOLEMIA", e, seed=0))
        point = engine.query(["HYPOVOLEMIA"], evidence).values
        assert ((answer["lower"] < point) & (point < answer["upper"])).all()
        print(f"| {label} | {first:.3f} | {best:.3f} |")


if __name__ == "__main__":
    main()
