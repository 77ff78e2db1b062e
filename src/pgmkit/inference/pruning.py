"""The part of a model that one question needs.

In a Bayesian network, nodes with neither a question nor evidence below them sum to one and drop
out. Observed variables are then sliced away, which may cut the rest into pieces. The pieces away
from the question cannot change its answer, unless they make the evidence impossible.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.graph import closure
from pgmkit.core.model import Model
from pgmkit.inference.evidence import Evidence

LIKELIHOOD = -1


class Factor(NamedTuple):
    scope: Scope
    table: Floats
    source: int  # its position in the model, or LIKELIHOOD


def needed_tables(model: Model, nodes: Iterable[int]) -> Sequence[int]:
    return sorted(closure(model.parents, nodes)) if model.directed else range(len(model.scopes))


def conditioned(model: Model, evidence: Evidence, targets: Iterable[int] = ()) -> list[Factor]:
    """The factors that matter to the targets or the evidence, with the observations sliced out."""
    sources = needed_tables(model, [*targets, *evidence.nodes()])
    factors = [Factor(model.scopes[i], model.tables[i], i) for i in sources]
    factors += [Factor((node,), values, LIKELIHOOD) for node, values in evidence.likelihoods]
    observed = evidence.observed
    for i, (scope, table, source) in enumerate(factors):
        if not observed.keys().isdisjoint(scope):
            free = tuple([node for node in scope if node not in observed])
            factors[i] = Factor(free, table[selector(scope, observed)], source)
    return factors


def selector(scope: Scope, observed: dict[int, int]) -> tuple:
    """The index of the observed states in a table, or in a stack of such tables."""
    return (..., *[observed.get(node, slice(None)) for node in scope])


def split(factors: list[Factor], targets: Iterable[int]) -> tuple[list[Factor], list[Factor]]:
    """The factors that are connected to the targets, and the rest."""
    mentions = mentions_of(factors)
    near: set[int] = set()
    stack = list(targets)
    while stack:
        for i in mentions.pop(stack.pop(), ()):
            if i not in near:
                near.add(i)
                stack += factors[i].scope
    far = [factor for i, factor in enumerate(factors) if i not in near]
    return [factors[i] for i in sorted(near)], far


def constraints(model: Model, evidence: Evidence, factors: list[Factor]) -> list[Factor]:
    """The factors that could between them leave no assignment possible."""
    with_zeros = [factor for factor in factors if not factor.table.all()]
    if not model.directed:
        return with_zeros
    # An unobserved node can always take some state, so its CPD binds only through its children.
    cpds = {factor.source: factor for factor in with_zeros if factor.source != LIKELIHOOD}
    binding = [factor for factor in with_zeros if factor.source == LIKELIHOOD]
    binding += [cpds.pop(node) for node in evidence.observed if node in cpds]
    for factor in binding:
        binding += [cpds.pop(node) for node in factor.scope if node in cpds]
    return binding


def has_easy_solution(factors: list[Factor]) -> bool:
    """Whether choosing states greedily finds an assignment that every factor allows."""
    chosen: dict[int, int] = {}
    for node, mentions in mentions_of(factors).items():
        scope, table, _ = factors[mentions[0]]
        for code in range(table.shape[scope.index(node)]):
            chosen[node] = code
            if all(factors[i].table[selector(factors[i].scope, chosen)].any() for i in mentions):
                break
        else:
            return False
    return all(factor.table.any() for factor in factors)


def mentions_of(factors: list[Factor]) -> dict[int, list[int]]:
    mentions = defaultdict(list)
    for i, factor in enumerate(factors):
        for node in factor.scope:
            mentions[node].append(i)
    return mentions
