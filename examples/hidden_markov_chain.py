"""A hidden Markov chain: every step shares one transition table, and one table of what is seen."""

import pymc as pm

import pgmkit as pk

STEPS = 12


def tables(first, transition, emission):
    """The same expression serves many nodes, and that is all that tying takes."""
    moves = {f"state{t}": transition for t in range(1, STEPS)}
    return {"state0": first, **moves, **{f"seen{t}": emission for t in range(STEPS)}}


def main():
    parents = {f"state{t}": [f"state{t - 1}"] for t in range(1, STEPS)}
    parents |= {f"seen{t}": [f"state{t}"] for t in range(STEPS)}
    truth = tables([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.85, 0.15], [0.1, 0.9]])
    chain = pk.bayesian_network(truth, parents=parents)
    sequences = pk.CliqueTreeInference(chain).sample(300, seed=0).filter(like="seen")

    with pm.Model():
        transition = pm.Dirichlet("transition", [[1, 1], [1, 1]])
        # This prior says which hidden state is which, so that the labels cannot swap.
        emission = pm.Dirichlet("emission", [[16, 2], [2, 16]])
        pk.network_likelihood(
            "sequences", chain, tables([0.5, 0.5], transition, emission), observed=sequences
        )
        draws = pm.sample(500, tune=500, random_seed=0).posterior
    for name in ("transition", "emission"):
        print(name, draws[name].mean(("chain", "draw")).values.round(2).tolist())


if __name__ == "__main__":
    main()
