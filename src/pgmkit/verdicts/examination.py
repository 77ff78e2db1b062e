"""Every test of a run, and how they share alpha.

Bonferroni's rule holds however the tests depend on each other. The parameters share alpha evenly.
Where there are joint tests, those take half of it.
"""

from dataclasses import dataclass, replace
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
    references = [parameters for parameters in pairing.references if len(parameters) > 1]
    together = len(pairing.groups) + len(pairing.scopes) + len(references)
    share, joint_share = (0.5 if together else 1) / len(pairing.parameters), 0.5 / max(together, 1)
    findings: dict[Parameter, Finding] = {}
    joint: list[JointFinding] = []
    with progress_bar("Checking draws", len(pairing.parameters) + together) as advance:
        for stream, parameter in enumerate(pairing.parameters, start=1):
            finding = measure(parameter, stream, share)
            findings[parameter] = finding if together else replace(finding, normal=None)
            advance()
        # A node that seems to mix may yet follow a slower one, which it has not seen move.
        nodes = [findings[parameter] for parameter in pairing.parameters if is_node(parameter)]
        slowest = min((node.mixing.least_ess for node in nodes), default=np.inf)
        findings |= {node.parameter: with_frequencies(node, share, slowest) for node in nodes}
        for parts in pairing.groups:
            joint += examine_group(parts, findings, joint_share, alpha)
            advance()
        for scope in pairing.scopes:
            joint.append(examine_scope(scope, slowest, joint_share, alpha))
            advance()
        for parameters in references:
            varying = [findings[p] for p in parameters if findings[p].normal is not None]
            if len(varying) > 1:
                joint += examine_against_reference(varying, joint_share, alpha)
            advance()
    kept = [replace(finding, normal=None, reference_normal=None) for finding in findings.values()]
    return Examination(
        run, kept, joint, pairing.reference_runs, pairing.left_out, alpha, alpha * share
    )


def level_of_shape_tests(parameter_alpha: float, finding: Finding) -> float:
    return parameter_alpha / ((TESTS + (finding.cell is not None)) * len(LEVELS))
