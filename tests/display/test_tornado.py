import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import pgmkit as pk


@pytest.fixture
def table():
    """P(b=1) = 0.2 × 0.8 + 0.8 × 0.1, with each entry moved by a tenth."""
    frame = pd.DataFrame(
        {"low": [0.312, 0.224, 0.226, 0.232], "high": [0.168, 0.256, 0.254, 0.248]},
        index=["P(b=0 | a=0)", "P(b=1 | a=1)", "P(a=1)", "P(b=1 | a=0)"],
    )
    frame.attrs.update(answer=0.24, question="P(b=1)", change=0.1)
    return frame


def names_from_the_top(ax):
    ax.figure.draw_without_rendering()
    labels = sorted(ax.get_yticklabels(), key=lambda label: -label.get_window_extent().y0)
    return [label.get_text() for label in labels]


def spans(bars):
    return np.array([(bar.get_x(), bar.get_x() + bar.get_width()) for bar in bars])


def test_bars_run_from_the_answer_to_each_end(table):
    ax = pk.plot_sensitivity(table)
    assert names_from_the_top(ax) == list(table.index)
    bars = {container.get_label(): container for container in ax.containers}
    for label, column in (("odds ÷ 1.1", "low"), ("odds × 1.1", "high")):
        assert spans(bars[label]) == pytest.approx(np.array([(0.24, x) for x in table[column]]))
        assert [bar.get_center()[1] for bar in bars[label]] == pytest.approx(ax.get_yticks())
    assert ax.get_xlabel() == "P(b=1) = 0.24"


def test_top_takes_the_largest_swings_of_any_rows(table):
    ax = plt.subplots()[1]
    assert pk.plot_sensitivity(table.iloc[[3, 2, 1]], top=2, ax=ax) is ax
    assert names_from_the_top(ax) == ["P(b=1 | a=1)", "P(a=1)"]


def test_without_attrs_the_ends_are_marked(table):
    table.attrs.clear()
    ax = pk.plot_sensitivity(table)
    assert spans(ax.containers[0]) == pytest.approx(table.to_numpy())
    ends = {line.get_label(): list(line.get_xdata()) for line in ax.lines}
    assert ends == {"lowered": list(table["low"]), "raised": list(table["high"])}


@pytest.mark.parametrize("scale", [1, 1e-3, 1e-9, 0])
@pytest.mark.parametrize("rows", [1, 4])
def test_no_text_overlaps_or_is_cut_off(table, rows, scale):
    parents = ", ".join(f"PARENT_{i}=RATHER_HIGH" for i in range(7))
    table.index = [f"P(x=1 | {parents})", r"P(cost=$\nonsense{$)", "W" * 70, "P(a=1)"]
    table[:] = 0.24 + (table - 0.24) * scale
    table.attrs["question"] = rf"P(cost=$\nonsense{{$ | {parents})"
    ax = pk.plot_sensitivity(table, top=rows)
    ax.set_title("A title")
    ax.figure.draw_without_rendering()
    low, high = ax.get_xlim()
    ticks = [tick for tick in ax.get_xticklabels() if low <= tick.get_position()[0] <= high]
    texts = [*ax.get_yticklabels(), *ticks, ax.xaxis.label, ax.title, ax.get_legend()]
    extents = [text.get_window_extent() for text in texts]
    assert all(ax.figure.bbox.count_contains(extent.corners()) == 4 for extent in extents)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))
    assert not any(extents[-1].overlaps(bar.get_window_extent()) for bar in ax.patches)


def test_bad_input_leaves_no_figure(table):
    for wrong, options, error, message in [
        (table, {"top": 0}, pk.InvalidDataError, "top must be"),
        (table, {"ax": "left"}, pk.InvalidDataError, "matplotlib Axes"),
        (table["low"], {}, pk.InvalidDataError, "not this Series"),
        (table[["low"]], {}, pk.InvalidDataError, "no column 'high'"),
        (table.assign(low="x"), {}, pk.InvalidDataError, "not numbers"),
        (table.assign(low=np.nan, high=np.nan), {}, pk.InvalidDataError, "no row"),
        (table.iloc[:0], {}, pk.InvalidDataError, "no row"),
        (pd.concat([table] * 51), {"top": 999}, pk.TooLargeError, "204 bars"),
    ]:
        with pytest.raises(error, match=message):
            pk.plot_sensitivity(wrong, **options)
    assert not plt.get_fignums()


def test_a_long_question_is_cut_short(table):
    table.attrs["question"] = f"P(a=1 | {', '.join(['finding=yes'] * 150)})"
    assert pk.plot_sensitivity(table).get_xlabel().count("\n") == 2
