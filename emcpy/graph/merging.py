"""Several graphs as one, whose parameters are theirs end to end."""

from collections.abc import Sequence

import numpy as np

from emcpy.arrays import Ints
from emcpy.graph.nodes import Graph, Nodes
from emcpy.graph.operations import INPUT


class Merger:
    """Copies graphs into `graph`. Called with nodes of any of them, it gives the copies."""

    def __init__(self, graphs: Sequence[Graph]) -> None:
        self.graph = merged = Graph(sum(graph.n_parameters for graph in graphs))
        self._ids: dict[Graph, Ints] = {}
        first = 0
        for graph in graphs:
            n = graph.n_parameters
            ids = np.r_[first + np.arange(n), len(merged) + np.arange(len(graph) - n)]
            number = np.where(graph.operation == INPUT, ids, graph.number)
            merged.operation = np.append(merged.operation, graph.operation[n:])
            merged.left = np.append(merged.left, ids[graph.left[n:]].astype(np.int32))
            merged.right = np.append(merged.right, ids[graph.right[n:]].astype(np.int32))
            merged.number = np.append(merged.number, number[n:])
            self._ids[graph], first = ids, first + n

    def __call__(self, nodes: Nodes) -> Nodes:
        return Nodes(self.graph, self._ids[nodes.graph][nodes.ids])
