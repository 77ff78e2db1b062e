"""Tied tables, given nodes and kept zeros."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from oracles import Joint, log
from scipy import optimize
from scipy.special import logsumexp
from strategies import randoms

import pgmkit as pk

CHAIN = nx.path_graph("abc", nx.DiGraph)
WALKS = pd.DataFrame(map(list, ["xxy", "xyy", "yyx", "xxx"]), columns=list("abc"))


def table(fit, node):
    cpd = fit.network.get_cpds(node)
    order = [np.argsort(cpd.state_names[variable]) for variable in cpd.variables]
    return np.moveaxis(cpd.values[np.ix_(*order)], 0, -1)


@pytest.mark.parametrize("prior", [0, 1, {"c": 1}, {"b": 1, "c": 1}])
@pytest.mark.parametrize("states", [{}, {"b": ["y", "x"]}])
def test_complete_rows_pool_their_counts_and_take_the_prior_once(prior, states):
    fit = pk.fit_network(CHAIN, WALKS, tied=[["b", "c"]], prior=prior, states=states)
    counts = np.array([[3, 2], [1, 2]]) + bool(prior)
    for node in "bc":
        assert table(fit, node) == pytest.approx(counts / counts.sum(axis=1, keepdims=True))
    assert (fit.iterations, fit.parameters) == (1, 3)
    scores = pk.CliqueTreeInference(fit.network).log_likelihood(WALKS)
    assert fit.log_likelihood == pytest.approx(scores.sum())


@settings(max_examples=8)
@given(randoms)
def test_with_gaps_the_pooled_expected_counts_give_the_table_back(rng):
    frame = pd.DataFrame(rng.integers(2, size=(40, 3)), columns=list("abc"))
    frame = frame.mask(rng.random(frame.shape) < 0.25)
    fit = pk.fit_network(CHAIN, frame, tied=[["b", "c"]], prior=0.5)
    joint, counts = Joint(fit.network), np.full((2, 2), 0.5)
    rows = [row.dropna().to_dict() for _, row in frame.iterrows() if row.notna().any()]
    for row, scope in itertools.product(rows, (["a", "b"], ["b", "c"])):
        for (first, second), share in joint.marginal(scope, row).items():
            counts[int(first), int(second)] += float(share)
    assert table(fit, "c") == pytest.approx(counts / counts.sum(axis=1, keepdims=True), abs=1e-5)
    assert fit.log_likelihood == pytest.approx(sum(log(joint.mass(row)) for row in rows))


def test_parents_pair_up_as_written():
    dag = nx.DiGraph(["ax", "bx", "by", "cy"])
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(99, 3)), columns=list("abc"))
    frame = frame.assign(x=frame["a"], y=frame["c"])
    fit = pk.fit_network(dag, frame, tied=[[("a", "b", "x"), ("c", "b", "y")]])
    assert fit.network.get_cpds("y").variables == ["y", "c", "b"]
    assert table(fit, "y")[..., 1].tolist() == [[0, 0], [1, 1]]
    again = pk.fit_network(fit.network, frame, tied=[["x", "y"]])
    assert again.log_likelihood == fit.log_likelihood
    with pytest.raises(pk.InvalidModelError, match=r"pair up.*\('a', 'b', 'x'\)"):
        pk.fit_network(dag, frame, tied=[["x", "y"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tied": ["b", "c"]}, "list of groups"),
        ({"tied": [["a", "b"]]}, "numbers of nodes differ"),
        ({"tied": [["b", "c"], ["c"]]}, "'c' more than once"),
        ({"tied": [["b", ("a", "c")]]}, "a node's parents and then it"),
        ({"tied": [["b", "q"]]}, "Unknown variable 'q'"),
        ({"states": {"c": ["x", "y", "z"]}}, "'b' has the states 'x', 'y' and 'c' has .*'z'"),
        ({"prior": {"b": 1, "c": 2}}, "'b', 'c' are tied, but their priors differ"),
        ({"given": ["a", "b"]}, "cannot be tied to one that is not given"),
        ({"keep_zeros": True}, "needs a model with tables"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(pk.PgmkitError, match=message):
        pk.fit_network(CHAIN, WALKS, **{"tied": [["b", "c"]]} | options)


def test_one_fixed_member_fixes_its_group():
    tables = {"a": [0.5, 0.5], "b": [[0.9, 0.1], [0.3, 0.7]], "c": [[0.5, 0.5]] * 2}
    states = dict.fromkeys("abc", ("x", "y"))
    model = pk.bayesian_network(tables, parents={"b": ["a"], "c": ["b"]}, states=states)
    fit = pk.fit_network(model, WALKS, tied=[["c", "b"]], fixed="b")
    assert (table(fit, "c").tolist(), fit.parameters) == (tables["b"], 1)
    with pytest.raises(pk.InvalidModelError, match="fixed tables differ"):
        pk.fit_network(model, WALKS, tied=[["c", "b"]], fixed=["b", "c"])


def test_a_hidden_chain_is_relabelled_as_one(data):
    long = pd.read_csv(data / "tables" / "rlms.csv")
    frame, waves = long.pivot(index="id", columns="wave", values="satisfaction"), range(1, 8)
    dag = nx.DiGraph([(-t, t) for t in waves] + [(-t, -t - 1) for t in waves[:-1]])
    options = {"hidden": {-t: 3 for t in waves}, "tied": [waves, [-t for t in waves[1:]]]}
    first, second = (pk.fit_network(dag, frame, restarts=4, seed=s, **options) for s in (0, 1))
    assert (first.log_likelihood, first.parameters) == (pytest.approx(-13557.20, abs=0.01), 20)
    scores = pk.CliqueTreeInference(first.network).log_likelihood(frame)
    assert scores.sum() == pytest.approx(first.log_likelihood)
    assert table(first, -7) == pytest.approx(table(second, -2), abs=1e-3)


@settings(max_examples=15)
@given(randoms)
def test_tied_potentials_are_a_log_linear_model(rng):
    cells = np.array(list(itertools.product(range(2), repeat=4)))
    pairs = [list(map(int, rng.permutation(p))) for p in itertools.combinations(range(4), 2)]
    scopes = [pairs[at] for at in rng.permutation(6)[:4]] + [[v] for v in range(4)]
    groups = [scopes[:3], scopes[3:4], scopes[4:6], scopes[6:7], scopes[7:]]
    design = np.array(
        [
            sum((cells[:, scope] == cell).all(axis=1) for scope in group)
            for group in groups
            for cell in itertools.product(range(2), repeat=len(group[0]))
        ]
    ).T
    weights = rng.integers(1, 30, 16)
    fit = pk.fit_network(scopes, pd.DataFrame(cells), weights=weights, tied=groups)
    best = optimize.minimize(
        lambda logs: weights.sum() * logsumexp(design @ logs) - weights @ design @ logs,
        np.zeros(design.shape[1]),
    )
    assert fit.log_likelihood == pytest.approx(-best.fun) and fit.is_identified
    assert fit.parameters == np.linalg.matrix_rank(design) - 1
    scores = pk.CliqueTreeInference(fit.network).log_likelihood(pd.DataFrame(cells))
    assert scores @ weights == pytest.approx(fit.log_likelihood)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("structure", [nx.DiGraph(["ab", "ac", "bc"]), [["a", "b", "c"]]])
def test_given_nodes_leave_the_likelihood_and_the_parameters(structure, gaps):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(200, 3)), columns=list("abc"))
    frame.loc[: 20 * gaps - 1, "b"] = None
    whole, alone = (
        pk.fit_network(structure, frame),
        pk.fit_network(nx.empty_graph("a", nx.DiGraph), frame),
    )
    fit = pk.fit_network(structure, frame, given="a")
    assert fit.log_likelihood == pytest.approx(whole.log_likelihood - alone.log_likelihood)
    assert (fit.parameters, fit.degrees_of_freedom, fit.is_identified) == (6, 0, True)
    assert fit.deviance == (None if gaps else pytest.approx(0, abs=1e-6))
    if fit.network.is_directed():
        pd.testing.assert_frame_equal(fit.summary(), whole.summary(), atol=1e-5)


def test_given_nodes_must_be_filled_and_should_have_given_parents():
    with pytest.raises(pk.InvalidDataError, match="filled in every row, but 'a'"):
        pk.fit_network(CHAIN, WALKS.assign(a=["x", None, "y", "x"]), given="a")
    with pytest.raises(pk.InvalidModelError, match="depends on 'a'"):
        pk.fit_network(CHAIN, WALKS, given="b")
    without_arrow = nx.restricted_view(CHAIN, [], [("a", "b")])
    assert pk.fit_network(without_arrow, WALKS, given="b").parameters == 3
    assert pk.fit_network(CHAIN, WALKS, given=["a", "b"]).parameters == 2


def test_kept_zeros_stay_and_are_not_parameters():
    tables = {"a": [0.5, 0.5], "b": [[1, 0], [0.5, 0.5]]}
    directed = pk.bayesian_network(tables, parents={"b": ["a"]})
    frame, weights = pd.DataFrame({"a": [0, 1, None], "b": [None, 0, 1]}), [50, 10, 40]
    for model in (directed, pk.markov_network({("a", "b"): tables["b"]})):
        fit = pk.fit_network(model, frame, weights=weights, keep_zeros=True)
        joint = pk.CliqueTreeInference(fit.network).query(["a", "b"]).values
        assert joint.ravel() == pytest.approx([0.5, 0, 0.1, 0.4], abs=1e-6) and joint[0, 1] == 0
        assert (fit.parameters, fit.degrees_of_freedom, fit.is_identified) == (2, 0, True)
        with pytest.raises(pk.ImpossibleEvidenceError, match="Row 2"):
            pk.fit_network(model, frame.fillna(0), keep_zeros=True)
    smooth = pk.fit_network(directed, frame, weights=weights, keep_zeros=True, prior=1)
    assert smooth.summary().loc["P(b=1 | a=0)", "estimate":"upper"].tolist() == [0] * 4
