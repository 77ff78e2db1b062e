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
Point = tuple[float, float]


class Request(NamedTuple):
    """A layout engine's name, and Graphviz's attributes for the graph, its nodes and its edges."""

    engine: str
    graph: Attributes
    nodes: Sequence[Attributes]
    edges: Sequence[tuple[int, int, Attributes]]


class Placement(NamedTuple):
    """In points, with y up. An edge runs from centre to centre."""

    centers: list[Point]
    splines: list[list[Point]]  # the control points of cubic Bézier curves; none if not routed


def place(requests: Sequence[Request]) -> list[Placement]:
    return [
        Placement(list(map(_point, nodes)), [list(map(_point, edge.split())) for edge in edges])
        for nodes, edges in _run_in_child(requests, "pos")
    ]


def ranks(size: int, arcs: Sequence[tuple[int, int]], options: Attributes) -> list[int]:
    """The layer that dot gives each node, which is the first and cheapest of its phases."""
    request = Request("dot", {**options, "phase": 1}, [{}] * size, [(a, b, {}) for a, b in arcs])
    return list(map(int, _run_in_child([request], "rank")[0][0]))


def _point(text: str) -> Point:
    x, y = text.split(",")
    return float(x), float(y)


def _run_in_child(requests: Sequence[Request], name: str) -> list[list[list[str]]]:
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
    """Lay the graph out, and read one attribute of every node and of every edge."""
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
