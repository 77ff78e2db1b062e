"""The bootstrap test, tests against a fit with no finite peak, and Rubin's rules."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error::pgmkit.errors.PgmkitWarning")
EDGE, APART = nx.DiGraph(["xy"]), nx.empty_graph("xy", nx.DiGraph)
TABLE = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [56, 44, 46, 54]})
ROWS = TABLE.loc[TABLE.index.repeat(TABLE.n)].drop(columns="n")


def test_the_bootstrap_agrees_with_the_chi_square_where_that_holds():
    fits = [pk.fit_network(graph, TABLE, weights="n") for graph in (APART, EDGE)]
    wanted = stats.chi2_contingency(TABLE.n.to_numpy().reshape(2, 2), False, "log-likelihood")[1]
    found = pk.compare_fits(pickle.loads(pickle.dumps(fits)), bootstrap=199, frame=ROWS)["p"][1]
    assert found == pytest.approx(wanted, abs=4 * np.sqrt(wanted * (1 - wanted) / 199))


@pytest.mark.parametrize(
    ("graphs", "options"),
    [
        ((APART, EDGE), {"prior": 5}),
        ((APART, EDGE), {"given": "x"}),
        ((nx.Graph(APART), nx.Graph(EDGE)), {"equivalent_sample_size": 30}),
        ((APART, EDGE), {"cpds": {"y": pk.Normal("u")}}),
    ],
)
def test_the_bootstrap_fits_each_model_as_it_was_fitted(graphs, options):
    frame = ROWS.assign(y=ROWS.y.mask(np.arange(200) % 3 == 0), u=np.sin(np.arange(200)))

    def statistic(data):
        small, large = (pk.fit_network(graph, data, restarts=1, **options) for graph in graphs)
        return 2 * (large.log_likelihood - small.log_likelihood)

    fits = [pk.fit_network(graph, frame, restarts=1, **options) for graph in graphs]
    rng = np.random.default_rng(3)
    simulated = np.array([statistic(fits[0].simulate(frame, seed=rng)) for _ in range(9)])
    table = pk.compare_fits(fits, bootstrap=9, frame=frame, seed=3)
    assert table["p"][1] == pytest.approx((1 + sum(simulated >= statistic(frame))) / 10)


def test_the_bootstrap_finds_a_second_class():
    rng = np.random.default_rng(0)
    chances = 0.1 + 0.8 * rng.integers(2, size=(200, 1))
    frame = pd.DataFrame(rng.random((200, 4)) < chances, columns=list("abcd"))
    graph = nx.DiGraph(("z", item) for item in frame)
    fits = [pk.fit_network(graph, frame, hidden={"z": count}, restarts=2) for count in (2, 1)]
    assert pk.compare_fits(fits, bootstrap=9, frame=frame)["p"][1] == pytest.approx(0.1)


def test_the_bootstrap_leaves_out_frames_whose_likelihood_has_no_peak():
    """A group with one case is fitted exactly, and a simulated frame often has such a group."""
    frame = pd.DataFrame({"x": [0] * 10 + [1] * 2, "y": np.sin(np.arange(12))})

    def fitted(data):
        options = {"cpds": {"y": pk.Normal()}, "states": {"x": 2}}
        return [pk.fit_network(graph, data, **options) for graph in (APART, EDGE)]

    fits, rng = fitted(frame), np.random.default_rng(1)
    frames = [fits[0].simulate(frame, seed=rng) for _ in range(15)]
    kept = [fitted(data) for data in frames if data.x.sum() != 1]
    real, *simulated = (
        large.log_likelihood - small.log_likelihood for small, large in [fits, *kept]
    )
    with pytest.warns(pk.PgmkitWarning, match=f"leaves out {15 - len(kept)} of the 15"):
        table = pk.compare_fits(fits, bootstrap=15, frame=frame, seed=1)
    assert table["p"][1] == pytest.approx((1 + sum(np.array(simulated) >= real)) / (1 + len(kept)))


def test_the_bootstrap_needs_the_covariates_of_the_larger_fit():
    frame = ROWS.assign(u=np.sin(np.arange(200)))
    fits = [pk.fit_network(APART, frame, cpds=cpds) for cpds in (None, {"y": pk.Logit("u")})]
    with pytest.raises(pk.InvalidDataError, match="needs frame="):
        pk.compare_fits(fits, bootstrap=3, frame=frame.assign(u=frame.x))


def test_what_the_bootstrap_refuses():
    fits = [pk.fit_network(graph, TABLE, weights="n") for graph in (APART, EDGE)]
    for frame in None, TABLE, ROWS[1:]:
        with pytest.raises(pk.InvalidDataError, match="needs frame=") as caught:
            pk.compare_fits(fits, bootstrap=3, frame=frame)
    advised = eval(str(caught.value).partition("pass ")[2].rstrip("."), {"frame": TABLE})
    assert pk.compare_fits(fits, bootstrap=3, frame=advised)["p"][1] >= 1 / 4
    towns, design = ROWS.assign(town=np.arange(200) % 20), pk.Survey(cluster="town")
    fits = [pk.fit_network(graph, towns, weights=design) for graph in (APART, EDGE)]
    with pytest.raises(pk.InvalidDataError, match="a survey's are not"):
        pk.compare_fits(fits, bootstrap=3, frame=towns)


def test_a_larger_model_need_not_have_a_finite_peak():
    """One group happens to have no case, which a logit fits at infinity and a table at zero."""
    counts = np.array([[40, 0], [35, 5], [36, 4]])
    frame = pd.DataFrame({"g": np.repeat(list("abc"), 2), "y": [0, 1] * 3, "n": counts.ravel()})
    alone = nx.empty_graph("y", nx.DiGraph)
    with pytest.warns(pk.PgmkitWarning, match="compare_fits can still test it"):
        large = pk.fit_network(alone, frame, weights="n", cpds={"y": pk.Logit("g")})
    assert not large and "NO FINITE peak" in repr(large)
    table = pk.compare_fits([pk.fit_network(alone, frame, weights="n"), large])
    wanted = stats.chi2_contingency(counts, False, "log-likelihood")[1]
    assert table["p"][1] == pytest.approx(wanted, rel=1e-4)


def test_rubins_rules():
    estimates, errors = np.array([1.0, 1.4, 0.7, 1.1]), np.array([0.5, 0.4, 0.45, 0.6])
    tables = [
        pd.DataFrame({"estimate": [x, 2, 1, 0], "se": [se, 0.5, 0, np.nan]}, list("abcd"))
        for x, se in zip(estimates, errors, strict=True)
    ]
    within, between = np.mean(errors**2), 1.25 * estimates.var(ddof=1)
    wanted = stats.t(3 * (1 + within / between) ** 2, 1.05, np.sqrt(within + between))
    pooled = pk.pool_estimates(tables, prob=0.9)
    assert pooled.loc["a"].tolist() == pytest.approx(
        [
            *(1.05, np.sqrt(within + between), *wanted.interval(0.9)),
            *(2 * wanted.cdf(0), between / (within + between)),
        ]
    )
    # What no gap bears on, what is fixed, and what is not determined.
    ends = pooled[["lower", "upper"]]
    assert ends.loc["b"].tolist() == pytest.approx(stats.norm(2, 0.5).interval(0.9))
    assert ends.loc["c"].tolist() == [1, 1] and ends.loc["d"].isna().all()
    for bad in tables[0], tables[:1], [tables[0], tables[1][::-1]], [ROWS, ROWS], None:
        with pytest.raises(pk.InvalidDataError, match="two or more DataFrames"):
            pk.pool_estimates(bad)


def test_an_entry_that_is_never_seen_is_not_pooled_to_certainty():
    never, once = (
        pk.fit_network(EDGE, TABLE.assign(n=[20, count, 10, 10]), weights="n").summary()
        for count in (0, 1)
    )
    line = "P(y=1 | x=0)"
    assert pk.pool_estimates([never, never]).loc[line].dropna().to_dict() == {"estimate": 0}
    assert pk.pool_estimates([never, once]).notna().all(axis=None)
    assert pk.pool_estimates([never, never[["estimate", "se"]]])["estimate"][line] == 0


@pytest.mark.parametrize("learn", [pk.fit_network, pk.network_posterior])
def test_a_number_of_states_does_not_hide_a_misspelt_column(learn):
    graph, frame = nx.DiGraph([("smoker", "y")]), ROWS.rename(columns={"x": "smokr"})
    with pytest.raises(pk.UnknownVariableError, match=r"Did you mean 'smokr'\?.*hidden="):
        learn(graph, frame, states={"smoker": 2})


def test_one_node_is_no_plural():
    fit = pk.fit_network(nx.empty_graph("y", nx.DiGraph), ROWS)
    assert "of 1 node and 1 parameter, fitted to 200 rows" in repr(fit)


def test_pooled_intervals_allow_for_few_clusters():
    """With no gaps, Barnard and Rubin turn the design's 3 degrees of freedom into 3 × 4 / 6."""
    frame = pd.DataFrame({"y": [0, 0, 0, 1, 0, 1, 1, 1], "school": list("aabbccdd")})
    fit = pk.fit_network(nx.DiGraph({"y": []}), frame, weights=pk.Survey(cluster="school"))
    for table in fit.summary(), fit.estimate(lambda own: own.network.get_cpds("y").values):
        pooled = pk.pool_estimates([table.iloc[:1]] * 5, prob=0.95).iloc[0]
        assert (pooled["upper"] - 0.5) / pooled["se"] == pytest.approx(4.302653)
