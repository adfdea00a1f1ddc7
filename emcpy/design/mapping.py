"""The map from a subject's sampled values to every cell's natural-scale values, as graph nodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

import emcpy.graph.operations as op
from emcpy.arrays import Bools, Ints
from emcpy.design.columns import Table, distinct, take
from emcpy.design.formulas import Equation, Statement
from emcpy.design.layout import Cells
from emcpy.design.matrices import Matrix
from emcpy.design.theory import Theory, computing_order
from emcpy.design.transforms import Transform
from emcpy.expressions import FUNCTIONS, as_numbers
from emcpy.graph.nodes import Graph, Nodes, where
from emcpy.models.base import Parameter


@dataclass(frozen=True)
class Mapped:
    """Every parameter's and quantity's nodes, as [cell, accumulator].

    An accumulator that is not racing repeats one that is.
    """

    values: dict[str, Nodes]
    gaps: dict[int, str]  # leaves that stand for a value the design lacks, and why it does

    @property
    def graph(self) -> Graph:
        return next(iter(self.values.values())).graph

    def gap_of(self) -> Ints:
        """For each node of the graph, a gap or NaN that it depends on, or else 0."""
        graph = self.graph
        seeds = (graph.operation == op.INPUT) | np.isnan(graph.number)
        gap = np.where(seeds, np.arange(len(graph)) + 1, 0)
        waiting = np.flatnonzero(graph.operation > op.CONSTANT) if seeds.any() else gap[:0]
        while (found := np.maximum(gap[graph.left[waiting]], gap[graph.right[waiting]])).any():
            gap[waiting] = found
            waiting = waiting[found == 0]
        return gap


def reached(nodes: Nodes) -> Bools:
    """Which nodes of the graph these depend on."""
    graph = nodes.graph
    seen, frontier = np.zeros(len(graph), bool), nodes.ids.ravel()
    while len(frontier):
        seen[frontier] = True
        inner = frontier[graph.operation[frontier] > op.CONSTANT]
        operands = np.concatenate([graph.left[inner], graph.right[inner]])
        frontier = np.unique(operands[~seen[operands]])
    return seen


@dataclass(frozen=True)
class Mapping:
    """Formulas and equations, ready to apply to any cells."""

    theory: Theory
    parameters: dict[str, Parameter]
    statements: dict[str, Statement]
    matrices: dict[str, Matrix]
    transforms: dict[str, Transform]  # by target of a formula
    pre_transforms: dict[str, Transform]  # by coefficient, where one is given
    dropped: Sequence[str] = field(default_factory=list)

    @property
    def coefficients(self) -> list[str]:
        return [name for matrix in self.matrices.values() for name in matrix.names]

    @property
    def sampled(self) -> list[str]:
        fixed = {*self.theory.constants, *self.theory.removed, *self.dropped}
        return [name for name in self.coefficients if name not in fixed]

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys([*self.parameters, *self.statements]))

    def can_vanish(self, target: str) -> bool:
        """Whether taking it out means a natural value of 0."""
        return target not in self.parameters or self.parameters[target].default == 0

    def ingredients(self, targets: Sequence[str]) -> list[str]:
        """These parameters or quantities, and all that their equations are made from."""
        found = list(targets)
        for target in found:
            if isinstance(statement := self.statements.get(target), Equation):
                found += [
                    x for x in statement.expression.names if x in self.targets and x not in found
                ]
        return found

    def columns(self, targets: Sequence[str] | None = None) -> list[str]:
        """The columns that these parameters or quantities read, through any equations."""
        found: list[str] = []
        for target in self.ingredients(self.targets if targets is None else targets):
            if isinstance(statement := self.statements.get(target), Equation):
                found += [name for name in statement.expression.names if name not in self.targets]
            elif statement:
                found += self.matrices[target].inputs
        return list(dict.fromkeys(found))

    def apply(self, cells: Cells, n_accumulators: int) -> Mapped:
        sampled, racing = self.sampled, cells.racing[:, :n_accumulators]
        graph, table, n_rows = Graph(len(sampled)), cells.racing_rows(), int(racing.sum())
        coefficients, gaps = self._coefficients(graph, sampled)
        values: dict[str, Any] = {
            name: graph.nodes(parameter.default)
            for name, parameter in self.parameters.items()
            if name not in self.statements and parameter.default is not None
        }
        row = np.cumsum(racing).reshape(racing.shape) - 1
        row = np.where(racing, row, row[np.arange(len(row)), racing.argmax(axis=1), None])
        for name in computing_order(self.statements):
            if name in self.theory.zeroed:
                values[name] = graph.nodes(0.0)
            elif isinstance(statement := self.statements[name], Equation):
                across = _across_accumulators(graph, racing, row)
                result = statement.expression.evaluate({**table, **values}, across)
                values[name] = graph.nodes(as_numbers(result))
            else:
                values[name] = self._linear(name, table, n_rows, coefficients, graph, gaps)
        spread = {name: np.broadcast_to(values[name].ids, n_rows)[row] for name in self.targets}
        return Mapped({name: Nodes(graph, ids) for name, ids in spread.items()}, gaps)

    def _coefficients(self, graph: Graph, sampled: list[str]) -> tuple[dict[str, Any], dict]:
        coefficients: dict[str, Any] = dict.fromkeys(self.theory.removed, 0.0)
        coefficients |= self.theory.constants
        for i, name in enumerate(sampled):
            coefficients[name] = self.pre_transforms.get(name, Transform())(graph.parameters[i])
        leaves, gaps = graph.inputs(len(self.dropped)), {}
        for i, name in enumerate(self.dropped):
            coefficients[name] = leaves[i]
            gaps[int(leaves.ids[i])] = (
                f"it needs {name!r}, which was dropped since no trial needed it when the design "
                "was made. Make the design from data that include this cell"
            )
        return coefficients, gaps

    def _linear(
        self,
        target: str,
        table: Table,
        n_rows: int,
        coefficients: dict[str, Any],
        graph: Graph,
        gaps: dict[int, str],
    ) -> Nodes:
        """A formula's value in each row, computed once for each distinct row."""
        matrix = self.matrices[target]
        inputs = {name: table[name] for name in matrix.inputs}
        group, example = distinct(inputs.values(), n_rows)
        n = len(example)
        offset, terms = np.zeros(n), []
        undefined, kept, removed = np.zeros((3, n), bool)
        for name, x in zip(matrix.names, matrix.columns(take(inputs, example), n), strict=True):
            undefined |= ~np.isfinite(x)
            rows = np.flatnonzero(np.isfinite(x) & (x != 0))
            (removed if name in self.theory.removed else kept)[rows] = True
            if isinstance(coefficients[name], Nodes):
                terms.append((rows, x[rows], coefficients[name]))
            else:
                offset[rows] += x[rows] * coefficients[name]
        total = _weighted_sum(graph, offset, terms)
        value = self.transforms[target](total)
        if self.can_vanish(target) and removed.any():
            value = where(removed & ~kept, 0.0, value)
        if undefined.any():
            value = where(undefined, gap := graph.inputs(1)[0], value)
            gaps[int(gap.ids)] = (
                f"a term of {matrix.formula.text!r} is not finite, or its contrast has no such row"
            )
        return value[group]


def _weighted_sum(graph: Graph, offset: Any, terms: Sequence[tuple[Ints, Any, Nodes]]) -> Nodes:
    total = graph.nodes(offset).ids
    started, finite = offset != 0, np.isfinite(offset)
    # Covariates, whose weights take many values, go last, so that rows share their partial sums.
    for rows, weights, coefficient in sorted(terms, key=lambda term: len(set(term[1][:99])) > 9):
        first, later = ~started[rows], started[rows] & finite[rows]
        total[rows[later]] = graph.append(
            op.ADD, total[rows[later]], coefficient.ids, weights[later]
        )
        total[rows[first]] = coefficient.ids
        scaled = first & (weights != 1)
        ids = np.broadcast_to(coefficient.ids, scaled.sum())
        total[rows[scaled]] = graph.append(op.SCALE, ids, ids, weights[scaled])
        started[rows] = True
    return Nodes(graph, total)


def _across_accumulators(graph: Graph, racing: Bools, row: Ints) -> dict[str, Callable[..., Any]]:
    """Functions over the accumulators that race in a cell."""
    cell = np.nonzero(racing)[0]

    def by_accumulator(x: Any) -> Nodes:
        return Nodes(graph, np.broadcast_to(graph.nodes(as_numbers(x)).ids, len(cell))[row])

    def total(x: Any) -> Nodes:
        parts = where(racing, by_accumulator(x), 0.0)
        return sum((parts[:, k] for k in range(1, racing.shape[1])), parts[:, 0])[cell]

    def softmax(x: Any) -> Nodes:
        parts = by_accumulator(x)
        largest = reduce(FUNCTIONS["maximum"], [parts[:, k] for k in range(racing.shape[1])])
        weight = np.exp(parts[racing] - largest[cell])
        return weight / total(weight)

    return {"total": total, "softmax": softmax}
