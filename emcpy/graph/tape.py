"""Each subject's share of a graph as a list of instructions, run forward and in reverse."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from emcpy.arrays import Floats, Ints
from emcpy.graph.nodes import Graph, Nodes
from emcpy.graph.operations import CONSTANT, INPUT, operate
from emcpy.numerics.jit import compiled, inline


class Tape(NamedTuple):
    """Instructions by subject. Instruction `start[s] + i` fills slot `i`.

    A subject's first slots are its sampled parameters. Slots from `late[s]` on depend on inputs.
    """

    start: Ints
    late: Ints
    operation: Ints
    left: Ints
    right: Ints
    number: Floats


class Slots(NamedTuple):
    """Scratch space for one subject's tape."""

    value: Floats
    by_left: Floats
    by_right: Floats
    adjoint: Floats


def record(graph: Graph, roots: Ints, subject: Ints, n_subjects: int) -> tuple[Tape, Ints]:
    """The tape that computes each root for its subject, and the slot of each root."""
    order = np.argsort(subject, kind="stable")
    edges = np.searchsorted(subject[order], np.arange(n_subjects + 1))
    arrays = (graph.operation, graph.left, graph.right, graph.number)
    tape, sorted_slots = _record(*arrays, graph.n_parameters, roots[order].astype(np.int64), edges)
    slots = np.empty_like(sorted_slots)
    slots[order] = sorted_slots
    return Tape(*tape), slots


def new_slots(tape: Tape) -> Slots:
    return Slots(*np.zeros((4, np.diff(tape.start).max() + 1)))


class Program:
    """Computes an array of nodes, each for its own subject, from sampled values."""

    def __init__(self, nodes: Nodes, subject: ArrayLike = 0, n_subjects: int = 1) -> None:
        self._shape = nodes.shape
        subjects = np.broadcast_to(subject, nodes.shape).ravel()
        self._tape, self._slot = record(nodes.graph, nodes.ids.ravel(), subjects, n_subjects)
        self._order = np.argsort(subjects, kind="stable")
        self._edges = np.searchsorted(subjects[self._order], np.arange(n_subjects + 1))

    def __call__(self, values: ArrayLike) -> Floats:
        """[..., subject, parameter] gives [..., *nodes.shape]."""
        values = np.asarray(values, float)
        results, _ = self._run(values, jacobian=False)
        return results.reshape(values.shape[:-2] + self._shape)

    def jacobian(self, values: ArrayLike) -> Floats:
        """[..., subject, parameter] gives [..., *nodes.shape, parameter]."""
        values = np.asarray(values, float)
        _, slopes = self._run(values, jacobian=True)
        return slopes.reshape(values.shape[:-2] + self._shape + values.shape[-1:])

    def _run(self, values: Floats, jacobian: bool) -> tuple[Floats, Floats]:
        n_draws = int(np.prod(values.shape[:-2]))
        draws = np.array(values.reshape(n_draws, len(self._edges) - 1, values.shape[-1]), order="C")
        results = np.empty((n_draws, len(self._slot)))
        slopes = np.empty((*results.shape, values.shape[-1] * jacobian))
        roots = (self._slot, self._order, self._edges)
        _evaluate(self._tape, new_slots(self._tape), *roots, draws, results, slopes)
        return results, slopes


@inline
def forward(tape: Tape, subject: int, first: int, stop: int, slots: Slots) -> None:
    """Fill slots `first` to `stop`, except inputs."""
    base = tape.start[subject]
    for slot in range(first, stop):
        i = base + slot
        if tape.operation[i] != INPUT:
            x, y = slots.value[tape.left[i]], slots.value[tape.right[i]]
            value, by_left, by_right = operate(tape.operation[i], x, y, tape.number[i])
            slots.value[slot], slots.by_left[slot], slots.by_right[slot] = value, by_left, by_right


@inline
def reverse(tape: Tape, subject: int, first: int, stop: int, slots: Slots) -> None:
    """Pass the adjoints of slots `first` to `stop` back to their operands."""
    base = tape.start[subject]
    for slot in range(stop - 1, first - 1, -1):
        i, adjoint = base + slot, slots.adjoint[slot]
        if tape.operation[i] > CONSTANT and adjoint != 0.0:
            slots.adjoint[tape.left[i]] += adjoint * slots.by_left[slot]
            slots.adjoint[tape.right[i]] += adjoint * slots.by_right[slot]


@compiled
def _evaluate(
    tape: Tape,
    slots: Slots,
    root_slot: Ints,
    order: Ints,
    edges: Ints,
    draws: Floats,
    results: Floats,
    slopes: Floats,
) -> None:
    n_parameters = draws.shape[2]
    tangent = slots.adjoint
    for draw in range(draws.shape[0]):
        for subject in range(draws.shape[1]):
            base, stop = tape.start[subject], tape.start[subject + 1] - tape.start[subject]
            for p in range(n_parameters):
                slots.value[p] = draws[draw, subject, p]
            forward(tape, subject, n_parameters, stop, slots)
            for k in range(edges[subject], edges[subject + 1]):
                results[draw, order[k]] = slots.value[root_slot[order[k]]]
            for p in range(slopes.shape[2]):
                for slot in range(stop):
                    tangent[slot] = 1.0 if slot == p else 0.0
                    if tape.operation[base + slot] > CONSTANT:
                        left = tangent[tape.left[base + slot]]
                        right = tangent[tape.right[base + slot]]
                        tangent[slot] += slots.by_left[slot] * left if left != 0.0 else 0.0
                        tangent[slot] += slots.by_right[slot] * right if right != 0.0 else 0.0
                for k in range(edges[subject], edges[subject + 1]):
                    slopes[draw, order[k], p] = tangent[root_slot[order[k]]]


@compiled
def _record(
    operation: Ints,
    left: Ints,
    right: Ints,
    number: Floats,
    n_parameters: int,
    roots: Ints,
    edges: Ints,
) -> tuple[tuple[Ints, Ints, Ints, Ints, Ints, Floats], Ints]:
    n_nodes, n_subjects = len(operation), len(edges) - 1
    is_late = np.zeros(n_nodes, np.int64)
    for node in range(n_nodes):
        if operation[node] > CONSTANT:
            is_late[node] = is_late[left[node]] | is_late[right[node]]
        elif operation[node] == INPUT:
            is_late[node] = 1
    start, late = np.zeros(n_subjects + 1, np.int64), np.zeros(n_subjects, np.int64)
    slot, seen_by = np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int64)
    stack, root_slot = np.zeros(2 * n_nodes + 1, np.int64), np.zeros(len(roots), np.int64)
    # The first pass counts instructions, and the second writes them.
    for writing in range(2):
        size = start[n_subjects]
        new_operation, new_number = np.zeros(size, np.int8), np.zeros(size)
        new_left, new_right = np.zeros(size, np.uint32), np.zeros(size, np.uint32)
        for subject in range(n_subjects):
            visitor, base = 1 + subject + writing * n_subjects, start[subject]
            for node in range(n_parameters):
                seen_by[node], slot[node] = visitor, node
            next_early, next_late = n_parameters, late[subject]
            for k in range(edges[subject], edges[subject + 1]):
                stack[0], top = roots[k], 0
                while top >= 0:
                    node = stack[top]
                    has_operands = operation[node] > CONSTANT
                    if seen_by[node] == visitor:
                        top -= 1
                    elif has_operands and seen_by[left[node]] != visitor:
                        top += 1
                        stack[top] = left[node]
                    elif has_operands and seen_by[right[node]] != visitor:
                        top += 1
                        stack[top] = right[node]
                    else:
                        seen_by[node] = visitor
                        slot[node] = next_late if is_late[node] else next_early
                        next_late += is_late[node]
                        next_early += 1 - is_late[node]
                        if writing:
                            i = base + slot[node]
                            new_operation[i], new_number[i] = operation[node], number[node]
                            if has_operands:
                                new_left[i], new_right[i] = slot[left[node]], slot[right[node]]
                root_slot[k] = slot[roots[k]]
            if not writing:
                late[subject], start[subject + 1] = next_early, base + next_early + next_late
    return (start, late, new_operation, new_left, new_right, new_number), root_slot
