"""Many rows are counted in another way than few, where a table is small."""

import networkx as nx
import numpy as np
import pandas as pd

import pgmkit as pk


def test_counts_of_many_rows_are_those_of_a_crosstab():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(3, size=12_000), "b": rng.integers(4, size=12_000)})
    fit = pk.fit_network(nx.DiGraph([("a", "b")]), frame)
    expected = pd.crosstab(frame.b, frame.a, normalize="columns")
    np.testing.assert_allclose(fit.network.get_cpds("b").values, expected)
