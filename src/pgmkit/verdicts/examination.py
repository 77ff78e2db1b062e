"""Every test of a run, and how they share alpha.

Bonferroni's rule holds however the tests depend on each other. The parameters share alpha evenly.
Where there are joint tests, those take half of it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pgmkit.adapters.arviz_results import Run
from pgmkit.core.progress import progress_bar
from pgmkit.verdicts.dependence import examine_against_reference, examine_group
from pgmkit.verdicts.findings import Finding, is_node, measure, with_frequencies
from pgmkit.verdicts.frequencies import describe_share, worst_cell
from pgmkit.verdicts.joint_findings import JointFinding, Shares
from pgmkit.verdicts.mixing import LEVELS
from pgmkit.verdicts.pairing import make_plan
from pgmkit.verdicts.parameters import Parameter
from pgmkit.verdicts.plan import Scope
from pgmkit.verdicts.statistics import TESTS, share_deviance

_CELLS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Examination:
    run: Run
    findings: list[Finding]
    joint: list[JointFinding]
    reference_runs: list[Run]
    left_out: list[Any]
    alpha: float
    parameter_alpha: float  # what the tests of one parameter share


def examine(run: Run, exact: Any, var_name: Any, alpha: float) -> Examination:
    plan = make_plan(run, exact, var_name)
    references = [parameters for parameters in plan.references if len(parameters) > 1]
    together = len(plan.groups) + len(plan.scopes) + len(references)
    share, joint_share = (0.5 if together else 1) / len(plan.parameters), 0.5 / max(together, 1)
    findings: dict[Parameter, Finding] = {}
    joint: list[JointFinding] = []
    with progress_bar("Checking draws", len(plan.parameters) + together) as advance:
        for stream, parameter in enumerate(plan.parameters, start=1):
            finding = measure(parameter, stream, share)
            findings[parameter] = finding if together else replace(finding, normal=None)
            advance()
        # A node that seems to mix may yet follow a slower one, which it has not seen move.
        nodes = [findings[parameter] for parameter in plan.parameters if is_node(parameter)]
        slowest = min((node.mixing.least_ess for node in nodes), default=np.inf)
        findings |= {node.parameter: with_frequencies(node, share, slowest) for node in nodes}
        for parts in plan.groups:
            joint += examine_group(parts, findings, joint_share, alpha)
            advance()
        for scope in plan.scopes:
            joint.append(_examine_scope(scope, slowest, joint_share, alpha))
            advance()
        for parameters in references:
            varying = [findings[p] for p in parameters if findings[p].normal is not None]
            if len(varying) > 1:
                joint += examine_against_reference(varying, joint_share, alpha)
            advance()
    kept = [replace(finding, normal=None, reference_normal=None) for finding in findings.values()]
    return Examination(run, kept, joint, plan.reference_runs, plan.left_out, alpha, alpha * share)


def level_of_shape_tests(parameter_alpha: float, finding: Finding) -> float:
    return parameter_alpha / ((TESTS + (finding.cell is not None)) * len(LEVELS))


def _examine_scope(scope: Scope, most_ess: float, share: float, alpha: float) -> JointFinding:
    shape, probabilities = scope.probabilities.shape, scope.probabilities.ravel()
    names = tuple(parameter.name for parameter in scope.parameters)
    codes: Any = np.ravel_multi_index([p.values.astype(int) for p in scope.parameters], shape)

    def name(cell: int) -> str:
        states = zip(scope.parameters, np.unravel_index(cell, shape), strict=True)
        return ", ".join(f"{node.name}={node.exact.states[at]}" for node, at in states)

    if len(impossible := codes[probabilities[codes] == 0]):
        evidence = f"{len(impossible):,} of the draws are impossible, such as {name(impossible[0])}"
        result = JointFinding("joint support", names, 0.0, np.nan, evidence)
    else:
        cell = worst_cell(codes, probabilities, name, most_ess)
        p_value = min(1.0, cell.p_value / share)
        result = JointFinding("joint frequency", names, p_value, cell.ess, describe_share(cell))
    if result.p_value >= alpha:
        return result
    shares = np.bincount(codes.ravel(), minlength=len(probabilities)) / codes.size
    shown = np.sort(np.argsort(-share_deviance(shares, probabilities.clip(0, 1)))[:_CELLS_SHOWN])
    picture = Shares(names, list(map(name, shown)), shares[shown], probabilities[shown])
    return replace(result, picture=picture)
