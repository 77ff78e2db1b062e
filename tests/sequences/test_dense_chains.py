"""The dense recursions on long chains, against a forward and backward pass in logs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy import stats
from scipy.special import logsumexp, softmax
from strategies import randoms, some_values

import pgmkit as pk
from pgmkit.sequences import dense, likelihood

CHAIN = nx.DiGraph([(("z", 0), ("z", 1)), (("z", 0), ("y", 0))])


@pytest.fixture(scope="module", autouse=True)
def dense_route():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            likelihood, "cheapest_route", lambda c, _: "dense" if "dense" in c else "plain"
        )
        patch.setattr(dense, "_MOVES_PER_CALL", 300)
        yield


@pytest.fixture(scope="class")
def no_other_route():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(likelihood, "FactoredChain", None)
        yield


def in_logs(start, moves, log_likelihoods):
    """The log mass, the filter, the smoother, each move's expected count, and the best log mass."""
    steps, states = log_likelihoods.shape
    with np.errstate(divide="ignore"):
        start, moves = np.log(start), np.log(np.broadcast_to(moves, (steps, states, states)))
    forward, backward = np.zeros((2, steps, states))
    forward[0] = best = start + log_likelihoods[0]
    for t in range(1, steps):
        forward[t] = logsumexp(forward[t - 1, :, None] + moves[t], axis=0) + log_likelihoods[t]
        best = (best[:, None] + moves[t]).max(axis=0) + log_likelihoods[t]
        backward[-t - 1] = logsumexp(moves[-t] + log_likelihoods[-t] + backward[-t], axis=1)
    total = logsumexp(forward[-1])
    pairs = forward[:-1, :, None] + moves[1:] + (log_likelihoods + backward)[1:, None] - total
    smoothed = np.exp(forward + backward - total)
    return total, softmax(forward, axis=1), smoothed, np.exp(pairs), best.max()


def chain(start, moves, emissions):
    tables = {("z", 0): start, ("z", 1): moves, ("y", 0): emissions}
    return pk.bayesian_network(tables, parents={("z", 1): [("z", 0)], ("y", 0): [("z", 0)]})


def check_chain(start, moves, emissions, seen):
    """``seen`` is -1 at a step that has no row."""
    with np.errstate(divide="ignore"):
        logs = np.log(np.vstack([emissions.T, np.ones(len(start))]))[seen]
    total, filtered, smoothed, pairs, best = in_logs(start, moves, logs)
    model, every_step = chain(start, moves, emissions), pd.DataFrame({"t": range(len(seen))})
    engine, frame = pk.CliqueTreeInference(model), every_step.assign(y=seen)[seen >= 0]
    assert engine.log_likelihood(frame, time="t").item() == pytest.approx(total)
    for is_filtered, expected in (False, smoothed), (True, filtered):
        found = engine.predict_proba(frame, "z", time="t", filtered=is_filtered)
        assert found.to_numpy() == pytest.approx(expected[seen >= 0], abs=1e-9)
    one_step = pk.fit_network(model, frame, hidden=["z"], time="t", restarts=1, max_iterations=1)
    counts, fitted = pairs.sum(axis=0), one_step.network.get_cpds(("z", 1)).values.T
    assert fitted * counts.sum(axis=1, keepdims=True) == pytest.approx(counts, abs=1e-7)
    if (seen >= 0).all():
        path = engine.impute(frame, time="t")["z"].to_numpy(int)
        chances = np.append(start[path[0]], moves[path[:-1], path[1:]])
        assert (np.log(chances) + logs[frame.index, path]).sum() == pytest.approx(best)


@pytest.mark.filterwarnings("ignore::pgmkit.errors.PgmkitWarning")
@pytest.mark.usefixtures("no_other_route")
class TestOnPlainNumbers:
    @pytest.mark.parametrize("states", [2, 5, 13])
    @settings(max_examples=4)
    @given(rng=randoms)
    def test_zeros_and_skipped_steps(self, states, rng):
        moves, emissions = (some_values(rng, (states, n), 0.3, 0) for n in (states, 3))
        moves, emissions[:, 0] = moves + np.roll(np.eye(states), 1, axis=1), 1
        moves, emissions = (own / own.sum(axis=1, keepdims=True) for own in (moves, emissions))
        start, state, seen = np.eye(states)[0], 0, np.empty(60, int)
        for t in range(len(seen)):
            seen[t], state = rng.choice(3, p=emissions[state]), rng.choice(states, p=moves[state])
        seen[1:-1][rng.random(len(seen) - 2) < rng.choice([0, 0.3])] = -1
        check_chain(start, moves, emissions, seen)

    def test_measurements_and_a_covariate_on_the_moves(self):
        rng, steps = np.random.default_rng(0), 300
        level = np.repeat(rng.integers(2, size=steps // 10), 10)
        frame = pd.DataFrame({"t": range(steps), "x": rng.normal(size=steps)})
        frame["y"] = np.where(rng.random(steps) < 0.1, np.nan, rng.normal(3.0 * level))
        forms = {("z", 1): pk.Logit("x"), "y": pk.Normal()}
        fit = pk.fit_network(CHAIN, frame, hidden={"z": 2}, cpds=forms, time="t", restarts=2)
        start = fit.network_at({"x": 0}).get_cpds(("z", 0)).values

        def log_likelihood(coefficients):
            (a, b), (c, d), (low, narrow), (high, wide) = coefficients.reshape(4, 2)
            odds = np.stack([a + b * frame["x"], c + d * frame["x"]], axis=1)
            densities = stats.norm.logpdf(frame[["y"]], [low, high], [narrow, wide])
            moves = softmax(np.stack([0 * odds, odds], axis=2), axis=2)
            return in_logs(start, moves, np.nan_to_num(densities))[0]

        table = fit.coefficients().sort_values("variable", key=lambda c: c == "y", kind="stable")
        peak, errors = table["estimate"].to_numpy(), table["se"].to_numpy()
        assert fit.log_likelihood == pytest.approx(log_likelihood(peak))
        for change in 1e-3 * np.diag(errors):
            assert abs(log_likelihood(peak + change) - log_likelihood(peak - change)) < 1e-4

    def test_draws_fill_in_what_lies_between_the_slices(self):
        """The hidden h is a child of the previous z, and a parent of this one."""
        enters, leaves = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.8, 0.2], [0.25, 0.75]])
        tables = {("z", 0): [0.4, 0.6], ("h", 0): [0.5, 0.5], ("h", 1): enters, ("z", 1): leaves}
        model = pk.bayesian_network(tables, parents={("h", 1): [("z", 0)], ("z", 1): [("h", 1)]})
        count = 20_000
        frame = pd.DataFrame({"id": np.arange(count).repeat(2), "t": [0, 1] * count})
        frame["z"] = [None, 1] * count
        filled = pk.CliqueTreeInference(model).impute(
            frame, method="sample", seed=0, sequence="id", time="t"
        )
        expected = np.array([[0.4], [0.6]]) * enters * leaves[:, 1]
        found = pd.crosstab(filled["z"].to_numpy()[::2], filled["h"].to_numpy()[1::2]) / count
        assert found.to_numpy() == pytest.approx(expected / expected.sum(), abs=0.02)

    def test_an_impossible_step_is_named(self):
        model = chain([0.5, 0.5], np.eye(2), np.eye(2))
        frame = pd.DataFrame({"t": range(200), "y": [0] * 150 + [1] * 50})
        for call in "impute", "predict_proba":
            with pytest.raises(pk.ImpossibleEvidenceError, match="Time 150"):
                arguments = ["z"] * (call == "predict_proba")
                getattr(pk.CliqueTreeInference(model), call)(frame, *arguments, time="t")


@pytest.mark.filterwarnings("ignore::pgmkit.errors.PgmkitWarning")
@pytest.mark.parametrize("seen", [[1] * 60 + [0] * 70, [0] * 70 + [1] * 60, [0, 1] * 65])
@pytest.mark.parametrize("leaving", [0, 1e-30, 0.1])
def test_a_state_whose_chance_is_too_small_for_a_float(seen, leaving):
    moves = np.array([[1 - leaving, leaving], [0, 1]])
    emissions = np.array([[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]])
    check_chain(np.array([0.3, 0.7]), moves, emissions, np.array(seen))


@pytest.mark.filterwarnings("ignore::pgmkit.errors.PgmkitWarning")
@pytest.mark.parametrize("middle", [100, 119, 120, 121, 300])
def test_a_state_that_fades_from_both_ends_may_still_be_the_likelier(middle):
    emissions = np.array([[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]])
    seen = np.array([0] * 60 + [1] * middle + [0] * 60)
    check_chain(np.array([0.3, 0.7]), np.eye(2), emissions, seen)


@pytest.mark.filterwarnings("ignore::pgmkit.errors.PgmkitWarning")
@pytest.mark.usefixtures("no_other_route")
def test_a_fit_stays_on_plain_numbers_when_a_state_fades_for_good():
    moves, emissions = np.array([[0.99, 0.01], [0, 1]]), np.array([[0.9, 0.1], [0.1, 0.9]])
    seen, start = np.array([0] * 1000 + [1] * 1000), np.array([1.0, 0])
    frame, model = pd.DataFrame({"t": range(2000), "y": seen}), chain(start, moves, emissions)
    fit = pk.fit_network(model, frame, hidden=["z"], time="t", restarts=1, max_iterations=1)
    counts = in_logs(start, moves, np.log(emissions.T)[seen])[3].sum(axis=0)
    assert fit.network.get_cpds(("z", 1)).values[:, 0] == pytest.approx(counts[0] / counts[0].sum())
