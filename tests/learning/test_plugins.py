"""The plugins, through pgmpy's own calls."""

import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pgmpy.base import DAG
from pgmpy.causal_discovery import GES, HillClimbSearch
from pgmpy.inference import CausalInference
from pgmpy.models import DiscreteBayesianNetwork
from pgmpy.parameter_estimator import DiscreteBayesianEstimator
from pgmpy.structure_score import AIC, BIC, K2, BDeu
from sklearn.base import clone

import pgmkit as pk
from pgmkit.plugins import Estimator, Inference, Score

EDGES = [("z", "c"), ("a", "c"), ("c", "d")]
MODEL = pk.bayesian_network(
    {
        "z": [0.4, 0.6],
        "a": [0.5, 0.3, 0.2],
        "c": [[[0.9, 0.1], [0.6, 0.4], [0.3, 0.7]], [[0.45, 0.55], [0.2, 0.8], [0.05, 0.95]]],
        "d": [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]],
    },
    parents={"c": ["z", "a"], "d": ["c"]},
    states={"a": ["lo", "mid", "hi"]},
)
FRAME = pk.CliqueTreeInference(MODEL).sample(1500, seed=0).astype({"a": object})
WEIGHTS = np.arange(len(FRAME)) % 4
FAMILIES = [("a", ()), ("d", ("c",)), ("c", ("z", "a")), ("a", ("d", "z"))]


def fitted(frame=FRAME, **options):
    return DiscreteBayesianNetwork(EDGES).fit(frame, **options)


def assert_same_tables(ours, theirs):
    for node in theirs:
        assert ours.get_cpds(node).to_factor().__eq__(theirs.get_cpds(node).to_factor(), atol=1e-12)


def test_the_estimator_equals_pgmpys_on_complete_rows():
    assert_same_tables(fitted(estimator=Estimator()), fitted())
    assert_same_tables(
        fitted(estimator=Estimator(), sample_weight=WEIGHTS), fitted(sample_weight=WEIGHTS)
    )
    assert_same_tables(
        fitted(FRAME.assign(n=WEIGHTS), estimator=Estimator(weights="n", prior=1)),
        fitted(estimator=DiscreteBayesianEstimator(prior_type="K2"), sample_weight=WEIGHTS),
    )


def test_the_estimator_uses_rows_with_gaps():
    """Where only the child is ever empty, the parent's table is its share of all the rows."""
    frame = pd.DataFrame({"x": [0, 0, 0, 1, 1], "y": [0, 1, None, 1, None]})
    estimator = Estimator().fit(DAG([("x", "y")]), frame)
    x, y = estimator.parameters_
    assert x.values == pytest.approx([0.6, 0.4])
    assert y.values[1] == pytest.approx([0.5, 1])
    assert estimator.state_names_ == {"x": [0, 1], "y": [0, 1]}
    assert estimator.fit_.log_likelihood == pytest.approx(math.log(0.6**3 * 0.4**2 / 4))


def test_the_estimator_fits_latents():
    """Two classes reproduce these rows exactly."""
    frame = pd.DataFrame([[0, 0, 0]] * 30 + [[1, 1, 1]] * 10, columns=list("xyz"))
    model = DiscreteBayesianNetwork([("h", node) for node in "xyz"], latents={"h"})
    assert model.fit(frame, estimator=Estimator(restarts=3)).check_model()
    assert sorted(model.get_cpds("h").values) == pytest.approx([0.25, 0.75])


def test_the_estimator_is_cloned_without_its_fit():
    estimator = Estimator(prior=2).fit(DAG(EDGES), FRAME)
    assert estimator.is_fitted
    for copy in estimator.clone(), clone(estimator):
        assert copy.get_params() == estimator.get_params()
        assert "prior=2" in repr(copy)
        assert not hasattr(copy, "parameters_")
    assert pickle.loads(pickle.dumps(estimator)).parameters_ == estimator.parameters_
    assert_same_tables(fitted(estimator=estimator.set_params(prior=0)), fitted())
    with pytest.raises(TypeError, match="priors"):
        Estimator(priors=1)


@pytest.mark.parametrize("stochastic", [False, True])
def test_predict(stochastic):
    frame = FRAME[["a", "d"]][:60].astype(object).mask(np.arange(120).reshape(60, 2) % 7 == 0)
    ours, theirs = (
        MODEL.predict(frame, algo=algo, stochastic=stochastic, seed=0) for algo in (Inference, None)
    )
    assert ours.notna().all(axis=None)
    assert ours[["a", "d"]].where(frame.notna()).astype(object).equals(frame)
    if not stochastic:
        pd.testing.assert_frame_equal(ours, theirs)


def test_causal_queries():
    engine = pickle.loads(pickle.dumps(Inference(MODEL, max_memory=1e8)))
    assert set(engine.model) == set(engine.variables) == set(MODEL)
    effect = CausalInference(MODEL).query(
        ["d"], do={"c": 1}, inference_algo=engine, show_progress=False
    )
    assert effect.values == pytest.approx([0.1, 0.3, 0.6])


@pytest.mark.parametrize(("kind", "own"), {"bic": BIC, "aic": AIC, "bdeu": BDeu, "k2": K2}.items())
def test_scores_equal_pgmpys_and_weights_count_rows(kind, own):
    frame = FRAME.astype({"a": pd.CategoricalDtype(["unused", "lo", "mid", "hi"])})
    repeated = frame.loc[frame.index.repeat(WEIGHTS)].reset_index(drop=True)
    for ours, theirs in [
        (Score(frame, kind), own(frame)),
        (Score(frame.assign(n=WEIGHTS), kind, weights="n"), own(repeated)),
    ]:
        for family in FAMILIES:
            assert ours.local_score(*family) == pytest.approx(theirs.local_score(*family), abs=1e-9)
        assert ours.score(MODEL) == pytest.approx(theirs.score(MODEL), abs=1e-9)


@pytest.mark.parametrize("kind", ["k2", "bdeu"])
@pytest.mark.parametrize("parents", [1, 2, 45])
def test_marginal_likelihoods_with_states_that_never_occur(kind, parents):
    """Against the product of each row's prediction from the rows before it."""
    frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(12, 1 + parents)))
    frame = pd.concat([frame, frame[:5]])
    prior = 1 if kind == "k2" else 2 / (4 * 5 * 3 ** (parents - 1))
    states = {0: range(4), 1: range(5)} | dict.fromkeys(frame.columns[2:], range(3))
    seen, expected = Counter(), 0
    for cells in map(tuple, frame.to_numpy()):
        expected += math.log((seen[cells] + prior) / (seen[cells[1:]] + 4 * prior))
        seen.update([cells, cells[1:]])
    score = Score(frame, kind, state_names=states, equivalent_sample_size=2)
    assert score.local_score(0, tuple(frame.columns[1:])) == pytest.approx(expected, abs=1e-9)


def test_pgmpys_searches_take_the_score():
    known = {"start_dag": DAG(EDGES[:2]), "return_type": "dag", "show_progress": False}
    known["start_dag"].add_node("d")
    climb = clone(HillClimbSearch(scoring_method=Score(FRAME, "bic"), **known))
    assert set(climb.fit(FRAME).causal_graph_.edges) == set(EDGES)
    ours, theirs = (GES(score).fit(FRAME).causal_graph_ for score in (Score(FRAME), "bic-d"))
    assert set(map(frozenset, ours.edges)) == set(map(frozenset, theirs.edges))


def test_bad_input():
    with pytest.raises(pk.InvalidDataError, match=r"'a' has empty cells.*learn_structure"):
        Score(FRAME.assign(a=FRAME["a"].shift()))
    with pytest.raises(pk.InvalidDataError, match="bdeu"):
        Score(FRAME, "bds")
    with pytest.raises(pk.UnknownVariableError, match="'n'"):
        Score(FRAME.assign(n=1), weights="n").local_score("a", ("n",))
    with pytest.raises(pk.InvalidModelError, match="DAG"):
        Estimator().fit(pk.moralize(MODEL), FRAME)


SHUFFLED = FRAME.assign(
    a=pd.Categorical(FRAME["a"], ["mid", "unused", "lo", "hi"], ordered=True),
    d=FRAME["d"].map({0: "x10", 1: "x9", 2: "X"}),
)[:40]
COUNTS = {
    "z": [[1], [7]],
    "a": [[1], [2], [3]],
    "c": np.arange(1, 13).reshape(2, 6),
    "d": [[1, 2], [3, 4], [5, 6]],
}


@pytest.mark.parametrize(
    "options",
    [
        {"prior_type": "BDeu"},
        {"prior_type": "BDeu", "equivalent_sample_size": 12},
        {"prior_type": "bdeu", "equivalent_sample_size": {"c": 3, "a": 20}},
        {"prior_type": "bdeu", "equivalent_sample_size": {"c": 3, "a": 0}},
        {"prior_type": "K2"},
        {"prior_type": "dirichlet", "pseudo_counts": 2.5},
        {"prior_type": "dirichlet", "pseudo_counts": COUNTS},
        {"prior_type": "dirichlet", "pseudo_counts": {"c": 3, "d": COUNTS["d"], "a": []}},
        {"prior_type": "K2", "state_names": {"a": ["mid", "hi", "never", "lo"], "z": [1, 0]}},
        {"prior_type": "dirichlet", "pseudo_counts": COUNTS, "state_names": {"z": [1, 0]}},
    ],
)
@pytest.mark.parametrize("weights", [None, WEIGHTS[:40], SHUFFLED["z"].to_numpy(float)])
def test_pgmpys_spellings_give_pgmpys_arrays(options, weights):
    ours, theirs = (
        fitted(SHUFFLED, estimator=kind(**options), sample_weight=weights)
        for kind in (Estimator, DiscreteBayesianEstimator)
    )
    for mine, cpd in zip(ours.cpds, theirs.cpds, strict=True):
        assert (mine.variables, mine.state_names) == (cpd.variables, cpd.state_names)
        assert mine.values == pytest.approx(cpd.values)


def test_a_categorical_has_pgmpys_order_with_no_prior_too():
    for mine, cpd in zip(
        fitted(SHUFFLED, estimator=Estimator()).cpds, fitted(SHUFFLED).cpds, strict=True
    ):
        assert mine.state_names == cpd.state_names and mine.values == pytest.approx(cpd.values)


def test_a_square_prior_is_refused_with_a_spelling_for_each_reading():
    frame, square = pd.DataFrame({"a": ["u", "v"], "b": ["u", "u"]}), [[1, 2], [8, 4]]

    def chances(**options):
        network = DiscreteBayesianNetwork([("a", "b")])
        estimator = Estimator(state_names={"b": ["u", "v"]}, **options)
        return network.fit(frame, estimator=estimator).get_cpds("b").values[1]

    with pytest.raises(pk.InvalidModelError, match=r"pseudo_counts= .* dict by the parent's"):
        chances(prior={"b": square})
    assert chances(pseudo_counts={"b": square}) == pytest.approx([8 / 10, 4 / 7])
    assert chances(prior={"b": {"u": [1, 2], "v": [8, 4]}}) == pytest.approx([2 / 4, 4 / 13])
    with pytest.raises(pk.InvalidModelError, match=r"shape \(2, 2\)"):
        chances(pseudo_counts={"b": [1, 2]})


@pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
def test_a_models_zeros_do_not_bind():
    model = pk.bayesian_network({"a": [1, 0], "b": np.eye(2)}, parents={"b": ["a"]})
    frame = pd.DataFrame({"a": [0, 1], "b": [1, 1]})
    assert Estimator().fit(model, frame).parameters_[1].values[1].tolist() == [1, 1]
    with pytest.raises(pk.ImpossibleEvidenceError):
        Estimator(keep_zeros=True).fit(model, frame)


@pytest.mark.parametrize("states", [["yes", "no"], [1, 0]])
def test_pseudo_counts_go_by_sorted_states_whatever_the_models_order(states):
    def network():
        tables = {"a": [0.5, 0.5], "b": np.full((2, 2), 0.5)}
        return pk.bayesian_network(tables, parents={"b": ["a"]}, states=dict.fromkeys("ab", states))

    frame = pd.DataFrame({"a": states, "b": states})
    options = {"prior_type": "dirichlet", "pseudo_counts": {"a": [[1], [7]], "b": [[1, 2], [8, 4]]}}
    ours, theirs = (
        network().fit(frame, estimator=kind(**options))
        for kind in (Estimator, DiscreteBayesianEstimator)
    )
    assert_same_tables(ours, theirs)


@pytest.mark.parametrize(("kind", "own"), [("bic-d", BIC), ("aic-d", AIC), ("BDeu", BDeu)])
def test_pgmpys_names_of_scores(kind, own):
    expected = own(FRAME).local_score("c", ("z", "a"))
    assert Score(FRAME, kind).local_score("c", ("z", "a")) == pytest.approx(expected)
