"""Exact inference by message passing on a clique tree."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from pgmkit.adapters.from_pgmpy import read_model
from pgmkit.adapters.to_pgmpy import build_factor
from pgmkit.core.arguments import random_generator, whole_number
from pgmkit.core.labels import Label, find_nodes
from pgmkit.core.memory import MAX_WORK, read_budget
from pgmkit.core.model import Model
from pgmkit.core.versioned import VERSION, check_version
from pgmkit.inference.evidence import Evidence, read_evidence, read_targets
from pgmkit.inference.marginals import Marginals
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver, spans_of

if TYPE_CHECKING:
    import pandas as pd


class CliqueTreeInference:
    """Exact answers from a Bayesian or Markov network, a factor graph or a junction tree.

    It stands in for pgmpy's ``VariableElimination``. The engine copies the model's tables, plans
    each kind of question once, may be shared between threads, and pickles. Work that needs more
    than ``max_memory`` bytes, by default half of the machine's, raises TooLargeError first.

    Evidence maps a node to a state, or to a set of states. Virtual evidence is a list of pgmpy
    factors on one node each, or a mapping from node to a likelihood, by state or in state order.

    >>> engine = pk.CliqueTreeInference(student)
    >>> engine.query(["I"], evidence={"G": 1, "D": 0}).values.round(4)
    array([0.9211, 0.0789])

    Cost: linear in the model to build; each answer costs about the table size of a clique tree of
    the part that it needs. Reference: Shenoy, "Binary join trees for computing marginals in the
    Shenoy-Shafer architecture" (1997).
    """

    def __init__(
        self,
        model: Any,
        *,
        max_memory: float | None = None,
        max_work: float = MAX_WORK,
        threads: int | None = None,
    ) -> None:
        self._model = read_model(model)
        self._limits: dict[str, Any] = {
            "max_memory": max_memory,
            "max_work": max_work,
            "threads": threads,
        }
        self._solver = Solver(self._model, read_budget(**self._limits))

    def __getstate__(self) -> dict[str, Any]:
        # Plans are left behind, and the default limits follow the machine that unpickles.
        model = self._model
        parts = model.nodes, model.states, model.scopes, model.tables, model.directed
        return {"version": VERSION, "model": parts, **self._limits}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state["version"], type(self))
        limits = {name: state[name] for name in state.keys() - {"version", "model"}}
        CliqueTreeInference.__init__(self, Model(*state["model"]), **limits)

    def __repr__(self) -> str:
        kind = "Bayesian" if self._model.directed else "Markov"
        return f"CliqueTreeInference({kind} network of {len(self._model.nodes):,} nodes)"

    def query(
        self,
        variables: Any,
        evidence: Any = None,
        virtual_evidence: Any = None,
        joint: bool = True,
        *,
        elimination_order: Any = None,
        show_progress: bool = False,
    ) -> Any:
        """The variables' joint distribution as a DiscreteFactor, or a dict of their marginals.

        ``elimination_order`` and ``show_progress`` are accepted for pgmpy's sake and ignored.

        >>> pk.CliqueTreeInference(student).query(["I"], {"G": {0, 1}}).values.round(4)
        array([0.5812, 0.4188])

        Cost: a pass over the part of the model that is connected to the variables.
        Reference: Koller and Friedman (2009), section 10.3.3.
        """
        model, given = self._model, read_evidence(self._model, evidence, virtual_evidence)
        targets = read_targets(model, variables, given)
        if joint:
            return build_factor(model, targets, self._solver.joint(targets, given))
        beliefs = self._solver.beliefs(targets, given)
        return {
            model.nodes[node]: build_factor(model, [node], beliefs[span])
            for node, span in zip(targets, spans_of(model, targets), strict=True)
        }

    def map_query(
        self,
        variables: Any = None,
        evidence: Any = None,
        virtual_evidence: Any = None,
        elimination_order: Any = None,
        show_progress: bool = False,
    ) -> dict[Label, Label]:
        """The likeliest joint state of the variables, with the others summed out.

        Without variables it is the most probable assignment to all that are unobserved.

        >>> pk.CliqueTreeInference(four_cycle).map_query()
        {'A': 0, 'B': 1, 'C': 1, 'D': 0}

        Cost: one pass; its tree may be far larger than a query's when only some are maximised.
        Reference: Koller and Friedman (2009), section 13.2.
        """
        model, given = self._model, read_evidence(self._model, evidence, virtual_evidence)
        named = model.labels(find_nodes(model.index, variables))
        if named:
            targets = read_targets(model, named, given)
        else:
            targets = tuple(node for node in range(len(model.nodes)) if node not in given.observed)
        best = zip(targets, self._solver.best_states(targets, given), strict=True)
        return {model.nodes[node]: model.states[node][code] for node, code in best}

    def marginals(
        self, evidence: Any = None, virtual_evidence: Any = None, *, variables: Any = None
    ) -> Marginals:
        """Every node's distribution, observed nodes included, as arrays in state order.

        >>> pk.CliqueTreeInference(student).marginals({"I": 1, "D": 0})["L"]
        array([0.1418, 0.8582])

        Cost: the first call plans the whole tree; each call then makes two passes over it.
        Reference: Koller and Friedman (2009), algorithm 10.2.
        """
        model, solver = self._model, self._solver
        given = read_evidence(model, evidence, virtual_evidence)
        if variables is None:
            return Marginals(model.index, model.states, solver.spans, solver.all_beliefs(given))
        targets = read_targets(model, variables, Evidence({}, []))
        index = {model.nodes[node]: at for at, node in enumerate(targets)}
        states = [model.states[node] for node in targets]
        return Marginals(index, states, spans_of(model, targets), solver.beliefs(targets, given))

    def log_partition(self, evidence: Any = None, virtual_evidence: Any = None) -> float:
        """The natural log of the mass that fits the evidence; -inf if there is none.

        >>> round(np.exp(pk.CliqueTreeInference(four_cycle).log_partition()))
        7201840

        Cost: one pass. Reference: Koller and Friedman (2009), section 9.3.
        """
        given = read_evidence(self._model, evidence, virtual_evidence)
        return self._solver.log_mass(conditioned(self._model, given))

    def log_probability(self, evidence: Any, virtual_evidence: Any = None) -> float:
        """The natural log of the evidence's probability; -inf if it is impossible.

        >>> round(pk.CliqueTreeInference(student).log_probability({"D": 0, "I": 0}), 4)
        -0.8675

        Cost: one pass, and for a Markov network one more, the first time, for its partition
        function. Reference: Koller and Friedman (2009), section 9.3.2.
        """
        mass = self.log_partition(evidence, virtual_evidence)
        if self._model.directed or mass == -math.inf:
            return mass
        return mass - self._solver.log_partition

    def predict_proba(self, frame: Any, variables: Any, *, errors: str = "raise") -> pd.DataFrame:
        """Each variable's marginal given each row, in columns (variable, state).

        Every column of ``frame`` must be a node. An empty cell is unobserved.

        >>> frame = pd.DataFrame({"G": [1, 1], "D": [0, None]})
        >>> pk.CliqueTreeInference(student).predict_proba(frame, ["I"])["I", 0].round(4).tolist()
        [0.9211, 0.8252]

        Cost: two passes for each distinct row. Reference: that of ``marginals``.
        """
        from pgmkit.inference.scoring import predict_rows  # pandas is slow to import

        return predict_rows(self._solver, frame, variables, errors)

    def log_likelihood(self, frame: Any) -> pd.Series:
        """Each row's natural log probability."""
        from pgmkit.inference.scoring import log_likelihoods  # pandas is slow to import

        return log_likelihoods(self._solver, frame)

    def sample(
        self, n: int, evidence: Any = None, virtual_evidence: Any = None, *, seed: Any = None
    ) -> pd.DataFrame:
        """``n`` exact, independent draws given the evidence, with a categorical column a node.

        >>> pk.CliqueTreeInference(student).sample(1000, {"L": 0}, seed=1).shape
        (1000, 5)

        Cost: one pass, and then about ``n`` steps a node. Reference: Dawid, "Applications of a
        general propagation algorithm for probabilistic expert systems" (1992).
        """
        from pgmkit.inference.draws import draw_rows  # pandas is slow to import

        given = read_evidence(self._model, evidence, virtual_evidence)
        return draw_rows(self._solver, whole_number(n, "n"), given, random_generator(seed))
