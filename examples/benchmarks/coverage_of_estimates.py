"""How often a fit's confidence intervals hold the truth, and whether exact deaths leave a bias.

A trial draws data with NumPy alone, fits them, and gives a line for each quantity: its estimate,
error and interval, and the truth. The intervals are at 94%, but for Rubin's at 95%.
"""

import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, run, sized, timed
from scipy import linalg, special, stats

import pgmkit as pk

TRIALS = sized(1000, 2)  # a standard error of 0.75 points
COLUMNS = ["estimate", "se", "lower", "upper"]


def drawn(chances, rng):
    """A state for each row of chances."""
    return (rng.random((len(chances), 1)) > np.cumsum(chances, axis=1)[:, :-1]).sum(axis=1)


def class_regression(rng, rows=500):
    """A hidden class follows x, and shows in two answers, a measurement and a count."""
    x = rng.normal(size=rows)
    z = rng.random(rows) < special.expit(-1 + x)
    frame = pd.DataFrame({item: rng.random(rows) < 0.2 + 0.6 * z for item in "ab"})
    frame = frame.assign(x=x, y=rng.normal(2 * z + 0.5 * x), n=rng.poisson(np.exp(0.5 + 0.7 * z)))
    graph = nx.DiGraph(("z", child) for child in "abyn")
    cpds = {"z": pk.Logit("x"), "y": pk.Normal("x"), "n": pk.Poisson()}
    fit = pk.fit_network(graph, frame, hidden={"z": 2}, cpds=cpds, restarts=2)
    truth = {"z=1: Intercept": -1, "z=1: x": 1}
    for state in 0, 1:  # the commoner class comes first, as it does here
        truth[f"y | z={state}: Intercept"] = 2 * state
        truth[f"y | z={state}: x"] = 0.5
        truth[f"y | z={state}: sd"] = 1
        truth[f"n | z={state}: Intercept"] = 0.5 + 0.7 * state
    return fit.coefficients()[COLUMNS].assign(truth=pd.Series(truth))


def diagnosis(rng, rows=400):
    """Illness is verified more often after a positive test, and a fifth of two columns is lost."""
    smokes = rng.random(rows) < 0.4
    ill = rng.random(rows) < np.where(smokes, 0.5, 0.25)
    test, cough = (rng.random(rows) < np.where(ill, *own) for own in [(0.8, 0.15), (0.6, 0.3)])
    frame = pd.DataFrame({"smokes": smokes, "ill": ill, "test": test, "cough": cough}, dtype=float)
    lost = {"smokes": 0.2, "ill": np.where(test, 0.1, 0.5), "test": 0, "cough": 0.2}
    frame = frame.mask(pd.DataFrame({name: rng.random(rows) < own for name, own in lost.items()}))
    graph = nx.DiGraph([("smokes", "ill"), ("ill", "test"), ("ill", "cough")])

    def answers(fit):
        (a, b), (c, d) = fit.network.get_cpds("ill").values
        case = pd.DataFrame({"test": [1], "cough": [0]})
        chance = fit.predict_proba(case, "ill").iloc[0, 1]
        return {"odds ratio": a * d / (b * c), "P(ill given the test and no cough)": chance}

    if_ill, if_well = 0.35 * 0.8 * 0.4, 0.65 * 0.15 * 0.7
    found = pk.fit_network(graph, frame, restarts=1).estimate(answers)
    return found.assign(truth=[3, if_ill / (if_ill + if_well)])


def forecast(rng, people=200, steps=6):
    """From a hidden chain: the chance of the last reading, five steps after it was seen twice."""
    first, moves = np.array([0.6, 0.4]), np.array([[0.9, 0.1], [0.15, 0.85]])
    readings = np.array([[0.75, 0.2, 0.05], [0.1, 0.2, 0.7]])
    states = [drawn(np.tile(first, (people, 1)), rng)]
    while len(states) < steps:
        states.append(drawn(moves[states[-1]], rng))
    person, time = np.divmod(np.arange(people * steps), steps)
    frame = pd.DataFrame(
        {"id": person, "t": time, "y": drawn(readings[np.ravel(states, "F")], rng)}
    )
    graph = nx.DiGraph([(("z", 0), ("z", 1)), (("z", 0), ("y", 0))])
    fit = pk.fit_network(graph, frame, hidden={"z": 2}, sequence="id", time="t", restarts=2)
    history = pd.DataFrame({"id": 0, "t": [0, 1, 6], "y": [2, 2, None]})
    found = fit.estimate(lambda fit: {"five steps on": fit.predict_proba(history, "y").iloc[2, 2]})
    now = (first * readings[:, 2]) @ moves * readings[:, 2]
    return found.assign(truth=now / now.sum() @ np.linalg.matrix_power(moves, 5) @ readings[:, 2])


def survey(rng, strata=5, clusters=8, size=15):
    """Each cluster has a share of its own. Someone ill is twice as likely to be asked."""
    means = np.linspace(0.2, 0.4, strata).repeat(clusters)
    shares = rng.beta(8 * means, 8 * (1 - means)).repeat(2 * size)
    cluster = np.arange(len(shares)) // (2 * size)
    frame = pd.DataFrame({"psu": cluster % clusters, "stratum": cluster // clusters})
    frame["ill"] = rng.random(len(frame)) < shares
    frame["weight"] = np.where(frame["ill"], 1.5, 3)
    frame = frame[rng.random(len(frame)) < 1 / frame["weight"]]
    design = pk.Survey("weight", cluster="psu", strata="stratum")
    fit = pk.fit_network(nx.empty_graph(["ill"], nx.DiGraph), frame, weights=design)
    return fit.summary().loc[["P(ill=True)"], COLUMNS].assign(truth=0.3)


def rubin(rng, missing, rows=400, m=20):
    """Two shares, from frames whose y was imputed."""
    x = rng.random(rows) < 0.5
    y = np.where(rng.random(rows) < missing, np.nan, rng.random(rows) < 0.3 + 0.4 * x)
    frame = pd.DataFrame({"x": x, "y": y})
    fit = pk.fit_network(nx.DiGraph([("x", "y")]), frame, restarts=1)
    filled = np.array([own["y"] for own in fit.imputations(frame, m, seed=rng)])
    lines = {}
    for name, values, truth in ("P(y=1)", filled, 0.5), ("P(y=1 given x)", filled[:, x], 0.7):
        shares = values.mean(axis=1)
        within = np.mean(shares * (1 - shares)) / values.shape[1]
        between = (1 + 1 / m) * shares.var(ddof=1)
        mean, error = shares.mean(), np.sqrt(within + between)
        reach = error * stats.t.ppf(0.975, (m - 1) * (1 + within / between) ** 2)
        lines[f"{name}, {missing:.0%} missing"] = mean, error, mean - reach, mean + reach, truth
    return pd.DataFrame(lines.values(), list(lines), [*COLUMNS, "truth"])


def imputation(rng):
    return pd.concat([rubin(rng, missing) for missing in (0.3, 0.6)])


def simulated(trial, count, seed=0):
    """By quantity: the share covered, and the mean and spread of (estimate − truth) / se."""
    lines = pd.concat(map(trial, np.random.default_rng(seed).spawn(count)))
    is_covered = lines["truth"].between(lines["lower"], lines["upper"])
    scores = ((lines["estimate"] - lines["truth"]) / lines["se"]).groupby(level=0, sort=False)
    covered = is_covered.groupby(level=0, sort=False).mean()
    return pd.DataFrame({"covered": covered, "bias": scores.mean(), "spread": scores.std()})


def report(trial, nominal, count=TRIALS):
    seconds, found = timed(simulated, trial, count)
    title = f"{trial.__name__}, {count:,} trials in {seconds:.0f} s"
    header(title, "Nominal %", "Covered %", "Bias, in errors", "Spread, in errors")
    for name, (covered, bias, spread) in found.iterrows():
        name = name.replace("|", "given")
        row(name, nominal, f"{100 * covered:.1f}", f"{bias:.2f}", f"{spread:.2f}")


def coefficients():
    """Among ten quantities, a thousand trials would often leave one two points off by chance."""
    report(class_regression, 94, 4 * TRIALS)


def queries():
    report(diagnosis, 94)


def forecasts():
    report(forecast, 94)


def surveys():
    report(survey, 94)


def imputations():
    report(imputation, 95)


RATES = {(0, 1): 0.12, (0, 3): 0.04, (1, 2): 0.2, (1, 3): 0.08, (2, 3): 0.35}
READINGS = np.array([[0.95, 0.05, 0, 0], [0.2, 0.7, 0.1, 0], [0, 0.15, 0.85, 0], [0, 0, 0, 1]])
GENERATOR = np.array([[RATES.get((i, j), 0) for j in range(4)] for i in range(4)])
GENERATOR -= np.diag(GENERATOR.sum(axis=1))
DEAD = 3


def follow_up(rng, patients):
    """A quarter of the yearly visits are skipped, but no death is: a skipped year means alive.

    The last visit is kept, so that everyone is known to be alive for as long as a death would show.
    """
    rows = []
    for patient, last in enumerate(rng.integers(2, 12, patients)):
        grade, leaves = 0, rng.exponential(-1 / GENERATOR[0, 0])
        for year in range(last + 1):
            while grade != DEAD and leaves < year:
                grade = rng.choice(4, p=GENERATOR[grade].clip(0) / -GENERATOR[grade, grade])
                leaves += 0 if grade == DEAD else rng.exponential(-1 / GENERATOR[grade, grade])
            if grade == DEAD:
                rows.append((patient, leaves, grade))
                break
            if year in (0, last) or rng.random() < 0.75:
                rows.append((patient, year, grade))
    visits = pd.DataFrame(rows, columns=["patient", "years", "grade"])
    return visits.assign(reading=drawn(READINGS[visits.pop("grade")], rng))


def yearly_deaths(visits, is_exact):
    """The chance of dying within a year, by grade: from exact times, or on a grid of years."""
    moves = np.triu(np.ones((4, 4)))
    start = pk.bayesian_network(
        {
            ("grade", 0): [1, 0, 0, 0],
            ("grade", 1): moves / moves.sum(axis=1, keepdims=True),
            ("reading", 0): READINGS,
        },
        parents={("grade", 1): [("grade", 0)], ("reading", 0): [("grade", 0)]},
    )
    cpds = {"grade": pk.Rates(list(RATES), exact=[DEAD])} if is_exact else None
    visits = visits if is_exact else visits.assign(years=np.ceil(visits["years"]))
    options = {"hidden": ["grade"], "sequence": "patient", "time": "years", "restarts": 1}
    fit = pk.fit_network(start, visits, cpds=cpds, **options)
    found = fit.estimate(lambda fit: fit.chain("grade").transitions()[DEAD][:DEAD])
    return found.assign(truth=linalg.expm(GENERATOR)[:DEAD, DEAD])


def progression():
    patients = sized(60_000, 200)
    visits = follow_up(np.random.default_rng(0), patients)
    header(f"Death within a year, {patients:,} patients", "Truth", "Estimate", "Errors off")
    for name, is_exact in ("a yearly chain", False), ("Rates(exact=)", True):
        for grade, line in yearly_deaths(visits, is_exact).iterrows():
            off = (line["estimate"] - line["truth"]) / line["se"]
            figures = f"{line['truth']:.4f}", f"{line['estimate']:.4f}", f"{off:.1f}"
            row(f"{name}, from grade {grade + 1}", *figures)


if __name__ == "__main__":
    run(coefficients, queries, forecasts, surveys, imputations, progression)
