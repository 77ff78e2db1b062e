"""Warnings that a fit is probably not what was meant. Each costs next to nothing to check."""

from itertools import combinations
from typing import Any

from pgmkit.core.labels import Label, listing
from pgmkit.errors import warn
from pgmkit.fitting.result import NetworkFit
from pgmkit.problem.counting import Observed
from pgmkit.problem.specification import Specification


def warn_of_arrows(structure: Any) -> None:
    """Without an immorality, arrows and links give the same model, and a mistake is harmless."""
    if not isinstance(structure, list | tuple | set):
        return
    if all(isinstance(pair, tuple) and len(pair) == 2 for pair in structure):
        parents: dict[Label, set[Label]] = {node: set() for pair in structure for node in pair}
        for parent, child in structure:
            parents[child].add(parent)
        couples = (couple for above in parents.values() for couple in combinations(above, 2))
        if any(a not in parents[b] and b not in parents[a] for a, b in couples):
            warn(
                "A list of pairs is fitted as a Markov network, but read as arrows these would be "
                "another model. Pass nx.DiGraph(pairs) for a Bayesian network. For a Markov "
                "network pass nx.Graph(pairs), or each pair as a list to keep a potential on each."
            )


def warn_of_odd_data(model: Specification, observed: Observed) -> None:
    gaps = zip(model.names, observed.gaps, strict=False)
    if empty_columns := [
        n for n, count in gaps if count == observed.steps and n not in model.hidden
    ]:
        warn(
            f"No row has a value of {listing(empty_columns)}, which is therefore fitted as hidden. "
            "If that is meant, drop the column and name the node in hidden=."
        )
    # Fractions with a mean near 1 have been rescaled, and stand for about as many rows as they are.
    is_rescaled = 0.5 < observed.weight / observed.steps < 2
    if observed.fractions > 1e-9 * observed.weight and not is_rescaled:
        warn(
            f"The weights of {observed.steps:,} rows sum to {observed.weight:,.6g} and are not "
            "whole numbers, so they cannot be counts. AIC, BIC, priors and standard errors take "
            "them for counts. If they are survey weights, divide them by their mean."
        )


def warn_of_the_result(fit: NetworkFit, is_unique: bool) -> None:
    if not fit:
        warn(
            f"The fit had not converged after {fit.iterations:,} iterations. Raise max_iterations."
        )
    if fit.degrees_of_freedom is not None and fit.degrees_of_freedom < 0:
        warn(
            f"The model is not identified: it has {fit.parameters:,} parameters on "
            f"{fit.parameters + fit.degrees_of_freedom:,} degrees of freedom. Give hidden nodes "
            "fewer states, or tie or fix some tables."
        )
    elif not is_unique:
        warn(
            "The model is not identified: equally good starts ended with different tables, so "
            "these depend on the seed. Give hidden nodes fewer states, or tie or fix some tables."
        )
