"""What an earlier release saved still opens, whole. The files in stored/ are never rewritten."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import Cases, assert_same_distribution, sides

import pgmkit as pk

FOLDER = Path(__file__).parent / "stored" / "0.1"
SECOND, THIRD, FOURTH = map(FOLDER.with_name, ["0.2", "0.3", "0.4"])
each_release = pytest.mark.parametrize(
    "folder", [FOLDER, SECOND, THIRD, FOURTH], ids=lambda folder: folder.name
)


@pytest.fixture(scope="module")
def stored():
    return pickle.loads((FOLDER / "results.pickle").read_bytes())


@pytest.fixture(scope="module")
def third():
    return pickle.loads((THIRD / "results.pickle").read_bytes())


@pytest.fixture(scope="module", params=[SECOND, THIRD], ids=lambda folder: folder.name)
def second(request):
    """For the results that the second release stored, and the third again."""
    return pickle.loads((request.param / "results.pickle").read_bytes())


@pytest.fixture(scope="module", params=[FOLDER, SECOND, THIRD], ids=lambda folder: folder.name)
def either(request):
    """For the results that every release stored."""
    return pickle.loads((request.param / "results.pickle").read_bytes())


@each_release
@pytest.mark.parametrize("suffix", ["bif", "net", "xmlbif", "xdsl"])
def test_files_with_escaped_names(folder, suffix):
    parent, child = 'age "group"', "1st\tcafé_x0041_"
    model = pk.load(folder / f"names.{suffix}")
    assert list(model.edges) == [(parent, child)]
    assert model.states == {parent: ["(0, 5]", ""], child: [" low", "a\\b", "<高>"]}
    assert model.get_cpds(parent).values.tolist() == [0.1, 0.9]
    assert model.get_cpds(child).values.T.tolist() == [[1 / 3, 2 / 3, 0], [0.25, 1e-300, 0.75]]


@each_release
def test_a_uai_file(folder):
    factors = [(f.variables, f.values.tolist()) for f in pk.load(folder / "pair.uai").factors]
    assert factors == [([0], [1, 1e-300]), ([1, 0], [[1, 2], [3, 4], [5, 1 / 3]])]


def test_an_engine_and_its_marginals(either):
    for marginals in (either["marginals"], either["engine"].marginals({"I": 1, "D": 0})):
        assert marginals["L"] == pytest.approx([0.1418, 0.8582])
        assert len(marginals.to_frame()) == 11


def test_a_coin(either):
    assert either["coin"].update([1]) == pk.beta_posterior(heads=53, tails=48, prior=(2, 3))


def test_network_posteriors_go_on_learning(stored):
    fit = stored["fit"].update(pd.DataFrame({"a": ["z"], "b": ["u"]}))
    assert fit.states == {"a": ("x", "y", "z"), "b": ("u", "v")}
    assert fit.mean_network().get_cpds("a").values == pytest.approx(np.array([3, 2, 2]) / 7)
    assert fit.counts["b"].tolist() == [[1, 1], [0, 1], [1, 0]]
    informed = stored["fit_with_prior_network"]
    doubled = informed.combine(informed).mean_network()
    assert doubled.get_cpds("D").values == pytest.approx([8 / 12, 4 / 12])


def test_a_clique_tree_keeps_its_tables(either, four_cycle):
    tree = either["tree"]
    assert (tree.separators, tree.width, tree.table_size) == ((frozenset("BD"),), 2, 16)
    assert_same_distribution(pk.to_bayesian_network(tree), four_cycle)
    assert_same_distribution(tree.to_pgmpy(), four_cycle)
    assert either["triangulation"].fill_edges == ((1, 3),)


def test_checks_keep_their_evidence(stored):
    check, differences, conditions = stored["check"], stored["differences"], stored["conditions"]
    assert (bool(check), check.holds_in, check.trail) == (False, "target", ("D", "I"))
    assert set().union(*sides(differences.witness)[:2]) == {"a", "b"}
    assert "a -> c <- b" in repr(differences)
    assert (bool(conditions.positive), bool(conditions.factorizes)) == (True, False)


def test_verdicts_and_reports(stored):
    assert repr(stored["comparison"]).startswith("disagree\n- The location of x")
    assert stored["report"].verdict == "disagree"
    assert "<img" in stored["report"]._repr_html_()


@pytest.fixture(scope="module")
def more():
    return pickle.loads((FOLDER / "more-results.pickle").read_bytes())


@pytest.mark.parametrize(
    ("name", "verdict", "parameters"),
    [
        ("coin_report", "agree", 1),
        ("shown_report", "inconclusive", 1),
        ("normal_report", "disagree", 1),
        ("network_report", "inconclusive", 6),
        ("plain_report", None, 1),
    ],
)
def test_reports_of_every_kind_still_draw(more, name, verdict, parameters, tmp_path):
    page = more[name]
    assert (page.verdict, len(page.table)) == (verdict, parameters)
    assert page.reasons[0][:30] in repr(page)
    page.save(tmp_path / "page.html")
    assert "<img" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_predictive_distribution(more):
    assert more["predictive"].pmf(5) == pytest.approx(0.2331286)


def test_a_posterior_keeps_its_rules(more):
    fit = more["fit"].update(pd.DataFrame({"a": ["y", None], "b": ["u", "u"]}))
    assert (fit.rows, fit.dropped_rows) == (4, 2)
    assert fit.pseudo_counts["b"].tolist() == [[1, 1], [1, 1]]
    with pytest.raises(pk.TooLargeError):
        fit.query("a", draws=10**6)


def test_the_other_results(more):
    assert more["markov_engine"].log_partition() == pytest.approx(np.log(7_201_840))
    assert isinstance(more["error"], pk.UnknownVariableError)
    assert pk.to_bayesian_network(more["bare_tree"]).number_of_edges() == 7
    assert more["passed_check"]


def test_fits(second):
    fit, markov = second["fit"], second["markov_fit"]
    starts = 4 if "tied_fit" in second else 1
    assert fit and (fit.log_likelihood, fit.rows) == (pytest.approx(np.log(1 / 64)), 4)
    assert fit.network.get_cpds("a").values == pytest.approx([0.75, 0.25], abs=1e-5)
    assert (len(fit.starts), fit.history[-1]) == (starts, fit.log_likelihood)
    assert markov.network.factors[0].values == pytest.approx(np.array([[1, 1], [0, 1]]))


def test_posteriors_keep_their_priors_weights_and_gaps(second):
    more = pd.DataFrame({"a": ["y"], "b": ["u"], "n": [4]})
    closed = second["closed_posterior"].update(more)
    assert closed.mean_network().get_cpds("a").values == pytest.approx([4 / 12, 8 / 12])
    sampled = second["open_posterior"]
    assert (sampled.has_closed_form, sampled.update(more.assign(a=None)).rows) == (False, 5)
    # The row with a gap has a = x with probability 0.3 / (0.3 + 0.4 / 3).
    assert sampled.summary()["mean"].iloc[0] == pytest.approx((3 + 9 / 13) / 6, abs=0.03)
    hidden = second["hidden_posterior"].update(more[["b"]])
    assert (hidden.rows, hidden.pseudo_counts["b"].tolist()) == (5, [[2, 2], [2, 2]])


def test_answers_about_structure(second):
    assert second["derived"] and "decomposition of 1" in repr(second["derived"])
    assert (second["refuted"].status, len(second["refuted"].refutation.edges)) == ("refuted", 2)
    assert (bool(second["check"]), second["check"].holds_in) == (False, "graph")
    assert "a -> c <- b" in repr(second["differences"])
    assert not second["conditions"].factorizes


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["joint", "discrete", "network", "reference"])
def test_the_newer_reports_still_draw(second, kind):
    page = second[f"{kind}_report"]
    assert (page.verdict, second["comparison"].verdict) == ("disagree", "disagree")
    assert "<img" in page._repr_html_()


def test_fits_keep_what_their_errors_need(third):
    tied = third["tied_fit"].summary().loc["P(c=u | a=x)"]
    assert list(tied[["estimate", "se"]]) == pytest.approx([0.75, (0.75 * 0.25 / 4) ** 0.5])
    assert (third["given_fit"].parameters, third["given_fit"].aic) == (
        2,
        pytest.approx(4 + np.log(16)),
    )
    for name in ("fit", "chain_with_gaps"):
        assert third[name].summary()["se"].iloc[0] > 0.1


@pytest.mark.parametrize(
    "name", ["fit", "tied_fit", "given_fit", "counted_chain", "chain_with_gaps"]
)
def test_a_fit_of_the_third_release_gives_estimates(third, name):
    lines, again = third[name].summary(), pickle.loads(pickle.dumps(third[name]))
    assert np.diag(again.covariance) == pytest.approx(lines["se"] ** 2, nan_ok=True)
    found = again.estimate(lambda fit: fit.summary()["estimate"])
    inside = ~lines["on_boundary"]
    assert inside.any()
    assert found["se"][inside].tolist() == pytest.approx(lines["se"][inside], rel=1e-3, nan_ok=True)


def test_posteriors_of_sequences(third):
    more = pd.DataFrame({"id": 3, "t": [0, 1], "z": "b", "y": "u"})
    assert third["chain_posterior"].update(more).counts["z", 1].tolist() == [[1, 1], [0, 2]]
    sampled = third["open_chain_posterior"]
    assert (sampled.has_closed_form, sampled.update(more).rows) == (False, 7)


@pytest.mark.parametrize("suffix", ["bif", "net", "xmlbif", "xdsl"])
def test_files_of_two_slices(third, suffix):
    frame = pd.DataFrame({"t": [0, 1], "z": ["a", "b"], "y": ["u", "v"]})
    for model in (pk.load(THIRD / f"chain.{suffix}"), third["counted_chain"].network):
        logs = pk.CliqueTreeInference(model).log_likelihood(frame, time="t")
        assert logs.item() == pytest.approx(np.log(1 / 8))


def test_fits_predict_and_score(second):
    for fit in (second["fit"], second["markov_fit"]):
        oracle = Cases(fit.network)
        frame = pd.DataFrame([*oracle.drawn(np.random.default_rng(0), [{}]), {}])
        (first, state), (other, _) = frame.iloc[0].items()
        frame.loc[1, first] = state
        cases = [[row.dropna().to_dict()] for _, row in frame.iterrows()]
        logs = list(map(oracle.log_likelihood, cases))
        assert list(fit.score_samples(frame)) == pytest.approx(logs)
        beliefs = fit.predict_proba(frame, other).loc[1, other].to_dict()
        assert beliefs == pytest.approx(oracle.belief(cases[1], other, 0))
        assert fit.impute(frame).notna().all(axis=None)
        assert fit.simulate(frame, seed=0).isna().equals(frame.isna())


def test_a_fit_remembers_what_was_given(third):
    fit = third["given_fit"]
    oracle = Cases(fit.network, given="a")
    (row,) = Cases(fit.network).drawn(np.random.default_rng(0), [{}])
    assert fit.score_samples(pd.DataFrame([row])).item() == pytest.approx(
        oracle.log_likelihood([row])
    )


def test_a_fit_in_time_says_how_to_score(third):
    fit, frame = (
        third["counted_chain"],
        pd.DataFrame({"t": [0, 1], "z": ["a", "b"], "y": ["u", "v"]}),
    )
    with pytest.raises(pk.InvalidDataError, match=r"CliqueTreeInference\(fit\.network\)"):
        fit.score_samples(frame)


@pytest.fixture(scope="module")
def fourth():
    return pickle.loads((FOURTH / "results.pickle").read_bytes())


@pytest.mark.parametrize("suffix", ["bif", "net", "xmlbif", "xdsl"])
def test_files_with_labels_positions_and_estimated_zeros(suffix):
    model = pk.load(FOURTH / f"labelled.{suffix}")
    assert dict(model.nodes(data="label")) == {"a": 'The "first" <one>', "b": "second"}
    assert np.subtract(model.nodes["a"]["pos"], model.nodes["b"]["pos"]).tolist() == [-50, 100]
    against_the_zero = pd.DataFrame({"a": ["x"], "b": ["v"]})
    with pytest.raises(pk.ImpossibleEvidenceError):
        pk.fit_network(model, against_the_zero)
    assert pk.fit_network(pk.load(FOURTH / f"fitted.{suffix}"), against_the_zero).rows == 1


def test_fits_without_their_rows_keep_their_errors(fourth):
    for name in ("gaps_fit", "markov_fit", "chain_fit"):
        assert fourth[name].summary()["se"].max() > 0.1
    # Half of eight rows, each its own cluster.
    assert fourth["survey_fit"].summary()["se"].iloc[0] == pytest.approx((0.25 / 7) ** 0.5)


def test_a_fit_in_time_knows_its_columns(fourth):
    frame = pd.DataFrame({"id": 7, "t": [0, 2], "s": ["a", "b"]})
    assert fourth["chain_fit"].score_samples(frame).item() == pytest.approx(np.log(0.5 * 0.75))


def test_forms_keep_their_coefficients_and_transforms(fourth):
    fit = fourth["forms_fit"]
    beliefs = fit.predict_proba(pd.DataFrame({"x": [10.0], "g": "p"}), "z")
    assert beliefs.iloc[0].tolist() == pytest.approx([0.25, 0.75])
    assert (fit.parameters, fit.coefficients()["se"].min() > 0) == (7, True)
    rates = fourth["rates_fit"]
    sojourn = rates.estimate(lambda own: own.chain("s").sojourn["a"])
    assert sojourn["estimate"].item() == pytest.approx(10 / np.log(2), rel=1e-4)


def test_posteriors_keep_experience_and_what_was_given(fourth):
    more = pd.DataFrame({"a": ["y"], "b": ["u"]})
    mean = fourth["posterior"].update(more).mean_network()
    assert pytest.approx(np.array([[1, 0], [4 / 7, 3 / 7]])) == mean.get_cpds("b").values.T
    assert fourth["open_posterior"].update(more).counts["b"].tolist() == [[1, 0], [2, 1]]
    steps = pd.DataFrame({"id": 3, "t": [0, 1], "s": "b"})
    assert fourth["chain_posterior"].update(steps).counts["s", 1].tolist() == [[1, 1], [0, 2]]


def test_a_calibration(fourth):
    assert fourth["calibration"].log_partition == pytest.approx(np.log(0.25 + 0.75 / 2))


@pytest.fixture(scope="module")
def more_of_the_fourth():
    return pickle.loads((FOURTH / "more-results.pickle").read_bytes())


def test_the_fourth_release_keeps_what_the_earlier_ones_did(more_of_the_fourth, four_cycle):
    test_an_engine_and_its_marginals(more_of_the_fourth)
    test_a_coin(more_of_the_fourth)
    assert_same_distribution(more_of_the_fourth["tree"].to_pgmpy(), four_cycle)
    assert more_of_the_fourth["triangulation"].fill_edges == (("B", "D"),)
    test_answers_about_structure(more_of_the_fourth)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["joint", "discrete", "network", "reference"])
def test_the_fourth_releases_reports_still_draw(more_of_the_fourth, kind):
    page = more_of_the_fourth[f"{kind}_report"]
    assert page.verdict == ("inconclusive" if kind == "network" else "disagree")
    assert more_of_the_fourth["comparison"].verdict == "disagree"
    assert "<img" in page._repr_html_()


def test_a_chain_and_a_learned_network(more_of_the_fourth):
    assert more_of_the_fourth["chain"].transitions(2).loc["a", "b"] == pytest.approx(0.75)
    learned = more_of_the_fourth["learned_fit"]
    beliefs = learned.predict_proba(pd.DataFrame({"a": ["x"]}), "b")
    assert beliefs["b", "u"].item() == pytest.approx(10 / 11)
