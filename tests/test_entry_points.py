"""Random models through every call that reads a model and a frame, against one oracle."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import Cases, bare
from panels import IN_TIME, table
from strategies import randoms, shuffled, some_values

import pgmkit as pk

STATES = [["no", "yes", "so so"], [2, 0, 1], ["b", "a", "c"]]
# Few rows cannot identify much, and that is not at issue here.
pytestmark = [
    pytest.mark.filterwarnings("ignore::pgmkit.errors.PgmkitWarning"),
    pytest.mark.slow,
]


class Study:
    """A random model, and cases drawn from it with gaps and weights.

    "x" may be given, "root" is binary and has no parents at the first step, and "z" may be hidden.
    """

    def __init__(self, rng, kind):
        self.rng, self.in_time, self.is_directed = rng, kind == "in time", kind != "markov"
        self.names = ["x", "root", "z"] + ["y"] * (not self.in_time)
        self.states = {
            name: shuffled(rng, STATES)[0][: 2 if name == "root" else rng.choice([2, 2, 3])]
            for name in self.names
        }
        self.given, self.hidden = ["x"] * (rng.random() < 0.5), ["z"] * (rng.random() < 0.3)
        self.zeros, self.steps = rng.choice([0, 0.25]), IN_TIME if self.in_time else {}
        self.model = self._bayesian() if self.is_directed else self._markov()
        self._draw_cases()
        self.keywords = {"given": self.given, "weights": "n", **self.steps}
        self.keywords["hidden"] = {name: self.states[name] for name in self.hidden}

    def _values(self, names, zeros):
        values = some_values(self.rng, [len(self.states[name]) for name in names], zeros, 0)
        values[..., 0] += 0.1
        return values

    def _bayesian(self):
        rng, self.tables, self.parents = self.rng, {}, {}
        for step, (at, name) in itertools.product(range(1 + self.in_time), enumerate(self.names)):
            above = [(n, step) for n in self.names[:at] if name != "root"]
            above += [(n, 0) for n in self.names if step and (name != "x" or n == "x")]
            above = [parent for parent in shuffled(rng, above) if rng.random() < 0.6]
            values = self._values([*(n for n, _ in above), name], self.zeros * (name != "root"))
            node = (name, step) if self.in_time else name
            self.tables[node] = values / values.sum(axis=-1, keepdims=True)
            self.parents[node] = above if self.in_time else [n for n, _ in above]
        return self.with_tables({})

    def with_tables(self, changed):
        states = {node: self.states[node[0] if self.in_time else node] for node in self.tables}
        return pk.bayesian_network(self.tables | changed, parents=self.parents, states=states)

    def _markov(self):
        pairs = [p for p in itertools.combinations(self.names, 2) if self.rng.random() < 0.5]
        scopes = [*pairs, *zip(self.names)]
        factors = [(scope, self._values(scope, self.zeros)) for scope in scopes]
        return pk.markov_network(factors, states=self.states)

    def _draw_cases(self):
        rng, truth, rows, self.cases = self.rng, self.oracle(self.model, ()), [], []
        gaps = {name: rng.choice([0, 0.4]) for name in self.names}
        gaps |= dict.fromkeys(self.given, 0) | dict.fromkeys(self.hidden, 1)
        self.weights = rng.integers(1, 4, 8)
        for label, weight in enumerate(self.weights):
            whole = truth.drawn(rng, [{}] * (rng.integers(1, 4) if self.in_time else 1))
            steps = [{n: s for n, s in one.items() if rng.random() >= gaps[n]} for one in whole]
            if not label:
                steps[0] = {n: s for n, s in whole[0].items() if n not in self.hidden}
            is_skipped = len(steps) == 3 and not self.given and rng.random() < 0.3
            for step in range(len(steps)):
                if is_skipped and step == 1:
                    steps[step] = {}
                else:
                    rows.append({"id": label, "t": label + step, "n": weight, **steps[step]})
            self.cases.append(steps)
        seen = [name for name in self.names if name not in self.hidden]
        frame = pd.DataFrame(shuffled(rng, rows), columns=shuffled(rng, ["id", "t", "n", *seen]))
        self.frame = frame.set_axis([f"r{at}" for at in range(len(frame))])
        self.places = list(zip(frame["id"], frame["t"] - frame["id"], strict=True))
        self.order = range(len(self.cases)) if self.in_time else list(frame["id"])

    def oracle(self, network, given=None):
        return Cases(network, self.given if given is None else given, self.in_time)

    def logs(self, oracle):
        """In the order of the answers: by sequence, or by row of the frame."""
        return np.array([oracle.log_likelihood(self.cases[label]) for label in self.order])

    def check(self, oracle, frame, score, predict, impute, **steps):
        assert list(score(frame, **steps)) == pytest.approx(self.logs(oracle), abs=1e-8)
        for filtered in (False, True)[: 1 + self.in_time]:
            beliefs = predict(frame, self.names, filtered=filtered, **steps)
            assert beliefs.index.equals(frame.index)
            for row, (label, step) in zip(frame.index, self.places, strict=True):
                known = self.cases[label][: step + 1 if filtered else None]
                for name in self.names:
                    expected = oracle.belief(known, name, step)
                    assert beliefs.loc[row, name].to_dict() == pytest.approx(expected, abs=1e-8)
        completed = [list(steps) for steps in self.cases]
        rows = impute(frame, **steps).to_dict("records")
        for row, (label, step) in zip(rows, self.places, strict=True):
            assert self.cases[label][step].items() <= row.items()
            completed[label][step] = row
        for case, whole in zip(self.cases, completed, strict=True):
            assert oracle.masses(whole).max() == pytest.approx(oracle.masses(case).max(), rel=1e-8)


def check_the_engine(study):
    engine = pk.CliqueTreeInference(study.model)
    frame = study.frame.assign(**dict.fromkeys(study.hidden))
    methods = engine.log_likelihood, engine.predict_proba, engine.impute
    study.check(study.oracle(study.model, ()), frame, *methods, **study.steps)


def check_pymc(study):
    import pymc as pm
    import pytensor

    with pytensor.config.change_flags(mode=pytensor.Mode("py", "fast_compile")):
        with pm.Model() as model:
            rows = pk.network_likelihood(
                "rows", study.model, {}, observed=study.frame, **study.keywords
            )
        found = pm.logp(rows, model.rvs_to_values[rows]).eval()
    expected = study.weights[study.order] * study.logs(study.oracle(study.model))
    assert found == pytest.approx(expected, abs=1e-8)


def check_the_fit(study, is_bare):
    structure, options = study.model, study.keywords
    if is_bare:
        structure = bare(structure)
        options = options | {"hidden": dict.fromkeys(study.hidden, 2)}
        options["states"] = {n: own for n, own in study.states.items() if n not in study.hidden}
    first = pk.fit_network(structure, study.frame, restarts=1, max_iterations=200, **options)
    weights, frame = study.weights[study.order], study.frame
    if not is_bare:
        assert first.log_likelihood >= weights @ study.logs(study.oracle(study.model)) - 1e-8
    for fit in (pickle.loads(pickle.dumps(first)), first):
        oracle = study.oracle(fit.network)
        study.check(oracle, frame, fit.score_samples, fit.predict_proba, fit.impute)
        assert weights @ fit.score_samples(frame) == pytest.approx(fit.log_likelihood, abs=1e-7)
        design = frame.drop(columns="n")
        new = fit.simulate(design, seed=0)
        pd.testing.assert_frame_equal(new.isna(), design.isna())
        kept = ["id", "t", *study.given]
        pd.testing.assert_frame_equal(new[kept], design[kept])
        assert new.dtypes.equals(design.dtypes) and np.isfinite(fit.score_samples(new)).all()
        pd.testing.assert_frame_equal(new, first.simulate(design, seed=0))


def check_the_posterior(study):
    """With one free coin, each case's likelihood is a line in it, and the posterior an integral."""
    node = ("root", 0) if study.in_time else "root"
    fixed = [other for other in study.tables if other != node]
    posterior = pk.network_posterior(
        study.model, study.frame, fixed=fixed, marginalize=True, **study.keywords
    )
    ends = [np.exp(study.logs(study.oracle(study.with_tables({node: p})))) for p in np.eye(2)]
    points, widths = np.polynomial.legendre.leggauss(20)
    p = (points[:, None] + 1) / 2
    masses = widths / 2 * ((p * ends[0] + (1 - p) * ends[1]) ** study.weights[study.order]).prod(1)
    line = posterior.summary().loc[lambda lines: [v == node for v in lines["variable"]]].iloc[0]
    mean = np.average(p[:, 0], weights=masses)
    assert line["mean"] == pytest.approx(mean, abs=1e-9 + 5 * line.get("mcse", 0))
    if posterior.has_closed_form:
        assert posterior.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-8)
    network = posterior.mean_network()
    for other in fixed:
        if not (study.in_time and study.given and other == ("x", 1)):  # it may prove a constant
            assert table(network, other) == pytest.approx(study.tables[other])


@pytest.mark.parametrize("kind", ["bayesian", "markov", "in time"])
@settings(max_examples=settings().max_examples // 3)
@given(randoms, st.booleans())
def test_every_call_answers_for_the_same_model(kind, rng, is_bare):
    study = Study(rng, kind)
    check_the_engine(study)
    check_pymc(study)
    check_the_fit(study, is_bare)
    if study.is_directed:
        check_the_posterior(study)
