"""Time and peak memory on the hardest networks, with checks of the answers."""

import math

import numpy as np
from common import (
    data_folder,
    header,
    in_new_process,
    network,
    row,
    run,
    sized,
    timed,
    with_peak_memory,
)
from pgmpy.inference import VariableElimination

import pgmkit as pk


def all_marginals(name):
    model = network(name)
    leaves = model.get_leaves()
    draw = pk.CliqueTreeInference(model).sample(1, seed=0).iloc[0]
    evidence = {leaf: draw[leaf] for leaf in leaves[::2]}
    seconds, found = timed(lambda: pk.CliqueTreeInference(model).marginals(evidence))
    # pgmpy cannot afford this evidence, so it checks the same plan on none.
    prior = pk.CliqueTreeInference(model).marginals()
    peer = VariableElimination(model)
    for node in list(model)[::10]:
        np.testing.assert_allclose(prior[node], peer.query([node]).values, atol=1e-5)
    node = model.get_roots()[0]
    single = pk.CliqueTreeInference(model).query([node], evidence)
    np.testing.assert_allclose(found[node], single.values, atol=1e-9)
    return seconds


def competition(path):
    def solve():
        engine, evidence = pk.CliqueTreeInference(pk.load(path)), pk.load_evidence(f"{path}.evid")
        return engine.log_partition(evidence), engine.marginals(evidence)

    seconds, (mass, marginals) = timed(solve)
    numbers = iter(path.with_suffix(".uai.MAR").read_text().split()[2:])
    expected = [float(next(numbers)) for card in numbers for _ in range(int(card))]
    mass_error = abs(
        mass / math.log(10) - float(path.with_suffix(".uai.PR").read_text().split()[1])
    )
    return seconds, mass_error, np.abs(np.hstack([*marginals.values()]) - expected).max()


def log_weights(factors, frame):
    total = 0
    for factor in factors:
        codes = tuple(
            frame[node].map(factor.name_to_no[node]).to_numpy(int) for node in factor.variables
        )
        total += np.log(factor.values[codes])
    return total


def conversion(name):
    if name.startswith("Grids"):
        source = pk.load(data_folder() / "uai" / f"{name}.uai")
    else:
        source = pk.moralize(network(name))
    seconds, converted = timed(pk.to_bayesian_network, source)
    engine = pk.CliqueTreeInference(source)
    frame = engine.sample(1_000, seed=0)
    expected = log_weights(source.factors, frame) - engine.log_partition()
    return seconds, np.abs(log_weights(converted.cpds, frame) - expected).max()


def hardest_networks():
    header("All marginals", "Seconds", "Peak GiB")
    for name in sized(("link", "munin1"), ["alarm"]):
        seconds, peak = in_new_process(all_marginals, name)
        row(name, f"{seconds:.1f}", f"{peak:.1f}")


def conversions():
    header("to_bayesian_network", "Seconds", "Peak GiB", "Worst log probability error")
    for name in sized(("munin", "pigs", "barley", "Grids_12"), ["alarm"]):
        (seconds, error), peak = in_new_process(conversion, name)
        row(name, f"{seconds:.1f}", f"{peak:.1f}", f"{error:.0e}")


def published_answers():
    """In one process, so each peak is the highest so far."""
    header("UAI 2014", "Seconds", "Peak GiB", "log10 Z error", "Worst marginal error", "Agrees")
    for path in sorted((data_folder() / "uai").glob(sized("*.uai", "Grids_12.uai"))):
        (seconds, mass_error, error), peak = with_peak_memory(competition, path)
        agrees = "yes" if mass_error <= 1e-3 and error <= 1e-5 else "no"
        row(path.stem, f"{seconds:.1f}", f"{peak:.1f}", f"{mass_error:.0e}", f"{error:.0e}", agrees)


if __name__ == "__main__":
    run(hardest_networks, conversions, published_answers)
