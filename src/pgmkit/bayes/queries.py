"""How well the data pin down the answer to a query: its value under each draw of the tables."""

import numpy as np

from pgmkit.bayes.conjugate import ConjugatePosterior
from pgmkit.bayes.dirichlet import draw_log_rows
from pgmkit.bayes.sampler import Sampler, effective_sizes_of
from pgmkit.core.arrays import Floats, logarithm
from pgmkit.core.effective_sizes import LEAST_ESS
from pgmkit.core.rows import blank_codes
from pgmkit.errors import warn
from pgmkit.inference.draws import draw_codes
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.solver import Solver
from pgmkit.inference.uncertain_tables import query_many


def exact_answers(
    mean: Solver,
    posterior: ConjugatePosterior,
    target: int,
    evidence: Evidence,
    count: int,
    new_case: bool,
    rng: np.random.Generator,
) -> Floats:
    """From Dirichlet tables, whose mean network is that of ``mean``.

    Given a new case, the posterior is a mixture over the case's completions. The mean network gives
    their probabilities, and each adds one to a count in every table. That holds only if no tables
    are tied: the mean of a table's square is not the square of its mean.
    """
    tables, seed = posterior.tables, int(rng.integers(2**63))
    alphas = tables.by_factor(posterior.alpha)
    completions = draw_codes(mean, count, evidence, rng) if new_case else None

    def draw_table(node: int, batch: slice) -> Floats:
        size = batch.stop - batch.start
        if not alphas[node].any():  # it is fixed
            return logarithm(mean.model.tables[node])[None].repeat(size, axis=0)
        alpha = alphas[node][None].repeat(size, axis=0)
        if completions is not None:
            alpha[(np.arange(size), *(completions[v][batch] for v in tables.scopes[node]))] += 1
        # Seeded by table, so that tied nodes get the same draws.
        return draw_log_rows(
            alpha, np.random.default_rng([seed, tables.table_of[node], batch.start])
        )

    return query_many(mean, draw_table, count, target, evidence)


def sampled_answers(
    mean: Solver,
    posterior: Sampler,
    target: int,
    evidence: Evidence,
    count: int,
    new_case: bool,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """From the Gibbs sampler's draws, with the effective sample size of each state's answer.

    A new case joins the rows. What a row cannot hold reweights the draws instead: likelihoods, sets
    of states, and hidden states, whose labels must stay as they are.
    """
    aligned = {v for node in (*posterior.hidden, *posterior.exchangeable) for v in node.variables}
    plain = {n: code for n, code in evidence.observed.items() if n not in aligned}
    if new_case and plain:
        mean.beliefs((target,), evidence)  # to refuse the impossible before sampling
        case = blank_codes(1, mean.model.cards)
        case[0, list(plain)] = list(plain.values())
        posterior = posterior.with_row(case)
    chains = posterior.default_draws[0]
    chains = chains[:, :: max(1, chains[..., 0].size // max(count, 40))]
    tables = posterior.tables.by_factor(chains.reshape(-1, chains.shape[-1]))

    def answers_to(node: int, given: Evidence) -> Floats:
        if node in given.observed:
            return np.arange(mean.model.cards[node]) == given.observed[node]
        return query_many(
            mean, lambda at, batch: logarithm(tables[at][batch]), len(tables[0]), node, given
        )

    answers = answers_to(target, evidence)
    sizes = effective_sizes_of(answers.T.reshape(-1, *chains.shape[:2]))
    hidden = [
        (n, np.eye(mean.model.cards[n])[code])
        for n, code in evidence.observed.items()
        if n in aligned
    ]
    rest = [*hidden, *evidence.likelihoods]
    if not (new_case and rest):
        return answers, sizes
    weights = np.ones(len(answers))
    for at, (node, likelihood) in enumerate(rest):
        weights *= answers_to(node, Evidence(plain, rest[:at])) @ likelihood
        weights /= weights.sum()
    sizes /= len(weights) * (weights**2).sum()  # Kish's loss from unequal weights
    if sizes.min() < LEAST_ESS / 4:
        warn(f"This case is so surprising that only {sizes.min():.0f} effective draws fit it.")
    # Systematic resampling adds the least noise.
    marks = (np.arange(len(weights)) + rng.random()) / len(weights)
    return answers[np.searchsorted(weights.cumsum()[:-1], marks)], sizes


def summarize_draws(draws: Floats, sizes: Floats | None, prob: float) -> dict[str, Floats]:
    """The mean, sd and equal-tailed interval of each column; with effective sizes, the mcse."""
    # The k-th smallest of n draws has k / (n + 1) of the mass below it on average, so with these
    # plotting positions the coverage is right however few the draws.
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], 0, method="weibull")
    numbers = {"mean": draws.mean(0), "sd": draws.std(0, ddof=1), "lower": lower, "upper": upper}
    return numbers if sizes is None else numbers | {"mcse": numbers["sd"] / np.sqrt(sizes)}
