import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from oracles import assert_same_distribution
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork
from strategies import bayesian_networks

import pgmkit as pk

ROWS = [[0.9, 0.1], [0.2, 0.8]]


def test_student_network(student):
    assert isinstance(student, DiscreteBayesianNetwork)
    assert student.check_model()
    assert student.get_cpds("G").get_value(G=2, I=0, D=1) == 0.7
    assert pk.count_parameters(student) == 15
    order = "DIGSL"
    cards = [2, 2, 3, 2, 2]
    complete = pk.bayesian_network(
        {node: np.full(cards[: i + 1], 1 / cards[i]) for i, node in enumerate(order)},
        parents={node: list(order[:i]) for i, node in enumerate(order)},
    )
    assert pk.count_parameters(complete) == 47


def test_names_of_any_kind():
    network = pk.bayesian_network(
        {0: [0.3, 0.7], (1, 2): ROWS, "c": ROWS},
        parents={(1, 2): 0, "c": (1, 2)},
        states={0: ["lo", 5]},
    )
    assert network.check_model()
    assert list(network.edges) == [(0, (1, 2)), ((1, 2), "c")]
    assert network.get_cpds((1, 2)).state_names == {(1, 2): [0, 1], 0: ["lo", 5]}


def test_a_row_that_nearly_sums_to_one_is_rescaled_in_a_copy():
    table = np.array([0.333, 0.333, 0.333])
    np.testing.assert_allclose(pk.bayesian_network({"a": table}).cpds[0].values, 1 / 3)
    assert table.tolist() == [0.333] * 3


def test_markov_network_with_repeats_and_a_lone_node():
    network = pk.markov_network([(["a", "b"], ROWS)] * 2, states={"c": ["x", "y", "z"]})
    assert isinstance(network, DiscreteMarkovNetwork)
    assert network.check_model()
    assert (list(network), len(network.factors)) == (["a", "b", "c"], 3)


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ({"a": ROWS, "b": ROWS}, {"parents": {"a": ["b"], "b": ["a"]}}, "cycle"),
        ({"a": ROWS}, {"parents": {"a": ["a"]}}, "'a' more than once"),
        ({"a": ROWS}, {}, r"shape \(2, 2\)"),
        ({"a": [0.2, 0.3, 0.5], "b": ROWS}, {"parents": {"b": ["a"]}}, r"call for \(3, 2\)"),
        ({"a": [1.5, -0.5]}, {}, "-0.5 at 'a'=1"),
        ({"a": [np.nan, 1]}, {}, "nan at 'a'=0"),
        ({"a": [np.inf, 1]}, {}, "sums to inf"),
        ({"a": [0.5, 0.5], "b": [[0.5, 0.5], [0.5, 0.4]]}, {"parents": {"b": "a"}}, "'a'=1.*0.9"),
        ({"a": [[1], [0.5, 0.5]]}, {}, "rectangular"),
        ({"a": [0.5, 0.5]}, {"states": {"a": ["x", "x"]}}, "'x' more than once"),
        ({"a": []}, {}, "no states"),
        ([0.5, 0.5], {}, "dict"),
    ],
)
def test_bad_tables(tables, options, message):
    with pytest.raises(pk.InvalidModelError, match=message):
        pk.bayesian_network(tables, **options)


def test_unknown_parent():
    with pytest.raises(pk.UnknownVariableError, match="Did you mean 'rain'"):
        pk.bayesian_network({"rain": [0.5, 0.5], "wet": ROWS}, parents={"wet": ["rian"]})


@pytest.mark.parametrize(
    ("potentials", "message"),
    [
        ([(["a"], [1, np.inf])], "inf at 'a'=1"),
        ([(["a"], [1, 2]), (["a"], [1, 2, 3])], r"call for \(2,\)"),
        ([(["a", "a"], ROWS)], "more than once"),
        ([({"a", "b"}, ROWS)], "order of its axes"),
        (["a"], "pair"),
    ],
)
def test_bad_potentials(potentials, message):
    with pytest.raises(pk.InvalidModelError, match=message):
        pk.markov_network(potentials)


def test_pgmpy_models_that_are_not_distributions():
    network = DiscreteBayesianNetwork([("a", "b")])
    with pytest.raises(pk.InvalidModelError, match="no tables"):
        pk.CliqueTreeInference(network)
    network.add_cpds(TabularCPD("a", 2, [[0.5], [0.5]], state_names={"a": ["lo", "hi"]}))
    with pytest.raises(pk.InvalidModelError, match="no table for 'b'"):
        pk.CliqueTreeInference(network)
    network.add_cpds(TabularCPD("b", 2, [[0.5], [0.5]]))
    with pytest.raises(pk.InvalidModelError, match=r"the graph gives it \('a'\)"):
        pk.CliqueTreeInference(network)
    network.add_cpds(TabularCPD("b", 2, np.transpose(ROWS), ["a"], [2]))
    with pytest.raises(pk.InvalidModelError, match="disagree on the states of 'a'"):
        pk.CliqueTreeInference(network)
    markov = DiscreteMarkovNetwork()
    markov.add_nodes_from("abc")
    markov.add_factors(DiscreteFactor(["a", "b"], [2, 2], ROWS))
    with pytest.raises(pk.InvalidModelError, match="No potential mentions 'c'"):
        pk.CliqueTreeInference(markov)
    markov.remove_node("c")
    with pytest.raises(pk.InvalidModelError, match="no such edge"):
        pk.CliqueTreeInference(markov)


@given(bayesian_networks())
def test_functions_give_the_tables_that_they_describe(network):
    def function_of(cpd):
        def row(*given):
            names = [cpd.state_names[parent] for parent in cpd.variables[1:]]
            at = (own.index(state) for own, state in zip(names, given, strict=True))
            pairs = zip(cpd.state_names[cpd.variable], cpd.values[:, *at], strict=True)
            chances = {state: p for state, p in reversed(list(pairs)) if p}
            return chances if len(chances) > 1 else next(iter(chances))

        return row

    rebuilt = pk.bayesian_network(
        {cpd.variable: function_of(cpd) for cpd in reversed(network.cpds)},
        parents={cpd.variable: cpd.variables[1:] for cpd in network.cpds},
        states={cpd.variable: cpd.state_names[cpd.variable] for cpd in network.cpds},
    )
    assert list(rebuilt) == list(network)[::-1]
    assert_same_distribution(rebuilt, network)


def test_a_noisy_or_over_arrays_and_labelled_tables():
    def noisy_or(cold, flu):
        spared = 0.99 * 0.6**cold * (0.2 if flu == "yes" else 1)
        return pd.Series({"yes": 1 - spared, "no": spared})

    network = pk.bayesian_network(
        {"fever": noisy_or, "cold": [0.7, 0.3], "flu": {"yes": 0.1, "no": 0.9}},
        parents={"fever": ["cold", "flu"]},
        states={"fever": ["no", "yes"]},
    )
    spared = 0.99 * (1 - 0.3 * 0.4) * (1 - 0.1 * 0.8)
    assert pk.CliqueTreeInference(network).marginals()["fever"][0] == pytest.approx(spared)


def test_a_number_falls_in_its_interval():
    network = pk.bayesian_network(
        {"a": [0.5, 0.25, 0.25], "size": lambda a: {a: 0.5, a + 0.5: 0.5}},
        parents={"size": ["a"]},
        states={"size": ["[0, 1.25)", "[1.25, 9)"]},
    )
    assert network.get_cpds("size").values.T.tolist() == [[1, 0], [0.5, 0.5], [0, 1]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: "ok", r"parents, \['a'\], .* For \[0\]: TypeError"),
        (lambda a: {0: "ok"}[a], r"For \[1\]: KeyError"),
        (lambda a: "fial", "'fial' is not a state of 'b'.*Did you mean 'fail'"),
        (lambda a: None, "None is not a state"),
        (lambda a: 0.3, r"\{state: probability\}.*0.3 is not a state"),
        (lambda a: [0.3, 0.7], r"\{state: probability\}.*is not a state"),
        (lambda a: {"ok": "1"}, "'1', for 'ok', is not a probability"),
        (lambda a: {"fail": 1 - a / 2}, "row for 'a'=1 sums to 0.5"),
        (lambda a: {"ok": 1.5, "fail": -0.5}, "not negative"),
    ],
)
def test_bad_functions(function, message):
    tables, states = {"a": [0.5, 0.5], "b": function}, {"b": ["ok", "fail"]}
    with pytest.raises(pk.InvalidModelError, match=message):
        pk.bayesian_network(tables, parents={"b": ["a"]}, states=states)


def test_a_function_needs_its_states():
    with pytest.raises(pk.InvalidModelError, match=r"states=\{'a': \[\.\.\.\]\}"):
        pk.bayesian_network({"a": lambda: 1})
    network = pk.bayesian_network({"a": lambda: 1}, states={"a": [0, 1]})
    assert network.get_cpds("a").values.tolist() == [0, 1]


def test_a_wide_gate_is_refused_before_any_call_and_can_be_split():
    events, calls = dict.fromkeys(range(40), (0.99, 0.01)), []
    with pytest.raises(pk.TooLargeError, match=f"{2**41:,} entries.*Split it"):
        pk.bayesian_network(
            events | {"top": lambda *given: calls.append(given)},
            parents={"top": list(events)},
            states={"top": [0, 1]},
        )
    assert not calls
    gates = [f"up to {event}" for event in range(1, 40)]
    inputs = zip([0, *gates], itertools.count(1))
    chain = pk.bayesian_network(
        events | dict.fromkeys(gates, max),
        parents=dict(zip(gates, map(list, inputs), strict=False)),
        states=dict.fromkeys(gates, (0, 1)),
    )
    assert pk.CliqueTreeInference(chain).marginals()[gates[-1]][0] == pytest.approx(
        math.pow(0.99, 40)
    )
