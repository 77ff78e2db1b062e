"""Where the modules of earlier releases are now, so that old imports and pickles keep working."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "pgmkit.bayes.comparison": "pgmkit.verdicts.comparison",
    "pgmkit.bayes.exact": "pgmkit.verdicts.distributions",
    "pgmkit.bayes.findings": "pgmkit.verdicts.marginal_tests",
    "pgmkit.bayes.parameters": "pgmkit.verdicts.parameters",
    "pgmkit.bayes.priors": "pgmkit.fitting.priors",
    "pgmkit.bayes.sampling": "pgmkit.sampling.sample",
    "pgmkit.bayes.statistics": "pgmkit.verdicts.mixing",
    "pgmkit.bayes.tallies": "pgmkit.bayes.sufficient",
    "pgmkit.core.elimination": "pgmkit.elimination.orders",
    "pgmkit.display.drawing": "pgmkit.display.diagrams.drawing",
    "pgmkit.display.graphs": "pgmkit.display.diagrams.graphs",
    "pgmkit.display.layers": "pgmkit.display.diagrams.layers",
    "pgmkit.elimination.forest": "pgmkit.elimination.orders",
    "pgmkit.formats.scanner": "pgmkit.formats.source",
    "pgmkit.imaps.assertions": "pgmkit.imaps.targets",
    "pgmkit.imaps.refuting_graphs": "pgmkit.imaps.refutations",
    "pgmkit.imaps.refuting_tables": "pgmkit.imaps.refutations",
    "pgmkit.imaps.search": "pgmkit.imaps.refutations",
    "pgmkit.structure.assertions": "pgmkit.imaps.listing",
    "pgmkit.structure.statements": "pgmkit.structure.separation",
    "pgmkit.verdicts.alarms": "pgmkit.verdicts.reasons",
    "pgmkit.verdicts.dependence": "pgmkit.verdicts.joint_tests",
    "pgmkit.verdicts.draws": "pgmkit.verdicts.parameters",
    "pgmkit.verdicts.exact": "pgmkit.verdicts.distributions",
    "pgmkit.verdicts.findings": "pgmkit.verdicts.marginal_tests",
    "pgmkit.verdicts.frequencies": "pgmkit.verdicts.significance",
    "pgmkit.verdicts.joint_findings": "pgmkit.verdicts.joint_tests",
    "pgmkit.verdicts.plan": "pgmkit.verdicts.parameters",
    "pgmkit.verdicts.ranks": "pgmkit.verdicts.transforms",
    "pgmkit.verdicts.reference": "pgmkit.verdicts.distributions",
    "pgmkit.verdicts.scores": "pgmkit.verdicts.transforms",
    "pgmkit.verdicts.statistics": "pgmkit.verdicts.significance",
    "pgmkit.verdicts.tables": "pgmkit.verdicts.summaries",
}


class MovedModules:
    """Imports an old path as the very module that replaced it, so its constants stay settable."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])


def old_attribute(package: str, name: str) -> ModuleType:
    """For a package's ``__getattr__``: a module that it used to hold."""
    if f"{package}.{name}" not in MOVED:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return importlib.import_module(f"{package}.{name}")
