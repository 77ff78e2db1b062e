"""Whether assertions entail another: derived, refuted, or neither.

The rules are sound but not complete, and no finite set of rules is (Studený, "Conditional
independence relations have no finite complete characterization", 1992). So a claim that they do
not reach is called false only when something is found in which it fails.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from pgmkit.adapters.to_pgmpy import build_factor, build_graph
from pgmkit.core.arguments import whole_number
from pgmkit.core.arrays import Floats
from pgmkit.core.graph import Graph
from pgmkit.core.labels import find_disjoint_sets, listing
from pgmkit.core.model import Model
from pgmkit.core.versioned import Versioned
from pgmkit.imaps import refutations
from pgmkit.imaps.derivation import derive
from pgmkit.imaps.numeric import MAX_CELLS
from pgmkit.imaps.semigraphoid import Semigraphoid
from pgmkit.imaps.targets import number_assertions, read_assertions, read_sides, variables_of
from pgmkit.structure.separation import Statement, as_assertion

if TYPE_CHECKING:
    from pgmpy.independencies import IndependenceAssertion

MAX_STEPS = 50_000


class Step(NamedTuple):
    """One line of a derivation: ``rule`` gives ``assertion`` from the earlier ``sources``."""

    assertion: IndependenceAssertion
    rule: str
    sources: tuple[IndependenceAssertion, ...]


@dataclass(frozen=True, repr=False)
class Entailment(Versioned):
    """What is known of a claim. True if it was derived.

    Attributes
    ----------
    claim : pgmpy.independencies.IndependenceAssertion
        What was asked.
    derivation : tuple of (assertion, rule, sources)
        For a yes, the steps, of which the last is the claim. ``rule`` is "premise",
        "decomposition", "weak union", "contraction" or "intersection", and ``sources`` are the
        earlier assertions that it was applied to. Symmetry takes no step.
    refutation : graph, DiscreteFactor or None
        For a no, a graph or a joint table in which the premises hold and the claim does not, if
        one was found.
    reason : str
        For a no, what is known, in words.
    """

    claim: IndependenceAssertion
    derivation: tuple[Step, ...] = ()
    refutation: Any = field(default=None, compare=False)  # networkx compares graphs by identity
    reason: str = ""

    @property
    def status(self) -> str:
        """One of "derived", "refuted" and "not derivable"."""
        if self.derivation:
            return "derived"
        return "not derivable" if self.refutation is None else "refuted"

    def __bool__(self) -> bool:
        return bool(self.derivation)

    def __repr__(self) -> str:
        if not self:
            return f"No: {self.claim} is {self.status}.\n{self.reason}"
        numbers = {step.assertion: str(at) for at, step in enumerate(self.derivation, start=1)}
        digits, width = len(str(len(numbers))), max(len(str(line)) for line in numbers)
        lines = [f"Yes: {self.claim} follows."]
        for assertion, rule, sources in self.derivation:
            origin = f" of {' and '.join(numbers[source] for source in sources)}" if sources else ""
            lines.append(f"{numbers[assertion]:>{digits}}. {assertion!s:{width}}  {rule}{origin}")
        return "\n".join(lines)


def entails(
    assertions: Any,
    x: Any,
    y: Any,
    given: Any = (),
    *,
    positive: bool = False,
    max_cells: int = MAX_CELLS,
    max_steps: int = MAX_STEPS,
) -> Entailment:
    """Whether (x ⟂ y | given) follows from some assertions by the semigraphoid rules.

    The rules are symmetry, decomposition, weak union and contraction, which hold in every
    distribution. They are not complete, so a no says whether the claim was refuted, or is only
    not derivable.

    Parameters
    ----------
    assertions : pgmpy.independencies.Independencies or list of (x, y, given)
        The premises.
    x, y : variable or collection of variables
        The two sides of the claim, which must not overlap.
    given : variable or collection of variables, optional
        The conditioning set, apart from both sides.
    positive : bool
        Assume that no joint state has probability zero, which adds the rule of intersection.
    max_cells : int
        The most statements about pairs to look at. The default allows 16 variables.
    max_steps : int
        The most steps for each of the searches for a refutation.

    Returns
    -------
    Entailment
        True with a ``derivation``, or false with a ``refutation`` if one was found.

    Raises
    ------
    InvalidModelError
        If ``assertions`` are not assertions.
    InvalidDataError
        If a side of an assertion or of the claim is empty, or its sets overlap.
    TooLargeError
        If there are too many variables for ``max_cells``.

    Notes
    -----
    Cost: n variables have n (n - 1) 2^(n - 3) statements about pairs, and each round of the rules
    takes about n bit operations for each. Reference: Koller and Friedman (2009), section 2.1.4.3.

    Examples
    --------
    >>> import pgmkit as pk
    >>> pk.entails([("X", "Y", "Z"), ("X", "W", ["Y", "Z"])], "X", "W", given="Z")
    Yes: (X ⟂ W | Z) follows.
    1. (X ⟂ Y | Z)     premise
    2. (X ⟂ W | Y, Z)  premise
    3. (X ⟂ W, Y | Z)  contraction of 1 and 2
    4. (X ⟂ W | Z)     decomposition of 3
    >>> pk.entails([("X", "Y", ())], "X", "Y", given="Z").status
    'refuted'
    """
    max_steps = whole_number(max_steps, "max_steps")
    written, asked = read_assertions(assertions), read_sides((x, y, given))
    nodes = variables_of([*written, asked])
    premises, claim = number_assertions(written, nodes), find_disjoint_sets(nodes.index, *asked)
    known = Semigraphoid(nodes, premises, positive, max_cells)
    labelled = partial(as_assertion, nodes)
    if known.holds(claim):
        steps = (
            Step(labelled(statement), rule, tuple(map(labelled, sources)))
            for statement, rule, sources in derive(known, claim)
        )
        return Entailment(labelled(claim), tuple(steps))
    refutation, reason = _refute(known, claim, max_steps)
    # Such a variable may be meant, and may be a slip.
    if strangers := set().union(*claim).difference(*(side for p in premises for side in p)):
        reason += f"\nNo premise mentions {listing(nodes.labels(sorted(strangers)))}."
    return Entailment(labelled(claim), (), refutation, reason)


def _refute(known: Semigraphoid, claim: Statement, max_steps: int) -> tuple[Any, str]:
    nodes, opening = known.graph, "The premises hold, and it does not,"

    def names(some: Iterable[int]) -> str:
        return ", ".join(map(str, nodes.labels(sorted(some))))

    def others(some: Iterable[int]) -> str:
        return " The other variables are constant." if set(nodes.order) - set(some) else ""

    if graph := refutations.refuting_graph(known, claim, max_steps):
        link = " -> " if graph.directed else " - "
        edges = ", ".join(link.join(map(str, graph.labels(edge))) for edge in graph.edges())
        return build_graph(graph), f"{opening} in the graph with just the edges {edges}."
    if coins := refutations.parity_set(known, claim):
        return _joint_table(nodes, refutations.parity_table(len(nodes), coins)), (
            f"{opening} where {names(coins)} are fair coins whose sum is even with probability "
            f"{refutations.EVEN_SHARE}.{others(coins)}"
        )
    if not known.positive and (columns := refutations.refuting_columns(known, claim, max_steps)):
        varied = {node: column for node, column in enumerate(columns) if any(column)}
        rows = ", ".join("".join(map(str, row)) for row in zip(*varied.values(), strict=True))
        return _joint_table(nodes, refutations.table_of(columns)), (
            f"{opening} where ({names(varied)}) is drawn evenly from {rows}.{others(varied)}"
        )
    return None, "No refutation was found either, so it may still follow."


def _joint_table(nodes: Graph, table: Floats) -> Any:
    scope, states = tuple(nodes.order), tuple(tuple(range(card)) for card in table.shape)
    model = Model(tuple(nodes.nodes), states, (scope,), (table,), directed=False)
    return build_factor(model, scope, table)
