"""Load and save models: choose the format, and keep the file whole."""

from __future__ import annotations

import gzip
import io
import os
import re
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a, read_graph, read_model
from pgmkit.adapters.to_pgmpy import build_model
from pgmkit.core.graph import join_scopes
from pgmkit.core.labels import listing
from pgmkit.core.model import Model
from pgmkit.core.writing import replacing
from pgmkit.errors import FormatError, InvalidModelError, warn
from pgmkit.formats import bif, net, uai, xdsl, xmlbif
from pgmkit.formats.names import text_losses
from pgmkit.formats.source import MAX_SIZE, FilePath, Source

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

_MODULES = {"bif": bif, "uai": uai, "net": net, "xmlbif": xmlbif, "xdsl": xdsl}
_ALIASES = {"xml": "xmlbif", "bifxml": "xmlbif"}
# Only for advice after a fault: the content never chooses the format.
_SIGNS = {
    "xmlbif": rb"(?i)<BIF[\s>]",
    "xdsl": rb"<smile[\s>]",
    "bif": rb"\btype\s+discrete\s*\[",
    "net": rb"\bstates\s*=\s*\(",
    "uai": rb"\A\s*(?:MARKOV|BAYES)\s",
}
_INSTEAD_OF_SAVING = {
    "NetworkPosterior": "Save one network from it, such as its mean_network(), or pickle it whole",
    "BetaPosterior": "Pickle it",
    "Triangulation": "Save its graph attribute",
    "CliqueTree": "Save its to_pgmpy()",
    "InferenceData": "Call its to_netcdf()",
    "DataTree": "Call its to_netcdf()",
    "str": "The model comes first, and then the path",
    "PurePath": "The model comes first, and then the path",
}


def load(
    path: FilePath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    max_size: int = MAX_SIZE,
) -> DiscreteBayesianNetwork | DiscreteMarkovNetwork:
    """Read a BIF, UAI, Hugin NET, XMLBIF or GeNIe XDSL file, gzipped or not.

    The suffix picks the format, unless ``format`` names one.

    Parameters
    ----------
    path : str or os.PathLike
        The file.
    format : {"bif", "uai", "net", "xmlbif", "xdsl"}, optional
        Overrules the suffix.
    encoding : str, optional
        Such as "latin-1". The default is UTF-8, or what an XML file declares.
    max_size : int
        The most bytes in the unpacked file, and in the model that it declares.

    Returns
    -------
    DiscreteBayesianNetwork or DiscreteMarkovNetwork
        A plain pgmpy model. Only UAI files give the latter. A two-slice model that ``save`` wrote
        is a Bayesian network on the nodes ``(name, 0)`` and ``(name, 1)``. A node's display name
        and position are ``bn.nodes[node]["label"]`` and ``["pos"]``. Any other content, such as an
        experience table, is dropped, and named in a ``PgmkitWarning``.

    Raises
    ------
    FormatError
        If the file breaks its format. The message gives the line.
    InvalidDataError
        If ``encoding`` is not the name of one.
    TooLargeError
        If ``max_size`` would be passed.

    Notes
    -----
    Cost: linear in the file and the tables. Reference: docs/files.md.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pgmkit as pk
    >>> _ = Path("pair.uai").write_text("MARKOV 2  2 2  1  2 0 1  4 1 2 3 4")
    >>> pk.load("pair.uai").factors[0].values.tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    return build_model(load_snapshot(path, format=format, encoding=encoding, max_size=max_size))


def load_snapshot(
    path: FilePath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    max_size: int = MAX_SIZE,
) -> Model:
    """What ``load`` reads, without the seconds that importing pgmpy takes."""
    source = Source(path, max_size, encoding)
    name = format_of(path, format)
    try:
        model = _MODULES[name].read(source)
    except FormatError as error:
        hint = _hint_of_another_format(source, name) or source.hint_of_encoding(str(error))
        raise FormatError(f"{error}{hint}") from None
    for message in source.warnings:
        warn(f"{source.path}: {message}")
    return model


def load_evidence(
    path: FilePath, *, encoding: str | None = None, max_size: int = MAX_SIZE
) -> dict[int, int]:
    """Read a UAI evidence file, with or without a leading sample count, as {node: state}.

    Parameters
    ----------
    path : str or os.PathLike
        The file.
    encoding : str, optional
        Such as "latin-1". The default is UTF-8.
    max_size : int
        The most bytes in the unpacked file.

    Returns
    -------
    dict
        From each observed node's number to its state's.

    Raises
    ------
    FormatError
        If the file breaks its format. The message gives the line.
    InvalidDataError
        If ``encoding`` is not the name of one.
    TooLargeError
        If ``max_size`` would be passed.

    Notes
    -----
    Cost: linear in the file. Reference: docs/files.md.

    Examples
    --------
    >>> from pathlib import Path
    >>> import pgmkit as pk
    >>> _ = Path("pair.uai.evid").write_text("2  0 1  5 0")
    >>> pk.load_evidence("pair.uai.evid")
    {0: 1, 5: 0}
    """
    return uai.read_observations(Source(path, max_size, encoding))


def save(model: Any, path: FilePath, *, format: str | None = None) -> None:
    """Write a model so that ``load`` gives it back, every number to the last bit.

    The suffix picks the format, unless ``format`` names one, and a final ``.gz`` compresses the
    file. Only UAI holds Markov networks. The others keep each node's ``"label"`` and ``"pos"``, and
    which zeros a fit estimated. What a format cannot carry is named in a ``PgmkitWarning``. If
    saving fails, an existing file is left as it was.

    Parameters
    ----------
    model : DiscreteBayesianNetwork, DynamicBayesianNetwork or DiscreteMarkovNetwork
        A network with its tables.
    path : str or os.PathLike
        The file.
    format : {"bif", "uai", "net", "xmlbif", "xdsl"}, optional
        Overrules the suffix.

    Returns
    -------
    None
        The file is whole once this returns.

    Raises
    ------
    InvalidModelError
        If ``model`` is not a network with valid tables.
    FormatError
        If the format is unknown, or cannot hold the model.

    Notes
    -----
    Cost: linear in the tables. Reference: docs/files.md.

    Examples
    --------
    >>> import pgmkit as pk
    >>> bn = pk.bayesian_network({"age": [0.3, 0.7]}, states={"age": ["(0, 5]", "(5, 99]"]})
    >>> pk.save(bn, "age.bif.gz")
    >>> pk.load("age.bif.gz").states
    {'age': ['(0, 5]', '(5, 99]']}
    """
    for kind, advice in _INSTEAD_OF_SAVING.items():
        if is_a(model, kind):
            raise InvalidModelError(
                f"save writes a network, not this {type(model).__name__}. {advice}."
            )
    name = format_of(path, format)
    snapshot = read_model(model, rescale=False)
    if not snapshot.directed:
        if name != "uai":
            raise FormatError(
                f"{os.fspath(path)}: {name.upper()} holds only Bayesian networks. Save this Markov "
                "network as UAI, or convert it with pk.to_bayesian_network."
            )
        if is_a(model, "Graph"):
            snapshot = _with_every_edge_covered(snapshot, model)
    lines = _MODULES[name].write(snapshot)
    first = next(lines)  # A writer refuses what it cannot hold before its first line.
    losses = uai.losses(snapshot) if name == "uai" else text_losses(snapshot)
    if latents := getattr(model, "latents", None):
        unmarked = [node for node in snapshot.nodes if node in latents]
        losses.append(f"The file does not mark {listing(unmarked)} as latent.")
    # Warn first: where warnings are errors, the file must stay as it was.
    for loss in losses:
        warn(f"{os.fspath(path)}: {loss}")
    with replacing(Path(path)) as file, _packing(file, path) as stream:
        # Line by line, since BIF repeats the parents' states and can dwarf the model.
        stream.writelines(f"{line}\n".encode() for line in chain([first], lines))


def format_of(path: FilePath, format: str | None = None) -> str:
    """One of "bif", "uai", "net", "xmlbif" and "xdsl": from ``format``, or else the suffix."""
    file_name = Path(path).name.lower().removesuffix(".gz")
    suffix = file_name.rpartition(".")[2] if "." in file_name else ""
    name = suffix if format is None else str(format).lower().removeprefix(".")
    name = _ALIASES.get(name, name)
    if name in _MODULES:
        return name
    if name in ("dne", "dnet", "neta"):
        raise FormatError(
            f"{os.fspath(path)}: This is Netica's own format, which pgmkit neither reads nor "
            "writes. GeNIe opens Netica's .dne files: export the model from it as XDSL or as "
            "Hugin NET."
        )
    problem = "The suffix names no format" if format is None else f"Unknown format {format!r}"
    hint = " Evidence files are read by pk.load_evidence." if name == "evid" else ""
    raise FormatError(
        f"{os.fspath(path)}: {problem}. Expected one of {listing(_MODULES)}, as the suffix or as "
        f"format.{hint}"
    )


def _hint_of_another_format(source: Source, tried: str) -> str:
    found = [name for name, sign in _SIGNS.items() if re.search(sign, source.data[:100_000])]
    if not found or tried in found:
        return ""
    return f" This looks like {found[0].upper()}: pass format={found[0]!r}."


def _with_every_edge_covered(model: Model, network: Any) -> Model:
    """UAI knows edges only through scopes, so an edge without a potential gets one of ones."""
    covered = join_scopes(len(model.nodes), model.scopes)
    bare = [(a, b) for a, b in model.edges_of(read_graph(network)) if b not in covered[a]]
    ones = [np.ones((model.cards[a], model.cards[b])) for a, b in bare]
    return replace(model, scopes=(*model.scopes, *bare), tables=(*model.tables, *ones))


def _packing(file: BinaryIO, path: FilePath) -> AbstractContextManager[BinaryIO]:
    if not os.fspath(path).lower().endswith(".gz"):
        return nullcontext(file)
    return io.BufferedWriter(gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0))
