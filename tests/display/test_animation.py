import base64
import gc
import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.animation import Animation
from matplotlib.figure import Figure
from PIL import Image, ImageSequence
from scipy import stats

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("error")


def frames(source):
    with Image.open(source) as gif:
        return [np.asarray(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]


@pytest.mark.slow
def test_a_gif_needs_no_program_and_has_a_frame_for_each_count(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PATH", "")
    before = plt.get_fignums()
    animation = pk.animate_updates([1, 0] * 50, truth=0.5)
    assert isinstance(animation, Animation)
    animation.save(tmp_path / "coin.gif")
    del animation
    gc.collect()
    assert len(frames(tmp_path / "coin.gif")) == 101
    assert (plt.get_fignums(), caplog.text) == (before, "")


def test_the_quick_gif_looks_like_matplotlibs(tmp_path):
    animation = pk.animate_updates([1, 1, 0], truth=0.5)
    animation.save(tmp_path / "quick.gif", fps=5)
    animation.save(tmp_path / "slow.gif", writer="pillow", fps=5)
    for quick, slow in zip(
        frames(tmp_path / "quick.gif"), frames(tmp_path / "slow.gif"), strict=True
    ):
        assert (np.abs(quick - slow).max(axis=-1) > 60).mean() < 0.003
    with Image.open(tmp_path / "quick.gif") as gif:
        assert gif.info["duration"] == 200


@pytest.mark.parametrize("repeats", [1, 100_000])
def test_the_last_frame_is_the_posterior(tmp_path, repeats):
    ax = Figure((3, 2)).subplots()
    flips = np.tile([1, 1, 0], repeats)
    pk.animate_updates(flips, prior=(2, 3), max_frames=4, ax=ax).save(tmp_path / "coin.gif")
    assert len(frames(tmp_path / "coin.gif")) == 4
    assert ax.get_title() == f"After {3 * repeats:,} flips, heads: {2 * repeats:,}"
    x, density = ax.patches[0].get_xy()[2:-3].T
    expected = stats.beta(2 + 2 * repeats, 3 + repeats).pdf(x)
    assert density == pytest.approx(expected, abs=1e-3 * expected.max())
    assert expected.max() < ax.get_ylim()[1] < 1.2 * expected.max()


@pytest.mark.parametrize(("flips", "prior"), [([], (1, 1)), ([1, 1], (0.01, 0.01))])
def test_it_shows_in_a_notebook(flips, prior):
    html = pk.animate_updates(flips, prior=prior)._repr_html_()
    gif = base64.b64decode(re.search('image/gif;base64,([^"]+)', html)[1])
    assert len(frames(io.BytesIO(gif))) == len(flips) + 1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"flips": [1, 0.7]}, pk.InvalidDataError, "0.7"),
        ({"prior": (0, 1)}, pk.InvalidModelError, "not 0"),
        ({"truth": -1}, pk.InvalidDataError, "truth"),
        ({"max_frames": 1}, pk.InvalidDataError, "max_frames"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        pk.animate_updates(**{"flips": [1]} | arguments)
