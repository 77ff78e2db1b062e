import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from oracles import Joint, assert_same_distribution, log
from strategies import frame_of, markov_networks, randoms, rows_with_gaps

import pgmkit as pk


@settings(max_examples=30)
@given(markov_networks(most=4), randoms)
def test_the_fit_matches_the_expected_margins(model, rng):
    """That is what it means for the gradient to be zero."""
    joint = Joint(model)
    if not joint.mass():
        return
    rows = rows_with_gaps(rng, joint, 15, joint.nodes, rng.choice([0.8, 1]))
    rows += rows_with_gaps(rng, joint, 1, joint.nodes, observed=1)
    weights = rng.integers(1, 4, len(rows))
    fit = pk.fit_network(model, frame_of(rows, joint.nodes), weights=weights)
    fitted = Joint(fit.network)
    assert fit.converged and (np.diff(fit.history) >= -1e-10).all()
    logs = [log(fitted.mass(row) / fitted.mass()) for row in rows]
    assert fit.log_likelihood == pytest.approx(logs @ weights, abs=1e-8)
    for factor in fit.network.factors:
        posteriors = [fitted.marginal(factor.variables, row) for row in rows]
        for at, p in fitted.marginal(factor.variables).items():
            assert float(p) == pytest.approx(
                np.average([float(own[at]) for own in posteriors], weights=weights), abs=1e-5
            )


@given(randoms)
def test_parameters_are_the_rank_of_the_design(rng):
    cards = rng.integers(1, 4, 4).tolist()
    scopes = [
        *(rng.permutation(4)[: rng.integers(1, 4)].tolist() for _ in range(3)),
        *([v] for v in range(4)),
    ]
    cells = np.array(list(itertools.product(*map(range, cards))))
    design = [(cells[:, scope] == cell[scope]).all(axis=1) for scope in scopes for cell in cells]
    fit = pk.fit_network(scopes, pd.DataFrame(cells))
    assert fit.parameters == np.linalg.matrix_rank(np.array(design, float)) - 1
    assert fit.deviance == pytest.approx(0, abs=1e-9)


def test_empty_margins_give_zeros_and_the_result_converts():
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 0, 0, 1], "c": [0, 1, 1, 0]})
    fit = pk.fit_network(nx.path_graph("abc"), frame)
    assert fit.network.factors[0].values[0, 1] == 0
    joint = pk.CliqueTreeInference(fit.network).query(list("abc")).values
    assert joint.ravel() == pytest.approx([1 / 6, 1 / 3, 0, 0, 1 / 12, 1 / 6, 1 / 4, 0], abs=1e-6)
    assert_same_distribution(pk.to_bayesian_network(fit.network), fit.network)


def test_a_sample_size_adds_rows_spread_evenly():
    frame, cells = (
        pd.DataFrame({"a": [0, 1], "b": [0, 1]}),
        pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1] * 2}),
    )
    smooth = pk.fit_network([("a", "b")], frame, equivalent_sample_size=4)
    assert np.exp(
        pk.CliqueTreeInference(smooth.network).log_likelihood(cells)
    ).tolist() == pytest.approx(np.array([2, 1, 1, 2]) / 6)
    with pytest.raises(pk.InvalidModelError, match="equivalent_sample_size"):
        pk.fit_network([("a", "b")], frame, prior=1)


def test_a_fixed_potential_stays():
    model = pk.markov_network([(["a", "b"], [[3, 1], [0, 2]]), (["a"], [1, 1])])
    frame = pd.DataFrame({"a": [0, 1, 1, 1], "b": [0, 1, 1, 1]})
    fit = pk.fit_network(model, frame, fixed=[("b", "a")])
    assert fit.network.factors[0].values.tolist() == [[3, 1], [0, 2]]
    assert fit.network.factors[1].values == pytest.approx([1 / 6, 1])
    with pytest.raises(pk.ImpossibleEvidenceError, match="Row 1"):
        pk.fit_network(model, frame.assign(b=0), fixed=[("a", "b")])
    with pytest.raises(pk.InvalidModelError, match="No potential"):
        pk.fit_network(model, frame, fixed=["b"])


def test_a_hidden_node_reaches_the_latent_class_fit(data):
    frame = pd.read_csv(data / "tables" / "values.csv")
    fit = pk.fit_network(
        nx.Graph(("z", column) for column in frame), frame, hidden={"z": 2}, restarts=5
    )
    assert (fit.log_likelihood, fit.parameters) == (pytest.approx(-504.4677, abs=1e-4), 9)


def test_published_log_linear_models(data):
    agresti = pd.read_csv(data / "tables" / "agresti_acm.csv")
    fit = pk.fit_network(
        list(map(set, itertools.combinations(agresti.columns[:3], 2))), agresti, weights="Freq"
    )
    assert (fit.deviance, 7 - fit.parameters) == (pytest.approx(0.373986, abs=1e-6), 1)
    cycle = nx.cycle_graph(["smoke", "mental", "phys", "systol"])
    fit = pk.fit_network(cycle, pd.read_csv(data / "tables" / "reinis.csv"), weights="Freq")
    assert (fit.deviance, 15 - fit.parameters) == (pytest.approx(27.403528, abs=1e-6), 7)


@settings(max_examples=30)
@given(randoms)
def test_rare_cells_keep_their_share(rng):
    """A chain is decomposable, so its fit is the product of its margins over their overlaps."""
    counts = (10 ** rng.uniform(0, 7, (2, 3, 2))).round()
    cells = pd.DataFrame(itertools.product(*map(range, counts.shape)), columns=list("abc"))
    fit = pk.fit_network(nx.path_graph("abc").edges, cells, weights=counts.ravel())
    shares = np.einsum("ab,bc,b->abc", counts.sum(2), counts.sum(0), 1 / counts.sum((0, 2)))
    best = (counts * np.log(shares / counts.sum())).sum()
    assert fit and fit.log_likelihood == pytest.approx(best, rel=1e-9)


def test_a_long_first_step_does_not_lose_a_cell():
    cells = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    fit = pk.fit_network({("a", "b")}, cells, weights=[1e5, 1e3, 1e3, 1])
    assert fit.deviance == pytest.approx(0, abs=1e-6)


def test_imagined_rows_avoid_what_fixed_zeros_rule_out():
    model = pk.markov_network({("a", "b"): [[1, 0], [1, 0]], ("b",): [1, 1], ("a",): [1, 1]})
    frame = pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 0]})
    fit = pk.fit_network(model, frame, fixed=("a", "b"), equivalent_sample_size=2)
    assert fit and pk.CliqueTreeInference(fit.network).marginals()["a"] == pytest.approx([0.4, 0.6])


def test_a_wholly_fixed_model_is_only_scored():
    model = pk.markov_network({("a", "b"): [[1, 2], [3, 4]]})
    fit = pk.fit_network(model, pd.DataFrame({"a": [0, 1], "b": [0, None]}), fixed=[("a", "b")])
    assert (fit.log_likelihood, fit.parameters) == (pytest.approx(np.log(0.1 * 0.7)), 0)


def test_log_z_counts_towards_the_work():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 6))
    with pytest.raises(pk.TooLargeError, match="log Z"):
        pk.fit_network(grid, pd.DataFrame([[0] * 36, [1] * 36]), max_work=1000)
