"""A network's prior and data as a PyMC model. Importing this imports PyMC."""

from typing import Any

from pgmkit.adapters.pymc_models import network_model
from pgmkit.bayes.conjugate import ConjugatePosterior
from pgmkit.bayes.observed_rows import observe_rows
from pgmkit.core.dimensions import OPEN_ROWS
from pgmkit.core.memory import Budget
from pgmkit.core.rows import Cases
from pgmkit.errors import InvalidModelError
from pgmkit.problem.dataset import Dataset


def as_pymc_model(conjugate: ConjugatePosterior, open_cases: Cases, budget: Budget) -> Any:
    model, space, names = conjugate.specification, conjugate.space, conjugate.names
    if len(open_cases.weights) and model.is_in_time:
        raise InvalidModelError(
            "to_pymc cannot sum out the gaps or hidden nodes of sequences. Use pk.sample, or "
            "write the model with pk.network_likelihood and time=."
        )
    priors, counts = map(space.tables.by_factor, (conjugate.prior, conjugate.counts))
    cpds = {
        at: (names.variable(node), names.of_table[node], priors[at], counts[at])
        for at, node in conjugate.drawn.items()
    }
    groups = [[cpds[at] for at in tied] for tied in space.tables.factors_of if tied[0] in cpds]
    with network_model(names.coords, groups) as result:
        if len(open_cases.weights):
            expressions = {at: result[name] for at, (name, *_) in cpds.items()}
            tables, part = conjugate.mean_network.tables, Dataset.of(open_cases.canonical()).whole
            observe_rows(OPEN_ROWS, model, tables, expressions, part, model.names, budget)
    return result
