"""One function a command. Models stay snapshots, since importing pgmpy takes seconds."""

from argparse import Namespace
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pgmkit as pk
from pgmkit.cli.arguments import UsageError
from pgmkit.core.labels import Label, in_canonical_order, unknown_variable
from pgmkit.core.memory import format_bytes
from pgmkit.core.model import Model
from pgmkit.formats.files import format_of, load_snapshot
from pgmkit.formats.source import MAX_SIZE

_HMC_DEFAULTS: dict[str, Any] = {"step_size": 0.05, "n_steps": 10}


class Outcome(NamedTuple):
    text: str
    data: dict[str, Any]
    yes: bool = True


def info(arguments: Namespace) -> Outcome:
    model = _load(arguments.model, arguments)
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
    model = _load(arguments.model, arguments)
    nodes = dict.fromkeys(_nodes(model, arguments.variables) or model.nodes)
    observed = _observations(model, arguments)
    engine = pk.CliqueTreeInference(model, max_memory=arguments.max_memory)
    marginals = engine.marginals(observed, variables=nodes)
    data, lines = {}, []
    for node, values in marginals.items():
        states = model.states[model.index[node]]
        data[str(node)] = marginal = dict(zip(map(str, states), values.tolist(), strict=True))
        width = max(map(len, marginal))
        lines.append(f"{node}{' (observed)' if node in observed else ''}")
        lines += [f"  {state:{width}}  {p:.6g}" for state, p in marginal.items()]
    return Outcome("\n".join(lines), {"marginals": data})


def separated(arguments: Namespace) -> Outcome:
    model = _load(arguments.model, arguments)
    x, y, *given = _nodes(model, [arguments.x, arguments.y, *arguments.given])
    trail = pk.active_trail(model, x, y, given)
    text = f"{x} and {y} are {'not ' if trail else ''}separated"
    text += f" given {_joined(given, ', ')}." if given else "."
    if trail:
        text += f"\nActive trail: {_with_arrows(model, trail)}"
    return Outcome(text, {"separated": trail is None, "trail": trail}, yes=trail is None)


def equivalent(arguments: Namespace) -> Outcome:
    paths = arguments.a, arguments.b
    models = [_load(path, arguments) for path in paths]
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
    from pgmkit.conversion import to_bayesian_snapshot

    wanted = format_of(arguments.out, arguments.to)
    model = _load(arguments.model, arguments)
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


def coin(arguments: Namespace) -> Outcome:
    from pgmkit.bayes.beta import digits_for

    posterior = _coin_posterior(arguments)
    digits = digits_for(posterior.sd)
    kind = "eti" if max(posterior.alpha, posterior.beta) < 1 else "hdi"
    low, high = posterior.interval(arguments.prob, kind)
    names = ("heads", "tails", "alpha", "beta", "mean", "sd", "log_evidence")
    data = {name: getattr(posterior, name) for name in names}
    data |= {"interval": [low, high], "prob": arguments.prob, "kind": kind}
    described = "equal-tailed interval (the density is U-shaped)"
    text = (
        f"{posterior}\n{100 * arguments.prob:g}% "
        f"{described if kind == 'eti' else 'highest-density interval'}: "
        f"{low:.{digits}g} to {high:.{digits}g}"
    )
    if not arguments.sample:
        return Outcome(text, data)
    steps = _HMC_DEFAULTS.copy() if arguments.sample == "hmc" else {}
    steps |= {name: value for name in steps if (value := getattr(arguments, name)) is not None}
    draws = pk.sample(posterior, method=arguments.sample, seed=arguments.seed, **steps)
    result = pk.compare(draws, posterior)
    data |= {"sampler": arguments.sample, "verdict": result.verdict, "reasons": result.reasons}
    text += f"\n\n{arguments.sample.upper()} against the closed form\n{result}"
    if arguments.report:
        pk.report(draws, posterior).save(arguments.report)
        text += f"\n\nWrote {arguments.report}."
    return Outcome(text, data, yes=bool(result))


def _coin_posterior(arguments: Namespace) -> Any:
    counts = {"heads": arguments.heads, "tails": arguments.tails}
    given = sum(count is not None for count in counts.values())
    if given != (2 if arguments.file is None else 0):
        raise UsageError("Give either a FILE of flips, or both --heads and --tails.")
    for option, allowed, needs in (
        ("column", arguments.file, "a FILE"),
        ("report", arguments.sample, "--sample"),
        ("step_size", arguments.sample == "hmc", "--sample hmc"),
        ("n_steps", arguments.sample == "hmc", "--sample hmc"),
    ):
        if getattr(arguments, option) is not None and not allowed:
            raise UsageError(f"--{option.replace('_', '-')} needs {needs}.")
    if arguments.report:
        _check_report_path(Path(arguments.report), arguments.file)
    if arguments.file is None:
        return pk.beta_posterior(prior=arguments.prior, **counts)
    from pgmkit.formats.flips import read_flips

    flips = read_flips(arguments.file, column=arguments.column)
    return pk.beta_posterior(flips, prior=arguments.prior)


def _check_report_path(report: Path, flips: str | None) -> None:
    """Before sampling, so that its result is not lost."""
    if not report.parent.is_dir():
        raise UsageError(f"{report}: There is no such folder for the report.")
    if report.is_dir():
        raise UsageError(f"{report}: This is a folder, but --report names a file.")
    if flips and report.exists() and report.samefile(flips):
        raise UsageError(f"{report}: The report would overwrite the flips.")


def _load(path: str, arguments: Namespace) -> Model:
    return load_snapshot(path, format=arguments.format, max_size=arguments.max_size or MAX_SIZE)


def _by_text(labels: Iterable[Label]) -> dict[str, Label]:
    """UAI's labels are integers, and a command line has only text."""
    return {str(label): label for label in labels}


def _nodes(model: Model, names: list[str]) -> list[Label]:
    known = _by_text(model.nodes)
    for name in names:
        if name not in known:
            raise unknown_variable(name, known)
    return [known[name] for name in names]


def _observations(model: Model, arguments: Namespace) -> dict[Label, Label]:
    observed: dict[Any, Any] = pk.load_evidence(arguments.evidence) if arguments.evidence else {}
    if not observed.keys() <= model.index.keys() and 0 not in model.index:
        raise UsageError(
            f"{arguments.evidence} numbers its variables, but this model's have names. Use --given."
        )
    known = _by_text(model.nodes)
    for text in arguments.given:
        # Names and states may hold "=" too, as in age=<=5.
        readings = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark == "="]
        if not readings:
            raise UsageError(f"--given takes X=STATE, not {text!r}. Put each VAR before --given.")
        name, state = next((r for r in reversed(readings) if r[0] in known), readings[0])
        (node,) = _nodes(model, [name])
        wanted = _by_text(model.states[model.index[node]]).get(state, state)
        if observed.setdefault(node, wanted) != wanted:
            raise UsageError(f"{node!r} is given as both {observed[node]!r} and {wanted!r}.")
    return observed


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
