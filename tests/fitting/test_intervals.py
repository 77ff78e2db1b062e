"""Intervals on functions of a fit, surveys, multiple imputation, tests between fits, pickles."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
EDGE, APART = nx.DiGraph(["xy"]), nx.empty_graph("xy", nx.DiGraph)
TABLE = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [30, 10, 15, 45]})
ROWS = TABLE.loc[TABLE.index.repeat(TABLE.n), ["x", "y"]].reset_index(drop=True)


def chances(fit):
    """P(y=1 | x), by x."""
    return fit.network.get_cpds("y").values[1]


def log_odds_ratio(fit):
    (a, b), (c, d) = pk.CliqueTreeInference(fit.network).query(["x", "y"]).values
    return np.log(a * d / (b * c))


@pytest.mark.parametrize("structure", [EDGE, nx.Graph(EDGE)])
def test_woolfs_error_of_an_odds_ratio(structure):
    line = pk.fit_network(structure, TABLE, weights="n").estimate(log_odds_ratio, prob=0.95).loc[0]
    error = np.sqrt((1 / TABLE.n).sum())
    assert [line["estimate"], line["se"]] == pytest.approx([np.log(9), error], rel=1e-3)
    assert [line["lower"], line["upper"]] == pytest.approx(
        np.log(9) + 1.96 * error * np.array([-1, 1]), abs=0.03
    )


@pytest.mark.parametrize("options", [{}, {"given": "x"}, {"prior": 1}])
@pytest.mark.parametrize("gaps", [False, True])
def test_an_entry_has_one_error_and_interval_however_it_is_asked_for(options, gaps):
    fit = pk.fit_network(EDGE, ROWS.assign(y=ROWS.y.mask(gaps & (ROWS.index % 4 == 0))), **options)
    summary, found = fit.summary(), fit.estimate(lambda fit: fit.summary()["estimate"])
    pd.testing.assert_frame_equal(found, summary[found.columns], atol=1e-5)
    assert np.diag(fit.covariance) == pytest.approx(summary["se"] ** 2)
    assert fit.covariance.loc["P(x=0)", "P(x=1)"] == pytest.approx(-(summary["se"].iloc[0] ** 2))


def test_a_boundary_leaves_doubt_and_an_interval_stays_in_range():
    fit = pk.fit_network(EDGE, TABLE.assign(n=[20, 0, 1, 19]), weights="n")
    found = fit.estimate(lambda fit: [*chances(fit), np.diff(chances(fit))[0]], prob=0.95)
    bound = stats.binomtest(0, 20).proportion_ci(method="wilson").high
    assert found.loc[0, ["lower", "upper"]].tolist() == pytest.approx([0, bound])
    assert found.loc[1, "upper"] < 1 and found.loc[2, "lower"] < found.loc[1, "lower"] - 0.02


@pytest.mark.parametrize("positives", [185, 199, 200, 201, 210])
def test_a_hidden_share_near_zero_is_bounded_by_its_error(positives):
    """A known test is positive for 20% of the well and 80% of the ill, so its rate gives theirs."""
    tables = {"ill": [0.5, 0.5], "test": [[0.8, 0.2], [0.2, 0.8]]}
    model = pk.bayesian_network(tables, parents={"test": "ill"})
    frame = pd.DataFrame({"test": 1 * (np.arange(1000) < positives)})
    fit = pk.fit_network(model, frame, hidden=["ill"], fixed="test", restarts=1)
    bound = (
        stats.binomtest(max(positives, 200), 1000).proportion_ci(0.94, "wilson").high - 0.2
    ) / 0.6
    lines = fit.summary()
    assert bound < lines.loc["P(ill=1)", "upper"] < 2 * bound
    assert lines.loc["P(ill=0)", "lower"] == pytest.approx(1 - lines.loc["P(ill=1)", "upper"])
    assert np.mean([own["ill"] for own in fit.imputations(frame, 30, seed=0)]) < bound


def test_only_what_depends_on_the_undetermined_has_no_error():
    unseen = pk.fit_network(EDGE, ROWS, states={"x": [0, 1, 2]}).estimate(chances)
    assert unseen["se"].isna().tolist() == unseen["lower"].isna().tolist() == [False, False, True]
    for prior in 0, 0.5:
        with pytest.warns(pk.PgmkitWarning, match="not identified"):
            fit = pk.fit_network(nx.DiGraph(["zx", "zy"]), ROWS, hidden={"z": 2}, prior=prior)
        found = fit.estimate(lambda fit: [log_odds_ratio(fit), fit.network.get_cpds("z").values[0]])
        assert np.isnan(found["se"][1])
        assert prior or found["se"][0] == pytest.approx(np.sqrt((1 / TABLE.n).sum()), rel=1e-3)


def test_many_numbers_get_nearly_the_intervals_that_each_would_alone():
    fit, shares = pk.fit_network(EDGE, ROWS), np.linspace(0, 1, 41)
    many = fit.estimate(lambda fit: np.interp(shares, [0, 1], chances(fit)))
    for at in 0, 13, 40:
        alone = fit.estimate(lambda fit, at=at: np.interp(shares[at], [0, 1], chances(fit)))
        assert many.loc[at].tolist() == pytest.approx(alone.loc[0].tolist(), abs=0.01)
    with pytest.raises(pk.InvalidDataError, match="must return a number"):
        fit.estimate(lambda fit: fit.network)


def test_a_frame_of_numbers_keeps_its_labels():
    fit, rows = pk.fit_network(EDGE, ROWS), pd.DataFrame({"x": [1, 0]}, ["b", "a"])
    found = fit.estimate(lambda fit: fit.predict_proba(rows, ["y", "x"]).iloc[:, [1, 2, 0]])
    assert found.loc[[("a", "y", 1), ("b", "y", 1)]].values == pytest.approx(
        fit.estimate(chances).values, abs=1e-6
    )
    assert found.loc["a", "x", 0].tolist() == pytest.approx([1, 0, 1, 1], abs=1e-9)


def test_what_is_no_function_of_a_fit():
    fit = pk.fit_network(EDGE, ROWS)
    with pytest.raises(pk.InvalidDataError, match="takes a function"):
        fit.estimate(chances(fit))
    with pytest.raises(pk.InvalidDataError, match="not None"):
        fit.estimate(lambda fit: None)


@pytest.mark.filterwarnings("error")
def test_an_endless_stay_has_no_error():
    frame = pd.DataFrame({"t": range(4), "s": list("aaad")})
    fit = pk.fit_network(nx.DiGraph([(("s", 0), ("s", 1))]), frame, time="t")
    found = fit.estimate(lambda fit: fit.chain("s").sojourn)
    assert found["estimate"].tolist() == pytest.approx([3, np.inf])
    assert found["se"].tolist() == pytest.approx([6**0.5, np.nan], rel=1e-3, nan_ok=True)


def clustered(seed=0, clusters=40):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"psu": np.repeat(np.arange(clusters) % 10, 8), "w": rng.uniform(1, 9, 8 * clusters)}
    )
    frame["stratum"] = np.arange(len(frame)) // 80
    frame["x"] = 1 * (rng.random(len(frame)) < rng.beta(2, 2, clusters).repeat(8))
    return frame.assign(y=1 * (rng.random(len(frame)) < 0.3 + 0.4 * frame.x))


DESIGN = pk.Survey("w", cluster="psu", strata="stratum")


@pytest.mark.parametrize("options", [{}, {"given": "x"}])
def test_a_share_has_its_linearised_error(options):
    frame = clustered()
    share = np.average(frame.x, weights=frame.w)
    totals = (frame.w * (frame.x - share) / frame.w.sum()).groupby([frame.stratum, frame.psu]).sum()
    error = np.sqrt((totals.groupby("stratum").var() * 10).sum())
    line = pk.fit_network(EDGE, frame, weights=DESIGN, **options).summary().loc["P(x=1)"]
    assert [line["estimate"], line["se"]] == pytest.approx([share, error], rel=1e-3)


def test_scaling_a_surveys_weights_changes_nothing():
    frame = clustered()
    fit, scaled = (
        pk.fit_network(EDGE, frame.assign(w=frame.w * n), weights=DESIGN, prior=1) for n in (1, 1e4)
    )
    assert [scaled.aic, scaled.bic, scaled.rows] == pytest.approx([fit.aic, fit.bic, 320])
    pd.testing.assert_frame_equal(scaled.summary(), fit.summary())
    noise = frame.assign(w=frame.w * 1e4, y=frame.index % 2)
    for learnt in (
        pk.learn_structure(noise, weights=DESIGN),
        pk.learn_structure(noise[["x", "y", "w"]], weights="w"),
    ):
        assert set(learnt.network) == {"x", "y"} and not learnt.network.edges


def test_fractions_are_a_surveys_weights_except_in_a_table_of_frequencies():
    frame = clustered()
    plain, declared = (pk.fit_network(EDGE, frame, weights=w) for w in ("w", pk.Survey("w")))
    assert plain.log_likelihood == pytest.approx(plain.score_samples(frame) @ frame.w)
    assert [plain.aic, plain.bic] == pytest.approx([declared.aic, declared.bic])
    pd.testing.assert_frame_equal(plain.summary(), declared.summary())
    assert plain.simulate(frame, seed=0).shape == frame.shape
    with pytest.warns(pk.PgmkitWarning, match="table of frequencies"):
        table = pk.fit_network(EDGE, TABLE, weights=TABLE.n + 0.5)
    assert table.summary()["se"].iloc[0] == pytest.approx(np.sqrt(41 * 61 / 102**3))


def test_bad_surveys():
    frame = clustered()
    with pytest.raises(pk.InvalidDataError, match="stratum 3 has only one cluster"):
        pk.fit_network(EDGE, frame[:248], weights=DESIGN)
    with pytest.raises(pk.InvalidDataError, match="too narrow"):
        pk.network_posterior(EDGE, frame, weights=DESIGN)
    chain, long = (
        nx.DiGraph([(("x", 0), ("x", 1))]),
        frame.assign(id=frame.index // 3, t=frame.index),
    )
    with pytest.raises(pk.InvalidDataError, match="2 has rows of different values of 'psu'"):
        pk.fit_network(chain, long, weights=pk.Survey(cluster="psu"), sequence="id", time="t")
    whole = frame[["x", "y"]].assign(w=(1000 * frame.w).round())
    for call in (
        pk.fit_network,
        pk.network_posterior,
        lambda _, *rest, **more: pk.learn_structure(*rest, **more),
    ):
        with pytest.warns(pk.PgmkitWarning, match="Survey"):
            call(EDGE, whole, weights="w")


def test_imputations_keep_the_frame():
    frame = ROWS.assign(
        x=pd.Categorical(ROWS.x.map({0: "no", 1: "yes"}).mask(ROWS.index % 9 == 0)),
        y=ROWS.y.astype("Int8").mask(ROWS.index % 5 == 0),
        m=np.where(ROWS.index % 4, np.sin(ROWS.index) + 5 * ROWS.x, np.nan),
        note="kept",
    ).set_axis(pd.date_range("2020", periods=100))
    fit = pk.fit_network(
        nx.DiGraph(["zx", "zy", "zm"]), frame, hidden={"z": 2}, cpds={"m": pk.Normal()}, restarts=4
    )
    first, second = fit.imputations(frame, 2, seed=0)
    assert (
        list(first) == [*frame, "z"] and first.notna().all(axis=None) and not first.equals(second)
    )
    pd.testing.assert_frame_equal(first[list(frame)].mask(frame.isna()), frame)
    assert first.equals(fit.imputations(frame, 1, seed=0)[0])


def test_imputations_carry_the_doubt_of_rare_and_unseen_combinations():
    frame = pd.DataFrame({"x": [0] * 204 + [1] * 200 + [2] * 240, "y": np.nan})
    frame.loc[:3, "y"], frame.loc[604:, "y"] = 0, [0, 1] * 20
    frames = pk.fit_network(EDGE, frame).imputations(frame, 200, seed=0)
    shares = pd.DataFrame([own[frame.y.isna()].groupby("x")["y"].mean() for own in frames])
    # Jeffreys's posterior for none of four, a flat one, and 20 of 40; each then gives 200 draws.
    assert shares.mean().tolist() == pytest.approx([0.1, 0.5, 0.5], abs=0.08)
    assert shares.std().tolist() == pytest.approx([0.12, 0.29, 0.085], rel=0.3)


def test_a_markov_network_does_not_impute_an_unseen_combination_without_doubt():
    frame = pd.DataFrame({"x": [0] * 60 + [1] * 100, "y": [0, 1] * 30 + [None] * 100})
    with pytest.raises(pk.InvalidModelError, match="equivalent_sample_size"):
        pk.fit_network(nx.Graph(EDGE), frame).imputations(frame)
    fit = pk.fit_network(nx.Graph(EDGE), frame, equivalent_sample_size=4)
    shares = pd.Series([own["y"][60:].mean() for own in fit.imputations(frame, 100, seed=0)])
    # That is about a flat posterior.
    assert [shares.mean(), shares.std()] == pytest.approx([0.5, 0.29], abs=0.1)


def test_a_row_that_counts_for_several_must_be_repeated():
    fit = pk.fit_network(EDGE, TABLE, weights="n")
    for method in fit.simulate, fit.imputations:
        with pytest.raises(pk.InvalidDataError, match="counts for 30") as caught:
            method(TABLE)
    repeated = eval(str(caught.value).partition("Pass ")[2].rstrip("."), {"frame": TABLE})
    assert len(fit.simulate(repeated)) == len(fit.imputations(repeated, 1)[0]) == 100


def test_the_likelihood_ratio_is_the_g_test():
    fits = {
        "apart": pk.fit_network(APART, TABLE, weights="n"),
        "linked": pk.fit_network(EDGE.reverse(), ROWS.sample(frac=1, random_state=0).astype(float)),
        "apart again": pk.fit_network(nx.Graph(APART), ROWS[["y", "x"]], states={"x": [0, 1]}),
    }
    table = pk.compare_fits(fits)
    wanted = stats.chi2_contingency(TABLE.n.to_numpy().reshape(2, 2), False, "log-likelihood")
    for name in "linked", "apart again":
        assert table.loc[name, ["statistic", "df", "p"]].tolist() == pytest.approx(
            [wanted[0], 1, wanted[1]]
        )
    assert list(table) == ["log_likelihood", "parameters", "aic", "bic", "statistic", "df", "p"]


def test_no_p_where_the_chi_square_does_not_hold():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=(300, 1))
    frame = pd.DataFrame(rng.random((300, 4)) < 0.15 + 0.7 * kind, columns=list("abcd"))
    classes = nx.DiGraph(("z", item) for item in frame)
    graphs = [
        nx.compose(nx.empty_graph("abcd", nx.DiGraph), nx.DiGraph(e))
        for e in (["ab"], ["ac", "cd"])
    ]
    zeros = pk.bayesian_network({"x": [0.5, 0.5], "y": [[1, 0], [0.5, 0.5]]}, parents={"y": "x"})
    sparse = ROWS.query("x >= y")
    for fits in (
        [pk.fit_network(classes, frame, hidden={"z": k}, restarts=3) for k in (1, 2)],
        [pk.fit_network(graph, frame) for graph in graphs],
        [pk.fit_network(graph, clustered(), weights=DESIGN) for graph in (APART, EDGE)],
        [pk.fit_network(graph, ROWS, prior=1) for graph in (APART, EDGE)],
        [pk.fit_network(graph, sparse) for graph in (zeros, EDGE)],
    ):
        line = pk.compare_fits(fits).loc[1]
        assert np.isnan(line["p"]) and line["df"] > 0 and np.isfinite(line["statistic"])


def test_a_table_holds_a_logit_of_its_parent_but_not_of_its_parents_next_value():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"t": range(300), "x": rng.integers(3, size=300)})
    frame["y"] = rng.random(300) < 0.2 + 0.5 * ((frame["x"] == 1) | (frame["x"].shift() == 1))
    chain = nx.DiGraph([(("y", 0), ("y", 1))])
    logit = pk.fit_network(chain, frame, cpds={("y", 1): pk.Logit("x")}, time="t")
    for step, is_nested in (1, True), (0, False):
        graph = nx.DiGraph([*chain.edges, (("x", step), ("y", 1))])
        line = pk.compare_fits([logit, pk.fit_network(graph, frame, given="x", time="t")]).loc[1]
        assert line["statistic"] > 0 and np.isfinite(line["p"]) == is_nested


def test_fits_of_other_data_are_refused():
    fit = pickle.loads(pickle.dumps(pk.fit_network(EDGE, ROWS)))
    for other in (
        pk.fit_network(EDGE, ROWS[1:]),
        pk.fit_network(EDGE, ROWS.assign(y=ROWS.y[::-1].to_numpy())),
        pk.fit_network(EDGE, ROWS, given="x"),
        pk.fit_network(EDGE, ROWS, weights=[2] * 100),
    ):
        with pytest.raises(pk.InvalidDataError, match="same data"):
            pk.compare_fits([fit, other])
    by_x = [
        pk.fit_network(nx.empty_graph("y", nx.DiGraph), ROWS),
        pk.fit_network(EDGE, ROWS, given="x"),
    ]
    assert pk.compare_fits(by_x)["p"][1] < 1e-6


@pytest.mark.parametrize("kind", ["gaps", "survey", "forms", "sequences"])
def test_a_pickle_holds_no_rows(kind):
    def fit_of(rows):
        rng = np.random.default_rng(0)
        frame = pd.DataFrame(rng.integers(2, size=(rows, 12)), columns=list("abcdefghijkl"))
        frame = frame.assign(
            b=frame.b.mask(frame.index == 0), u=rng.normal(size=rows), w=rng.random(rows)
        )
        if kind == "sequences":
            graph = nx.DiGraph(((name, 0), (name, 1)) for name in "abcd")
            return pk.fit_network(
                graph,
                frame.assign(id=frame.index // 5, t=frame.index),
                sequence="id",
                time="t",
                restarts=1,
            )
        options = {
            "survey": {"weights": pk.Survey(frame.w)},
            "forms": {"cpds": {"a": pk.Logit("center(u)")}},
        }
        return pk.fit_network(
            nx.path_graph("abcdefghijkl", nx.DiGraph), frame, restarts=1, **options.get(kind, {})
        )

    small, large = fit_of(200), fit_of(5000)
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 500
    restored = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(large))))
    pd.testing.assert_frame_equal(restored.summary(), large.summary())
    assert restored.estimate(lambda fit: fit.summary()["estimate"].iloc[0])["se"][0] > 0


def test_past_the_limit_a_pickle_says_why_it_has_no_errors():
    frame = pd.DataFrame(np.random.default_rng(0).integers(9, size=(900, 2)), columns=["x", "y"])
    fit = pk.fit_network(EDGE, frame.mask(np.eye(900, 2) > 0), max_work=1e6)
    restored = pickle.loads(pickle.dumps(fit))
    with pytest.raises(pk.TooLargeError, match="max_work"):
        restored.estimate(chances)
    assert restored.predict_proba(frame, "y").shape == (900, 9)
