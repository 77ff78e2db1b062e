"""Why an answer is what it is: the likeliest explanations, what to observe, and what matters."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import xlog1py

from pgmkit.adapters.to_pandas import bytes_of_entry_table, decode_column, entry_labels, plain_index
from pgmkit.circuit.passes import propagate
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import from_table
from pgmkit.core.arguments import is_number
from pgmkit.core.arrays import Floats, Scope, sum_of_others
from pgmkit.core.memory import check_memory
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.inference.best import best_assignments
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.pruning import LIKELIHOOD, conditioned, selector
from pgmkit.inference.solver import Solver

_ROUNDING = 1e-14  # of a probability, as a share of itself


class _Line(NamedTuple):
    """For each CPD entry, a mass with that entry at 0 and at 1. Between them it is linear."""

    at_zero: Floats
    at_one: Floats

    def at(self, entries: Floats, rests: Floats) -> Floats:
        """With each entry and the rest of its row in that ratio, and times their sum.

        Both terms are positive, so nothing cancels, even beside an entry that is nearly 1.
        """
        return rests * self.at_zero + entries * self.at_one


def explanations(solver: Solver, k: int, targets: Scope, evidence: Evidence) -> pd.DataFrame:
    model = solver.model
    if "probability" in model.labels(targets):
        raise InvalidDataError(
            "A node is named 'probability', as the last column would be. Rename it."
        )
    k = min(k, math.prod(model.cards[node] for node in targets))
    # Each explanation keeps its choice, runner-up and regret at each of some three tables a factor.
    needed = k * (100 * len(model.scopes) + 20 * len(model.nodes) + 1000)
    check_memory(needed, solver.budget.memory, f"A list of {k:,} explanations", " or ask for fewer")
    factors = solver.relevant(targets, evidence)
    if factors == []:
        return pd.DataFrame({"probability": [1.0]})
    found = [] if factors is None else best_assignments(solver.planner, factors, targets, k, model)
    if factors is None or not found:
        raise solver.impossible(evidence)
    codes = np.array([assignment.codes for assignment in found])
    columns = [decode_column(codes[:, node], model.states[node]) for node in targets]
    columns.append(np.exp(np.array([a.log_mass for a in found]) - solver.log_mass(factors)))
    names = plain_index([*model.labels(targets), "probability"])
    return pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis="columns")


def mutual_information(solver: Solver, target: int, evidence: Evidence) -> pd.Series:
    """I(X; Y) is the mean over x of the divergence of P(Y | x) from P(Y)."""
    model, spans = solver.model, solver.spans
    base = solver.beliefs(None, evidence)
    terms = np.zeros(len(base))
    for code, probability in enumerate(base[spans[target]].tolist()):
        if probability:
            given = solver.beliefs(
                None, evidence._replace(observed=evidence.observed | {target: code})
            )
            terms += probability * _divergence(given, base)
    nats = np.maximum(np.add.reduceat(terms, [span.start for span in spans]), 0)
    nodes = [n for n in range(len(model.nodes)) if n != target and n not in evidence.observed]
    # Rounded, so that ties keep the model's order.
    nodes.sort(key=lambda node: -float(f"{nats[node]:.9e}"))
    index = plain_index(model.labels(nodes)).rename("variable")
    return pd.Series(nats[nodes], index, name="mutual_information")


def _divergence(p: Floats, q: Floats) -> Floats:
    """p log(p / q) - p + q. The added terms sum to 0, and cancel rounding where p is near q."""
    gaps = np.where((q > 0) & (np.abs(p - q) > _ROUNDING * q), p - q, 0)
    with np.errstate(over="ignore"):
        shares = np.clip(gaps / np.where(q > 0, q, 1), -1 + 2**-53, 1e308)
    return np.asarray(xlog1py(p, shares) - gaps)


def sensitivity(
    solver: Solver, target: int, code: int, evidence: Evidence, change: Any
) -> pd.DataFrame:
    """The answer is N / D, and each is linear in an entry that moves with the rest of its row."""
    model = solver.model
    if not model.directed:
        raise InvalidModelError(
            "sensitivity moves the entries of CPDs, and a Markov network has none. Convert it with "
            "pk.to_bayesian_network first."
        )
    if not (is_number(change) and 0 < change < math.inf):
        raise InvalidDataError(f"change must be a share above 0, such as 0.1, not {change!r}.")
    lines = sum(table.size for table in model.tables)
    check_memory(bytes_of_entry_table(model), solver.budget.memory, f"A table of {lines:,} entries")
    values, change = solver.tables.join(model.tables), float(change)
    rests = solver.tables.join([*map(sum_of_others, model.tables)])
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        answer, n, d = _masses(solver, target, code, evidence)
        derivative, moved = (n.at_one - n.at_zero) - answer * (d.at_one - d.at_zero), {}
        for name, odds_ratio in (("low", 1 / (1 + change)), ("high", 1 + change)):
            ratios = n.at(values * odds_ratio, rests) / d.at(values * odds_ratio, rests)
            moved[name] = np.where((values > 0) & (rests > 0), np.clip(ratios, 0, 1), answer)
    table = entry_labels(model).assign(value=values, derivative=derivative, **moved)
    swings = np.ptp(np.nan_to_num([moved["low"], moved["high"]], nan=answer), axis=0)
    # Rounded, so that ties keep the model's order.
    unit = max(swings.max(), answer / 100) or 1
    table = table.iloc[np.argsort(-(swings / unit).round(12), kind="stable")]
    given = [f"{model.nodes[n]}={model.states[n][c]}" for n, c in evidence.observed.items()]
    given += [f"evidence on {model.nodes[node]}" for node, _ in evidence.likelihoods]
    condition = f" | {', '.join(given)}" if given else ""
    question = f"P({model.nodes[target]}={model.states[target][code]}{condition})"
    table.attrs = {"answer": answer, "question": question, "change": change}
    return table


def _masses(
    solver: Solver, target: int, code: int, evidence: Evidence
) -> tuple[float, _Line, _Line]:
    """N / D, and how N and D depend on each entry, both over D.

    N is the mass of the evidence with the state, and D that of the evidence alone.
    """
    model, factors = solver.model, conditioned(solver.model, evidence, [target])
    scopes = [*(factor.scope for factor in factors), (target,)]
    goal = Goal(
        differentiated=frozenset(i for i, f in enumerate(factors) if f.source != LIKELIHOOD)
    )
    limit = solver.budget.memory
    plan = Plan(model.cards, scopes, goal, runs=6, max_memory=limit).within(limit)
    leaves = [from_table(factor.table) for factor in factors]

    def run(weights: Floats, log_unit: float | None = None) -> tuple[float, Floats]:
        """The log mass, and the two ends of each entry's line, by default in units of that mass."""
        log_masses, _, derivatives = propagate(plan, [*leaves, from_table(weights)])
        log_mass = float(log_masses[0])
        shift = 0 if log_unit is None else log_mass - log_unit
        ends = np.full((2, solver.tables.size), math.exp(min(shift, 1)))
        by_table = solver.tables.split(ends)
        for leaf, (_, table, source) in enumerate(factors):
            if source != LIKELIHOOD and model.cards[source] > 1:
                derivative, slopes = derivatives[leaf], np.zeros(model.tables[source].shape)
                # As a log, since N's derivative over N may overflow where that over D does not.
                found = derivative._replace(log_scale=derivative.log_scale + shift).numbers()
                slopes[selector(model.scopes[source], evidence.observed)] = found.reshape(
                    table.shape
                )
                by_table[source][...] = _ends_of_lines(model.tables[source], slopes)
        return log_mass, ends

    is_state = (np.arange(model.cards[target]) == code).astype(float)
    log_d, of_d = run(np.ones(len(is_state)))
    if log_d == -math.inf:
        raise solver.impossible(evidence)
    log_n, of_n = run(is_state, log_d)
    if log_n > -math.inf:
        answer = min(math.exp(log_n - log_d), 1.0)
        return answer, _Line(*of_n), _Line(*of_d)
    # Zero has no logarithm to differentiate, so N comes from N + D.
    return 0.0, _Line(*run(is_state + 1)[1] - of_d), _Line(*of_d)


def _ends_of_lines(cpd: Floats, gradient: Floats) -> _Line:
    """The mass is the sum of the CPD's entries times its gradient.

    The rest of a row keeps its proportions. Beside an entry of 1 it is zero, and shares equally.
    """
    terms = cpd * np.where(cpd > 0, gradient, 0)
    other_rows = sum_of_others(terms.sum(axis=-1).ravel()).reshape(*cpd.shape[:-1], 1)
    rest, rest_gradient, rest_terms = sum_of_others(np.array([cpd, gradient, terms]))
    evenly = rest_gradient / (cpd.shape[-1] - 1)
    of_the_rest = np.divide(rest_terms, rest, out=evenly, where=rest > 0)
    return _Line(other_rows + of_the_rest, other_rows + gradient)
