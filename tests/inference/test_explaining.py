import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from oracles import Joint, masses_after_moving
from strategies import bayesian_networks, models, randoms, shuffled, some_evidence

import pgmkit as pk


@given(models(most=6) | models(orders=300), randoms)
def test_explanations(model, rng):
    joint, engine = Joint(model), pk.CliqueTreeInference(model)
    variables = shuffled(rng, joint.nodes)[: rng.integers(1, 7)]
    known, k = some_evidence(rng, joint, variables), int(rng.choice([1, 4, 1000]))
    if not joint.mass(*known):
        with pytest.raises(pk.ImpossibleEvidenceError if any(known) else pk.InvalidModelError):
            engine.explanations(k, variables, *known)
        return
    table, found = joint.marginal(variables, *known), engine.explanations(k, variables, *known)
    assert list(found.columns) == [*variables, "probability"]
    lines = list(zip(*(column.tolist() for _, column in found.items()), strict=True))
    assert len({line[:-1] for line in lines}) == len(lines)
    ranked = sorted(filter(None, table.values()), reverse=True)[:k]
    for (*states, p), expected in zip(lines, ranked, strict=True):
        assert float(table[tuple(states)] / expected) == pytest.approx(1)
        assert p == pytest.approx(float(expected), rel=1e-9, abs=1e-300)


def test_ties_come_in_one_order_and_longer_lists_extend_shorter_ones():
    engine = pk.CliqueTreeInference(pk.markov_network([(["a", "b"], np.ones((2, 3)))]))
    assert engine.explanations(4).equals(engine.explanations(9).head(4))
    assert engine.explanations(9)["probability"].tolist() == pytest.approx([1 / 6] * 6)


@given(models(), randoms)
def test_mutual_information(model, rng):
    joint = Joint(model)
    x = shuffled(rng, joint.nodes)[0]
    evidence, _ = known = some_evidence(rng, joint, [x])
    if not joint.mass(*known):
        return
    found = pk.CliqueTreeInference(model).mutual_information(x, *known)
    assert set(found.index) == {
        n for n in joint.nodes if n != x and isinstance(evidence.get(n, set()), set)
    }
    assert (np.diff(found.to_numpy()) <= 1e-13).all()
    for y, nats in found.items():
        alone, other = joint.marginal([x], *known), joint.marginal([y], *known)
        pairs = joint.marginal([x, y], *known).items()
        expected = sum(p * math.log(p / alone[a,] / other[b,]) for (a, b), p in pairs if p)
        assert nats == pytest.approx(expected, abs=1e-12)


def test_mutual_information_matches_pyagrum(student, tmp_path):
    agrum = pytest.importorskip("pyagrum")
    with pytest.warns(pk.PgmkitWarning):
        pk.save(student, tmp_path / "student.bif")
    peer = agrum.loadBN(str(tmp_path / "student.bif"))
    found = pk.CliqueTreeInference(student).mutual_information("I", {"L": 0})
    for node, nats in found.items():
        inference = agrum.LazyPropagation(peer)
        inference.setEvidence({"L": 0})
        bits = agrum.InformationTheory(inference, "I", node).mutualInformationXY()
        assert nats == pytest.approx(bits * math.log(2), abs=1e-6)


def with_odds_times(p, ratio):
    return p * ratio / (p * ratio + 1 - p)


@given(bayesian_networks(most=4, zeros=(0, 0.4), cards=(2, 2, 3)), randoms)
def test_sensitivity(model, rng):
    joint, change = Joint(model), float(rng.choice([0.1, 0.5, 3]))
    node = shuffled(rng, joint.nodes)[0]
    question, known = (
        (node, shuffled(rng, joint.states[node])[0]),
        some_evidence(rng, joint, [node]),
    )
    if not joint.mass(*known):
        return
    table = pk.CliqueTreeInference(model).sensitivity(*question, *known, change=change)
    assert len(table) == sum(cpd.values.size for cpd in model.cpds)
    assert table.attrs["answer"] == pytest.approx(
        float(joint.marginal([node], *known)[question[1:]])
    )
    assert (np.diff((table["high"] - table["low"]).abs()) <= 1e-12).all()
    for line in shuffled(rng, table.itertuples())[:6]:
        (n0, d0), (n1, d1) = (
            masses_after_moving(model, joint, line, Fraction(v), question, known) for v in (0, 1)
        )

        def masses(value, n0=n0, n1=n1, d0=d0, d1=d1):
            return n0 + (n1 - n0) * Fraction(value), d0 + (d1 - d0) * Fraction(value)

        n, d = masses(line.value)
        assert line.derivative == pytest.approx(
            float(((n1 - n0) * d - n * (d1 - d0)) / d**2), abs=1e-9
        )
        for found, ratio in ((line.low, 1 / (1 + change)), (line.high, 1 + change)):
            n, d = masses(with_odds_times(Fraction(line.value), Fraction(ratio)))
            assert found == pytest.approx(float(n / d), abs=1e-9)


def test_a_node_with_one_state_cannot_move():
    model = pk.bayesian_network({"a": [1.0], "b": [[0.3, 0.7]]}, parents={"b": ["a"]})
    line = pk.CliqueTreeInference(model).sensitivity("b", 0).loc["P(a=0)"]
    assert line[["derivative", "low", "high"]].tolist() == pytest.approx([0, 0.3, 0.3])


def test_bad_input(student, four_cycle):
    engine = pk.CliqueTreeInference(student)
    for ask in (
        lambda: engine.sensitivity("G", 0, {"G": 1}),
        lambda: engine.mutual_information("G", {"G": 1}),
    ):
        with pytest.raises(pk.InvalidDataError, match="'G' is both"):
            ask()
    with pytest.raises(pk.UnknownStateError, match="7 is not a state"):
        engine.sensitivity("G", 7)
    with pytest.raises(pk.InvalidDataError, match="change"):
        engine.sensitivity("G", 0, change=-1)
    with pytest.raises(pk.InvalidDataError, match="k must"):
        engine.explanations(0)
    with pytest.raises(pk.InvalidModelError, match="to_bayesian_network"):
        pk.CliqueTreeInference(four_cycle).sensitivity("A", 0)
    chain = pk.markov_network([([i, i + 1], np.ones((2, 2))) for i in range(60)])
    with pytest.raises(pk.TooLargeError, match="explanations"):
        pk.CliqueTreeInference(chain).explanations(10**15)


def sensors(prior, count):
    tables = {"cause": prior, "other": [0.5, 0.5]}
    tables |= {i: [[0.9, 0.1], [0.1, 0.9]] for i in range(count)}
    model = pk.bayesian_network(tables, parents={i: ["cause"] for i in range(count)})
    return pk.CliqueTreeInference(model), dict.fromkeys(range(count), 1)


def test_a_fault_tree_is_led_by_its_basic_events():
    chances = {"valve": 0.0001, "A": 0.01, "B": 0.02}
    tables = {node: [1 - p, p] for node, p in chances.items()}
    tables["top"] = lambda valve, a, b: valve or (a and b)
    tree = pk.bayesian_network(tables, parents={"top": list(chances)}, states={"top": [0, 1]})
    table = pk.CliqueTreeInference(tree).sensitivity("top", 1)
    assert table["variable"][:6].tolist() == ["A", "A", "B", "B", "valve", "valve"]
    both = with_odds_times(0.01, 1.1) * 0.02
    assert table.loc["P(A=1)", "high"] == pytest.approx(1 - (1 - both) * 0.9999, rel=1e-9)
    assert table.loc["P(A=0)", "low"] == pytest.approx(table.loc["P(A=1)", "high"], rel=1e-12)
    assert (table[["low", "high"]][6:] == table.attrs["answer"]).all(axis=None)


@pytest.mark.parametrize("rare", [1e-9, 1e-20])
def test_an_entry_that_is_all_but_one_mirrors_its_rare_neighbour(rare):
    engine = pk.CliqueTreeInference(pk.bayesian_network({"a": [1 - rare, rare]}))
    ends = engine.sensitivity("a", 1, change=1).loc["P(a=0)", ["low", "high"]].tolist()
    expected = [with_odds_times(rare, ratio) for ratio in (2, 0.5)]
    assert ends == pytest.approx(expected, rel=1e-12, abs=0)


def test_no_move_rules_out_what_the_evidence_has_all_but_proved():
    engine, evidence = sensors([0.95, 0.05], 30)
    table = engine.sensitivity("cause", 1, evidence)
    assert table[["low", "high"]].to_numpy() == pytest.approx(1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_zero_whose_gradient_overflows_has_no_swing():
    engine, evidence = sensors([1, 0], 400)
    table = engine.sensitivity("other", 1, evidence, change=Fraction(1, 10))
    assert table.loc["P(cause=1)", ["low", "high"]].tolist() == pytest.approx([0.5, 0.5])


def test_rare_events_are_ranked_too():
    tables = {"z": [0.5, 0.5], "a": [1 - 1e-9, 1e-9], "b": [1 - 1e-8, 1e-8]}
    both = [[[1, 0], [1, 0]], [[1, 0], [0, 1]]]
    model = pk.bayesian_network(tables | {"top": both}, parents={"top": ["a", "b"]})
    engine = pk.CliqueTreeInference(model)
    information = engine.mutual_information("top")
    assert information.index.tolist() == ["a", "b", "z"]
    assert information["a"] == pytest.approx(1e-17 * math.log(1e9), rel=1e-6, abs=0)
    assert set(engine.sensitivity("top", 1)["variable"][:4]) <= {"a", "b", "top"}
