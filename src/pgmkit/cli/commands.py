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
    check_output,
    engine_for,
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
    data: dict[str, Any] = {
        "kind": "Bayesian" if model.directed else "Markov",
        "nodes": len(model.nodes),
        "edges": sum(1 for _ in model.graph().edges()),
    }
    if model.directed:
        data["parameters"] = pk.count_parameters(model)
        data["immoralities"] = len(pk.immoralities(model))
        structure = f"free parameters: {data['parameters']:,}\n"
        structure += f"immoralities: {data['immoralities']:,}"
    else:
        cycle = pk.chordless_cycle(model)
        data["parameters"] = sum(table.size for table in model.tables)
        data |= {"chordal": cycle is None, "chordless_cycle": cycle}
        structure = f"parameters: {data['parameters']:,} table entries\nchordal: "
        structure += f"no; the cycle {_joined(cycle, ' - ')} has no chord" if cycle else "yes"
    data |= {"cliques": len(tree.cliques), "width": tree.width, "table_size": tree.table_size}
    data["memory_bytes"] = 8 * tree.table_size
    return Outcome(
        f"{data['kind']} network: {data['nodes']:,} nodes, {data['edges']:,} edges\n{structure}\n"
        f"clique tree: {len(tree.cliques):,} cliques, width {tree.width}, "
        f"{tree.table_size:,} entries, {format_bytes(data['memory_bytes'])}",
        data,
    )


def query(arguments: Namespace) -> Outcome:
    model = load_model(arguments.model, arguments)
    nodes = dict.fromkeys(named_nodes(model.nodes, arguments.variables) or model.nodes)
    observed = observations(model, arguments)
    engine = engine_for(model, arguments)
    if arguments.plot:
        _plot_marginals(engine, observed, arguments)
    marginals = engine.marginals(observed, variables=nodes)
    data, lines = {}, []
    for node, values in marginals.items():
        states = model.states[model.index[node]]
        data[str(node)] = dict(zip(map(str, states), values.tolist(), strict=True))
        names = state_names(states)
        width = max(map(len, names))
        lines.append(f"{node}{' (observed)' if node in observed else ''}")
        lines += [f"  {state:{width}}  {p:.6g}" for state, p in zip(names, values, strict=True)]
    return Outcome("\n".join(lines), {"marginals": data})


def _plot_marginals(engine: Any, observed: dict[Label, Label], arguments: Namespace) -> None:
    from matplotlib.figure import Figure

    check_output(arguments.plot, "input", arguments.model, arguments.evidence)
    kinds = Figure().canvas.get_supported_filetypes().keys() - {"pgf"}  # which needs TeX
    kind = Path(arguments.plot).suffix[1:].lower()
    if kind not in kinds:
        raise UsageError(
            f"{arguments.plot}: --plot needs a picture's suffix, such as .png, .svg or .pdf."
        )
    figure: Any = pk.plot_marginals(engine, observed).figure
    with replacing(Path(arguments.plot)) as file:
        figure.savefig(file, format=kind, dpi=150)


def explain(arguments: Namespace) -> Outcome:
    model = load_model(arguments.model, arguments)
    node, state = assignment(
        model, arguments.answer, f"explain takes VAR=STATE, not {arguments.answer!r}."
    )
    observed, engine, top = (
        observations(model, arguments),
        engine_for(model, arguments),
        arguments.top,
    )
    information = engine.mutual_information(node, observed).head(top)
    index = model.index[node]
    answer = engine.marginals(observed)[node][model.state_index[index].require(state)]
    given = ", ".join(f"{name}={value}" for name, value in observed.items())
    event = f"{node}={state} | {given}" if given else f"{node}={state}"
    text = f"P({event}) = {answer:.6g}\n\n"
    data: dict[str, Any] = {"probability": answer, "sensitivity": None}
    if model.directed:
        table = engine.sensitivity(node, state, observed, change=arguments.change).head(top)
        numbers = table[["value", "derivative", "low", "high"]]
        lines = numbers.astype(object).where(numbers.notna(), None).rename_axis("entry")
        data["sensitivity"] = lines.reset_index().to_dict("records")
        percent = 100 * arguments.change
        text += f"The entries that matter most, each moved by {percent:g}% of its value\n"
        text += numbers.to_string(float_format="{:.4g}".format) + "\n\n"
    data["mutual_information"] = {str(name): nats for name, nats in information.items()}
    width = max(map(len, data["mutual_information"]), default=0)
    text += "What to observe next, by mutual information in nats"
    text += "".join(f"\n{name:{width}}  {n:.4g}" for name, n in data["mutual_information"].items())
    return Outcome(text, data)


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
    paths = arguments.a, arguments.b
    models = [load_model(path, arguments) for path in paths]
    for path, model in zip(paths, models, strict=True):
        if not model.directed:
            raise UsageError(f"{path}: This network is undirected, but a DAG is needed.")
    result = pk.compare_structures(*models)
    data: dict[str, Any] = {"equivalent": result.equivalent, "witness": None}
    for side in "ab":
        edges, colliders = (
            in_canonical_order(getattr(result, f"{kind}_only_in_{side}"))
            for kind in ("edges", "immoralities")
        )
        data[f"edges_only_in_{side}"] = list(map(in_canonical_order, edges))
        data[f"immoralities_only_in_{side}"] = [
            {"parents": in_canonical_order(parents), "child": child} for parents, child in colliders
        ]
    if result.witness is not None:
        x, y, given = map(in_canonical_order, result.witness.get_assertion())
        data["witness"] = {"x": x[0], "y": y[0], "given": given}
        data["witness"] |= {"holds_in": result.holds_in, "trail": result.trail}
    return Outcome(repr(result), data, yes=result.equivalent)


def convert(arguments: Namespace) -> Outcome:
    wanted = format_of(arguments.out, arguments.to)
    return write_model(load_model(arguments.model, arguments), wanted, arguments)


def compile(_: Namespace) -> Outcome:
    from pgmkit.circuit.compiling import compile_kernels

    compile_kernels()
    return Outcome("Compiled the kernels.", {"compiled": True})


def write_model(model: Model, wanted: str, arguments: Namespace) -> Outcome:
    from pgmkit.conversion import to_bayesian_snapshot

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
    if not model.directed:
        return _joined(trail, " - ")
    text = str(trail[0])
    for before, node in pairwise(trail):
        forwards = model.index[before] in model.parents[model.index[node]]
        text += f" {'->' if forwards else '<-'} {node}"
    return text
