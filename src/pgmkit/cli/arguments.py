"""The commands and their options. This loads no NumPy, so that --help is immediate."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from pgmkit import __version__

_COMMANDS = {
    "info": "size, structure and clique tree of a model",
    "query": "marginal distributions, given any evidence",
    "explain": "which entries an answer rests on, and what to observe next",
    "fit": "fit a model's tables to a CSV file, gaps and all",
    "score": "marginals for each row of a CSV file",
    "learn": "learn a graph and its tables from a CSV file, gaps and all",
    "separated": "whether the graph separates two nodes",
    "equivalent": "whether two Bayesian networks are I-equivalent",
    "convert": "write a model in another format",
    "compile": "compile the kernels now, so that no later job waits for them",
    "coin": "the posterior of a coin, and a sampler checked against it",
}
_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


class UsageError(Exception):
    """The command line itself is at fault."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="pgmkit",
        description="Exact answers about Bayesian and Markov networks, and about coins.",
        epilog="Exit status: 0 for success or yes, 1 for no or any verdict but 'agree', "
        "2 for bad input, 3 for a failure of pgmkit itself.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pgmkit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    def add(names: str, usage: str, help: str, **settings: Any) -> None:
        name, _, shown = usage.partition(" ")
        if shown:
            settings["metavar"] = shown
        for command in names.split():
            commands.choices[command].add_argument(name, help=help, **settings)

    _declare_arguments(add)
    arguments, rest = parser.parse_known_args(argv)
    # argparse stops looking for VARs at the first option after MODEL.
    if arguments.command in ("query", "score") and not any(word.startswith("-") for word in rest):
        arguments.variables += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if vars(arguments).get("no_weights") and arguments.weights is not None:
        parser.error("give either --weights or --no-weights")
    if "missing" in arguments:  # Python 3.11 reads --missing=-- as an empty list
        arguments.missing = ["--" if mark == [] else mark for mark in arguments.missing]
    return arguments


def _declare_arguments(add: Callable[..., None]) -> None:
    """Each line has the commands, the argument with its value's name in the help, and the help."""
    every, tables, writers = " ".join(_COMMANDS), "fit score learn", "convert fit learn"
    models = "info query explain fit score separated convert"
    add(models, "model MODEL", "a model file, gzipped or not")
    add("equivalent", "a A", "a model file, gzipped or not")
    add("equivalent", "b B", "another")
    add(tables, "data DATA.csv", "a header of nodes, and a row a case")
    add(writers, "out OUT", "the file to write")
    add("query", "variables VAR", "default: all", nargs="*")
    add("score", "variables VAR", "the nodes to predict; none for log-likelihoods alone", nargs="*")
    add("explain", "answer VAR=STATE", "the event to explain")
    add("separated", "x X", "a node")
    add("separated", "y Y", "another")
    add("coin", "flips FILE", "one flip a line", nargs="?")

    add(every, "--json", "print one JSON object", action="store_true")
    add(every, "--encoding", "of the input files (default: UTF-8)")
    add(f"{models} equivalent", "--format", "bif, net, uai, xmlbif or xdsl (default: by suffix)")
    add(f"{models} equivalent", "--max-size BYTES", "the largest model file to accept", type=size)
    add(
        f"{writers} query coin",
        "--force",
        "overwrite even an input or a table",
        action="store_true",
    )
    add(writers, "--to FORMAT", "default: by the suffix of OUT")
    add(f"query explain {tables}", "--max-work N", "multiplications (default: 1e11)", type=size)
    add(
        f"query explain convert {tables}",
        "--max-memory BYTES",
        "such as 4e9 (default: half of what is allowed)",
        type=size,
    )

    add("separated", "--given Z", "observed nodes", **_SEVERAL)
    add("query explain", "--given X=STATE", "observations", **_SEVERAL)
    add("query explain", "--evidence FILE", "a UAI evidence file", type=path)
    add("query", "--plot FILE", "draw the marginals on the network", type=path, dest="out")
    add("explain", "--top N", "the lines to print (default: 10)", type=count, default=10)
    add("explain", "--change", "in each entry's odds (default: 0.1)", type=float, default=0.1)

    add(tables, "--data-encoding NAME", "of DATA.csv alone")
    add(tables, "--sep", "such as ';' or tab (default: as it seems)", type=separator)
    add(tables, "--header LINE", "default: as it seems", type=count)
    add(tables, "--decimal MARK", "'.' or ','", choices=(".", ","))
    add(
        tables,
        "--missing TEXT",
        "marks a node's empty cell, or with COLUMN=TEXT in that column only; repeatable",
        action="append",
        default=[],
    )
    add(tables, "--weights COLUMN", "counts the rows")
    add(tables, "--no-weights", "each row counts once, whatever its columns", action="store_true")
    add("fit score", "--time COLUMN", "numbers the steps of a sequence")
    add("fit score", "--sequence COLUMN", "tells sequences apart")
    add("fit score", "--hidden X", "unobserved nodes; X=N gives X that many states", **_SEVERAL)
    add("fit learn", "--prior N", "a pseudo-count (default: 0 for fit, 1 for learn)", type=float)
    add("fit learn", "--equivalent-sample-size N", "or a prior of so many rows", type=float)
    add("fit", "--experience N", "or the cases that each row of MODEL's CPDs is worth", type=float)
    add(
        "fit",
        "--keep-zeros",
        "default: all that no fit estimated",
        action=argparse.BooleanOptionalAction,
    )
    add("fit learn coin", "--seed", "default: 0", type=int, default=0)
    add("fit", "--restarts N", "default: 1, or more with --hidden", type=count)
    add("fit", "--max-iterations N", "of each start", type=count)
    add("learn", "--columns X", "default: all that can be nodes", **_SEVERAL)
    add("learn", "--score", "bic, aic, bdeu or k2 (default: bic)")
    add("learn", "--max-parents N", "of any node", type=count)

    add("coin", "--column", "the column of FILE, by name or by number from 1")
    add("coin", "--heads H", "a count, in place of FILE", type=float)
    add("coin", "--tails T", "a count, in place of FILE", type=float)
    add("coin", "--prior N", "the Beta's two (default: 1 1)", nargs=2, type=float, default=(1, 1))
    add("coin", "--prob", "of the interval (default: 0.94)", type=float, default=0.94)
    add("coin", "--sample", "check this sampler", choices=("nuts", "hmc"))
    add("coin", "--step-size", "of HMC (default: 0.05)", type=float)
    add("coin", "--n-steps", "of HMC (default: 10)", type=int)
    add("coin", "--alpha", "of the verdict (default: 0.01)", type=float, default=0.01)
    add("coin", "--report OUT.html", "write the sampler's report", type=path, dest="out")


def path(text: str) -> str:
    """An unset shell variable must not pass for an option that was left out."""
    if not text:
        raise ValueError(text)
    return text


def size(text: str) -> int:
    if not 1 <= float(text) < float("inf"):
        raise ValueError(text)
    return int(float(text))


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def separator(text: str) -> str:
    """One character. A tab is hard to type, so it may be spelt out."""
    if text in ("\\t", "tab"):
        return "\t"
    if len(text.encode()) != 1 or text in '\r\n"':
        raise ValueError(text)
    return text
