"""What the reasons advise fits the sampler that made the run."""

import arviz as az
import numpy as np
import pytest
from pgmpy.factors.discrete import State
from pgmpy.sampling import BayesianModelSampling
from scipy import stats
from verdicts.runs import SURE, as_result, assert_agrees_but_for_chance, chains, correlated, judged

import pgmkit as pk

NORMAL = stats.norm(0, 1)
CALM = np.zeros((4, 1000), bool)
SAMPLERS = {
    "nuts": lambda draws: as_result(draws, diverging=CALM, tree_depth=CALM + 2),
    "nutpie": lambda draws: as_result(draws, diverging=CALM, maxdepth_reached=CALM),
    "hmc": lambda draws: as_result(draws, diverging=CALM),
    "gibbs": lambda draws: as_result(draws, {"method": "gibbs"}),
    "unknown": lambda draws: draws,
}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_advice_is_for_the_sampler_that_ran(rng, sampler):
    def advice(draws, exact):
        return " ".join(judged(SAMPLERS[sampler]({"x": draws}), exact).reasons)

    may_be_gibbs, may_be_hmc = sampler in ("gibbs", "unknown"), sampler in ("hmc", "unknown")
    dependence = advice(correlated(rng, 0.5), stats.multivariate_normal([0, 0]))
    assert ("newest values" in dependence) == may_be_gibbs
    assert ("wrong sign" in dependence) == (sampler != "gibbs")
    frozen = advice(chains(rng) * [[0], [1], [1], [1]], NORMAL)
    assert ("variables at once" in frozen) == may_be_gibbs
    assert ("or NUTS" in frozen) == may_be_hmc
    for draws in (1.5 * chains(rng), (-1) ** np.arange(1000) * chains(rng, 0.995)):
        assert ("path length" in advice(draws, NORMAL)) == may_be_hmc


def test_a_frozen_discrete_variable_beside_nuts_is_told_of_blocks():
    stuck = SAMPLERS["nuts"]({"z": np.repeat([[0], [1], [0], [1]], 1000, axis=1)})
    assert "several variables at once" in " ".join(judged(stuck, stats.bernoulli(0.5)).reasons)


def test_divergences_come_with_a_mention_of_reparameterising(rng):
    run = as_result({"x": chains(rng)}, diverging=np.eye(4, 1000, dtype=bool), tree_depth=CALM + 2)
    (reason,) = pk.report(run).reasons
    assert "Raise target_accept; reparameterise" in reason


@pytest.mark.parametrize(
    ("exact", "var_name"), [({"y": NORMAL}, None), (NORMAL, "y"), (None, ["mu", "y"])]
)
def test_a_variable_of_another_group_is_pointed_to(rng, exact, var_name):
    groups = {"posterior": {"mu": chains(rng)}, "observed_data": {"y": np.ones(3), "n": np.ones(3)}}
    groups |= {name: {"y": chains(rng)} for name in ("posterior_predictive", "prior_predictive")}
    result = az.from_dict(**groups) if az.__version__.startswith("0.") else az.from_dict(groups)
    with pytest.raises(pk.UnknownVariableError, match=r"result\['posterior_predictive'\]"):
        pk.report(result, exact, var_name=var_name)
    assert judged(result["posterior_predictive"], {"y": NORMAL}).verdict == "agree"
    with pytest.raises(pk.UnknownVariableError, match="Unknown variable 'n'"):
        pk.compare(result, {"n": NORMAL})


@pytest.mark.slow
def test_fixed_step_hmc_that_diverges_is_told_of_its_step_size():
    coin = pk.beta_posterior(heads=5000, tails=5000)

    def run(step_size):
        draws = pk.sample(coin, method="hmc", step_size=step_size, n_steps=10, tune=100, seed=1)
        return pk.report(draws, coin, alpha=SURE)

    coarse, fine = run(0.05), run(0.02)
    assert "diverged. Lower the step size" in " ".join(coarse.reasons)
    assert "target_accept" not in " ".join(coarse.reasons)
    assert_agrees_but_for_chance(fine)
    rates = [float(page.settings["acceptance rate"]) for page in (coarse, fine)]
    assert rates[0] < 0.3 and rates[1] > 0.8


def test_weighted_draws_are_refused_and_rejection_sampling_agrees(student):
    options = {"evidence": [State("L", 1)], "size": 2000, "seed": 0, "show_progress": False}
    sampler = BayesianModelSampling(student)
    exact = pk.CliqueTreeInference(student).query(list("DIGS"), {"L": 1})
    weighted = sampler.likelihood_weighted_sample(**options)
    in_chains = weighted.assign(chain=0, draw=range(2000))
    for arguments in [(own, exact) for own in (weighted, in_chains, dict(weighted))] + [
        (weighted[list("DI")], weighted)
    ]:
        with pytest.raises(pk.InvalidDataError, match=r"'_weight'.* rejection_sample"):
            pk.compare(*arguments)
    assert judged(sampler.rejection_sample(**options), exact).verdict == "agree"
