"""A state that the model rules out takes no part in a regression."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import pgmkit as pk


@pytest.mark.parametrize("impossible", range(4))
def test_a_logit_is_that_of_the_possible_states(impossible):
    rng = np.random.default_rng(impossible)
    x, possible = rng.normal(size=200), np.delete(np.arange(4), impossible)
    y = possible[np.argmax(np.outer(x, [0, 1, -1]) + rng.gumbel(size=(200, 3)), axis=1)]
    model = pk.bayesian_network({"y": (np.arange(4) != impossible) / 3})
    fit = pk.fit_network(model, pd.DataFrame({"x": x, "y": y}), cpds={"y": pk.Logit("x")})
    expected = sm.MNLogit(y, sm.add_constant(x)).fit(disp=0)
    assert fit.log_likelihood == pytest.approx(expected.llf, abs=1e-5)
    assert fit.parameters == 4
