import base64
import io
import json
import pickle
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats
from verdicts.runs import SURE, as_result, chains, correlated

import pgmkit as pk
from pgmkit.adapters.arviz_results import read_run
from pgmkit.display.report_figures import draw_ecdf_difference, draw_finding, draw_joint, draw_ranks
from pgmkit.verdicts.examination import examine, level_of_shape_tests

pytestmark = pytest.mark.filterwarnings("error")
NORMAL = stats.norm(0, 1)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def draws():
    return np.random.default_rng(0).normal(size=(4, 1000))


def finding_of(draws, exact):
    return examine(read_run(draws), exact, None, 0.01).findings[0]


def result_of(variables, diverging, **attrs):
    dims = ["chain", "draw"]
    posterior = xr.Dataset({name: (dims, own) for name, own in variables.items()}, attrs=attrs)
    statistics = xr.Dataset({"diverging": (dims, diverging)})
    return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics})


def test_the_page_is_self_contained_in_order_and_escaped(tmp_path, draws):
    name = '"><script>$é$'
    result = result_of({name: draws + 1}, draws > 3, note="<iframe>")
    figures, style = plt.get_fignums(), dict(plt.rcParams)
    report = pickle.loads(pickle.dumps(pk.report(result, NORMAL)))
    report.save(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert report._repr_html_() in html
    assert not {"script", "iframe", "link"} & set(page.tags)
    landmarks = ["Verdict: disagree", report.reasons[0], "exact mean", "Plots", "<iframe>", "arviz"]
    assert sorted(landmarks, key=page.texts.index) == landmarks
    assert name in page.texts
    (picture,) = page.links
    assert Image.open(io.BytesIO(base64.b64decode(picture.split("png;base64,")[1]))).width > 800
    assert (plt.get_fignums(), dict(plt.rcParams)) == (figures, style)
    assert report.reasons == pk.compare(result, NORMAL).reasons
    assert str(report).endswith(f"divergences: {(draws > 3).sum()}")


def test_the_worst_parameters_come_first():
    draws = np.random.default_rng(0).normal(size=(4, 300, 120))
    draws[..., 77] += 2
    draws[..., 5] += 0.5
    texts = Page(pk.report(draws, stats.norm(np.zeros(120)), max_plots=1)._repr_html_()).texts
    names = [text for text in texts if text.startswith("x[")]
    assert (names[:2], names[100:]) == (["x[77]", "x[5]"], ["x[77]"])
    assert "Plots, for the worst 1 of 120" in texts


def test_without_exact_it_is_a_diagnostic_report(draws):
    calm = pk.report({"a": draws}, max_plots=0)
    assert calm.verdict is None
    assert calm
    assert "no alarm" in calm.reasons[0]
    assert "img" not in Page(calm._repr_html_()).tags
    report = pk.report({"a": draws, "walk": draws.cumsum(axis=1)}, max_plots=1)
    assert not report
    assert "R-hat" in report.reasons[0]
    assert not any("exact" in column for column in report.table)
    assert [text for text in Page(report._repr_html_()).texts if text in ("a", "walk")] == [
        "walk",
        "a",
        "walk",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "values",
    [np.zeros((1, 9)), np.ones((4, 50)), np.arange(600).reshape(12, 50) % 7],
    ids=["one short frozen chain", "frozen", "many chains of whole numbers"],
)
@pytest.mark.parametrize("exact", [NORMAL, None])
def test_degenerate_runs_are_drawn(values, exact):
    assert len(Page(pk.report(values, exact)._repr_html_()).links) == 1


def test_it_draws_each_chains_trace_and_ranks(draws):
    finding = finding_of(draws, NORMAL)
    _, _, trace, ranks, _ = draw_finding(finding, None, 0.001).axes
    assert np.array_equal([line.get_ydata() for line in trace.lines], draws)
    pooled = stats.rankdata(draws).reshape(draws.shape) / draws.size
    for line, chain in zip(ranks.lines[1:], pooled, strict=True):
        x, y = line.get_data()
        assert y == pytest.approx(np.mean(chain[:, None] <= x, axis=0) - x, abs=0.002)
    assert ranks.yaxis.get_visible()
    assert len(ranks.get_yticks()) > 2


def test_the_trace_marks_each_divergence(draws):
    diverging = np.zeros(draws.shape, bool)
    diverging[[0, 3], [700, 20]] = True
    (marks,) = draw_finding(finding_of(draws, NORMAL), diverging, 0.001).axes[2].collections
    assert [segment[0, 0] for segment in marks.get_segments()] == [20, 700]


def test_the_band_of_the_ranks_allows_for_ties_and_autocorrelation():
    def stays_inside(values):
        ax = Figure().subplots()
        draw_ranks(ax, values)
        band = ax.collections[0].get_paths()[0]
        return all(band.contains_points(line.get_xydata()[1:-1]).all() for line in ax.lines[1:])

    rng = np.random.default_rng(0)
    for make in (lambda: chains(rng, 0.8), lambda: chains(rng, -0.5), lambda: chains(rng).round()):
        assert sum(stays_inside(make()) for _ in range(10)) >= 6
    assert not stays_inside(chains(rng) + np.array([[0.5], [0], [0], [0]]))


def test_a_dot_leaves_the_band_exactly_when_the_shape_test_fails(draws):
    outcomes = set()
    draws = NORMAL.ppf(stats.rankdata(draws).reshape(draws.shape) / (draws.size + 1))
    for shift in np.linspace(0, 0.2, 21):
        finding = finding_of(draws + shift, NORMAL)
        ax = Figure().subplots()
        draw_ecdf_difference(ax, finding, level_of_shape_tests(0.01, finding))
        dots = ax.lines[-1].get_xydata()
        expected = [np.mean(draws + shift <= NORMAL.ppf(level)) - level for level in dots[:, 0]]
        assert dots[:, 1] == pytest.approx(expected)
        inside = ax.collections[0].get_paths()[0].contains_points(dots).all()
        outcomes.add((bool(inside), finding.p_values["shape"] < 0.01))
    assert outcomes == {(True, False), (False, True)}


def test_a_mirror_image_is_not_plotted_again():
    rng = np.random.default_rng(0)
    heads = rng.beta(5, 2, size=(4, 300))
    draws = {"p": np.stack([heads, 1 - heads, rng.beta(2, 2, size=(4, 300))], axis=-1)}
    texts = Page(pk.report(draws, stats.beta([2] * 3, 2), max_plots=2)._repr_html_()).texts
    first, second = [text for text in texts if text.startswith("p[")][3:]
    assert (first in ("p[0]", "p[1]"), second) == (True, "p[2]")


def test_the_printed_table_fits_a_terminal_however_long_the_names(draws):
    names = [f"{'a long name ' * 7}{number}" for number in range(8)]
    lines = str(pk.report({name: draws + at for at, name in enumerate(names)})).splitlines()
    assert max(map(len, lines)) <= 100
    key = dict(line.split(" ", 1) for line in lines if line.startswith("["))
    (means,) = (line.split()[1:] for line in lines if line.startswith("mean"))
    assert [round(float(mean)) for mean in means] == [names.index(name) for name in key.values()]


def test_a_discrete_variable_that_mixes_raises_no_alarm():
    rng = np.random.default_rng(0)
    draws = {"count": rng.poisson(2, (4, 1000)), "flag": rng.random((4, 1000)) < 0.3}
    assert "no alarm" in pk.report(draws).reasons[0]
    sticky = np.repeat(rng.poisson(2, (4, 20)), 50, axis=1)
    assert "effective sample size" in pk.report(sticky).reasons[-1]


def test_a_report_is_true_only_if_it_agrees(draws):
    pages = [pk.report(own, NORMAL, alpha=SURE) for own in (draws, draws + 5, draws[:, :20])]
    assert [page.verdict for page in pages] == ["agree", "disagree", "inconclusive"]
    assert [bool(pickle.loads(pickle.dumps(page))) for page in pages] == [True, False, False]


def test_stored_reports_have_a_truth_and_save_as_json(tmp_path):
    stored = pickle.loads(
        (Path(__file__).parents[1] / "stored/0.1/more-results.pickle").read_bytes()
    )
    pages = [page for page in stored.values() if isinstance(page, pk.Report)]
    assert {bool(page) for page in pages} == {True, False}
    for page in pages:
        assert bool(page) == (page.verdict == "agree" or "raise no alarm" in page.reasons[0])
        page.save(tmp_path / "page.json")
        assert json.loads((tmp_path / "page.json").read_bytes())["passed"] == bool(page)


def test_json_is_strict_and_keeps_every_digit(tmp_path):
    pair = 1e-20 * correlated(np.random.default_rng(0), 0.5)
    exact = {"é": stats.multivariate_normal(cov=1e-40 * np.eye(2)), "c": stats.cauchy()}
    page = pk.report({"é": pair, "c": pair[..., 0] / pair[::-1, :, 0]}, exact)
    page.save(tmp_path / "r.JSON")
    saved = json.loads((tmp_path / "r.JSON").read_bytes(), parse_constant=pytest.fail)
    assert (saved["verdict"], saved["passed"]) == ("disagree", False)
    assert (saved["reasons"], saved["settings"]) == (list(page.reasons), page.settings)
    first, _, cauchy = saved["parameters"]
    assert first == {"parameter": "é[0]", **page.table.iloc[0]}
    assert cauchy["exact_mean"] is None
    assert saved["joint"][0]["parameters"] == "é[0] and é[1]"


@pytest.mark.parametrize("exact", [None, stats.poisson(2), np.arange(4000).reshape(4, -1) % 5])
def test_whole_numbers_get_bars_on_the_integers(exact):
    counts = np.random.default_rng(0).poisson(2, (4, 1000))
    bars = draw_finding(finding_of(counts, exact), None, 0.01).axes[0].patches
    assert len(bars) >= 6
    for bar in bars:
        value = round(bar.get_center()[0])
        assert [bar.get_center()[0], bar.get_height()] == pytest.approx(
            [value, np.mean(counts == value)]
        )


def test_a_failed_joint_test_shows_the_pair():
    name, pair = r"<i>$\bad{$", correlated(np.random.default_rng(0), 0.8)
    page = pk.report({name: pair}, stats.multivariate_normal(np.zeros(2)), alpha=SURE, max_plots=1)
    page = pickle.loads(pickle.dumps(page))
    html = Page(page._repr_html_())
    assert (len(html.links), "i" in html.tags) == (2, False)
    assert html.texts.index(f"{name}[0] and {name}[1]") > html.texts.index("Joint tests")
    (picture,) = page._joint_pictures
    points = [ax.collections[0].get_offsets().T for ax in draw_joint(picture).axes]
    assert [np.corrcoef(own)[0, 1] for own in points] == pytest.approx([0.8, 0], abs=0.12)
    agreeing = pk.report(pair, pair[::-1], max_plots=1)
    assert len(Page(agreeing._repr_html_()).links) == 1


def test_a_failed_family_shows_its_joint_states():
    states = {"a": ["$no", "yes$"], "b": ["<u>", "v"]}
    tables = {"a": [0.5, 0.5], "b": [[0.9, 0.1], [0.1, 0.9]]}
    network = pk.bayesian_network(tables, parents={"b": ["a"]}, states=states)
    rng = np.random.default_rng(0)
    draws = {node: rng.choice(own, (4, 1000)) for node, own in states.items()}
    page = pk.report(draws, network, alpha=SURE)
    html = Page(page._repr_html_())
    assert (len(html.links), "u" in html.tags) == (3, False)
    (ax,) = draw_joint(page._joint_pictures[0]).axes
    assert ax.lines[0].get_xdata() == pytest.approx([0.45, 0.05, 0.05, 0.45])
    assert ax.patches[1].get_width() == np.mean((draws["a"] == "$no") & (draws["b"] == "v"))


@pytest.mark.parametrize("name", ["acceptance_rate", "mean_tree_accept", "accepted"])
def test_the_acceptance_rate_is_reported_where_it_was_recorded(draws, name):
    accepted = np.tile([True, True, True, False], (4, 250))
    page = pk.report(as_result({"x": draws}, **{name: accepted}), max_plots=0)
    assert "acceptance rate: 0.75" in str(page).splitlines()
    assert "acceptance rate" in Page(page._repr_html_()).texts
    assert pk.report(draws).settings["acceptance rate"] == "not recorded"


@pytest.mark.parametrize("rho", [0.8, -0.6])
@pytest.mark.parametrize("exact", [NORMAL, None])
def test_the_autocorrelation_of_an_autoregression(rho, exact):
    values = chains(np.random.default_rng(0), rho, (4, 5000))
    assert pk.report(values, exact).table["autocorrelation"].item() == pytest.approx(rho, abs=0.02)
    lines = draw_finding(finding_of(values, exact), None, 0.01).axes[-1].lines[:4]
    for line, chain in zip(lines, values - values.mean(axis=1, keepdims=True), strict=True):
        sums = np.correlate(chain, chain, "full")[len(chain) - 1 :]
        assert line.get_ydata() == pytest.approx(sums[:26] / sums[0])


def test_a_chain_that_never_moved_has_no_autocorrelation():
    assert pk.report(np.full((4, 50), 0.1)).table["autocorrelation"].isna().all()
