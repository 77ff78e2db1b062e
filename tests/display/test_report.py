import base64
import io
import pickle
from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

import pgmkit as pk
from pgmkit.adapters.arviz_results import read_run
from pgmkit.display.report_figures import draw_ecdf_difference, draw_finding
from pgmkit.verdicts.findings import examine, level_of_shape_tests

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
    return np.random.default_rng(0).normal(size=(4, 500))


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
    draws[..., 77] += 1
    draws[..., 5] += 0.4
    texts = Page(pk.report(draws, stats.norm(np.zeros(120)), max_plots=1)._repr_html_()).texts
    names = [text for text in texts if text.startswith("x[")]
    assert (names[:2], names[100:]) == (["x[77]", "x[5]"], ["x[77]"])
    assert "Plots, for the worst 1 of 120" in texts


def test_without_exact_it_is_a_diagnostic_report(draws):
    calm = pk.report({"a": draws}, max_plots=0)
    assert calm.verdict is None
    assert "no alarm" in calm.reasons[0]
    assert "img" not in Page(calm._repr_html_()).tags
    report = pk.report({"a": draws, "walk": draws.cumsum(axis=1)}, max_plots=1)
    assert "R-hat" in report.reasons[0]
    assert not any("exact" in column for column in report.table)
    assert [text for text in Page(report._repr_html_()).texts if text in ("a", "walk")] == [
        "walk",
        "a",
        "walk",
    ]


@pytest.mark.parametrize(
    "values",
    [np.zeros((1, 9)), np.ones((4, 50)), np.arange(600).reshape(12, 50) % 7],
    ids=["one short frozen chain", "frozen", "many chains of whole numbers"],
)
@pytest.mark.parametrize("exact", [NORMAL, None])
def test_degenerate_runs_are_drawn(values, exact):
    assert len(Page(pk.report(values, exact)._repr_html_()).links) == 1


def test_arviz_draws_each_chains_trace_and_ranks(draws):
    (finding,) = examine(read_run(draws), NORMAL, None)
    _, _, trace, ranks = draw_finding(finding, None, 0.001).axes
    assert np.array_equal([line.get_ydata() for line in trace.lines], draws)
    assert len(ranks.lines) >= 4


def test_a_dot_leaves_the_band_exactly_when_the_shape_test_fails(draws):
    outcomes = set()
    for shift in np.linspace(0, 0.2, 21):
        (finding,) = examine(read_run(draws + shift), NORMAL, None)
        ax = Figure().subplots()
        draw_ecdf_difference(ax, finding.scores, finding.mixing, level_of_shape_tests(0.01, 1))
        dots = ax.lines[-1].get_xydata()
        expected = [np.mean(draws + shift <= NORMAL.ppf(level)) - level for level in dots[:, 0]]
        assert dots[:, 1] == pytest.approx(expected)
        inside = ax.collections[0].get_paths()[0].contains_points(dots).all()
        outcomes.add((bool(inside), finding.p_values["shape"] < 0.01))
    assert outcomes == {(True, False), (False, True)}


def test_a_mirror_image_is_not_plotted_again():
    rng = np.random.default_rng(0)
    heads = rng.beta(3, 2, size=(4, 300))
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
