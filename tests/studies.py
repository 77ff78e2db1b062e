"""The two networks of Koller and Friedman (2009), chapters 3 and 4, and the chest clinic."""

import numpy as np

import pgmkit as pk


def student_network():
    return pk.bayesian_network(
        {
            "D": [0.6, 0.4],
            "I": [0.7, 0.3],
            "G": [[[0.3, 0.4, 0.3], [0.05, 0.25, 0.7]], [[0.9, 0.08, 0.02], [0.5, 0.3, 0.2]]],
            "S": [[0.95, 0.05], [0.2, 0.8]],
            "L": [[0.1, 0.9], [0.4, 0.6], [0.99, 0.01]],
        },
        parents={"G": ["I", "D"], "S": ["I"], "L": ["G"]},
    )


def four_cycle_network():
    return pk.markov_network(
        [
            (["A", "B"], [[30, 5], [1, 10]]),
            (["B", "C"], [[100, 1], [1, 100]]),
            (["C", "D"], [[1, 100], [100, 1]]),
            (["D", "A"], [[100, 1], [1, 100]]),
        ]
    )


def asia_network():
    """Lauritzen and Spiegelhalter (1988). Every node's states are yes and no."""
    yes = {
        "asia": 0.01,
        "smoke": 0.5,
        "tub": [0.05, 0.01],
        "lung": [0.1, 0.01],
        "bronc": [0.6, 0.3],
        "either": [[1, 1], [1, 0]],
        "xray": [0.98, 0.05],
        "dysp": [[0.9, 0.8], [0.7, 0.1]],
    }
    parents = {"tub": ["asia"], "lung": ["smoke"], "bronc": ["smoke"], "xray": ["either"]}
    return pk.bayesian_network(
        {node: np.stack([p, np.subtract(1, p)], axis=-1) for node, p in yes.items()},
        parents=parents | {"either": ["lung", "tub"], "dysp": ["bronc", "either"]},
        states={node: ["yes", "no"] for node in yes},
    )
