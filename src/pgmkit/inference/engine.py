"""Exact inference by message passing on a clique tree."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from pgmkit.adapters.from_pgmpy import read_latents, read_model
from pgmkit.adapters.to_pgmpy import build_factor
from pgmkit.core.arguments import one_of, random_generator, whole_number
from pgmkit.core.arrays import Scope
from pgmkit.core.labels import Label, find_nodes
from pgmkit.core.memory import MAX_WORK, read_budget
from pgmkit.core.model import Model
from pgmkit.core.versioned import VERSION, check_version
from pgmkit.inference.evidence import Evidence, read_evidence, read_targets
from pgmkit.inference.marginals import Marginals
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver, spans_of

# pandas is slow to import, so the modules that need it are imported by the methods that do.
if TYPE_CHECKING:
    import pandas as pd

    from pgmkit.inference.scoring import Predictor


class CliqueTreeInference:
    """Exact answers from a Bayesian or Markov network, a factor graph or a junction tree.

    It stands in for pgmpy's ``VariableElimination``. The engine copies the model's tables, plans
    each kind of question once, may be shared between threads, and pickles.

    In every method, ``evidence`` maps a node to a state, to a set of states, or to None or NaN if
    it is unobserved. ``virtual_evidence`` maps a node to a likelihood, by state or in state order,
    or is a list of pgmpy factors on one node each. A name that is not known raises
    UnknownVariableError or UnknownStateError, and work past the limits raises TooLargeError before
    it starts.

    Parameters
    ----------
    model : pgmpy model, with its tables
    max_memory : float, optional
        The bytes that one computation may use; by default, half of what the process may use.
    max_work : float
        The multiplications to spend on one that does not fit in memory, by running it in slices or
        by branch and bound. The default is about a minute's worth.
    threads : int, optional
        For blocks of rows and for slices; by default, one for each processor that it may use.

    Raises
    ------
    InvalidModelError
        If the tables do not describe a distribution.

    Examples
    --------
    >>> import pgmkit as pk
    >>> tables = {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]}
    >>> engine = pk.CliqueTreeInference(pk.bayesian_network(tables, parents={"wet": ["rain"]}))
    >>> engine.query(["rain"], evidence={"wet": 1}).values.round(4)
    array([0.3333, 0.6667])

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
        self._model, self._latents = read_model(model), read_latents(model)
        self._limits = {"max_memory": max_memory, "max_work": max_work, "threads": threads}
        self._solver = Solver(self._model, read_budget(**self._limits))
        self._predictors: dict[str, Predictor] = {}

    def __getstate__(self) -> dict[str, Any]:
        # Plans are left behind, and the default limits follow the machine that unpickles.
        model = self._model
        parts = (
            model.nodes,
            model.states,
            model.scopes,
            model.tables,
            model.directed,
            model.appearance,
        )
        return {"version": VERSION, "model": parts, "latents": self._latents, **self._limits}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state["version"], type(self))
        limits = {name: state[name] for name in state.keys() - {"version", "model", "latents"}}
        CliqueTreeInference.__init__(self, Model(*state["model"]), **limits)
        self._latents = state.get("latents", [])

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
        """The distribution of some variables, given the evidence.

        Parameters
        ----------
        variables : node or nodes
        evidence, virtual_evidence : optional
        joint : bool
            False asks for each variable's own marginal.
        elimination_order, show_progress
            Accepted for pgmpy's sake, and ignored.

        Returns
        -------
        DiscreteFactor, or with ``joint=False`` a dict of them

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> engine.query(["a"], {"b": 0}).values
        array([0.4, 0.6])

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

        Parameters
        ----------
        variables : node or nodes, optional
            By default, all that are unobserved.
        evidence, virtual_evidence : optional
        elimination_order, show_progress
            Accepted for pgmpy's sake, and ignored.

        Returns
        -------
        dict
            From node to state. If toulbar2 found it, its log probability is within 1e-6 of the
            best, or in a huge model within the rounding of its tables' sum.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.
        TooLargeError
            If no optimum is proven within the limits. Where toulbar2 tried, the error has ``best``,
            its ``log_mass``, and a ``bound`` that no assignment's can pass.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> engine.map_query()
        {'a': 1, 'b': 1}

        Cost: one pass; its tree may be far larger than a query's when only some are maximised.
        Reference: Koller and Friedman (2009), section 13.2.
        """
        model, given = self._model, read_evidence(self._model, evidence, virtual_evidence)
        targets = self._named_or_unobserved(variables, given)
        best = zip(targets, self._solver.best_states(targets, given), strict=True)
        return {model.nodes[node]: model.states[node][code] for node, code in best}

    def marginals(
        self, evidence: Any = None, virtual_evidence: Any = None, *, variables: Any = None
    ) -> Marginals:
        """Every node's distribution, observed nodes included.

        Parameters
        ----------
        evidence, virtual_evidence : optional
        variables : node or nodes, optional
            Only these, which needs only a part of the model.

        Returns
        -------
        Marginals
            A mapping from node to an array in state order.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> engine.marginals({"b": 0})
        a: 0=0.4, 1=0.6
        b: 0=1, 1=0

        Cost: the first call plans the whole tree; each call then makes two passes over it.
        Reference: Koller and Friedman (2009), algorithm 10.2.
        """
        model, solver = self._model, self._solver
        given = read_evidence(model, evidence, virtual_evidence)
        if variables is None:
            return Marginals(model.index, model.states, solver.spans, solver.beliefs(None, given))
        targets = read_targets(model, variables, Evidence({}, []))
        index = {model.nodes[node]: at for at, node in enumerate(targets)}
        states = [model.states[node] for node in targets]
        return Marginals(index, states, spans_of(model, targets), solver.beliefs(targets, given))

    def log_partition(self, evidence: Any = None, virtual_evidence: Any = None) -> float:
        """The natural log of the tables' product, summed over all that fits the evidence.

        Parameters
        ----------
        evidence, virtual_evidence : optional

        Returns
        -------
        float
            -inf if nothing fits.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> round(engine.log_partition(), 4)  # ln 12
        2.4849

        Cost: one pass. Reference: Koller and Friedman (2009), section 9.3.
        """
        given = read_evidence(self._model, evidence, virtual_evidence)
        return self._solver.log_mass(conditioned(self._model, given))

    def log_probability(self, evidence: Any, virtual_evidence: Any = None) -> float:
        """The natural log of the evidence's probability.

        Parameters
        ----------
        evidence : dict
        virtual_evidence : optional

        Returns
        -------
        float
            -inf if it is impossible.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> round(engine.log_probability({"a": 1}), 4)
        -0.2877

        Cost: one pass, and for a Markov network one more, the first time, for its partition
        function. Reference: Koller and Friedman (2009), section 9.3.2.
        """
        mass = self.log_partition(evidence, virtual_evidence)
        if self._model.directed or mass == -math.inf:
            return mass
        return mass - self._solver.log_partition

    def log_likelihood(
        self, frame: Any, *, sequence: Label = None, time: Label = None
    ) -> pd.Series:
        """The natural log of each row's probability, with its empty cells summed out.

        Parameters
        ----------
        frame : DataFrame of pandas, polars or Arrow
            Columns that are not nodes are ignored, unless some node lacks its own.
        sequence, time : column names, optional
            With ``time`` the model has two slices, and the frame a row for each step. ``sequence``
            tells the sequences apart.

        Returns
        -------
        Series
            On the frame's index, or with ``time`` by sequence; -inf for one that is impossible.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> import pandas as pd
        >>> engine.log_likelihood(pd.DataFrame({"a": [1, 1], "b": [1, None]})).round(4).tolist()
        [-0.6931, -0.2877]

        Cost: at most one pass for each distinct row, and less the more it observes.
        Reference: that of ``log_probability``.
        """
        return self._predictor(sequence, time).log_likelihoods(frame)

    def predict_proba(
        self,
        frame: Any,
        variables: Any,
        *,
        errors: str = "raise",
        sequence: Label = None,
        time: Label = None,
        filtered: bool = False,
    ) -> pd.DataFrame:
        """Each variable's marginal given each row.

        Parameters
        ----------
        frame : DataFrame of pandas, polars or Arrow
            As for ``log_likelihood``. An empty cell is unobserved.
        variables : node or nodes
        errors : {"raise", "coerce"}
            "coerce" gives NaN for a row that is impossible or holds an unknown state.
        sequence, time : column names, optional
            With ``time`` the model has two slices, and the frame a row for each step. ``sequence``
            tells the sequences apart.
        filtered : bool
            With ``time``: use only what came up to each row, in place of its whole sequence. An
            empty row at a later time is a forecast either way.

        Returns
        -------
        DataFrame
            On the frame's index, with the columns (variable, state).

        Raises
        ------
        ImpossibleEvidenceError, UnknownStateError
            Naming the first such row.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> import pandas as pd
        >>> engine.predict_proba(pd.DataFrame({"b": [0, None]}), ["a"])["a", 1].tolist()
        [0.6, 0.75]

        Cost: at most two passes for each distinct row, and less the more it observes.
        Reference: that of ``marginals``.
        """
        return self._predictor(sequence, time).predict(frame, variables, errors, filtered)

    def impute(
        self,
        frame: Any,
        *,
        method: str = "map",
        seed: Any = None,
        sequence: Label = None,
        time: Label = None,
    ) -> pd.DataFrame:
        """Each row with all that it leaves unobserved filled in, jointly.

        Parameters
        ----------
        frame : DataFrame of pandas, polars or Arrow
            As for ``log_likelihood``. A node that has no column is filled in too.
        method : {"map", "sample"}
            The likeliest completion, or an exact draw. For a sequence the first is the Viterbi
            path through every step, the skipped ones included.
        seed : int or Generator, optional
        sequence, time : column names, optional
            With ``time`` the model has two slices, and the frame a row for each step. ``sequence``
            tells the sequences apart.

        Returns
        -------
        DataFrame
            On the frame's index, with a categorical column for every node. The frame's own come
            first, in its order.

        Raises
        ------
        ImpossibleEvidenceError, UnknownStateError
            Naming the first such row.

        Examples
        --------
        >>> import pandas as pd
        >>> import pgmkit as pk
        >>> tables = {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]}
        >>> engine = pk.CliqueTreeInference(pk.bayesian_network(tables, parents={"wet": ["rain"]}))
        >>> engine.impute(pd.DataFrame({"wet": [1, None]})).to_dict("list")
        {'wet': [1, 0], 'rain': [1, 0]}

        Cost: one pass for each row, and less the more it observes. Reference: Dawid, "Applications
        of a general propagation algorithm for probabilistic expert systems" (1992).
        """
        is_drawn = one_of(method, "method", "map", "sample") == "sample"
        rng = random_generator(seed) if is_drawn else None
        return self._predictor(sequence, time).impute(frame, rng)

    def sample(
        self, n: int, evidence: Any = None, virtual_evidence: Any = None, *, seed: Any = None
    ) -> pd.DataFrame:
        """Exact, independent draws given the evidence.

        Parameters
        ----------
        n : int
        evidence, virtual_evidence : optional
        seed : int or Generator, optional

        Returns
        -------
        DataFrame
            ``n`` rows, with a categorical column for each node.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> engine.sample(1000, {"b": 0}, seed=1).shape
        (1000, 2)

        Cost: one pass, and then about ``n`` steps a node. Reference: Dawid, "Applications of a
        general propagation algorithm for probabilistic expert systems" (1992).
        """
        from pgmkit.inference.draws import draw_rows

        given = read_evidence(self._model, evidence, virtual_evidence)
        return draw_rows(self._solver, whole_number(n, "n"), given, random_generator(seed))

    def explanations(
        self, k: int, variables: Any = None, evidence: Any = None, virtual_evidence: Any = None
    ) -> pd.DataFrame:
        """The ``k`` likeliest joint states of the variables, with the others summed out.

        Parameters
        ----------
        k : int
        variables : node or nodes, optional
            By default, all that are unobserved.
        evidence, virtual_evidence : optional

        Returns
        -------
        DataFrame
            Best first: a column for each variable, and "probability", given the evidence. It has
            fewer than ``k`` rows if fewer are possible. Ties come in the same order on every call.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.
        InvalidDataError
            If ``k`` is below 1, or a variable is observed.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> engine.explanations(2)
           a  b  probability
        0  1  1         0.50
        1  1  0         0.25

        Cost: a ``map_query`` and a ``log_partition``, and a walk down the tree for each of the
        ``k``. Reference: Nilsson, "An efficient algorithm for finding the M most probable
        configurations in probabilistic expert systems" (1998).
        """
        from pgmkit.inference.explaining import explanations

        given = read_evidence(self._model, evidence, virtual_evidence)
        targets = self._named_or_unobserved(variables, given)
        return explanations(self._solver, whole_number(k, "k", 1), targets, given)

    def mutual_information(
        self, variable: Label, evidence: Any = None, virtual_evidence: Any = None
    ) -> pd.Series:
        """How much each unobserved node would tell about the variable, given the evidence.

        Parameters
        ----------
        variable : node
        evidence, virtual_evidence : optional

        Returns
        -------
        Series
            By node, in nats, largest first. The variable itself is left out.

        Raises
        ------
        ImpossibleEvidenceError
            If the evidence has probability zero.
        InvalidDataError
            If the variable is observed.

        Examples
        --------
        >>> import pgmkit as pk
        >>> pair = pk.markov_network([(["a", "b"], [[2, 1], [1, 2]]), (["a"], [1, 3])])
        >>> engine = pk.CliqueTreeInference(pair)
        >>> engine.mutual_information("a").round(4).to_dict()
        {'b': 0.0427}

        Cost: one ``marginals`` for each state of the variable, and one more.
        Reference: Pearl (1988), section 6.4.
        """
        from pgmkit.inference.explaining import mutual_information

        given = read_evidence(self._model, evidence, virtual_evidence)
        (target,) = read_targets(self._model, [variable], given)
        return mutual_information(self._solver, target, given)

    def sensitivity(
        self,
        variable: Label,
        state: Label,
        evidence: Any = None,
        virtual_evidence: Any = None,
        *,
        change: float = 0.1,
    ) -> pd.DataFrame:
        """How P(variable = state | evidence) depends on each entry of each CPD.

        An entry's odds are divided and multiplied by 1 + ``change``, and the rest of its row is
        scaled in proportion. An entry of 0 or 1 has no swing. It has a derivative, for which the
        zeros beside a 1 take equal shares.

        Parameters
        ----------
        variable : node
        state : one of its states
        evidence, virtual_evidence : optional
        change : float
            The odds move by a factor of 1 + ``change``, so a rare event moves by about this share.

        Returns
        -------
        DataFrame
            A line for each entry, largest swing first: variable, state, given, value, derivative,
            and the exact answers ``low`` and ``high`` with the entry's odds lowered and raised.
            ``low`` is the larger of the two where the derivative is negative. ``attrs["answer"]``
            is the answer.

        Raises
        ------
        InvalidModelError
            For a Markov network.
        ImpossibleEvidenceError
            If the evidence has probability zero.
        InvalidDataError
            If the variable is observed.

        Examples
        --------
        >>> import pgmkit as pk
        >>> tables = {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]}
        >>> engine = pk.CliqueTreeInference(pk.bayesian_network(tables, parents={"wet": ["rain"]}))
        >>> table = engine.sensitivity("rain", 1, {"wet": 1})
        >>> table.loc["P(rain=1)", ["derivative", "low", "high"]].astype(float).round(3).tolist()
        [1.389, 0.645, 0.688]

        Cost: two gradients, each of two passes. Reference: Kjaerulff and van der Gaag, "Making
        sensitivity analysis computationally efficient" (2000).
        """
        from pgmkit.inference.explaining import sensitivity

        given = read_evidence(self._model, evidence, virtual_evidence)
        (target,) = read_targets(self._model, [variable], given)
        code = self._model.state_index[target].require(state)
        return sensitivity(self._solver, target, code, given, change)

    def _predictor(self, sequence: Label, time: Label) -> Predictor:
        """Each is kept, with its plans."""
        from pgmkit.inference.scoring import predictor_of

        if (columns := repr((sequence, time))) not in self._predictors:
            self._predictors[columns] = predictor_of(self._solver, self._latents, sequence, time)
        return self._predictors[columns]

    def _named_or_unobserved(self, variables: Any, given: Evidence) -> Scope:
        model = self._model
        if named := model.labels(find_nodes(model.index, variables)):
            return read_targets(model, named, given)
        return tuple(node for node in range(len(model.nodes)) if node not in given.observed)
