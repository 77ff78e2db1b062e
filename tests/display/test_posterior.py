import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from verdicts.runs import as_result

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error")
COIN = pk.beta_posterior(heads=52, tails=48)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_it_draws_the_density_the_draws_and_the_truth(ax):
    draws = np.random.default_rng(0).beta(53, 49, (4, 1000))
    assert pk.plot_posterior(COIN, draws, truth=0.5, ax=ax) is ax
    lines = {line.get_label(): line.get_data() for line in ax.lines}
    x, density = lines["exact"]
    assert density == pytest.approx(stats.beta(53, 49).pdf(x), rel=1e-3)
    assert lines["draws, smoothed"][1] == pytest.approx(density, abs=1.2)
    assert list(lines["truth, 0.5"][0]) == [0.5, 0.5]
    heights, edges, _ = ax.patches[0].get_data()
    assert heights * np.diff(edges) * 4000 == pytest.approx(np.histogram(draws, edges)[0])


@pytest.mark.parametrize("order", [1, -1])
def test_an_overlay_has_fresh_colours_and_clips_no_curve(ax, order):
    coins = [COIN, pk.beta_posterior(heads=1, tails=3), pk.beta_posterior(heads=900, tails=100)]
    for coin in coins[::order]:
        pk.plot_posterior(coin, truth=0.5, ax=ax)
    curves = [line for line in ax.lines if line.get_label().startswith("Beta")]
    assert len({line.get_color() for line in curves}) == 3
    (left, right), top = ax.get_xlim(), ax.get_ylim()[1]
    for x, y in (line.get_data() for line in curves):
        assert left <= x.min() < x.max() <= right
        assert y.max() < top
    assert ax.get_title() == ""
    names = ["Beta(2, 4)", "Beta(53, 49)", "Beta(901, 101)", "truth, 0.5"]
    assert sorted(text.get_text() for text in ax.get_legend().texts) == names


def test_labels_stay_text(ax):
    pk.plot_posterior(COIN, label="_prior", ax=ax)
    pk.plot_posterior(COIN, np.linspace(0.4, 0.6, 50), label=r"$\bad{$", ax=ax)
    ax.figure.draw_without_rendering()
    texts = [text.get_text().strip() for text in ax.get_legend().texts]
    assert texts == ["_prior", r"\$\bad{\$"]


def test_a_narrow_peak_is_not_clipped(ax):
    pk.plot_posterior(stats.dgamma(0.6), ax=ax)
    assert ax.lines[0].get_ydata().max() < ax.get_ylim()[1]


@pytest.mark.parametrize("exact", [COIN.predictive(10), stats.bernoulli(0.01), stats.poisson(1e4)])
def test_a_discrete_distribution_is_drawn_on_its_values(ax, exact):
    x, masses = pk.plot_posterior(exact, ax=ax).lines[0].get_data()
    assert masses.sum() * (x[1] - x[0]) == pytest.approx(1, abs=0.002)
    if x[1] - x[0] == 1:
        assert masses == pytest.approx(exact.pmf(x))


def test_without_axes_it_makes_a_pyplot_figure():
    figure = pk.plot_posterior(COIN).figure
    assert plt.gcf() is figure
    plt.close(figure)


@pytest.mark.parametrize(
    "exact",
    [
        pk.beta_posterior(),
        pk.beta_posterior(prior=(0.01, 0.01)),
        pk.beta_posterior(heads=10**12, tails=0),
        pk.beta_posterior(heads=7e11, tails=3e11),
        pk.beta_posterior(heads=10**12, tails=0, prior=(0.01, 0.01)),
        stats.cauchy(5, 2),
    ],
)
def test_the_mass_is_in_view(ax, exact):
    x, density = pk.plot_posterior(exact, ax=ax).lines[0].get_data()
    ax.figure.draw_without_rendering()
    assert 0.97 < density.sum() * (x[-1] - x[0]) / (len(x) - 1) < 1.01


def test_draws_far_from_the_density_are_in_view(ax):
    pk.plot_posterior(COIN, np.full((2, 50), 0.9), ax=ax)
    heights, edges, _ = ax.patches[0].get_data()
    assert (heights * np.diff(edges)).sum() == pytest.approx(1)


def test_a_name_is_not_read_as_mathematics(ax):
    pk.plot_posterior(COIN, {r"$\bad{$": np.linspace(0.4, 0.6, 50)}, ax=ax)
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel() == r"\$\bad{\$"


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"truth": 1.5}, pk.InvalidDataError, "from 0 to 1, not 1.5"),
        ({"draws": [np.nan] * 10}, pk.InvalidDataError, "nan"),
        ({"posterior": stats.norm([0, 1])}, pk.InvalidModelError, "pk.report"),
        ({"posterior": [1, 0]}, pk.InvalidModelError, "this list"),
        ({"posterior": stats.dirichlet([1, 2])}, pk.InvalidModelError, "pk.report"),
        ({"posterior": stats.norm(), "draws": np.eye(9)[None]}, pk.InvalidDataError, "hold 9"),
        ({"ax": "left"}, pk.InvalidDataError, "this str"),
    ],
)
def test_bad_input_is_named_and_opens_no_figure(arguments, error, message):
    before = plt.get_fignums()
    with pytest.raises(error, match=message):
        pk.plot_posterior(**{"posterior": COIN} | arguments)
    assert plt.get_fignums() == before


def entries(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def assert_legend_covers_no_curve(ax):
    ax.figure.draw_without_rendering()
    box = ax.get_legend().get_window_extent()
    for line in ax.lines:
        if not line.get_label().startswith("truth"):
            assert not box.count_contains(ax.transData.transform(line.get_xydata()))


@pytest.mark.parametrize("wrap", [np.asarray, lambda p: {"p": p}, lambda p: as_result({"p": p})])
@pytest.mark.parametrize("at_once", [True, False])
def test_several_samplers_share_one_exact_curve(ax, wrap, at_once):
    rng = np.random.default_rng(0)
    runs = {"NUTS": wrap(rng.beta(53, 49, (4, 1000))), "HMC": wrap(rng.beta(45, 55, (4, 1000)))}
    if at_once:
        pk.plot_posterior(COIN, runs, truth=0.5, ax=ax)
    else:
        for name, run in runs.items():
            pk.plot_posterior(COIN, run, truth=0.5, label=name, ax=ax)
    assert sorted(entries(ax)) == ["HMC", "NUTS", "exact", "truth, 0.5"]
    assert len({line.get_color() for line in ax.lines}) == len(ax.lines) == 4
    assert (ax.get_title(), ax.get_xlabel()) == ("Beta(53, 49)", "p")
    lines = {line.get_label(): line.get_data() for line in ax.lines}
    for name, mean in (("exact", 53 / 102), ("NUTS", 53 / 102), ("HMC", 0.45)):
        assert np.average(lines[name][0], weights=lines[name][1]) == pytest.approx(mean, abs=0.004)
    assert_legend_covers_no_curve(ax)


@pytest.mark.parametrize("exact", [COIN.to_scipy(), stats.beta(11, 1), COIN.predictive(10)])
def test_each_sampler_has_one_entry_however_it_is_drawn(exact):
    names = [f"a sampler with a long name, number {number}" for number in range(3)]
    runs = {name: exact.rvs((2, 300), random_state=at) for at, name in enumerate(names)}
    ax = pk.plot_posterior(exact, runs)
    assert entries(ax) == ["exact", *names]
    assert_legend_covers_no_curve(ax)


def test_draws_of_another_distribution_bring_its_curve(ax):
    draws = np.random.default_rng(0).normal(size=(2, 300))
    pk.plot_posterior(stats.norm(), draws, label="a", ax=ax)
    pk.plot_posterior(stats.norm(0, 2), 2 * draws, label="b", ax=ax)
    pk.plot_posterior(stats.norm(), -draws, ax=ax)
    assert entries(ax) == ["exact", "a", "exact 2", "b", "further draws"]


def test_a_dict_that_singles_out_a_variable_is_one_run():
    draws = {"p": np.linspace(0.4, 0.6, 50), "mu": np.linspace(0.1, 0.9, 50)}
    for var_name, name in ((None, "p"), ("mu", "mu")):
        ax = pk.plot_posterior(COIN, draws, var_name=var_name)
        assert (entries(ax)[1], ax.get_xlabel()) == ("draws", name)
