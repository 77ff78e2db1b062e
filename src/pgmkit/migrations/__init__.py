"""What earlier releases pickled, in today's forms. Nothing else knows of them.

A pickle names each class by its module. So a module that held a pickled class, and has moved, is
listed here. A class whose fields have changed is brought up to date in ``results``.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "pgmkit.bayes.comparison": "pgmkit.verdicts.comparison",
    "pgmkit.bayes.exact": "pgmkit.verdicts.distributions",
    "pgmkit.bayes.findings": "pgmkit.verdicts.marginal_tests",
    "pgmkit.bayes.parameters": "pgmkit.verdicts.parameters",
    "pgmkit.bayes.priors": "pgmkit.fitting.priors",
    "pgmkit.bayes.statistics": "pgmkit.verdicts.mixing",
    "pgmkit.bayes.tallies": "pgmkit.migrations.results",
    "pgmkit.core.elimination": "pgmkit.elimination.orders",
    "pgmkit.fitting.problem": "pgmkit.migrations.results",
    "pgmkit.sequences.long_frames": "pgmkit.sequences.cases",
    "pgmkit.verdicts.exact": "pgmkit.verdicts.distributions",
    "pgmkit.verdicts.findings": "pgmkit.verdicts.marginal_tests",
    "pgmkit.verdicts.frequencies": "pgmkit.verdicts.significance",
    "pgmkit.verdicts.joint_findings": "pgmkit.verdicts.joint_tests",
    "pgmkit.verdicts.reference": "pgmkit.verdicts.distributions",
}


class MovedModules:
    """The finder and the loader of those modules."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_MOVED[module.__name__])
