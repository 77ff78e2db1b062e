import math
import pickle
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from oracles import Joint, assert_same_distribution, entry, log
from pgmpy.models import DiscreteBayesianNetwork
from strategies import bayesian_networks, frame_of, randoms, rows_with_gaps, shuffled

import pgmkit as pk

EDGE = nx.DiGraph([("a", "b")])


def some_data(rng, model, count=12):
    joint = Joint(model)
    rows = rows_with_gaps(rng, joint, count, joint.nodes)
    rows = [row for row in rows if row]  # a row that observes nothing is left out of a fit
    # One complete row, so that no node is hidden and has its states relabelled.
    rows += rows_with_gaps(rng, joint, 1, joint.nodes, observed=1)
    return joint, rows, frame_of(rows, joint.nodes), rng.integers(1, 4, len(rows))


@given(bayesian_networks(), randoms)
def test_one_step_equals_brute_force(model, rng):
    """Every row fills the leaves, since a step may or may not count an empty one."""
    joint, prior, weights = Joint(model), rng.choice([0, 0.5]), rng.integers(1, 4, 13)
    rows = rows_with_gaps(rng, joint, 13, joint.nodes, observed=1)
    rows[1:] = [
        {node: row[node] for node in row if not model.out_degree(node) or rng.random() < 0.5}
        for row in rows[1:]
    ]
    frame = frame_of(rows, joint.nodes)
    with warnings.catch_warnings(action="ignore"):
        fit = pk.fit_network(
            model, frame, weights=weights, prior=prior, max_iterations=1, keep_zeros=False
        )
    for cpd in fit.network.cpds:
        posteriors = [joint.marginal(cpd.variables, row) for row in rows]
        counts = {
            at: prior + sum(w * p[at] for w, p in zip(weights.tolist(), posteriors, strict=True))
            for at in posteriors[0]
        }
        for at, count in counts.items():
            total = sum(n for other, n in counts.items() if other[1:] == at[1:])
            named = dict(zip(cpd.variables, at, strict=True))
            expected = count / total if total else entry(model.get_cpds(cpd.variable), named)
            assert entry(cpd, named) == pytest.approx(float(expected))
    fitted = Joint(fit.network)
    assert fit.log_likelihood == pytest.approx(
        [log(fitted.mass(row)) for row in rows] @ weights, abs=1e-9
    )


@given(bayesian_networks(), randoms)
def test_the_objective_never_falls_and_weights_are_repeated_rows(model, rng):
    (_, _, frame, weights), prior = some_data(rng, model), rng.choice([0, 0.5])
    weights[0] = 0
    fit = pk.fit_network(model, frame, weights=weights, prior=prior, restarts=2)
    assert fit.converged and (np.diff(fit.history) >= -1e-10).all()
    repeated = pk.fit_network(
        model, frame.loc[frame.index.repeat(weights)], prior=prior, restarts=2
    )
    assert (repeated.rows, repeated.bic) == (fit.rows, pytest.approx(fit.bic))
    assert_same_distribution(repeated.network, fit.network)


@given(bayesian_networks(zeros=(0,)), randoms)
def test_complete_rows_give_the_mean_network_in_one_step(model, rng):
    joint = Joint(model)
    frame = frame_of(rows_with_gaps(rng, joint, 9, joint.nodes, observed=1), joint.nodes)
    node = shuffled(rng, joint.nodes)[0]
    for options in [
        {"prior": 0.5},
        {"equivalent_sample_size": 3},
        {"prior": model, "equivalent_sample_size": dict.fromkeys(model, 2) | {node: 20}},
    ]:
        fit = pk.fit_network(model, frame, **options)
        assert (fit.iterations, fit.parameters) == (1, pk.count_parameters(model))
        assert_same_distribution(
            fit.network, pk.network_posterior(model, frame, **options).mean_network()
        )


def test_parents_states_that_never_occur_get_a_uniform_row():
    frame = pd.DataFrame({"a": [0, 0, 0], "b": [0, 1, None]})
    fit = pk.fit_network(EDGE, frame, states={"a": [0, 1], "b": [0, 1, 2]})
    assert (
        pytest.approx(np.array([[0.5, 0.5, 0], [1 / 3] * 3])) == fit.network.get_cpds("b").values.T
    )
    assert fit.deviance is None


def test_fixed_tables_stay_and_give_the_hidden_states_their_meaning():
    model = pk.bayesian_network(
        {"a": [0.5, 0.5], "b": [[0.9, 0.1], [0.2, 0.8]]}, parents={"b": ["a"]}
    )
    fit = pk.fit_network(
        model, pd.DataFrame({"b": [0, 1]}), weights=[34, 66], hidden=["a"], fixed="b"
    )
    assert fit.network.get_cpds("a").values == pytest.approx([0.2, 0.8], abs=1e-5)
    assert fit.network.get_cpds("b").values.tolist() == model.get_cpds("b").values.tolist()
    assert (fit.parameters, len(fit.starts), fit.network.latents) == (1, 50, {"a"})


def test_zeros_bind_in_a_prior_a_fixed_table_or_the_model_unless_they_are_let_go():
    model = pk.bayesian_network({"a": [0.5, 0.5], "b": [[1, 0], [0.5, 0.5]]}, parents={"b": ["a"]})
    frame = pd.DataFrame({"a": [0, None, 1, 0], "b": [0, 1, 0, 1]}, list("wxyz"))
    informed = {"prior": model, "equivalent_sample_size": 2}
    assert pk.fit_network(EDGE, frame[:3], **informed).network.get_cpds("b").values[1, 0] == 0
    for options in (informed | {"keep_zeros": False}, {"fixed": ["b"], "keep_zeros": False}, {}):
        for rows in (frame, frame.dropna()):
            with pytest.raises(pk.ImpossibleEvidenceError, match=r"Row 'z'.*'a'=0, 'b'=1"):
                pk.fit_network(model, rows, **options)
    assert pk.fit_network(model, frame, keep_zeros=False).log_likelihood == pytest.approx(
        pk.fit_network(EDGE, frame).log_likelihood
    )


def test_an_entry_that_starts_at_zero_can_rise():
    model = pk.bayesian_network({"a": [0.5, 0.5], "b": [[1, 0], [0.5, 0.5]]}, parents={"b": ["a"]})
    frame = pd.DataFrame({"a": [0, 1, None], "b": [None, 0, 1]})
    fit = pk.fit_network(model, frame, weights=[50, 10, 40], keep_zeros=False)
    assert fit.network.get_cpds("b").values[1, 0] == pytest.approx(1, abs=1e-4)


def two_classes(seed=0):
    tables = {"z": [0.3, 0.7]} | {x: [[0.9, 0.1], [0.2, 0.8]] for x in "abcd"}
    model = pk.bayesian_network(tables, parents={x: ["z"] for x in "abcd"})
    return model, pk.CliqueTreeInference(model).sample(2000, seed=seed).drop(columns="z")


def test_hidden_states_are_in_a_repeatable_order():
    model, frame = two_classes()
    shares = [
        pk.fit_network(nx.DiGraph(model.edges), frame, hidden={"z": 2}, restarts=1, seed=seed)
        .network.get_cpds("z")
        .values
        for seed in range(6)
    ]
    assert np.ptp(shares, axis=0).max() < 1e-4 and shares[0] == pytest.approx([0.7, 0.3], abs=0.07)
    from_model = pk.fit_network(model, frame, hidden=["z"], restarts=5).network.get_cpds("z").values
    assert from_model == pytest.approx(shares[0][::-1], abs=1e-4)
    latent = pk.fit_network(DiscreteBayesianNetwork(model.edges, latents={"z"}), frame, restarts=2)
    assert latent.network.get_cpds("z").values == pytest.approx(shares[0], abs=1e-4)
    assert pk.fit_network(model, frame, hidden={"z": 1}, restarts=1).parameters == 4


def test_a_fit_that_has_not_converged_warns_and_is_false():
    model, frame = two_classes()
    with pytest.warns(pk.PgmkitWarning, match="max_iterations"):
        fit = pk.fit_network(model, frame, hidden=["z"], restarts=1, max_iterations=2)
    copy = pickle.loads(pickle.dumps(fit))
    assert not copy and "NOT converged in 2 iterations" in repr(copy)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weights": [1, -1]}, pk.InvalidDataError, "Row 1 has the weight -1"),
        ({"weights": [math.nan, 1]}, pk.InvalidDataError, "Row 0 has the weight nan"),
        ({"weights": [1]}, pk.InvalidDataError, "each of the 2 rows"),
        ({"weights": "n"}, pk.UnknownVariableError, "no column 'n'"),
        ({"weights": pd.Series([1, 1], [5, 6])}, pk.InvalidDataError, "index"),
        ({"weights": [0, 0], "states": {"a": [0, 1]}}, pk.InvalidDataError, "no rows"),
        ({"hidden": {"a": 2}}, pk.InvalidDataError, "'a' is hidden, but"),
        ({"hidden": {"a": 0}}, pk.InvalidModelError, "number of states"),
        ({"hidden": {"c": 2}}, pk.UnknownVariableError, "'c'"),
        ({"states": {}}, pk.InvalidDataError, "No row has a value of 'b'"),
        ({"fixed": ["a"]}, pk.InvalidModelError, "no table to keep"),
        ({"prior": -1}, pk.InvalidModelError, "prior must"),
        ({"prior": {"b": [1, 1]}}, pk.InvalidModelError, "one axis for each"),
        ({"prior": {"a": [1, 1, 1]}}, pk.InvalidModelError, r"shape \(3,\)"),
        ({"prior": {"a": 1}, "equivalent_sample_size": {"a": 1}}, pk.InvalidModelError, "both"),
    ],
)
def test_bad_input(options, error, message):
    options = {
        **options,
        "states": {"b": [0, 1], **options.get("states", {})} if options.get("states") != {} else {},
    }
    with pytest.raises(error, match=message):
        pk.fit_network(EDGE, pd.DataFrame({"a": [0, 1], "b": [None, None]}), **options)


def test_a_structure_too_wide_for_its_gaps_is_refused_at_the_start():
    pairs = [(i, j) for i in range(45) for j in range(i)]
    dag = nx.DiGraph((f"h{parent}", f"x{pair}") for pair in pairs for parent in pair)
    frame = pd.DataFrame({f"x{pair}": [0, 1] for pair in pairs})
    with pytest.raises(pk.TooLargeError, match=r"unobserved needs .*sparser"):
        pk.fit_network(dag, frame, hidden={f"h{i}": 2 for i in range(45)})
    model, frame = two_classes()
    with pytest.raises(pk.TooLargeError, match=r"too wide for these gaps.*max_work"):
        pk.fit_network(model, frame, hidden=["z"], max_work=10)


@pytest.mark.parametrize(
    ("name", "classes", "expected"),
    [
        ("carcinoma", 2, -317.2568),
        ("carcinoma", 3, -293.7050),
        pytest.param("carcinoma", 4, -289.2858, marks=pytest.mark.slow),
        ("values", 1, -543.6498),
        ("values", 2, -504.4677),
        pytest.param("values", 3, -503.3011, marks=pytest.mark.slow),
        pytest.param("election", 3, -21311.5357, marks=pytest.mark.slow),
        pytest.param("election", -3, -16714.6591, marks=pytest.mark.slow),
    ],
)
def test_published_latent_classes(data, name, classes, expected):
    """A negative number of classes stands for the complete rows alone."""
    frame = pd.read_csv(data / "tables" / f"{name}.csv")
    frame = frame if classes > 0 else frame.dropna()
    fit = pk.fit_network(
        nx.DiGraph(("z", column) for column in frame), frame, hidden={"z": abs(classes)}
    )
    assert fit.log_likelihood == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("structure", [nx.DiGraph([("V1", "V2")]), [("V1", "V2")]])
def test_crimes(data, structure):
    frame = pd.read_csv(data / "tables" / "crimes.csv")
    fit = pk.fit_network(structure, frame, weights="N")
    joint = pk.CliqueTreeInference(fit.network).query(["V1", "V2"]).values.ravel()
    assert joint == pytest.approx([0.697123, 0.098630, 0.135783, 0.068463], abs=1e-6)
    apart = pk.fit_network([["V1"], ["V2"]], frame, weights="N")
    assert fit.log_likelihood == pytest.approx(-562.50337, abs=1e-5)
    assert 2 * (fit.log_likelihood - apart.log_likelihood) == pytest.approx(25.382, abs=1e-3)


def test_soybean(data):
    frame = pd.read_csv(data / "tables" / "soybean.csv").astype("category")
    *features, label = frame.columns
    folds, right = np.random.default_rng(0).permutation(len(frame)) % 5, 0
    for fold in range(5):
        fit = pk.fit_network(
            nx.DiGraph((label, own) for own in features), frame[folds != fold], prior=1
        )
        scored = pk.CliqueTreeInference(fit.network).predict_proba(
            frame.loc[folds == fold, features], label
        )
        right += (scored[label].idxmax(axis=1) == frame.loc[folds == fold, label].astype(str)).sum()
    assert right / len(frame) >= 0.92


@pytest.mark.parametrize("kind", [nx.DiGraph, nx.Graph])
def test_a_node_never_seen_with_its_neighbours_does_not_stay_on_the_saddle(kind):
    rows = [[0, None, None, None], [1, None, None, None], [None, 0, 0, 0], [None, 1, 1, 1]]
    frame = pd.DataFrame(rows, columns=list("abcd"))
    with pytest.warns(pk.PgmkitWarning, match="equally good starts"):
        fit = pk.fit_network(kind(["ab", "ac", "ad"]), frame, weights=[50] * 4)
    assert fit.log_likelihood == pytest.approx(200 * math.log(0.5), abs=1e-4)


@pytest.mark.filterwarnings("ignore:The weights of")
def test_the_scale_of_the_weights_does_not_matter():
    model, frame = two_classes()
    plain, light = (
        pk.fit_network(model, frame, hidden=["z"], restarts=1, weights=np.full(len(frame), weight))
        for weight in (1, 1e-15)
    )
    assert light.log_likelihood * 1e15 == pytest.approx(plain.log_likelihood, rel=1e-9)


def test_a_class_too_many_still_converges():
    """Its likelihood has a ridge, along which EM alone creeps for thousands of steps."""
    model, frame = two_classes()
    with pytest.warns(pk.PgmkitWarning, match="not identified"):
        fit = pk.fit_network(nx.DiGraph(model.edges), frame, hidden={"z": 3}, restarts=5)
    assert fit.starts["converged"].all() and fit.starts["iterations"].max() < 2000
    assert (np.diff(fit.history) >= -1e-9).all()


def test_a_wholly_fixed_network_is_only_scored():
    model = pk.bayesian_network({"a": [0.3, 0.7], "b": [[1, 0], [0.5, 0.5]]}, parents={"b": ["a"]})
    fit = pk.fit_network(model, pd.DataFrame({"a": [0, None], "b": [0, 1]}), fixed=["a", "b"])
    assert fit.log_likelihood == pytest.approx(math.log(0.3 * 0.35))


def test_a_prior_keeps_its_zeros_under_parents_that_it_rules_out():
    model = pk.bayesian_network({"a": [1, 0], "b": [[0.5, 0.5], [0, 1]]}, parents={"b": ["a"]})
    frame = pd.DataFrame({"a": [0, 0], "b": [0, 1]})
    fit = pk.fit_network(EDGE, frame, prior=model, equivalent_sample_size=5)
    assert fit.network.get_cpds("b").values[:, 1].tolist() == [0, 1]


def test_rows_with_no_weight_are_named_as_the_cause():
    with pytest.raises(pk.InvalidDataError, match="weights are zero"):
        pk.fit_network(EDGE, pd.DataFrame({"a": [0], "b": [0]}), weights=[0])
