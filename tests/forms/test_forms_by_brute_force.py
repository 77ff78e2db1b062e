"""Random networks and two-slice models that mix the forms with plain tables, by enumeration."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import oracle_of_forms as oracle
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from oracle_of_forms import Node, Study

import pgmkit as pk

pytestmark = pytest.mark.filterwarnings("ignore::pgmkit.errors.PgmkitWarning")
seeds, some = (
    st.integers(0, 2**32),
    settings(max_examples=settings().max_examples // 5, phases=[Phase.generate]),
)


def direction(fit, rng):
    """A change of the fit's values that keeps its zeros, its fixed tables and its rows' sums."""
    space, change = fit._space, rng.normal(size=len(fit._values))
    entries, noise = (own[: space.tables.size] for own in (fit._values, change))
    noise *= space.is_movable
    noise[:] = entries * (noise - space.tables.row_totals(entries * noise))
    return change


def moved(fit, change):
    return replace(fit, _values=fit._values + change)


def log_likelihood(study, fit):
    return study.weights @ oracle.log_likelihoods(study, oracle.parameters_of(fit)[0])


@pytest.mark.slow
@pytest.mark.usefixtures("either_way")
class TestOnEachRoute:
    @pytest.mark.parametrize("steps", [1, 3])
    @some
    @given(seed=seeds)
    def test_values_and_gradients(self, steps, seed):
        rng = np.random.default_rng(seed)
        study = oracle.random_study(rng, steps)
        fit = study.fit(restarts=1, max_iterations=1)
        assert fit.log_likelihood == pytest.approx(study.weights @ fit.score_samples(study.frame))

        # On so few cases a step may reach rates of millions, which are capped. So it is shortened.
        is_coefficient = np.arange(len(fit._values)) >= fit._space.tables.size
        other = moved(fit, 0.1 * direction(fit, rng) - 0.7 * is_coefficient * fit._values)
        parameters, scores = oracle.parameters_of(other)[0], other.score_samples(study.frame)
        assert scores.to_numpy() == pytest.approx(
            oracle.log_likelihoods(study, parameters), abs=1e-7
        )
        if asked := [name for name in study.discrete if name not in study.given]:
            wanted = np.hstack([oracle.beliefs(study, parameters, name) for name in asked])
            assert other.predict_proba(study.frame, asked).values == pytest.approx(wanted, abs=1e-7)

        change = 1e-5 * direction(other, rng)
        gradient, _ = fit._peak._method(fit._space).slopes(other._values)
        up, down = (log_likelihood(study, moved(other, sign * change)) for sign in (1, -1))
        assert gradient @ change == pytest.approx((up - down) / 2, rel=1e-4, abs=1e-9)


def class_regression():
    half, answers = np.full(2, 0.5), np.array([[0.9, 0.1], [0.2, 0.8]])
    nodes = [
        Node("a", [], half, pk.Logit("u")),
        Node("b", [("a", 0)], answers),
        Node("c", [("a", 0)], answers),
        Node("y", [("a", 0)], answers, pk.Normal("u")),
        Node("z", [("a", 0)], answers, pk.Poisson()),
    ]
    return Study({node.name: node for node in nodes}, {}, hidden=["a"])


def misread_deaths():
    """The last state of the hidden chain is exact, and only its child shows it."""
    rates = pk.Rates({(0, 1): "u", (0, 2): "1", (1, 2): "1"}, exact=[2])
    readings = np.array([[0.8, 0.2, 0], [0.1, 0.9, 0], [0, 0, 1]])
    first = [Node("a", [], np.array([1.0, 0, 0])), Node("b", [("a", 0)], readings)]
    later = Node("a", [("a", 1)], np.full((3, 3), 1 / 3), rates)
    return Study({node.name: node for node in first}, {"a": later}, 4, hidden=["a"])


@pytest.mark.slow
@pytest.mark.parametrize("make", [class_regression, misread_deaths])
def test_the_covariance_is_the_inverse_hessian_or_a_surveys_sandwich(make):
    study = make()
    study.grid = oracle.random_grid(study, np.random.default_rng(0), cases=300)
    fit = study.fit(restarts=2)
    peak, titles = oracle.parameters_of(fit)
    # Of a table's row of two possible entries the first is free, and the second takes the rest.
    free = [k for k in peak if k[-1] or (k[-2] == 0 and 0 < peak[k] < 1 and not k[1])]
    assert len(free) == fit.parameters
    lines = [titles[key] for key in free]
    steps = 1e-3 * np.sqrt(np.diag(fit.covariance.loc[lines, lines]))

    def at(*changes):
        """By case, weighted."""
        parameters = dict(peak)
        for position, sign in changes:
            parameters[key := free[position]] += sign * steps[position]
            if key[-1] is None:
                parameters[*key[:-2], 1, None] -= sign * steps[position]
        return study.weights * oracle.log_likelihoods(study, parameters)

    ups, downs = (np.array([at((i, sign)) for i in range(len(free))]) for sign in (1, -1))
    hessian, here, singly = np.empty((len(free),) * 2), at().sum(), (ups + downs).sum(axis=1)
    for i, j in combinations_with_replacement(range(len(free)), 2):
        jointly = sum(at((i, sign), (j, sign)).sum() for sign in (1, -1))
        difference = jointly - singly[i] - singly[j] + 2 * here
        hessian[i, j] = hessian[j, i] = difference / (2 * steps[i] * steps[j])
    inverse = np.linalg.inv(-hessian)
    # Clusters of five cases, in one stratum.
    totals = ((ups - downs) / (2 * steps[:, None])).reshape(len(free), -1, 5).sum(axis=-1)
    sandwich = inverse @ (totals.shape[1] * np.cov(totals)) @ inverse
    study.grid["cluster"] = study.grid["id"] // 5
    surveyed = study.fit(restarts=2, weights=pk.Survey("w", cluster="cluster"))
    for own, wanted in (fit, inverse), (surveyed, sandwich):
        errors, found = np.sqrt(np.diag(wanted)), own.covariance.loc[lines, lines].to_numpy()
        assert np.abs((found - wanted) / np.outer(errors, errors)).max() < 2e-3
        of_coefficients = errors[[key[-1] is not None for key in free]]
        assert own.coefficients()["se"].tolist() == pytest.approx(of_coefficients, rel=1e-3)
