"""The commands and their options. This loads no NumPy, so that --help is immediate."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn

from pgmkit import __version__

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

    def add(name: str, summary: str, **files: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.add_argument("--json", action="store_true", help="print one JSON object")
        command.add_argument("--encoding", help="of the input files (default: UTF-8)")
        for argument, shown in files.items():
            command.add_argument(argument, metavar=shown, help="a model file, gzipped or not")
        if files:
            command.add_argument(
                "--format", help="bif, net, uai, xmlbif or xdsl (default: by the input's suffix)"
            )
            command.add_argument(
                "--max-size", type=size, metavar="BYTES", help="the largest input to accept"
            )
        return command

    add("info", "size, structure and clique tree of a model", model="MODEL")

    query = add("query", "marginal distributions, given any evidence", model="MODEL")
    query.add_argument("variables", nargs="*", metavar="VAR", help="default: all")
    query.add_argument("--plot", type=path, metavar="FILE", help="draw them on the network")

    explain = add(
        "explain", "which entries an answer rests on, and what to observe next", model="MODEL"
    )
    explain.add_argument("answer", metavar="VAR=STATE")
    explain.add_argument("--top", type=count, default=10, metavar="N", help="default: 10")
    explain.add_argument("--change", type=float, default=0.1, help="of each entry (default: 0.1)")
    for command in (query, explain):
        command.add_argument("--given", metavar="X=STATE", help="observations", **_SEVERAL)
        command.add_argument("--evidence", type=path, metavar="FILE", help="a UAI evidence file")

    fit = add("fit", "fit a model's tables to a CSV file, gaps and all", model="MODEL")
    score = add("score", "marginals for each row of a CSV file", model="MODEL")
    learn = add("learn", "learn a graph and its tables from a CSV file, gaps and all")
    for command in (fit, score, learn):
        _add_table_options(command)
    for command in (fit, score):
        command.add_argument("--time", metavar="COLUMN", help="numbers the steps of a sequence")
        command.add_argument("--sequence", metavar="COLUMN", help="tells sequences apart")
        command.add_argument(
            "--hidden",
            help="nodes that are not observed; X=N gives X that many states",
            metavar="X",
            **_SEVERAL,
        )
    for command in (fit, learn):
        command.add_argument("--prior", type=float, metavar="N", help="a pseudo-count (default: 0)")
        command.add_argument(
            "--equivalent-sample-size", type=float, metavar="N", help="or a prior of so many rows"
        )
        command.add_argument("--seed", type=int, default=0, help="default: 0")
    fit.add_argument(
        "--restarts", type=count, metavar="N", help="default: 1, or more with --hidden"
    )
    fit.add_argument("--max-iterations", type=count, metavar="N", help="of each start")
    learn.add_argument("--columns", metavar="X", help="default: all that can be nodes", **_SEVERAL)
    learn.add_argument("--score", help="bic, aic, bdeu or k2 (default: bic)")
    learn.add_argument("--max-parents", type=count, metavar="N", help="of any node")
    score.add_argument("variables", nargs="+", metavar="VAR")

    separated = add("separated", "whether the graph separates two nodes", model="MODEL")
    separated.add_argument("x", metavar="X")
    separated.add_argument("y", metavar="Y")
    separated.add_argument("--given", metavar="Z", help="observed nodes", **_SEVERAL)

    add("equivalent", "whether two Bayesian networks are I-equivalent", a="A", b="B")

    convert = add("convert", "write a model in another format", model="IN")
    for command in (convert, fit, learn):
        command.add_argument("out", metavar="OUT", help="the file to write")
        command.add_argument("--to", metavar="FORMAT", help="default: by the suffix of OUT")

    for command in (query, explain, fit, score, learn):
        command.add_argument(
            "--max-work", type=size, metavar="N", help="multiplications (default: 1e11)"
        )
    for command in (query, explain, fit, score, learn, convert):
        command.add_argument(
            "--max-memory",
            type=size,
            metavar="BYTES",
            help="such as 4e9 (default: half of what is allowed)",
        )
    add("compile", "compile the kernels now, so that no later job waits for them")
    _add_coin_options(add("coin", "the posterior of a coin, and a sampler checked against it"))
    arguments, rest = parser.parse_known_args(argv)
    # argparse stops looking for VARs at the first option after MODEL.
    if arguments.command in ("query", "score") and not any(word.startswith("-") for word in rest):
        arguments.variables += rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if "missing" in arguments:  # Python 3.11 reads --missing=-- as an empty list
        arguments.missing = ["--" if mark == [] else mark for mark in arguments.missing]
    return arguments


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


def _add_table_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", metavar="DATA.csv", help="a header of nodes, and a row a case")
    command.add_argument("--data-encoding", metavar="NAME", help="of DATA.csv alone")
    command.add_argument("--sep", type=separator, help="such as ';' or tab (default: as it seems)")
    command.add_argument("--header", type=count, metavar="LINE", help="default: as it seems")
    command.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    command.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="marks an empty cell, or with COLUMN=TEXT in that column only; repeatable",
    )
    command.add_argument("--weights", metavar="COLUMN", help="counts the rows")


def _add_coin_options(coin: argparse.ArgumentParser) -> None:
    coin.add_argument("file", nargs="?", metavar="FILE", help="one flip a line")
    coin.add_argument("--column", help="the column of FILE, by name or by number from 1")
    coin.add_argument("--heads", type=float, metavar="H", help="a count, in place of FILE")
    coin.add_argument("--tails", type=float, metavar="T", help="a count, in place of FILE")
    coin.add_argument(
        "--prior", nargs=2, type=float, default=(1, 1), metavar=("A", "B"), help="default: 1 1"
    )
    coin.add_argument("--prob", type=float, default=0.94, help="of the interval (default: 0.94)")
    coin.add_argument("--sample", choices=("nuts", "hmc"), help="check this sampler")
    coin.add_argument("--step-size", type=float, help="of HMC (default: 0.05)")
    coin.add_argument("--n-steps", type=int, help="of HMC (default: 10)")
    coin.add_argument("--seed", type=int, default=0, help="of the sampler (default: 0)")
    coin.add_argument("--alpha", type=float, default=0.01, help="of the verdict (default: 0.01)")
    coin.add_argument("--report", type=path, metavar="OUT.html", help="write the sampler's report")
