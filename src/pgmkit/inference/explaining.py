"""Why an answer is what it is: the likeliest explanations, what to observe, and what matters."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from pgmkit.adapters.to_pandas import decode_column, entry_labels, plain_index
from pgmkit.circuit.layout import end_to_end, taken_apart
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.core.arguments import is_number
from pgmkit.core.arrays import Floats, Scope, sum_of_others
from pgmkit.core.memory import check_memory
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.inference.best import best_assignments
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.pruning import LIKELIHOOD, conditioned, selector
from pgmkit.inference.solver import Solver

_BYTES_PER_LINE = 700  # of a table of entries, most of it labels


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
    base = solver.all_beliefs(evidence)
    terms = np.zeros(len(base))
    for code, probability in enumerate(base[spans[target]].tolist()):
        if probability:
            given = solver.all_beliefs(
                evidence._replace(observed=evidence.observed | {target: code})
            )
            terms += probability * np.where(base > 0, rel_entr(given, base), 0)
    nats = np.maximum(np.add.reduceat(terms, [span.start for span in spans]), 0)
    nodes = [n for n in range(len(model.nodes)) if n != target and n not in evidence.observed]
    # Rounded, so that ties keep the model's order.
    nodes.sort(key=lambda node: -nats[node].round(14))
    index = plain_index(model.labels(nodes)).rename("variable")
    return pd.Series(nats[nodes], index, name="mutual_information")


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
    check_memory(_BYTES_PER_LINE * lines, solver.budget.memory, f"A table of {lines:,} entries")
    answer, of_n, of_d = _slopes(solver, target, code, evidence)
    values = end_to_end(model.tables)
    derivative, moved = of_n - answer * of_d, {}
    for name, sign in (("low", -1), ("high", 1)):
        step = np.clip(values * (1 + sign * change), 0, 1) - values
        mass = 1 + step * of_d
        with np.errstate(divide="ignore", invalid="ignore"):
            moved[name] = np.where(
                mass > 1e-12, np.clip(answer + step * derivative / mass, 0, 1), math.nan
            )
    table = entry_labels(model).assign(value=values, derivative=derivative, **moved)
    ends = np.nan_to_num([moved["low"], moved["high"]], nan=answer)
    table = table.iloc[np.argsort(-np.ptp(ends, axis=0).round(15), kind="stable")]
    given = [f"{model.nodes[n]}={model.states[n][c]}" for n, c in evidence.observed.items()]
    given += [f"evidence on {model.nodes[node]}" for node, _ in evidence.likelihoods]
    condition = f" | {', '.join(given)}" if given else ""
    question = f"P({model.nodes[target]}={model.states[target][code]}{condition})"
    table.attrs = {"answer": answer, "question": question, "change": change}
    return table


def _slopes(
    solver: Solver, target: int, code: int, evidence: Evidence
) -> tuple[float, Floats, Floats]:
    """N / D, and for each entry the slopes of N and of D, both over D.

    N is the mass of the evidence with the state, and D that of the evidence alone.
    """
    model, factors = solver.model, conditioned(solver.model, evidence, [target])
    scopes = [*(factor.scope for factor in factors), (target,)]
    goal = Goal(
        differentiated=frozenset(i for i, f in enumerate(factors) if f.source != LIKELIHOOD)
    )
    circuit = Plan(model.cards, scopes, goal, runs=6, max_memory=solver.budget.memory).compile(
        solver.budget
    )

    def run(weights: Floats) -> tuple[float, Floats]:
        tables = [*(factor.table for factor in factors), weights]
        log_mass, _, gradient = circuit.bind(tables).run_row()
        slopes = [np.zeros(table.shape) for table in model.tables]
        pieces = taken_apart(gradient, [table.shape for table in tables])
        for (_, _, source), piece in zip(factors, pieces, strict=False):
            if source != LIKELIHOOD:
                slopes[source][selector(model.scopes[source], evidence.observed)] = piece
                slopes[source] = _along_the_row(model.tables[source], slopes[source])
        return log_mass, end_to_end(slopes)

    is_state = (np.arange(model.cards[target]) == code).astype(float)
    log_d, of_d = run(np.ones(len(is_state)))
    if log_d == -math.inf:
        raise solver.impossible(evidence)
    log_n, of_n = run(is_state)
    if log_n > -math.inf:
        answer = min(math.exp(log_n - log_d), 1.0)
        return answer, answer * of_n, of_d
    # Zero has no logarithm to differentiate, so the slope of N comes from that of N + D.
    return 0.0, run(is_state + 1)[1] - of_d, of_d


def _along_the_row(cpd: Floats, gradient: Floats) -> Floats:
    """The slope as one entry rises and the rest of its row falls in proportion.

    Beside an entry of 1 the others are all zero, and share equally.
    """
    if cpd.shape[-1] == 1:
        return np.zeros(cpd.shape)
    rest, evenly = sum_of_others(cpd), sum_of_others(gradient) / (cpd.shape[-1] - 1)
    return gradient - np.divide(sum_of_others(cpd * gradient), rest, out=evenly, where=rest > 0)
