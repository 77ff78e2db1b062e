"""The engine's estimates of what each route costs, beside the times. Its constants rest on these.

An estimate need only be near enough to choose well, so the last column is the one that matters.
"""

import logging
import statistics

import numpy as np
from common import best_time, header, network, row, run, sized, timed, with_gaps

from pgmkit.adapters.frames import Frame
from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.memory import read_budget
from pgmkit.core.tables import Tables
from pgmkit.problem.reading import read_evidence
from pgmkit.problem.structure import specification_of

ROUTES = "plain", "listed", "parts"
# A network, its rows, the share of empty cells, and the passes: one start of EM takes about 50.
JOBS = sized(
    [
        ("child", 100, 0.2, 1),
        ("child", 2000, 0.5, 50),
        ("alarm", 400, 0.2, 1),
        ("alarm", 400, 0.2, 50),
        ("alarm", 10_000, 0.2, 50),
        ("alarm", 10_000, 0.7, 1),
        ("hepar2", 2000, 0.2, 50),
        ("win95pts", 2000, 0.5, 1),
        ("hailfinder", 2000, 0.2, 50),
        ("insurance", 2000, 0.5, 50),
        ("insurance", 2000, 0.8, 1),
    ],
    [("asia", 20, 0.2, 2)],
)


class LastEstimates(logging.Handler):
    """The chooser logs each route's total for the job, in nanoseconds."""

    def emit(self, record):
        self.totals = record.args[1]


def measure(model, rows, runs, route):
    """The seconds of preparing a route and of all its runs."""
    tables, every = Tables(model.cards, model.scopes), range(len(model.scopes))
    entries = tables.join(model.tables)
    options = {"differentiated": every, "cpds": every, "support": entries > 0, "route": route}
    likelihood = RowPlanner(tables, read_budget(None, 1), **options).lay(*rows, runs=runs)
    set_up = timed(lambda: likelihood.cost)[0]
    return set_up + runs * best_time(lambda: likelihood.gradient(entries), 5)


def estimates():
    log, last = logging.getLogger("pgmkit.circuit.rows"), LastEstimates()
    log.addHandler(last)
    log.setLevel(logging.DEBUG)
    header("Gradients, ms (estimate)", *ROUTES, "The cheapest by estimate, over the quickest")
    ratios = {route: [] for route in ROUTES}
    for name, count, missing, runs in JOBS:
        source = network(name)
        model = read_model(source)
        frame = Frame(with_gaps(source, count, missing))
        rows = read_evidence(specification_of(model), frame, (), 2**40).cases.distinct().cases
        measure(model, rows, runs, None)
        estimated = {route: total / 1e9 for route, total in last.totals.items()}
        seconds = {
            route: min(measure(model, rows, runs, route) for _ in range(2)) for route in ROUTES
        }
        for route in ROUTES:
            ratios[route].append(estimated[route] / seconds[route])
        loss = seconds[min(estimated, key=estimated.get)] / min(seconds.values())
        cells = [f"{seconds[route] * 1e3:.0f} ({estimated[route] * 1e3:.0f})" for route in ROUTES]
        row(f"{count:,} rows of {name}, {missing:.0%} missing, × {runs}", *cells, f"{loss:.2f}")
    spreads = [
        f"{statistics.median(r):.2f}, {np.min(r):.2f} to {np.max(r):.2f}" for r in ratios.values()
    ]
    row("estimate over time: median and range", *spreads, "")
    log.removeHandler(last)
    log.setLevel(logging.NOTSET)


if __name__ == "__main__":
    run(estimates)
