"""pgmkit in pgmpy's own extension points, so that pgmpy code gains by changing one argument.

Importing this module imports pgmpy, so ``import pgmkit`` leaves it out.
"""

import math
import warnings
from collections.abc import Mapping
from functools import cache, partial
from typing import Any, Self

import networkx as nx
import numpy as np
import xarray
from pgmpy.structure_score import BaseStructureScore

from pgmkit.adapters.frames import Frame, is_dask
from pgmkit.adapters.from_pgmpy import has_tables
from pgmkit.adapters.to_pandas import plain_index
from pgmkit.core.arguments import is_number, one_of
from pgmkit.core.labels import find_node, in_canonical_order
from pgmkit.core.memory import read_budget
from pgmkit.core.states import in_natural_order
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.fitting.fit import fit_network
from pgmkit.inference.engine import CliqueTreeInference
from pgmkit.learning.learn import nodes_of
from pgmkit.learning.scores import BDEU_SAMPLE_SIZE, Criterion, FamilyScores
from pgmkit.problem.keywords import with_states
from pgmkit.problem.reading import read_data
from pgmkit.problem.structure import read_structure

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    # These import a module that pgmpy itself has deprecated.
    from pgmpy import inference
    from pgmpy.parameter_estimator.base import DiscreteParameterEstimator

_PGMPYS = dict.fromkeys(["prior_type", "pseudo_counts", "state_names"])
_DEFAULTS: Any = {**(fit_network.__kwdefaults__ or {}), **_PGMPYS, "keep_zeros": False}
_SAMPLE_SIZE = 5  # of pgmpy's BDeu estimator


class Estimator(DiscreteParameterEstimator):
    """``fit_network`` as a pgmpy estimator: it uses rows with gaps, latent nodes and weights.

    Parameters
    ----------
    **options
        The keywords of ``fit_network``, which also has the cost and the references. ``weights`` may
        name a column; the ``sample_weight`` of ``fit`` takes its place, and goes by position. As in
        pgmpy, a model's zeros do not bind, and undeclared states are the values seen, sorted.

        Also ``prior_type``, ``pseudo_counts`` and ``state_names``, as for pgmpy's Bayesian
        estimator. An array of ``pseudo_counts`` has a line for each state, and a column for each
        joint state of the sorted parents. The states are in the order of ``state_names``, or else
        sorted, whatever the model's CPDs say.

    Attributes
    ----------
    parameters_ : list of TabularCPD
    state_names_ : dict
    fit_ : NetworkFit
        With the log-likelihood, the BIC and the standard errors.

    Examples
    --------
    >>> import pandas as pd
    >>> from pgmpy.models import DiscreteBayesianNetwork
    >>> from pgmkit.plugins import Estimator
    >>> frame = pd.DataFrame({"rain": [0, 0, 1, None], "wet": [0, 1, 1, 0]})
    >>> bn = DiscreteBayesianNetwork([("rain", "wet")]).fit(frame, estimator=Estimator())
    >>> bn.get_cpds("rain").values.round(3)
    array([0.75, 0.25])
    """

    _tags = {"supports_latent_variables": True, "supports_weighted_data": True}  # noqa: RUF012

    def __init__(self, **options: Any) -> None:
        for name in options.keys() - _DEFAULTS:
            raise TypeError(f"Estimator got an unexpected keyword argument {name!r}.")
        super().__init__()
        self.__dict__.update(_DEFAULTS, **options)

    @classmethod
    def get_param_names(cls, sort: bool = True) -> list[str]:
        """The attributes that cloning and ``set_params`` carry over."""
        return sorted(_DEFAULTS)

    def fit(self, model: Any, data: Any, sample_weight: Any = None) -> Self:
        """Estimate the CPDs of a DAG or a Bayesian network, which is left as it is."""
        if not isinstance(model, nx.DiGraph):
            raise InvalidModelError("An estimator takes a DAG. For other models, call fit_network.")
        options = self.get_params(deep=False)
        declared = {**(options.pop("state_names") or {}), **(options["states"] or {})}
        if sample_weight is not None:
            options["weights"] = np.ravel(sample_weight)
        options["states"], states = _states_in_pgmpys_order(model, data, declared, options)
        options |= _prior_of_pgmpy(model, states, options)
        self.fit_ = fit_network(model, data, **options)
        self._model, self._is_fitted, network = model, True, self.fit_.network
        self.parameters_, self.state_names_ = self._sort_parameters(network.cpds), network.states
        return self


def _states_in_pgmpys_order(
    model: Any, data: Any, declared: dict, options: dict[str, Any]
) -> tuple[dict, dict]:
    """Those to declare, since a fit would find others; and those that pgmpy's arrays go by."""
    hidden = options["hidden"] if isinstance(options["hidden"], Mapping) else {}
    known = {node: in_canonical_order(own) for node, own in read_structure(model).states.items()}
    for node, own in {**hidden, **declared}.items():
        known[node] = known.get(node, [*range(own)]) if is_number(own) else own
    frame = Frame(data.head(0) if is_dask(data) else data)
    # A fit takes no states from rows of no weight.
    is_all_counted = (
        options["weights"] is None or is_dask(data) or frame.weights(options["weights"]).all()
    )
    for node in filter(frame.has, set(model) - known.keys()):
        column = frame.column(node)
        known[node] = held = in_canonical_order(column.held())
        natural = column.values if column.is_declared else in_natural_order(held)
        is_sorted = column.is_declared or set(map(type, held)) == {str}
        is_other = not is_all_counted or (is_sorted and held != list(natural))
        if held and is_other and not has_tables(options["prior"]):
            declared[node] = held
    return declared, known


def _prior_of_pgmpy(model: Any, states: dict, options: dict[str, Any]) -> dict[str, Any]:
    """pgmpy's keywords for a prior, which are taken out of the options, as those of a fit."""
    kind, counts, prior = options.pop("prior_type"), options.pop("pseudo_counts"), options["prior"]
    for node, table in prior.items() if isinstance(prior, Mapping) else ():
        is_square = isinstance(table, list | tuple | np.ndarray) and np.ndim(table) == 2
        if (
            is_square
            and len(table) == len(table[0])
            and not np.array_equal(table, np.transpose(table))
        ):
            raise InvalidModelError(
                f"The prior of {node!r} could have a line for each of its own states, as in pgmpy, "
                "or for each of its parent's. Pass it as pseudo_counts= for the first, or as a "
                "dict by the parent's states for the second."
            )
    if kind is None and counts is None:
        return {}
    kind = one_of(str(kind or "dirichlet").lower(), "prior_type", "bdeu", "k2", "dirichlet")
    if not (is_number(prior) and prior == 0) or (counts is not None and kind != "dirichlet"):
        raise InvalidModelError(
            "Pass one prior: prior, prior_type, or a Dirichlet's pseudo_counts."
        )
    if kind == "bdeu":
        size = options["equivalent_sample_size"]
        if isinstance(size, Mapping):
            return {"equivalent_sample_size": {node: own for node, own in size.items() if own}}
        return {"equivalent_sample_size": _SAMPLE_SIZE if size is None else size or None}
    if isinstance(counts, Mapping):
        counts = {
            node: _on_named_axes(model, states, node, own)
            for node, own in counts.items()
            if np.size(own)
        }
    return {"prior": 1 if kind == "k2" else counts or 0, "equivalent_sample_size": None}


def _on_named_axes(model: Any, states: dict, node: Any, counts: Any) -> Any:
    if is_number(counts):
        return counts
    family = [find_node({n: n for n in model}, node), *in_canonical_order(model.predecessors(node))]
    axes = [plain_index(list(states.get(member, (0, 1)))) for member in family]
    shape = list(map(len, axes))
    if np.shape(counts) != (wanted := (shape[0], math.prod(shape[1:]))):
        raise InvalidModelError(f"The pseudo_counts of {node!r} must have the shape {wanted}.")
    return xarray.DataArray(np.reshape(counts, shape), axes, family)


class Inference(CliqueTreeInference, inference.Inference):
    """``CliqueTreeInference``, with the same arguments, wherever pgmpy takes an inference class.

    Examples
    --------
    >>> import pandas as pd, pgmkit as pk
    >>> from pgmkit.plugins import Inference
    >>> tables = {"rain": [0.7, 0.3], "wet": [[0.9, 0.1], [0.2, 0.8]]}
    >>> bn = pk.bayesian_network(tables, parents={"wet": ["rain"]})
    >>> bn.predict(pd.DataFrame({"wet": [0, 1]}), algo=Inference)["rain"].tolist()
    [0, 1]
    """

    def __init__(self, model: Any, **limits: Any) -> None:
        super().__init__(model, **limits)
        self.model, self.variables = model, self._model.nodes

    def __call__(self, model: Any) -> Self:
        """``CausalInference.query`` demands an instance, and then calls it as if a class."""
        return type(self)(model, **self._limits)

    def __reduce__(self) -> Any:
        return partial(type(self), **self._limits), (self.model,)


class Score(BaseStructureScore):
    """pgmpy's scores for discrete data, from counts that are made once, and with weights.

    Parameters
    ----------
    data : DataFrame of pandas, polars or Arrow
        Complete rows. For rows with gaps, there is ``learn_structure``. A search never shows a
        score its own frame, so make a new score for each resample.
    kind : "bic", "aic", "bdeu" or "k2"
        pgmpy's "bic-d" and "aic-d" are the first two.
    weights : column name or array, optional
        How many times each row counts. Leave such a column out of the frame given to the search.
    state_names : dict, optional
        Nodes' states. As in pgmpy, any other node has only those that some row holds.
    equivalent_sample_size : float
        Of "bdeu".

    Examples
    --------
    >>> import pandas as pd
    >>> from pgmpy.causal_discovery import HillClimbSearch
    >>> from pgmkit.plugins import Score
    >>> frame = pd.DataFrame({"rain": [0, 1] * 9, "wet": [0, 1] * 9})
    >>> search = HillClimbSearch(Score(frame, "bic"), return_type="dag", show_progress=False)
    >>> search.fit(frame).causal_graph_.number_of_edges()
    1

    Cost: one pass over the distinct rows for each new set of columns. Reference: Koller and
    Friedman (2009), section 18.3.
    """

    def __init__(
        self,
        data: Any,
        kind: str = "bic",
        *,
        weights: Any = None,
        state_names: Any = None,
        equivalent_sample_size: float = BDEU_SAMPLE_SIZE,
    ) -> None:
        self.data, self.kind, self.weights = data, kind, weights
        self.state_names, self.equivalent_sample_size = state_names, equivalent_sample_size
        self.variables = nodes = nodes_of(data, weights)
        model = with_states(read_structure(nx.empty_graph(nodes, nx.DiGraph)), state_names, None)
        model, dataset = read_data(model, data, weights, read_budget(None).memory)
        rows, states = dataset.pooled().canonical(), dict[Any, Any](model.states)
        for node, column in zip(nodes, rows.codes.T, strict=True):
            if (column < 0).any():
                raise InvalidDataError(
                    f"Column {node!r} has empty cells, and a score of families needs complete "
                    "rows. Call pk.learn_structure, which sums them out."
                )
            if node not in (state_names or ()):  # a categorical may have states that no row holds
                states[node], column[:] = np.unique(column, return_inverse=True)
        criterion = Criterion(
            str(kind).lower().removesuffix("-d"), rows.weights.sum(), equivalent_sample_size
        )
        scores = FamilyScores(rows, [len(states[node]) for node in nodes], criterion)
        number = partial(find_node, {node: at for at, node in enumerate(nodes)})
        self.local_score = cache(
            lambda variable, parents: scores.score(
                number(variable), frozenset(map(number, parents))
            )
        )
