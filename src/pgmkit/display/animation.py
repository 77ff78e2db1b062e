"""Animate a coin's posterior as the flips come in.

Each frame is the Beta posterior after some of the flips. The curve is the mean density over small
steps, taken from differences of the CDF, so it stays finite where the density has no bound.
"""

from __future__ import annotations

import base64
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from pgmkit.bayes.beta import BetaPosterior, beta_posterior
from pgmkit.bayes.flips import as_outcomes
from pgmkit.bayes.special import beta_cdf
from pgmkit.core.arguments import check_truth, whole_number
from pgmkit.core.arrays import Floats
from pgmkit.display.style import BLACK, BLUE, SKY_BLUE, axes_or_new

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_FRAME_MILLISECONDS = 100


class CoinAnimation(FuncAnimation):
    """A matplotlib animation that saves GIFs quickly through Pillow, and shows in a notebook."""

    def __init__(self, ax: Axes, coins: Sequence[BetaPosterior], truth: float | None) -> None:
        self._ax, self._coins = ax, coins
        ax.set(xlim=(0, 1), ylim=(0, 1.05 * max(map(_height, coins))), xlabel="p", ylabel="density")
        (self._area,) = ax.fill([0], [0], facecolor=SKY_BLUE, edgecolor=BLUE, linewidth=1.5)
        self._moving: list[Artist] = [self._area, ax.title]
        if truth is not None:
            self._moving.append(ax.axvline(truth, color=BLACK, linestyle="--", linewidth=1))
        self._show(0)
        figure: Any = ax.figure.figure
        super().__init__(figure, self._show, len(coins), interval=_FRAME_MILLISECONDS)

    def save(self, filename: Any, writer: Any = None, *args: Any, **options: Any) -> None:
        """As matplotlib's, but a GIF is written by Pillow unless another writer is named.

        Parameters
        ----------
        filename, writer, *args, **options
            As for ``matplotlib.animation.Animation.save``.

        Raises
        ------
        OSError
            If the file cannot be written.
        """
        if writer is None and Path(filename).suffix.lower() == ".gif":
            writer = "pillow"
            plain = not args and set(options) <= {"fps"}
            if plain and isinstance(self._ax.figure.canvas, FigureCanvasAgg):
                fps = options.get("fps")
                return self._save_gif(filename, 1000 / fps if fps else _FRAME_MILLISECONDS)
        return super().save(filename, writer, *args, **options)

    def _show(self, frame: int) -> list[Artist]:
        coin = self._coins[frame]
        x, density = _curve(coin)
        self._area.set_xy(
            np.column_stack([[0, 0, *x, 1, 1], [0, density[0], *density, density[-1], 0]])
        )
        flips = coin.heads + coin.tails
        self._ax.set_title(
            f"After {flips:,} {'flip' if flips == 1 else 'flips'}, heads: {coin.heads:,}"
        )
        return self._moving

    def _save_gif(self, filename: Any, milliseconds: float) -> None:
        """Draw the axes once and choose the colours once, where matplotlib does both each frame."""
        canvas: Any = self._ax.figure.canvas
        canvas.draw()
        for artist in self._moving:
            artist.set_animated(True)
        try:
            canvas.draw()
            background = canvas.copy_from_bbox(canvas.figure.bbox)
        finally:
            for artist in self._moving:
                artist.set_animated(False)

        def picture(frame: int) -> Image.Image:
            canvas.restore_region(background)
            for artist in self._show(frame):
                self._ax.draw_artist(artist)
            return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

        palette = picture(len(self._coins) - 1).quantize(64, Image.Quantize.FASTOCTREE)
        first, *rest = (
            picture(frame).quantize(palette=palette, dither=Image.Dither.NONE)
            for frame in range(len(self._coins))
        )
        options = {"duration": milliseconds, "loop": 0, "optimize": False}
        first.save(filename, "GIF", save_all=True, append_images=rest, **options)

    def _repr_html_(self) -> str:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := Path(folder, "updates.gif"))
            data = base64.b64encode(path.read_bytes()).decode()
        return f'<img alt="The posterior as the flips come in" src="data:image/gif;base64,{data}">'

    def __del__(self) -> None:
        """matplotlib would warn here that nothing was rendered, not knowing of the quick GIF."""


def animate_updates(
    flips: Any,
    *,
    prior: tuple[float, float] = (1, 1),
    truth: float | None = None,
    max_frames: int = 201,
    ax: Axes | None = None,
) -> FuncAnimation:
    """Animate the posterior after 0, 1, 2, ... flips.

    Parameters
    ----------
    flips : list, array or Series
        0 and 1, or False and True.
    prior : pair of floats
        The parameters of the Beta prior, heads first.
    truth : float, optional
        Adds a vertical line.
    max_frames : int
        With more flips than this allows, the frames are evenly spaced from none to all.
    ax : Axes, optional
        To watch the animation in a window, pass those of a pyplot figure.

    Returns
    -------
    FuncAnimation
        It shows in a notebook, and ``save("x.gif")`` needs no outside program.

    Raises
    ------
    InvalidDataError
        If a flip is not 0 or 1, or ``truth`` or ``max_frames`` is out of range.
    InvalidModelError
        If the prior is not two positive numbers.

    Notes
    -----
    Cost: linear in the flips and in the frames. Reference: Suyama (2017).

    Examples
    --------
    >>> import pgmkit as pk
    >>> pk.animate_updates([1, 0, 1, 1], truth=0.5).save("updates.gif")
    """
    start, outcomes = beta_posterior(prior=prior), as_outcomes(flips)
    check_truth(truth, 0, 1)
    frames = min(len(outcomes) + 1, whole_number(max_frames, "max_frames", 2))
    cuts = np.linspace(0, len(outcomes), frames).round().astype(int)
    coins = [start]
    for before, after in pairwise(cuts):
        coins.append(coins[-1].update(outcomes[before:after]))
    if ax is None:
        # Not a pyplot figure, which a notebook would show again as a still picture.
        ax = FigureCanvasAgg(Figure((5.6, 3.4), dpi=100, layout="constrained")).figure.subplots()
    return CoinAnimation(axes_or_new(ax, (5.6, 3.4)), coins, truth)


def _curve(coin: BetaPosterior) -> tuple[Floats, Floats]:
    """The mean density over small steps, which are smaller still around a narrow peak."""
    near = np.clip(coin.mean + coin.sd * np.linspace(-6, 6, 121), 0, 1)
    wide = np.linspace(0, 1, 201)
    if coin.sd < 0.05:
        wide = np.union1d(wide[(wide < near[0]) | (wide > near[-1])], near)
    masses = np.diff(beta_cdf(coin.alpha, coin.beta, wide))
    return (wide[1:] + wide[:-1]) / 2, masses / np.diff(wide)


def _height(coin: BetaPosterior) -> float:
    """The peak, or for an unbounded density enough to see its body."""
    x, density = _curve(coin)
    if min(coin.alpha, coin.beta) >= 1:
        return max(density.max(), 1.5)
    return max(density[(x > 0.02) & (x < 0.98)].max(), 1.5)
