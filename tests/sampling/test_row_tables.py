"""Tables for each row, log likelihoods, bare graphs and given nodes, in a PyMC model."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import masses_and_shares
from scipy.special import logsumexp, softmax
from scipy.stats import norm
from strategies import randoms

import pgmkit as pk

pytestmark = pytest.mark.slow
PYTHON = pytensor.Mode("py", "fast_compile")
PAIR = nx.DiGraph([("z", "y")])
ANSWERS = np.array([[0.9, 0.1], [0.3, 0.7]])


def row_logs(graph, tables, frame, **options):
    with pm.modelcontext(None) if pm.Model.get_context(False) else pm.Model() as model:
        rows = pk.network_likelihood("rows", graph, tables, observed=frame, **options)
    return pm.logp(rows, model.rvs_to_values[rows])


@settings(max_examples=30)
@given(randoms, st.booleans(), st.sampled_from([(-3, 3), (-800, 0), (-1e5, 1e3)]))
def test_values_and_gradients_match_brute_force(rng, directed, span):
    count, cards = int(rng.integers(1, 8)), rng.integers(1, 4, 4)
    edges = [pair for pair in itertools.combinations(range(4), 2) if rng.random() < 0.5]
    graph = nx.empty_graph(4, nx.DiGraph if directed else nx.Graph)
    graph.add_edges_from(edges)
    if directed:
        scopes = [[*graph.pred[node], node] for node in range(4)]
    else:
        scopes = [[b, a] for a, b in edges] + [[node] for node in range(4)]
    conditions = [0] if rng.random() < 0.4 else []
    codes = np.where(rng.random((count, 4)) < 0.5, -1, rng.integers(0, cards, (count, 4)))
    codes[:, 3], codes[:, conditions] = -1, rng.integers(cards[0], size=(count, len(conditions)))
    scopes = [scope for scope in scopes if scope != conditions]
    measured = [node for node in range(4) if rng.random() < 0.5]
    weights = rng.choice([0, 1, 2.5], count)

    # The tables are made of free numbers, so that a CPD's derivative is taken along its simplex.
    free = [rng.normal(0, 3, [*[count] * int(rng.integers(2)), *cards[s]]) for s in scopes]
    densities = [rng.uniform(*span, (count, cards[node])) for node in measured]
    inputs = [pt.tensor(shape=value.shape) for value in free + densities]
    tables = [pt.special.softmax(x, axis=-1) if directed else pt.exp(x) for x in inputs]
    keys = [scope[-1] if directed else tuple(scope) for scope in scopes]
    logs = row_logs(
        graph,
        dict(zip(keys, tables, strict=False)),
        pd.DataFrame(codes[:, :3]).where(codes[:, :3] >= 0),
        states=dict(enumerate(cards)),
        weights=weights,
        given=conditions,
        log_likelihoods=dict(zip(measured, inputs[len(free) :], strict=True)),
    )
    total = pm.pytensorf.rewrite_pregrad(logs.sum())
    outputs = [logs, total, *pt.grad(total, inputs)]
    by_row, summed, *gradients = pytensor.function(inputs, outputs, mode=PYTHON)(*free, *densities)

    table_logs = [x - logsumexp(x, axis=-1, keepdims=True) if directed else x for x in free]
    factors = [
        (scope, np.broadcast_to(table, (count, *cards[scope])))
        for scope, table in zip(scopes, table_logs, strict=True)
    ]
    measures = [([node], table) for node, table in zip(measured, densities, strict=True)]
    masses, shares = masses_and_shares(cards, factors + measures, codes)
    blank = np.where(np.isin(range(4), conditions), codes, -1)
    normalisers, expected_shares = masses_and_shares(cards, factors, blank)
    assert by_row == pytest.approx(weights * (masses - normalisers), abs=1e-8)
    assert summed == pytest.approx(by_row.sum(), abs=1e-8)
    for at, (found, share) in enumerate(zip(gradients, shares, strict=True)):
        if at < len(free) and directed:
            share = share - share.sum(axis=-1, keepdims=True) * np.exp(table_logs[at])
        elif at < len(free):
            share = share - expected_shares[at]
        share = (weights * share.T).T
        assert found == pytest.approx(share if found.ndim == share.ndim else share.sum(0), abs=1e-8)


def test_logs_that_are_not_finite():
    logs = np.array([[0, -np.inf], [-np.inf, -np.inf], [np.nan, 0], [np.inf, 0], [np.nan, 0]])
    options = {"states": {"z": 2}, "weights": [1, 1, 1, 1, 0], "log_likelihoods": {"z": logs}}
    found = row_logs(
        nx.empty_graph("z", nx.DiGraph),
        {"z": [0.25, 0.75]},
        pd.DataFrame(index=range(5)),
        **options,
    )
    assert found.eval(mode=PYTHON) == pytest.approx([np.log(0.25), -np.inf, -np.inf, -np.inf, 0])
    assert pm.pytensorf.rewrite_pregrad(found.sum()).eval(mode=PYTHON) == -np.inf


def test_states_come_from_the_argument_the_model_or_the_column():
    frame = pd.DataFrame({"y": ["yes", "no", None]})
    tables = {"z": [0.5, 0.5], "y": ANSWERS}
    found = row_logs(PAIR, tables, frame, states={"z": 2})
    assert np.exp(found.eval(mode=PYTHON)) == pytest.approx([0.4, 0.6, 1])
    found = row_logs(PAIR, tables, frame, states={"z": 2, "y": ["yes", "no"]})
    assert np.exp(found.eval(mode=PYTHON)) == pytest.approx([0.6, 0.4, 1])
    model = pk.bayesian_network(tables, parents={"y": ["z"]}, states={"y": ["no", "yes"]})
    found = row_logs(model, {}, frame, states={"y": ["yes", "no"]})
    assert np.exp(found.eval(mode=PYTHON)) == pytest.approx([0.4, 0.6, 1])


def test_parents_that_the_edges_list_in_another_order():
    graph, frame = (
        nx.DiGraph([("b", "c"), ("a", "c")]),
        pd.DataFrame({"a": [0], "b": [1], "c": [0]}),
    )
    table = softmax(np.arange(8.0).reshape(2, 2, 2) ** 2 / 20, axis=-1)
    options = {"given": ["a", "b"], "states": dict.fromkeys("abc", 2)}
    with pytest.raises(pk.InvalidModelError, match="does not name its axes"):
        row_logs(graph, {"c": table}, frame, **options)
    found = row_logs(nx.DiGraph(sorted(graph.edges)), {"c": table}, frame, **options)
    assert np.exp(found.eval(mode=PYTHON)) == pytest.approx(table[0, 1, 0])
    found = row_logs(graph, {"c": xr.DataArray(table, dims=list("bac"))}, frame, **options)
    assert np.exp(found.eval(mode=PYTHON)) == pytest.approx(table[1, 0, 0])


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_dims_are_matched_by_name_and_their_coordinates_by_label():
    import pymc.dims as pmd

    frame = pd.DataFrame({"y": ["no", "yes", "yes"]}, index=["ann", "bob", "cy"])
    shares = np.array([[0.1, 0.9], [0.5, 0.5], [0.8, 0.2]])
    coords = {"person": ["cy", "bob", "ann"], "z": [0, 1], "y": ["yes", "no"]}
    with pm.Model(coords=coords):
        tables = {
            "z": pmd.Data("shares", shares[::-1].T, dims=("z", "person")),
            "y": pmd.Data("answers", ANSWERS.T[::-1], dims=("y", "z")),
        }
        found = row_logs(PAIR, tables, frame, states={"z": 2})
    expected = (shares @ ANSWERS)[range(3), [0, 1, 1]]
    assert np.exp(found.eval(mode=PYTHON)) == pytest.approx(expected)


def test_a_frame_of_log_likelihoods_is_matched_by_its_labels():
    frame = pd.DataFrame(index=[7, 3])
    logs = pd.DataFrame({"hi": [-1.0, -2], "lo": [-3.0, -4]}, index=[3, 7])
    options = {"states": {"z": ["lo", "hi"]}, "log_likelihoods": {"z": logs}}
    found = row_logs(nx.empty_graph("z", nx.DiGraph), {"z": [1, 0]}, frame, **options)
    assert found.eval(mode=PYTHON) == pytest.approx([-4, -3])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"states": None}, pk.InvalidModelError, r"states=\{'z': 2\}"),
        ({"tables": {"y": ANSWERS}}, pk.InvalidModelError, "no table for 'z'"),
        ({"given": "y"}, pk.InvalidModelError, "'y' is given, but depends on 'z'"),
        ({"given": "z"}, pk.InvalidDataError, "'z' is not. Row 0 has no value"),
        ({"log_likelihoods": {"z": np.zeros((2, 2))}}, pk.InvalidModelError, r"for \(3, 2\)"),
        ({"log_likelihoods": {"z": pt.zeros(3)}}, pk.InvalidModelError, r"for \(3, 2\)"),
        ({"log_likelihoods": {"Z": np.zeros((3, 2))}}, pk.UnknownVariableError, "mean 'z'"),
        ({"tables": {"z": ANSWERS, "y": ANSWERS}}, pk.InvalidModelError, r"for \(3, 2\)"),
    ],
)
def test_faults_are_named(changes, error, message):
    options = {"tables": {"z": [0.5, 0.5], "y": ANSWERS}, "states": {"z": 2}} | changes
    with pytest.raises(error, match=message):
        row_logs(PAIR, frame=pd.DataFrame({"y": [0, 1, None]}), **options)


def test_a_given_node_whose_parent_is_not():
    with pytest.raises(pk.InvalidModelError, match="depends on 'z'"):
        row_logs(PAIR, {"z": [0.5, 0.5]}, pd.DataFrame({"y": [0, 1], "z": [0, 1]}), given="y")


@pytest.mark.parametrize("rewritten", [False, True])
def test_there_is_no_second_derivative(rewritten):
    x = pt.vector(shape=(2,))
    tables = {"z": pt.special.softmax(x, axis=-1), "y": ANSWERS}
    total = row_logs(PAIR, tables, pd.DataFrame({"y": [0, 1]}), states={"z": 2}).sum()
    gradient = pt.grad(pm.pytensorf.rewrite_pregrad(total) if rewritten else total, x)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        pt.grad(gradient[0], x)


def test_a_sampler_gets_the_value_and_the_gradient_from_one_pass():
    with pm.Model() as model:
        tables = {"z": pm.Dirichlet("share", [1, 1]), "y": ANSWERS}
        row_logs(PAIR, tables, pd.DataFrame({"y": [0, 1]}), states={"z": 2})
    function = model.logp_dlogp_function(ravel_inputs=True, mode=PYTHON)._pytensor_function
    ours = [n for n in function.maker.fgraph.apply_nodes if "pgmkit" in type(n.op).__module__]
    assert [str(node.op) for node in ours] == ["TotalLog"]


@pytest.mark.parametrize("directed", [True, False])
def test_predictive_rows_use_their_own_tables_and_keep_what_is_given(directed):
    graph = (nx.DiGraph if directed else nx.Graph)([("x", "y")])
    same, other = np.eye(2), 1 - np.eye(2)
    table = np.array([same, same, other, other])
    frame = pd.DataFrame({"x": [0, 1, 0, 1], "y": [None] * 4})
    with pm.Model():
        rows = pk.network_likelihood(
            "rows",
            graph,
            {"y" if directed else ("x", "y"): table},
            observed=frame,
            given="x",
            states={"y": 2},
            log_likelihoods={"y": [[-np.inf, 0]] * 4},
        )
    drawn = pm.draw(rows, 5, random_seed=0, mode=PYTHON)
    assert (drawn == [[0, 0], [1, 1], [0, 1], [1, 0]]).all()


def test_a_gaussian_mixture_has_the_density_of_pymcs_own():
    seen = np.array([-300.0, 0.2, 1.9, 45])
    with pm.Model():
        logs = pm.logp(pm.Normal.dist([0, 2], [1, 0.5]), seen[:, None])
        options = {"states": {"z": 2}, "log_likelihoods": {"z": logs}}
        found = row_logs(
            nx.empty_graph("z", nx.DiGraph),
            {"z": [0.3, 0.7]},
            pd.DataFrame(index=range(4)),
            **options,
        )
    expected = logsumexp(norm([0, 2], [1, 0.5]).logpdf(seen[:, None]), b=[0.3, 0.7], axis=1)
    assert found.eval(mode=PYTHON) == pytest.approx(expected)


def test_latent_class_regression_reaches_polcas_maximum(data):
    items = pd.read_csv(data / "tables" / "election.csv")
    party = pd.read_csv(data / "tables" / "election_covariates.csv")["PARTY"]
    is_complete = items.notna().all(axis=1) & party.notna()
    items, party = items[is_complete], party[is_complete].to_numpy()
    graph = nx.DiGraph(("class", item) for item in items)
    plain = pk.fit_network(graph, items, hidden={"class": 3}).network
    start = np.log([plain.get_cpds(item).values.T + 0.01 for item in items])
    with pm.Model():
        slopes = pm.Flat("slopes", shape=(2, 3))
        answers = pt.special.softmax(pm.Flat("answers", shape=start.shape, initval=start), axis=-1)
        tables = {item: answers[at] for at, item in enumerate(items)}
        tables["class"] = pt.special.softmax(slopes[0] + slopes[1] * party[:, None], axis=-1)
        pk.network_likelihood("rows", graph, tables, observed=items, states={"class": 3})
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            _, found = pm.find_MAP(progressbar=False, return_raw=True, tol=1e-12)
    assert -found.fun == pytest.approx(-16222.32, abs=0.006)
