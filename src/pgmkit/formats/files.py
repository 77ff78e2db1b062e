"""Load and save models: choose the format, and keep the file whole."""

from __future__ import annotations

import errno
import gzip
import os
import shutil
import uuid
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters.from_pgmpy import is_a, read_graph, read_model
from pgmkit.adapters.to_pgmpy import build_model
from pgmkit.core.bulk import collector_paused
from pgmkit.core.graph import join_scopes
from pgmkit.core.labels import in_canonical_order, listing
from pgmkit.core.model import Model
from pgmkit.errors import FormatError, PgmkitWarning
from pgmkit.formats import bif, net, uai, xdsl, xmlbif
from pgmkit.formats.names import text_losses
from pgmkit.formats.source import MAX_SIZE, FilePath, Source

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

_MODULES = {"bif": bif, "uai": uai, "net": net, "xmlbif": xmlbif, "xdsl": xdsl}
_ALIASES = {"xml": "xmlbif", "bifxml": "xmlbif"}


def load(
    path: FilePath, *, format: str | None = None, max_size: int = MAX_SIZE
) -> DiscreteBayesianNetwork | DiscreteMarkovNetwork:
    """Read a BIF, UAI, Hugin NET, XMLBIF or GeNIe XDSL file, gzipped or not.

    The suffix picks the format, unless ``format`` names one. A fault in the file raises
    ``FormatError`` with its line. ``max_size`` limits, in bytes, both the unpacked file and the
    model that it declares.

    >>> from pathlib import Path
    >>> _ = Path("pair.uai").write_text("MARKOV 2  2 2  1  2 0 1  4 1 2 3 4")
    >>> pk.load("pair.uai").factors[0].values.tolist()
    [[1.0, 2.0], [3.0, 4.0]]

    Cost: linear in the file and the tables. Reference: docs/files.md.
    """
    return build_model(load_snapshot(path, format=format, max_size=max_size))


def load_snapshot(path: FilePath, *, format: str | None = None, max_size: int = MAX_SIZE) -> Model:
    """What ``load`` reads, without the seconds that importing pgmpy takes."""
    source = Source(path, max_size)
    with collector_paused():
        model = _MODULES[format_of(path, format)].read(source)
    for message in source.warnings:
        warnings.warn(f"{source.path}: {message}", PgmkitWarning, stacklevel=3)
    return model


def load_evidence(path: FilePath, *, max_size: int = MAX_SIZE) -> dict[int, int]:
    """Read a UAI evidence file, with or without a leading sample count, as {node: state}.

    >>> from pathlib import Path
    >>> _ = Path("pair.uai.evid").write_text("2  0 1  5 0")
    >>> pk.load_evidence("pair.uai.evid")
    {0: 1, 5: 0}

    Cost: linear in the file. Reference: docs/files.md.
    """
    return uai.read_observations(Source(path, max_size))


def save(model: Any, path: FilePath, *, format: str | None = None) -> None:
    """Write a model so that ``load`` gives it back, every number to the last bit.

    The suffix picks the format, unless ``format`` names one, and a final ``.gz`` compresses the
    file. Only UAI holds Markov networks. What a format cannot carry is named in a
    ``PgmkitWarning``. If saving fails, an existing file is left as it was.

    >>> bn = pk.bayesian_network({"age": [0.3, 0.7]}, states={"age": ["(0, 5]", "(5, 99]"]})
    >>> pk.save(bn, "age.bif.gz")
    >>> pk.load("age.bif.gz").states
    {'age': ['(0, 5]', '(5, 99]']}

    Cost: linear in the tables. Reference: docs/files.md.
    """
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
    content = "".join(f"{line}\n" for line in _MODULES[name].write(snapshot)).encode()
    losses = uai.losses(snapshot) if name == "uai" else text_losses(snapshot)
    if latents := getattr(model, "latents", None):
        losses.append(f"The file does not mark {listing(in_canonical_order(latents))} as latent.")
    # Warn first: where warnings are errors, the file must stay as it was.
    for loss in losses:
        warnings.warn(f"{os.fspath(path)}: {loss}", PgmkitWarning, stacklevel=2)
    if os.fspath(path).lower().endswith(".gz"):
        content = gzip.compress(content, compresslevel=6, mtime=0)
    _write_whole(Path(path), content)


def format_of(path: FilePath, format: str | None = None) -> str:
    """One of "bif", "uai", "net", "xmlbif" and "xdsl": from ``format``, or else the suffix."""
    file_name = Path(path).name.lower().removesuffix(".gz")
    suffix = file_name.rpartition(".")[2] if "." in file_name else ""
    name = suffix if format is None else str(format).lower().removeprefix(".")
    name = _ALIASES.get(name, name)
    if name in _MODULES:
        return name
    problem = "The suffix names no format" if format is None else f"Unknown format {format!r}"
    hint = " Evidence files are read by pk.load_evidence." if name == "evid" else ""
    raise FormatError(
        f"{os.fspath(path)}: {problem}. Expected one of {listing(_MODULES)}, as the suffix or as "
        f"format.{hint}"
    )


def _with_every_edge_covered(model: Model, network: Any) -> Model:
    """UAI knows edges only through scopes, so an edge without a potential gets one of ones."""
    covered = join_scopes(len(model.nodes), model.scopes)
    bare = [(a, b) for a, b in model.edges_of(read_graph(network)) if b not in covered[a]]
    ones = [np.ones((model.cards[a], model.cards[b])) for a, b in bare]
    return replace(model, scopes=(*model.scopes, *bare), tables=(*model.tables, *ones))


def _write_whole(path: Path, content: bytes) -> None:
    """Write beside the file and rename, keeping its permissions and any link to it."""
    if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        path.write_bytes(content)
        return
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    temporary = target.with_name(f".pgmkit-{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        error.filename = str(path)  # the temporary name would mean nothing to the caller
        raise
    finally:
        temporary.unlink(missing_ok=True)
