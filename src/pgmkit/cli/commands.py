"""The commands about a model. Models stay snapshots, since importing pgmpy takes seconds."""

from argparse import Namespace
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import pgmkit as pk
from pgmkit.cli.arguments import UsageError
from pgmkit.cli.inputs import (
    Outcome,
    assignment,
    attributes,
    engine_for,
    for_json,
    load_model,
    named_nodes,
    observations,
)
from pgmkit.core.labels import Label, in_canonical_order
from pgmkit.core.memory import format_bytes
from pgmkit.core.model import Model
from pgmkit.core.states import state_names
from pgmkit.core.writing import replacing
from pgmkit.formats.files import format_of


def info(arguments: Namespace) -> Outcome:
    model = load_model(arguments.model, arguments)
    tree = pk.clique_tree(model)
    kind, edges = "Bayesian" if model.directed else "Markov", len(list(model.graph().edges()))
    text = f"{kind} network: {len(model.nodes):,} nodes, {edges:,} edges\n"
    data = {"kind": kind, "nodes": len(model.nodes), "edges": edges}
    if model.directed:
        parameters, immoralities = pk.count_parameters(model), len(pk.immoralities(model))
        data |= {"parameters": parameters, "immoralities": immoralities}
        text += f"free parameters: {parameters:,}\nimmoralities: {immoralities:,}"
    else:
        parameters, cycle = sum(table.size for table in model.tables), pk.chordless_cycle(model)
        data |= {"parameters": parameters, "chordal": cycle is None, "chordless_cycle": cycle}
        text += f"parameters: {parameters:,} table entries\nchordal: "
        text += f"no; the cycle {_joined(cycle, ' - ')} has no chord" if cycle else "yes"
    data |= {"cliques": len(tree.cliques), "memory_bytes": 8 * tree.table_size}
    text += (
        f"\nclique tree: {len(tree.cliques):,} cliques, width {tree.width}, "
        f"{tree.table_size:,} entries, {format_bytes(8 * tree.table_size)}"
    )
    return Outcome(text, data | attributes(tree, "width table_size"))


def query(arguments: Namespace) -> Outcome:
    model = load_model(arguments.model, arguments)
    nodes = dict.fromkeys(named_nodes(model.nodes, arguments.variables) or model.nodes)
    observed = observations(model, arguments)
    engine = engine_for(model, arguments)
    if arguments.out:
        _plot_marginals(engine, observed, arguments)
    data, lines = {}, []
    for node, values in engine.marginals(observed, variables=nodes).items():
        states = model.states[model.index[node]]
        data[str(node)] = dict(zip(map(str, states), values.tolist(), strict=True))
        names = state_names(states)
        width = max(map(len, names))
        lines.append(f"{node}{' (observed)' if node in observed else ''}")
        lines += [f"  {state:{width}}  {p:.6g}" for state, p in zip(names, values, strict=True)]
    return Outcome("\n".join(lines), {"marginals": data})


def _plot_marginals(engine: Any, observed: dict[Label, Label], arguments: Namespace) -> None:
    from matplotlib.backend_bases import FigureCanvasBase

    kind = Path(arguments.out).suffix[1:].lower()
    if kind == "pgf" or kind not in FigureCanvasBase.get_supported_filetypes():  # PGF needs TeX
        raise UsageError(
            f"{arguments.out}: --plot needs a picture's suffix, such as .png, .svg or .pdf."
        )
    figure: Any = pk.plot_marginals(engine, observed).figure
    with replacing(Path(arguments.out)) as file:
        figure.savefig(file, format=kind, dpi=150)


def explain(arguments: Namespace) -> Outcome:
    model = load_model(arguments.model, arguments)
    node, state = assignment(
        model, arguments.answer, f"explain takes VAR=STATE, not {arguments.answer!r}."
    )
    observed, engine = observations(model, arguments), engine_for(model, arguments)
    marginal = engine.marginals(observed, variables=[node])[node]
    answer = marginal[model.states[model.index[node]].index(state)]
    given = ", ".join(f"{name}={value}" for name, value in observed.items())
    text = f"P({node}={state}{given and ' | '}{given}) = {answer:.6g}\n\n"
    entries = None
    if model.directed:
        table = engine.sensitivity(node, state, observed, change=arguments.change)
        table = table[["value", "derivative", "low", "high"]].head(arguments.top)
        entries = for_json(table.reset_index(names="entry")).to_dict("records")
        text += (
            f"The entries that matter most, with their odds moved by {100 * arguments.change:g}%\n"
            f"{table.to_string(float_format='{:.4g}'.format)}\n\n"
        )
    nats = engine.mutual_information(node, observed).head(arguments.top)
    information = {str(name): value for name, value in nats.items()}
    width = max(map(len, information), default=0)
    text += "What to observe next, by mutual information in nats"
    text += "".join(f"\n{name:{width}}  {value:.4g}" for name, value in information.items())
    return Outcome(
        text, {"probability": answer, "sensitivity": entries, "mutual_information": information}
    )


def separated(arguments: Namespace) -> Outcome:
    model = load_model(arguments.model, arguments)
    x, y, *given = named_nodes(model.nodes, [arguments.x, arguments.y, *arguments.given])
    trail = pk.active_trail(model, x, y, given)
    text = f"{x} and {y} are {'not ' if trail else ''}separated"
    text += f" given {_joined(given, ', ')}." if given else "."
    if trail:
        text += f"\nActive trail: {_with_arrows(model, trail)}"
    return Outcome(text, {"separated": trail is None, "trail": trail}, yes=trail is None)


def equivalent(arguments: Namespace) -> Outcome:
    models = []
    for path in (arguments.a, arguments.b):
        models.append(load_model(path, arguments))
        if not models[-1].directed:
            raise UsageError(f"{path}: This network is undirected, but a DAG is needed.")
    result = pk.compare_structures(*models)
    data: dict[str, Any] = {"equivalent": result.equivalent, "witness": None}
    for key in ("edges_only_in_a", "edges_only_in_b"):
        data[key] = list(map(in_canonical_order, in_canonical_order(getattr(result, key))))
    for key in ("immoralities_only_in_a", "immoralities_only_in_b"):
        data[key] = [
            {"parents": in_canonical_order(parents), "child": child}
            for parents, child in in_canonical_order(getattr(result, key))
        ]
    if result.witness is not None:
        (x,), (y,), given = map(in_canonical_order, result.witness.get_assertion())
        data["witness"] = {"x": x, "y": y, "given": given} | attributes(result, "holds_in trail")
    return Outcome(repr(result), data, yes=result.equivalent)


def convert(arguments: Namespace) -> Outcome:
    return write_model(load_model(arguments.model, arguments), arguments)


def compile(_: Namespace) -> Outcome:
    from pgmkit.cli.compiling import compile_kernels

    compile_kernels()
    return Outcome("Compiled the kernels.", {"compiled": True})


def write_model(model: Model, arguments: Namespace) -> Outcome:
    from pgmkit.conversion import to_bayesian_snapshot

    wanted = format_of(arguments.out, arguments.to)
    text = f"Wrote {arguments.out} as {wanted.upper()}."
    converted = not model.directed and wanted != "uai"
    if converted:
        model = to_bayesian_snapshot(model, arguments.max_memory)
        text += (
            " That format holds no Markov networks, so this one became a Bayesian network with the "
            "same distribution."
        )
    pk.save(model, arguments.out, format=wanted)
    return Outcome(text, {"out": arguments.out, "format": wanted, "converted": converted})


def _joined(labels: Iterable[Label], mark: str) -> str:
    return mark.join(map(str, labels))


def _with_arrows(model: Model, trail: tuple[Label, ...]) -> str:
    text = str(trail[0])
    for before, node in pairwise(trail):
        arrow = "-"
        if model.directed:
            arrow = "->" if model.index[before] in model.parents[model.index[node]] else "<-"
        text += f" {arrow} {node}"
    return text
