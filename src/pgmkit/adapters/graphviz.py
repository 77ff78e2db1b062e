"""Layouts from the Graphviz library that pygraphviz's wheels hold.

Graphviz sees nodes as their numbers, and never a user's text. It runs in a child interpreter,
because it ignores Ctrl-C, prints its warnings, and can corrupt the memory of its process even on
a small graph. The child runs this file, and starts quickly since that imports next to nothing.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pgmkit.errors import PgmkitError

POINTS_PER_INCH = 72

Attributes = Mapping[str, Any]
Arrow = tuple[int, int, Attributes]


class Request(NamedTuple):
    """A layout engine's name, and Graphviz's attributes for the graph, its nodes and its edges."""

    engine: str
    graph: Attributes
    nodes: Sequence[Attributes]
    edges: Sequence[Arrow]


def run_layouts(requests: Sequence[Request], name: str) -> list[list[list[str]]]:
    """For each request, the attribute of that name on its nodes and on its edges, once laid out."""
    if getattr(sys, "frozen", False) or not sys.executable:  # there is no interpreter to start
        return [_run(request, name) for request in requests]
    done = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps([requests, name]).encode(),
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        capture_output=True,
    )
    if done.returncode:
        raise PgmkitError(
            f"Graphviz could not lay this graph out, and ended with status {done.returncode}. "
            f"Draw a part of it, or pass pos. {done.stderr.decode(errors='replace')[-300:]}"
        )
    return json.loads(done.stdout.splitlines()[-1])


def _run(request: Request, name: str) -> list[list[str]]:
    import pygraphviz

    with pygraphviz.AGraph(directed=True, **request.graph) as graph:
        graph.node_attr.update(label="", shape="box", fixedsize="true")
        graph.edge_attr.update(dir="none", headclip="false", tailclip="false")
        for node, attributes in enumerate(request.nodes):
            graph.add_node(node, **attributes)
        for a, b, attributes in request.edges:
            graph.add_edge(a, b, **attributes)
        graph.layout(request.engine)
        nodes = [graph.get_node(node) for node in range(len(request.nodes))]
        edges = [graph.get_edge(a, b) for a, b, _ in request.edges]
        return [[item.attr[name] or "" for item in items] for items in (nodes, edges)]


if __name__ == "__main__":
    batch, wanted = json.load(sys.stdin)
    print(json.dumps([_run(Request(*fields), wanted) for fields in batch]))
