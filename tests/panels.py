"""Sequences written as words, and what their fits say."""

import networkx as nx
import numpy as np
import pandas as pd

IN_TIME = {"sequence": "id", "time": "t"}
CHAIN = nx.DiGraph([(("s", 0), ("s", 1))])


def panel(words, column="s"):
    """A sequence for each word, and a row for each letter. A dot is empty, and a space skipped."""
    rows = [
        (label, time, None if letter == "." else letter)
        for label, word in enumerate(words)
        for time, letter in enumerate(word)
        if letter != " "
    ]
    return pd.DataFrame(rows, columns=["id", "t", column])


def table(network, node):
    """With the node's own axis last."""
    (cpd,) = [c for c in network.cpds if node in (c.variable, _as_pair(c.variable))]
    return np.moveaxis(cpd.values, 0, -1)


def _as_pair(node):
    return node.to_tuple() if hasattr(node, "to_tuple") else node
