"""Limits, sharing, and bad input."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pgmpy.factors.discrete import DiscreteFactor

import pgmkit as pk
from pgmkit.cli.compiling import compile_kernels

EDGE = [[2, 1], [1, 2]]


def markov_grid(side, table=EDGE):
    return pk.markov_network([(edge, table) for edge in nx.grid_2d_graph(side, side).edges])


def bayesian_grid(side):
    """Each node copies one of its two neighbours, above and to the left, at random."""
    parents = {
        (i, j): [p for p in ((i - 1, j), (i, j - 1)) if min(p) >= 0]
        for i in range(side)
        for j in range(side)
    }
    tables = [[0.25, 0.75], np.eye(2), [[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0, 1]]]]
    return pk.bayesian_network({n: tables[len(p)] for n, p in parents.items()}, parents=parents)


@pytest.mark.slow
def test_a_grid_too_large_is_refused_before_allocating():
    engine = pk.CliqueTreeInference(markov_grid(45), max_memory=2**30)
    compile_kernels()  # so that loading kernels is not counted
    tracemalloc.start()
    try:
        for ask in (engine.marginals, engine.log_partition, lambda: engine.query([(3, 3)])):
            with pytest.raises(pk.TooLargeError, match=r"needs .* limit is 1\.0 GiB.*max_memory"):
                ask()
        assert tracemalloc.get_traced_memory()[1] < 2**27
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_memory_stays_within_a_limit_that_is_just_enough():
    model = markov_grid(16)
    expected = pk.CliqueTreeInference(model).marginals({(0, 0): 0})
    with pytest.raises(pk.TooLargeError):
        pk.CliqueTreeInference(model, max_memory=2**20, max_work=1).marginals({(0, 0): 0})
    tracemalloc.start()
    try:
        found = pk.CliqueTreeInference(model, max_memory=2**24).marginals({(0, 0): 0})
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()
    np.testing.assert_allclose(found[8, 8], expected[8, 8])


def test_a_query_uses_only_the_part_that_it_needs():
    engine = pk.CliqueTreeInference(bayesian_grid(45), max_memory=2**24)
    assert engine.query([(3, 3)]).values == pytest.approx([0.25, 0.75])
    scored = engine.predict_proba(pd.DataFrame([[1]], columns=[(0, 1)]), [(2, 2)])
    assert scored.to_numpy().tolist() == [[0, 1]]
    draws = engine.sample(500, {(1, 1): 1}, seed=0)
    assert (draws.to_numpy() == 1).all()


@pytest.mark.parametrize("table", [EDGE, [[1, 1], [1, 0]]])
def test_evidence_cuts_a_query_off_from_a_part_too_large(table):
    engine = pk.CliqueTreeInference(markov_grid(45, table), max_memory=2**24)
    expected = np.square(table[0]) / np.square(table[0]).sum()
    assert engine.query([(0, 0)], {(0, 1): 0, (1, 0): 0}).values == pytest.approx(expected)


def test_evidence_makes_a_model_fit():
    nodes = list(nx.grid_2d_graph(45, 45))
    evidence = {node: 0 for node in nodes if node[0] % 2}
    engine = pk.CliqueTreeInference(markov_grid(45), max_memory=2**24)
    marginals = engine.marginals(evidence)
    assert marginals[1, 1].tolist() == [1, 0]
    assert marginals[2, 2] == pytest.approx(engine.query([(2, 2)], evidence).values)
    frame = pd.DataFrame([list(evidence.values())], columns=list(evidence))
    assert engine.predict_proba(frame, [(2, 2)]).to_numpy()[0] == pytest.approx(marginals[2, 2])


def test_threads_share_an_engine():
    model = markov_grid(9)
    cases = [{(i % 9, i % 7): i % 2, (8, 8): i // 2 % 2} for i in range(200)]

    def ask(engine, evidence):
        return [*engine.marginals(evidence)[4, 8], *engine.query([(4, 8)], evidence).values]

    alone, shared = pk.CliqueTreeInference(model), pk.CliqueTreeInference(model)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda evidence: ask(shared, evidence), cases))
    assert found == [ask(alone, evidence) for evidence in cases]


def test_engines_and_results_pickle(student):
    engine = pk.CliqueTreeInference(student)
    marginals = engine.marginals({"L": 0})
    assert pickle.loads(pickle.dumps(engine)).marginals({"L": 0}) == marginals
    assert pickle.loads(pickle.dumps(marginals)) == marginals != engine.marginals()


def test_an_engine_shares_nothing_with_its_model_or_its_answers(student):
    engine = pk.CliqueTreeInference(student)
    student.get_cpds("D").values[:] = 0.5
    engine.marginals()["D"][:] = 0
    engine.query(["D"]).values[:] = 0
    assert engine.marginals()["D"] == pytest.approx([0.6, 0.4])


def test_marginals_are_a_mapping(student):
    marginals = pk.CliqueTreeInference(student).marginals({"I": 1})
    assert ("I" in marginals, "x" in marginals, marginals.get("x")) == (True, False, None)
    with pytest.raises(pk.UnknownVariableError, match=r"^Unknown variable 'g'"):
        marginals["g"]
    assert marginals.to_frame().query("variable == 'S'")["probability"].tolist() == pytest.approx(
        [0.2, 0.8]
    )
    assert "S: 0=0.2, 1=0.8" in repr(marginals)


def test_seeds_repeat(four_cycle):
    engine = pk.CliqueTreeInference(four_cycle)
    assert engine.sample(50, seed=3).equals(engine.sample(50, seed=3))
    assert not engine.sample(50, seed=3).equals(engine.sample(50, seed=4))
    assert engine.sample(0).shape == (0, 4)


def test_frames_without_rows_or_columns(student):
    engine = pk.CliqueTreeInference(student)
    assert engine.predict_proba(pd.DataFrame({"D": []}), ["G"]).shape == (0, 3)
    np.testing.assert_allclose(engine.predict_proba(pd.DataFrame(index=[7]), "D"), [[0.6, 0.4]])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((["X"],), pk.UnknownVariableError, "'X'"),
        (([],), pk.InvalidDataError, "at least one"),
        ((["D", "D"],), pk.InvalidDataError, "more than once"),
        ((["D"], {"D": 0}), pk.InvalidDataError, "'D' is both"),
        ((["D"], {"g": 0}), pk.UnknownVariableError, "Did you mean 'G'"),
        ((["D"], {"G": "1a"}), pk.UnknownStateError, "'1a' is not a state of 'G'.*Did you mean 1"),
        ((["D"], {"G": {0, 3}}), pk.UnknownStateError, "3 is not"),
        ((["D"], [("G", 0)]), pk.InvalidDataError, "dict"),
        ((["D"], None, {"G": [1, 1]}), pk.InvalidDataError, "3 finite"),
        ((["D"], None, {"L": [1, -1]}), pk.InvalidDataError, "negative"),
        ((["D"], None, [[1, 1]]), pk.InvalidDataError, "one node"),
        (
            (["D"], None, [DiscreteFactor(["L"], [2], [1, 1], {"L": ["x", "y"]})]),
            pk.UnknownStateError,
            "virtual evidence, 'x'",
        ),
    ],
)
def test_bad_queries(student, arguments, error, message):
    with pytest.raises(error, match=message):
        pk.CliqueTreeInference(student).query(*arguments)


def test_other_bad_arguments(student):
    engine = pk.CliqueTreeInference(student)
    with pytest.raises(pk.UnknownStateError, match="Row 1, column 'G': 7"):
        engine.predict_proba(pd.DataFrame({"G": [0, 7]}), ["D"])
    with pytest.raises(pk.UnknownVariableError, match="'id'"):
        engine.predict_proba(pd.DataFrame({"id": [0]}), ["D"])
    with pytest.raises(pk.InvalidDataError, match="n must"):
        engine.sample(-1)
    with pytest.raises(pk.InvalidDataError, match="seed"):
        engine.sample(1, seed="x")
    with pytest.raises(pk.TooLargeError, match="rows"):
        engine.sample(10**13)
    with pytest.raises(pk.InvalidDataError, match="max_memory"):
        pk.CliqueTreeInference(student, max_memory="1 GB")
