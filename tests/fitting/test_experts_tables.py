"""What a model already says: its zeros, its numbers as experience, and its labels."""

import json
import pickle
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from panels import CHAIN, IN_TIME, panel, table
from studies import asia_network

import pgmkit as pk
from pgmkit.cli import main

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
ASIA = asia_network()
CASES = pk.CliqueTreeInference(ASIA).sample(20, seed=0).astype(object).assign(asia="no")
HEALTHY = dict.fromkeys(ASIA, "no")
PATIENT = pd.DataFrame([HEALTHY | dict.fromkeys(["asia", "tub", "either", "xray"], "yes")])
AGAINST_THE_GATE = pd.DataFrame([HEALTHY | {"either": "yes"}])
EDGE = nx.DiGraph([("a", "b")])
SAME = pd.DataFrame({"a": ["u", "v"], "b": ["u", "v"]})
OTHER = SAME.assign(b=["v", "v"])
each_learner = pytest.mark.parametrize("learn", [pk.fit_network, pk.network_posterior])


def tables_of(result):
    network = result.network if isinstance(result, pk.NetworkFit) else result.mean_network()
    return {node: table(network, node) for node in network}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs pgmkit fit. It gives the figures and the network, or else the message."""
    monkeypatch.chdir(tmp_path)

    def command(model, frame, *options):
        frame.to_csv("cases.csv", index=False)
        with warnings.catch_warnings(action="ignore"):  # that the format holds numbers as text
            pk.save(model, "model.net")
        with warnings.catch_warnings(action="always"):
            status = main(["fit", "model.net", "cases.csv", "out.net", "--json", *options])
        out, err = capsys.readouterr()
        return (json.loads(out), pk.load("out.net"), err) if status == 0 else err

    return command


class TestZeros:
    @each_learner
    @pytest.mark.parametrize("options", [{}, {"prior": 2}, {"keep_zeros": True}])
    def test_a_gate_stays_a_gate(self, learn, options):
        found = tables_of(learn(ASIA, CASES, **options))
        assert np.array_equal(found["either"], table(ASIA, "either"))

    def test_they_are_no_parameters(self):
        counts = [pk.fit_network(ASIA, CASES, keep_zeros=k).parameters for k in (None, True, False)]
        assert counts == [14, 14, 18]

    @pytest.mark.parametrize("missing", [0, 0.3])
    def test_a_row_that_no_data_reach_keeps_its_numbers(self, missing):
        frame = CASES.mask(np.random.default_rng(0).random(CASES.shape) < missing).assign(asia="no")
        assert tables_of(pk.fit_network(ASIA, frame))["tub"][0] == pytest.approx([0.05, 0.95])

    @each_learner
    @pytest.mark.parametrize("gap", [{}, {"smoke": None}])
    def test_a_row_against_one_is_refused_until_they_are_let_go(self, learn, gap):
        frame = AGAINST_THE_GATE.assign(**gap)
        frame = pd.concat([frame, PATIENT], ignore_index=True)
        options = {"prior": 1} | ({} if learn is pk.fit_network else {"marginalize": True})
        with pytest.raises(pk.ImpossibleEvidenceError, match=r"Row 0 .* keep_zeros=False"):
            learn(ASIA, frame, **options)
        gate = tables_of(learn(ASIA, frame, keep_zeros=False, **options))["either"]
        assert gate[1, 1, 0] == pytest.approx(2 / 3, abs=0.02)

    @pytest.mark.parametrize(
        ("learn", "options"),
        [
            (pk.network_posterior, {"experience": 5}),
            (pk.network_posterior, {"prior": ASIA, "equivalent_sample_size": 5}),
            (pk.fit_network, {"prior": ASIA, "equivalent_sample_size": 5}),
            (pk.network_posterior, {"experience": {"tub": 5}}),
        ],
    )
    def test_where_the_prior_has_them_too_the_advice_is_to_make_them_small(self, learn, options):
        with pytest.raises(pk.ImpossibleEvidenceError, match="small values"):
            learn(ASIA, AGAINST_THE_GATE, **options)
        leaky = asia_network()
        leaky.get_cpds("either").values[:, 1, 1] = 0.01, 0.99
        options = options | ({"prior": leaky} if "prior" in options else {})
        assert tables_of(learn(leaky, AGAINST_THE_GATE, **options))["either"][1, 1, 0] >= 0.01

    @each_learner
    def test_those_of_a_given_node_rule_out_no_row(self, learn):
        model = pk.bayesian_network({"a": [1, 0], "b": np.full((2, 2), 0.5)}, parents={"b": ["a"]})
        frame = pd.DataFrame({"a": [0, 1, 1], "b": [0, 1, 1]})
        found = tables_of(learn(model, frame, given="a", prior=1))
        assert found["b"][1] == pytest.approx([1 / 4, 3 / 4])
        assert found["a"] == pytest.approx([2 / 5, 3 / 5])
        kept = tables_of(learn(model, frame, given="a", fixed="a", prior=1))
        assert kept["a"].tolist() == [1, 0] and kept["b"] == pytest.approx(found["b"])
        with pytest.raises(pk.ImpossibleEvidenceError, match=r"Row 1 .* P\(a=1\) at 0"):
            pk.network_posterior(model, frame, given="a", experience=5)

    @pytest.mark.parametrize("route", ["fit", "network", "bif", "net", "xmlbif", "xdsl"])
    def test_those_that_a_fit_estimated_do_not_bind(self, route, tmp_path):
        fit = pk.fit_network(EDGE, SAME)
        if route == "fit":
            network = pickle.loads(pickle.dumps(fit)).network
        elif route == "network":
            network = pickle.loads(pickle.dumps(fit.network))
        else:
            pk.save(fit.network, tmp_path / f"fit.{route}")
            network = pk.load(tmp_path / f"fit.{route}")
        assert tables_of(pk.fit_network(network, OTHER))["b"].tolist() == [[0, 1], [0, 1]]
        assert tables_of(pk.network_posterior(network, OTHER))["b"][0, 1] == pytest.approx(2 / 3)
        for learn in (pk.fit_network, pk.network_posterior):
            with pytest.raises(pk.ImpossibleEvidenceError, match="keep_zeros=False"):
                learn(network, OTHER, keep_zeros=True)

    def test_one_that_was_estimated_can_be_left_by_way_of_gaps(self):
        frame = pd.concat([OTHER] * 5 + [pd.DataFrame({"b": ["u"]})], ignore_index=True)
        again = pk.fit_network(pk.fit_network(EDGE, SAME).network, frame)
        assert again.log_likelihood == pytest.approx(pk.fit_network(EDGE, frame).log_likelihood)

    def test_an_experts_still_bind_after_a_fit_and_a_file(self, tmp_path):
        pk.save(pk.fit_network(ASIA, CASES).network, tmp_path / "asia.xdsl")
        network = pk.load(tmp_path / "asia.xdsl")
        assert table(network, "asia").tolist() == [0, 1]
        assert tables_of(pk.fit_network(network, PATIENT))["asia"].tolist() == [1, 0]
        with pytest.raises(pk.ImpossibleEvidenceError, match="keep_zeros=False"):
            pk.fit_network(network, AGAINST_THE_GATE)

    @each_learner
    def test_those_of_tied_tables_must_agree_or_be_let_go(self, learn):
        tables = {"a": [0.5, 0.5], "b": np.eye(2), "c": np.full((2, 2), 0.5)}
        model = pk.bayesian_network(tables, parents={"b": ["a"], "c": ["a"]})
        frame, options = pd.DataFrame({"a": [0], "b": [0], "c": [0]}), {"tied": [["b", "c"]]}
        with pytest.raises(pk.InvalidModelError, match=r"zeros differ.* keep_zeros=False"):
            learn(model, frame, **options)
        found = tables_of(learn(model, frame, prior=1, keep_zeros=False, **options))
        assert found["c"][0].tolist() == [3 / 4, 1 / 4]

    @each_learner
    @pytest.mark.parametrize("choice", ["no", ["either"]])
    def test_the_keyword_is_no_list_of_nodes(self, learn, choice):
        with pytest.raises(pk.InvalidModelError, match="True, False or None"):
            learn(ASIA, CASES, keep_zeros=choice)

    def test_those_of_a_markov_network(self):
        model = pk.markov_network(
            [(["a", "b"], [[1, 0], [1, 1]])], states=dict.fromkeys("ab", ("u", "v"))
        )
        with pytest.raises(pk.ImpossibleEvidenceError, match="keep_zeros=False"):
            pk.fit_network(model, OTHER)
        for first in (model, pk.fit_network(model, SAME, keep_zeros=False).network):
            fit = pk.fit_network(first, OTHER, keep_zeros=False if first is model else None)
            assert fit.log_likelihood == pytest.approx(np.log(1 / 4), abs=1e-4)

    def test_the_flags(self, command):
        assert np.array_equal(table(command(ASIA, CASES)[1], "either"), table(ASIA, "either"))
        assert "--no-keep-zeros" in command(ASIA, AGAINST_THE_GATE)
        assert table(command(ASIA, AGAINST_THE_GATE, "--no-keep-zeros")[1], "either")[1, 1, 0] == 1
        fitted = command(pk.fit_network(EDGE, SAME, prior=1).network, SAME)[1]
        assert table(command(fitted, OTHER)[1], "b")[0].tolist() == [0, 1]
        assert "--no-keep-zeros" in command(fitted, OTHER, "--keep-zeros")

    def test_the_dead_of_the_heart_transplants_do_not_revive(self, command, data):
        frame = pd.read_csv(data / "tables" / "cav.csv")
        tables = {
            ("z", 0): [1, 0, 0, 0],
            ("z", 1): [[0.7, 0.1, 0.1, 0.1], [0, 0.8, 0.1, 0.1], [0, 0, 0.9, 0.1], [0, 0, 0, 1]],
            ("grade", 0): [[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0], [0, 0.1, 0.9, 0], [0, 0, 0, 1]],
        }
        parents = {("z", 1): [("z", 0)], ("grade", 0): [("z", 0)]}
        states = {node: [1, 2, 3, 4] for node in tables}
        model = pk.bayesian_network(tables, parents=parents, states=states)
        fit = pk.fit_network(model, frame, hidden="z", sequence="id", time="year")
        assert (fit.log_likelihood, fit.parameters) == (pytest.approx(-1713.38, abs=0.005), 10)
        assert fit.degrees_of_freedom is None
        found, *_ = command(fit.network, frame, "--hidden=z", "--sequence=id", "--time=year")
        assert found["log_likelihood"] == pytest.approx(-1713.38, abs=0.005)
        assert found["parameters"] == 10


class TestExperience:
    @each_learner
    @pytest.mark.parametrize("experience", [20, {"tub": 20}, {"tub": 20, "asia": 3}])
    def test_one_patient_who_has_been_to_asia(self, learn, experience):
        found = tables_of(learn(ASIA, PATIENT, experience=experience))
        assert found["tub"] == pytest.approx(np.array([[2 / 21, 19 / 21], [0.01, 0.99]]))
        assert np.array_equal(found["either"], table(ASIA, "either"))
        assert found["smoke"][0] == pytest.approx(10 / 21 if experience == 20 else 0.5)

    @each_learner
    def test_every_row_is_the_weighted_mean_of_the_table_and_the_counts(self, learn):
        for node, found in tables_of(learn(ASIA, CASES, experience=7)).items():
            family, counts = [*ASIA.get_cpds(node).variables[1:], node], 7 * table(ASIA, node)
            np.add.at(counts, tuple((CASES[family] == "no").to_numpy(int).T), 1)
            assert found == pytest.approx(counts / counts.sum(axis=-1, keepdims=True))

    def test_with_a_gap(self):
        model = pk.bayesian_network(
            {"a": [0.3, 0.7], "b": [[0.9, 0.1], [0.2, 0.8]]}, parents={"b": ["a"]}
        )
        frame = pd.DataFrame({"a": [None, 1], "b": [0, 1]})
        line = (
            pk.network_posterior(model, frame, experience={"a": 10}, marginalize=True)
            .summary()
            .loc["P(a=0)"]
        )
        assert line["mean"] == pytest.approx((3 + 27 / 43) / 12, abs=5 * line["mcse"])
        p = tables_of(pk.fit_network(model, frame, experience={"a": 10}))["a"][0]
        assert p == pytest.approx((3 + 0.9 * p / (0.9 * p + 0.2 * (1 - p))) / 12, abs=1e-5)

    def test_cases_may_come_one_batch_at_a_time(self):
        whole, first, rest = (
            pk.network_posterior(ASIA, rows, experience=20)
            for rows in (CASES, CASES[:7], CASES[7:])
        )
        for both in (first.update(CASES[7:]), first.combine(rest)):
            pd.testing.assert_frame_equal(both.summary(), whole.summary())
        with pytest.raises(pk.InvalidModelError, match="different priors"):
            first.combine(pk.network_posterior(ASIA, CASES, experience=10))

    @each_learner
    def test_in_time(self, learn):
        tables = {("s", 0): [0.5, 0.5], ("s", 1): [[0.9, 0.1], [0, 1]]}
        states = {node: ["a", "d"] for node in CHAIN}
        model = pk.bayesian_network(tables, parents=dict(CHAIN.pred), states=states)
        for experience, start in [(10, 6 / 11), ({"s": 10}, 6 / 11), ({("s", 1): 10}, 0.5)]:
            found = tables_of(learn(model, panel(["aadd"]), experience=experience, **IN_TIME))
            assert found["s", 1] == pytest.approx(np.array([[10 / 12, 2 / 12], [0, 1]]))
            assert found["s", 0][0] == pytest.approx(start)

    @each_learner
    @pytest.mark.parametrize("size", [100, {"asia": 100}])
    def test_a_sample_size_alone_warns_and_names_it(self, learn, size):
        with pytest.warns(pk.PgmkitWarning, match="pass experience="):
            found = tables_of(learn(ASIA, CASES, equivalent_sample_size=size))
        assert found["asia"][0] == pytest.approx(0.417, abs=5e-4)
        assert tables_of(learn(ASIA, CASES, experience=size))["asia"][0] == pytest.approx(1 / 120)

    @each_learner
    @pytest.mark.parametrize(
        ("model", "options", "message"),
        [
            (nx.DiGraph(ASIA.edges), {"experience": 5}, "needs the model's own table"),
            (ASIA, {"experience": 5, "prior": 3}, "not both"),
            (ASIA, {"experience": {"tub": 5}, "prior": {"tub": 3}}, "both experience and"),
            (ASIA, {"experience": {"tuberculosis": 5}}, "tuberculosis"),
            *((ASIA, {"experience": bad}, "experience") for bad in (0, -1, np.nan, "20", True)),
        ],
    )
    def test_bad_input(self, learn, model, options, message):
        with pytest.raises(pk.PgmkitError, match=message):
            learn(model, CASES, **options)

    def test_the_flag(self, command):
        assert table(command(ASIA, PATIENT, "--experience=20")[1], "tub")[0, 0] == pytest.approx(
            2 / 21
        )
        assert "--experience" in command(ASIA, PATIENT, "--equivalent-sample-size=20")[2]
        assert "not both" in command(ASIA, PATIENT, "--experience=20", "--prior=1")


@pytest.mark.parametrize("suffix", ["bif", "net", "xmlbif", "xdsl"])
def test_labels_and_positions_survive_load_fit_and_save(suffix, tmp_path):
    model, path = asia_network(), tmp_path / f"asia.{suffix}"
    for at, node in enumerate(model):
        model.nodes[node].update(label=f'Is it "{node}"?', pos=(200 * at, 150 * (at % 3)))
    pk.save(model, path)
    loaded = pk.load(path)
    expected = {node: (loaded.nodes[node]["label"], loaded.nodes[node]["pos"]) for node in model}
    assert expected["xray"][0] == 'Is it "xray"?'
    fit, posterior = pk.fit_network(loaded, CASES), pk.network_posterior(loaded, CASES)
    CASES.to_csv(tmp_path / "cases.csv", index=False)
    assert main(["fit", str(path), str(tmp_path / "cases.csv"), str(tmp_path / f"o.{suffix}")]) == 0
    for network in (
        pickle.loads(pickle.dumps(fit)).network,
        posterior.update(PATIENT).mean_network(),
        pk.load(tmp_path / f"o.{suffix}"),
    ):
        pk.save(network, path)
        assert {n: (own["label"], own["pos"]) for n, own in pk.load(path).nodes.items()} == expected


def test_labels_survive_a_fit_in_time():
    tables = {("s", 0): [0.5, 0.5], ("s", 1): [[0.9, 0.1], [0.5, 0.5]]}
    model = pk.bayesian_network(tables, parents=dict(CHAIN.pred))
    model.nodes["s", 1].update(label="Next", pos=(5, 7))
    network = pk.fit_network(model, panel([[0, 1, 0]]), **IN_TIME).network
    assert network.nodes["s", 1]["label"] == "Next"
