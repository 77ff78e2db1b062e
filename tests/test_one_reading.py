"""A model, a frame and a keyword mean the same in every call that takes them."""

import math
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import Joint
from panels import CHAIN, IN_TIME, panel, table
from pgmpy.base import DAG
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DynamicBayesianNetwork

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
EDGE = nx.DiGraph([("x", "y")])
TABLES = {"x": [0.6, 0.4], "y": [[0.9, 0.1], [0.2, 0.8]]}
MODEL = pk.bayesian_network(TABLES, parents={"y": ["x"]})
FOUR = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]})
LOGS = np.log([0.54, 0.06, 0.08, 0.32])
each_learner = pytest.mark.parametrize("learn", [pk.fit_network, pk.network_posterior])


def in_pymc(model, frame, tables=None, **options):
    """Each case's log probability."""
    import pymc as pm
    import pytensor

    with pytensor.config.change_flags(mode=pytensor.Mode("py", "fast_compile")):
        with pm.Model() as study:
            rows = pk.network_likelihood("rows", model, tables or {}, observed=frame, **options)
        return pm.logp(rows, study.rvs_to_values[rows]).eval()


def network_of(result):
    return result.network if isinstance(result, pk.NetworkFit) else result.mean_network()


def scoring_calls():
    engine, fit = pk.CliqueTreeInference(MODEL), pk.fit_network(MODEL, FOUR, fixed=["x", "y"])
    return [
        engine.log_likelihood,
        engine.impute,
        lambda frame: engine.predict_proba(frame, "y"),
        fit.score_samples,
        fit.impute,
        lambda frame: fit.predict_proba(frame, "y"),
        lambda frame: in_pymc(MODEL, frame),
    ]


class TestColumns:
    def test_one_that_is_no_node_is_ignored(self):
        more = FOUR.assign(id=list("pqrs"))
        for call in scoring_calls():
            assert np.array_equal(call(more), call(FOUR))
        for learn in (pk.fit_network, pk.network_posterior):
            assert learn(EDGE, more).summary().equals(learn(EDGE, FOUR).summary())

    def test_but_not_beside_a_node_that_has_none(self):
        renamed = FOUR.rename(columns={"x": "cause"})
        for call in scoring_calls():
            with pytest.raises(pk.UnknownVariableError, match=r"'cause'.* no column for 'x'"):
                call(renamed)
            assert np.array_equal(call(renamed.drop(columns="cause")), call(renamed.assign(x=None)))

    def test_unless_that_is_hidden_or_asked_for(self):
        frame, expected = FOUR[["y"]].assign(id=range(4)), np.log([0.62, 0.38] * 2)
        beliefs = pk.CliqueTreeInference(MODEL).predict_proba(frame, "x")
        assert beliefs.loc[1, ("x", 1)] == pytest.approx(0.32 / 0.38)
        fit = pk.fit_network(MODEL, frame, hidden="x", fixed=["x", "y"])
        assert list(fit.score_samples(frame)) == pytest.approx(expected)
        logs = pk.CliqueTreeInference(fit.network).log_likelihood(frame)
        assert list(logs) == pytest.approx(expected)
        assert in_pymc(MODEL, frame, hidden="x") == pytest.approx(expected)
        assert in_pymc(EDGE, frame, TABLES, hidden={"x": 2}) == pytest.approx(expected)

    def test_a_hidden_node_must_have_none(self):
        for call in (pk.fit_network, pk.network_posterior, in_pymc):
            with pytest.raises(pk.InvalidDataError, match="'x' is hidden, but"):
                call(MODEL, FOUR, hidden="x")

    def test_weights_by_pgmpys_name_must_be_named(self):
        frame = FOUR.assign(_weight=[1, 2, 3, 4])
        for call in (pk.fit_network, pk.network_posterior, in_pymc):
            with pytest.raises(pk.InvalidDataError, match="_weight"):
                call(MODEL, frame)
        assert pk.fit_network(MODEL, frame, weights="_weight").rows == 10
        assert in_pymc(MODEL, frame, weights="_weight") == pytest.approx(LOGS * [1, 2, 3, 4])


class TestKeywords:
    def test_a_number_of_states(self):
        for learn in (pk.fit_network, pk.network_posterior):
            assert network_of(learn(EDGE, FOUR, states={"x": 3})).states["x"] == [0, 1, 2]
        with pytest.warns(pk.PgmkitWarning, match="not identified"):
            assert pk.fit_network(EDGE, FOUR[["y"]], states={"x": 2}).network.latents == {"x"}
        assert not pk.network_posterior(EDGE, FOUR[["y"]], states={"x": 2}).has_closed_form
        assert in_pymc(EDGE, FOUR, TABLES, states={"x": 2}) == pytest.approx(LOGS)

    def test_a_number_of_states_does_not_switch_on_the_summing_of_gaps(self):
        with pytest.raises(pk.InvalidDataError, match="marginalize=True"):
            pk.network_posterior(EDGE, FOUR.assign(y=[0, 1, None, 1]), states={"x": 2})

    def test_a_latent_with_a_partly_filled_column(self):
        dag, frame = DAG([("x", "y")], latents={"x"}), FOUR.assign(x=[0, 0, 1, None])
        for learn, more in [(pk.fit_network, {}), (pk.network_posterior, {"marginalize": True})]:
            assert learn(dag, frame).summary().equals(learn(EDGE, frame, **more).summary())
        assert in_pymc(dag, frame, TABLES) == pytest.approx([*LOGS[:3], np.log(0.38)])

    def test_an_impossible_step_is_named_by_all(self):
        tables = {("s", 0): [0.5, 0.5], ("s", 1): [[0.5, 0.5], [0, 1]]}
        states = {node: ["a", "d"] for node in CHAIN}
        model = pk.bayesian_network(tables, parents=dict(CHAIN.pred), states=states)
        frame, engine = panel(["aad", "ada"]), pk.CliqueTreeInference(model)
        fit = pk.fit_network(model, frame[:3], **IN_TIME)
        for call in (
            lambda: pk.fit_network(model, frame, **IN_TIME),
            lambda: pk.network_posterior(model, frame, **IN_TIME),
            lambda: pk.network_posterior(model, frame[:3], **IN_TIME).update(frame[3:]),
            lambda: engine.predict_proba(frame, "s", **IN_TIME),
            lambda: engine.impute(frame, **IN_TIME),
            lambda: fit.predict_proba(frame, "s"),
            lambda: fit.impute(frame),
        ):
            with pytest.raises(pk.ImpossibleEvidenceError, match="Sequence 1, time 2"):
                call()
        assert fit.score_samples(frame)[1] == -math.inf


class TestGiven:
    def test_it_counts_in_no_likelihood(self):
        fit = pk.fit_network(EDGE, FOUR, given="x")
        assert (
            fit.score_samples(FOUR).sum() == fit.log_likelihood == pytest.approx(-2.773, abs=1e-3)
        )
        assert pk.network_posterior(EDGE, FOUR, given="x").log_evidence == pytest.approx(
            -np.log(36)
        )
        assert in_pymc(MODEL, FOUR, given="x") == pytest.approx(np.log([0.9, 0.1, 0.2, 0.8]))

    @pytest.mark.parametrize("graph", [nx.DiGraph, lambda _: [{"a", "b", "y"}]])
    def test_a_row_that_no_condition_reaches_is_no_parameter(self, graph):
        frame = pd.DataFrame({"a": [0, 0, 1] * 2, "b": [0, 1, 0] * 2, "y": [0, 0, 0, 1, 1, 1]})
        fit = pk.fit_network(graph([("a", "y"), ("b", "y")]), frame, given=["a", "b"])
        assert (fit.parameters, fit.degrees_of_freedom, fit.is_identified) == (3, 0, True)

    def test_a_child_of_a_modelled_node_is_refused_with_three_ways_on(self):
        for call in (pk.fit_network, pk.network_posterior, in_pymc):
            with pytest.raises(pk.InvalidModelError, match="'y' is given, but depends on 'x'"):
                call(MODEL, FOUR, given="y")
        graph, frame = nx.DiGraph([("x", "y"), ("y", "z")]), FOUR.assign(z=[0, 1, 1, 0])
        cut = nx.DiGraph({"x": [], "y": ["z"]})
        for structure, names, modelled in [(graph, ["x", "y"], 1), (cut, "y", 2), (graph, (), 3)]:
            fit = pk.fit_network(structure, frame, given=names)
            assert fit.log_likelihood == pytest.approx(modelled * 4 * np.log(0.5))

    def test_it_must_be_filled(self):
        frame, fit = FOUR.assign(x=[0, None, 1, 1]), pk.fit_network(EDGE, FOUR, given="x")
        for call in (
            lambda: pk.fit_network(EDGE, frame, given="x"),
            lambda: pk.network_posterior(EDGE, frame, given="x", marginalize=True),
            lambda: in_pymc(MODEL, frame, given="x"),
            lambda: fit.score_samples(frame),
            lambda: fit.predict_proba(frame, "y"),
            lambda: fit.impute(frame),
            lambda: fit.simulate(frame),
        ):
            with pytest.raises(pk.InvalidDataError, match=r"'x' is not\. Row 1"):
                call()


class TestPgmpysDynamicNetworks:
    FRAME = panel([[0, 0, 1], [1, 0], [1, 1]]).assign(y=[0, 1, 1, 0, 0, 1, 1])

    @staticmethod
    def network():
        network = DynamicBayesianNetwork([(("s", 0), ("y", 0)), (("s", 0), ("s", 1))])
        network.add_cpds(
            TabularCPD(("s", 0), 2, [[0.6], [0.4]]),
            TabularCPD(("y", 0), 2, [[0.9, 0.2], [0.1, 0.8]], [("s", 0)], [2]),
            TabularCPD(("s", 1), 2, [[0.7, 0.5], [0.3, 0.5]], [("s", 0)], [2]),
        )
        return network

    def assert_read_by_all(self, network):
        logs = pk.CliqueTreeInference(network).log_likelihood(self.FRAME, **IN_TIME)
        assert in_pymc(network, self.FRAME, **IN_TIME) == pytest.approx(list(logs))
        options = {"fixed": ["s", "y"], **IN_TIME}
        fit = pk.fit_network(network, self.FRAME, **options)
        assert fit.log_likelihood == pytest.approx(logs.sum())
        posterior = pk.network_posterior(network, self.FRAME, **options)
        assert posterior.log_evidence == pytest.approx(logs.sum())
        moves = pk.fit_network(network, self.FRAME, keep_zeros=False, **IN_TIME).summary()
        assert moves.loc["P(s=1 | previous s=0)", "estimate"] == 0.5
        return logs

    def test_after_initialize_initial_state(self):
        network = self.network()
        network.initialize_initial_state()
        assert self.assert_read_by_all(network)[1] == pytest.approx(np.log(0.4 * 0.2 * 0.5 * 0.9))

    @pytest.mark.filterwarnings("ignore::FutureWarning")
    def test_after_pgmpys_fit(self):
        network = DynamicBayesianNetwork([(("s", 0), ("y", 0)), (("s", 0), ("s", 1))])
        columns = [(name, step) for step in range(3) for name in "sy"]
        network.fit(pd.DataFrame(np.random.default_rng(0).integers(2, size=(50, 6)), None, columns))
        self.assert_read_by_all(network)

    def test_a_second_cpd_is_refused_until_it_is_removed(self):
        network = self.network()
        old = network.cpds[0]
        network.add_cpds(TabularCPD(("s", 0), 2, [[0.1], [0.9]]))
        for call in (pk.fit_network, pk.network_posterior, in_pymc):
            with pytest.raises(pk.InvalidModelError, match="remove_cpds"):
                call(network, self.FRAME, **IN_TIME)
        with pytest.raises(pk.InvalidModelError, match="remove_cpds"):
            pk.CliqueTreeInference(network)
        network.remove_cpds(old)
        assert self.assert_read_by_all(network)[1] == pytest.approx(np.log(0.9 * 0.2 * 0.5 * 0.9))


class TestListsOfPairs:
    PAIRS = (("a", "b"), ("a", "c"), ("b", "c"))
    XOR = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "c": [0, 1, 1, 0]})

    @pytest.mark.parametrize("pairs", [PAIRS, list(PAIRS), set(PAIRS), list(map(list, PAIRS))])
    def test_two_parents_are_refused_with_a_spelling_for_each_reading(self, pairs):
        for call in (pk.fit_network, pk.network_posterior, in_pymc):
            with pytest.raises(pk.InvalidModelError, match=r"'c' .* nx\.DiGraph\(pairs\) .* set"):
                call(pairs, self.XOR)
        for structure, expected in [(nx.DiGraph(list(pairs)), 1), (list(map(set, pairs)), 0.5)]:
            beliefs = pk.fit_network(structure, self.XOR).predict_proba(self.XOR[["a", "b"]], "c")
            assert beliefs.loc[2, ("c", 1)] == pytest.approx(expected)

    def test_a_chain_has_one_distribution_either_way(self):
        pairs, frame = [("a", "b"), ("b", "c")], self.XOR.assign(n=[1, 2, 3, 5])
        fits = [pk.fit_network(graph, frame, weights="n") for graph in (pairs, nx.DiGraph(pairs))]
        found, expected = (Joint(fit.network).marginal(list("abc")) for fit in fits)
        assert found == pytest.approx(expected, abs=1e-5)
        with pytest.raises(pk.InvalidModelError, match=r"nx\.DiGraph\(pairs\)"):
            pk.network_posterior(pairs, frame)


class TestTablesWithoutLabels:
    GRAPH = nx.DiGraph([("smoke", "ill"), ("age", "ill")])
    SORTED = nx.DiGraph([("age", "ill"), ("smoke", "ill")])
    BY_SMOKE = np.array([[[0.9, 0.1], [0.8, 0.2]], [[0.3, 0.7], [0.1, 0.9]]])
    ROW = pd.DataFrame({"smoke": [1], "age": [0], "ill": [1]})
    WAYS = (
        (GRAPH, xr.DataArray(BY_SMOKE, dims=["smoke", "age", "ill"])),
        (SORTED, BY_SMOKE.swapaxes(0, 1)),
    )

    @each_learner
    def test_as_a_prior(self, learn):
        states = dict.fromkeys(self.GRAPH, 2)
        with pytest.raises(pk.InvalidModelError, match=r"xarray .* second order"):
            learn(self.GRAPH, self.ROW, prior={"ill": self.BY_SMOKE}, states=states)
        for graph, prior in self.WAYS:
            network = network_of(learn(graph, self.ROW, prior={"ill": 9 * prior}, states=states))
            assert table(network, "ill")[0, 1, 1] == pytest.approx((9 * 0.7 + 1) / 10)

    def test_in_pymc(self):
        options = {"given": ["smoke", "age"], "states": dict.fromkeys(self.GRAPH, 2)}
        with pytest.raises(pk.InvalidModelError, match=r"xarray .* second order"):
            in_pymc(self.GRAPH, self.ROW, {"ill": self.BY_SMOKE}, **options)
        for graph, cpd in self.WAYS:
            assert np.exp(in_pymc(graph, self.ROW, {"ill": cpd}, **options)) == pytest.approx([0.7])


class TestSuspectCodes:
    @each_learner
    @pytest.mark.parametrize(
        ("values", "message"),
        [
            ([1, 2, 3, 4, 5, 8, 9], r"na_values=\{'x': \[8, 9\]\}"),
            ([1.0, 2.0, 9.0], r"na_values=\{'x': \[9(\.0)?\]\}"),
            ([1, 2, 3, 4, 5, 8, 9, 99], r"na_values=\{'x': \[8, 9, 99\]\}"),
            ([-1, 0, 1], r"na_values=\{'x': \[-1\]\}"),
            (["-1", "0", "1"], r"na_values=\{'x': \['-1'\]\}"),
            (range(18, 88), "70 different values"),
        ],
    )
    def test_they_warn_until_they_are_declared(self, learn, values, message):
        frame = pd.DataFrame({"x": list(values) * 2}).assign(y=lambda rows: rows.index % 2)
        with pytest.warns(pk.PgmkitWarning, match=message):
            learn(EDGE, frame, given="x")
        result = pickle.loads(pickle.dumps(learn(EDGE, frame, given="x", states={"x": values})))
        assert network_of(result).states["x"] == list(values)

    @pytest.mark.parametrize("values", [range(1, 10), range(11), range(-2, 3), [-1, 1], [1, 2, 3]])
    def test_whole_scales_do_not(self, values):
        frame = pd.DataFrame({"x": list(values), "y": 0})
        assert pk.fit_network(EDGE, frame).network.states["x"] == list(values)
