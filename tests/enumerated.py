"""The exact posterior of a small network with gaps: a mixture over its rows' completions."""

import itertools
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import gammaln

import pgmkit as pk


def exact_means(families, cards, rows, priors, table_of=None):
    """By node, the posterior mean of its CPD. A row is a dict, which leaves out its gaps.

    ``priors`` has a table of pseudo-counts for each node that ``table_of`` does not tie to another.
    """
    table_of = {node: node for node in families} | (table_of or {})
    cells = [(name, at) for name, prior in priors.items() for at in np.ndindex(np.shape(prior))]
    digit = {cell: 256**place for place, cell in enumerate(cells)}
    ways = {0: 1}  # from the counts, as one number, to how many completions give them
    for row in rows:
        options = ([row[node]] if node in row else range(cards[node]) for node in families)
        filled = [dict(zip(families, full, strict=True)) for full in itertools.product(*options)]
        steps = [
            sum(
                digit[table_of[n], tuple(full[m] for m in family)] for n, family in families.items()
            )
            for full in filled
        ]
        later = defaultdict(int)
        for (counts, number), step in itertools.product(ways.items(), steps):
            later[counts + step] += number
        ways = later
    packed = b"".join(counts.to_bytes(len(cells), "little") for counts in ways)
    counts = np.frombuffer(packed, np.uint8).reshape(len(ways), -1)
    logs, means = np.log(np.array(list(ways.values()), float)), {}
    for name, prior in priors.items():
        columns = [place for place, cell in enumerate(cells) if cell[0] == name]
        alpha = counts[:, columns].reshape(-1, *np.shape(prior)) + np.array(prior, float)
        by_row = gammaln(alpha).sum(-1) - gammaln(alpha.sum(-1))
        logs += by_row.reshape(len(ways), -1).sum(1)
        means[name] = alpha / alpha.sum(-1, keepdims=True)
    weights = np.exp(logs - logs.max())
    return {node: np.average(means[table_of[node]], 0, weights) for node in families}


def as_frame(rows, columns):
    return pd.DataFrame([[row.get(node) for node in columns] for row in rows], columns=columns)


def with_warnings(call):
    """The result, and the text of pgmkit's warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = call()
    return result, " ".join(str(w.message) for w in caught if w.category is pk.PgmkitWarning)


def largest_error(summary, means):
    """Of a summary's means, in units of their stated errors."""
    lines = summary.itertuples()
    exact = [means[line.variable][tuple(map(int, [*line.given, line.state]))] for line in lines]
    return float((abs(summary["mean"] - exact) / summary["mcse"]).max())
