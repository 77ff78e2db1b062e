"""What is to be tested: each parameter alone, and which of them together."""

from dataclasses import dataclass, field, replace
from typing import Any

from pgmkit.adapters.arviz_results import Run
from pgmkit.core.arrays import Floats
from pgmkit.verdicts.multivariate import Joint
from pgmkit.verdicts.parameters import Parameter


@dataclass(frozen=True, eq=False)
class Part:
    """Parameters with a joint distribution, which is independent of the other parts of a group."""

    parameters: list[Parameter]
    joint: Joint


@dataclass(frozen=True, eq=False)
class Scope:
    """Nodes of a network, and their exact joint probabilities."""

    parameters: list[Parameter]
    probabilities: Floats


@dataclass(eq=False)
class Plan:
    parameters: list[Parameter] = field(default_factory=list)
    groups: list[list[Part]] = field(default_factory=list)
    scopes: list[Scope] = field(default_factory=list)
    references: list[list[Parameter]] = field(default_factory=list)  # those of one reference run
    reference_runs: list[Run] = field(default_factory=list)
    left_out: list[Any] = field(default_factory=list)  # variables that a reference run lacks

    def add(self, parameters: list[Parameter], distributions: Any) -> list[Parameter]:
        """The parameters, each with its distribution, as they now stand in the plan."""
        pairs = zip(parameters, distributions, strict=True)
        paired = [replace(parameter, exact=exact) for parameter, exact in pairs]
        self.parameters += paired
        return paired

    def add_part(self, parameters: list[Parameter], joint: Joint) -> Part:
        return Part(self.add(parameters, joint.margins()), joint)
