"""A disease that is graded at irregular visits, sometimes wrongly, with exact days of death.

    PGMKIT_DATA=path/to/data python cav_progression.py

The data are the follow-up of 622 heart transplants for vasculopathy, from R's msm package.
Grade 4 is death, and sex is 1 for a woman.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import pgmkit as pk

visits = pd.read_csv(Path(os.environ["PGMKIT_DATA"]) / "tables" / "cav_visits.csv")
# The first row is the transplant. Its grade is 1 by definition, and so is no reading.
visits["reading"] = visits["grade"].mask(visits["years"] == 0)
visits = visits.drop(columns="grade")

start = pk.bayesian_network(
    {
        ("grade", 0): [1, 0, 0, 0],
        ("grade", 1): np.eye(4),  # Rates takes its place
        # The zeros say that a reading is at most one grade off, and death never mistaken.
        ("reading", 0): [[0.9, 0.1, 0, 0], [0.1, 0.8, 0.1, 0], [0, 0.1, 0.9, 0], [0, 0, 0, 1]],
    },
    parents={("grade", 1): [("grade", 0)], ("reading", 0): [("grade", 0)]},
    states=dict.fromkeys([("grade", 0), ("grade", 1), ("reading", 0)], (1, 2, 3, 4)),
)
moves = dict.fromkeys([(1, 2), (1, 4), (2, 3), (2, 4), (3, 4)], "1")


def fit_of(moves):
    """The zeros leave few peaks, so a few starts are enough."""
    cpds = {"grade": pk.Rates(moves, exact=[4])}
    return pk.fit_network(
        start, visits, hidden="grade", cpds=cpds, sequence="id", time="years", restarts=5
    )


fit, by_sex = fit_of(moves), fit_of(moves | {(1, 2): "sex", (1, 4): "sex"})
ends = ["estimate", "lower", "upper"]

rates = np.exp(fit.coefficients(prob=0.95)[ends])
print("Rates a year", rates.round(3), sep="\n")

readings = fit.summary(prob=0.95).query("se > 0")[ends]
print("\nReadings", readings.round(3), sep="\n")

sojourns = fit.estimate(lambda fit: fit.chain("grade").sojourn.drop(4), prob=0.95)
print("\nMean years in each grade", sojourns.round(2), sep="\n")

test = pk.compare_fits({"alike": fit, "by sex": by_sex})
hazard_ratios = np.exp(by_sex.coefficients(prob=0.95).query("term == 'sex'")[ends])
print("\nWomen against men", test.round(3).to_string(), hazard_ratios.round(2), sep="\n")

# A forecast is an empty row at a later time.
seen = visits.query("id == 100013")
ahead = pd.DataFrame({"id": [100013], "years": [seen["years"].max() + 5]})
history = pd.concat([seen, ahead])
forecast = fit.estimate(lambda fit: fit.predict_proba(history, "grade").iloc[-1], prob=0.95)
print("\nOne patient, five years after the last visit", forecast.round(3), sep="\n")
