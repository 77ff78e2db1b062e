"""Run every test of a sampler's draws, so that all of them together have the error rate alpha.

This is Bonferroni's rule with weights. Each test has a *weight*, and fails if its p-value divided
by its weight is below alpha. Right draws fail it with probability at most weight × alpha, so if the
weights sum to 1 they fail any test with probability at most alpha, however the tests depend on each
other. The parameters have equal weights. Where there are joint tests, those take half of the total.
The p-values that are reported have already been divided by their weights.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_results import SamplerRun
from pgmkit.core.progress import progress_bar
from pgmkit.verdicts.joint_tests import (
    JointFinding,
    examine_against_reference,
    examine_group,
    examine_scope,
)
from pgmkit.verdicts.marginal_tests import Finding, is_node, measure, with_frequencies
from pgmkit.verdicts.mixing import LEVELS
from pgmkit.verdicts.pairing import pair_up
from pgmkit.verdicts.parameters import Parameter
from pgmkit.verdicts.significance import TESTS


@dataclass(frozen=True, eq=False)
class Examination:
    run: SamplerRun
    findings: list[Finding]
    joint: list[JointFinding]
    reference_runs: list[SamplerRun]
    left_out: list[Any]
    alpha: float
    parameter_alpha: float  # what the tests of one parameter share


def examine(run: SamplerRun, exact: Any, var_name: Any, alpha: float) -> Examination:
    pairing = pair_up(run, exact, var_name)
    joint_count = len(pairing.groups) + len(pairing.scopes) + len(pairing.references)
    weight = (0.5 if joint_count else 1) / len(pairing.parameters)
    joint_weight = 0.5 / max(joint_count, 1)
    findings: dict[Parameter, Finding] = {}
    joint: list[JointFinding] = []
    with progress_bar("Checking draws", len(pairing.parameters) + joint_count) as advance:
        for stream, parameter in enumerate(pairing.parameters, start=1):
            findings[parameter] = measure(parameter, stream, weight)
            advance()
        # A node that seems to mix may yet follow a slower one, which it has not seen move.
        nodes = [finding for finding in findings.values() if is_node(finding.parameter)]
        slowest = min((node.mixing.least_ess for node in nodes), default=np.inf)
        findings |= {node.parameter: with_frequencies(node, weight, slowest) for node in nodes}
        for vectors in pairing.groups:
            joint += examine_group(vectors, findings, joint_weight, alpha)
            advance()
        for scope in pairing.scopes:
            joint.append(examine_scope(scope, slowest, joint_weight, alpha))
            advance()
        for parameters in pairing.references:
            joint += examine_against_reference(
                [findings[p] for p in parameters], joint_weight, alpha
            )
            advance()
    return Examination(
        run,
        list(findings.values()),
        joint,
        pairing.reference_runs,
        pairing.left_out,
        alpha,
        alpha * weight,
    )


def level_of_shape_tests(parameter_alpha: float, finding: Finding) -> float:
    return parameter_alpha / ((TESTS + (finding.cell is not None)) * len(LEVELS))
