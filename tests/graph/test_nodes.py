import numpy as np
import pytest
from scipy.special import expit, ndtr

from emcpy.graph.nodes import Graph, logistic, pnorm, where
from emcpy.graph.tape import Program

X = np.array([0.0, 1.0, -0.5, 2.0, 1.0])
SUBJECT = np.array([1, 0, 1, 0, 1])


def formula(a, b, c, pnorm, logistic, where):
    mixed = np.exp(a + b * X) / (1 + c**2) - np.sqrt(abs(b)) * np.log(2 + np.tanh(c))
    limited = np.minimum(a, b) * np.maximum(c, X) + 2**a - pnorm(a * X) * logistic(c / 3)
    return where(X > 0, mixed, limited)


def plain(values):
    return formula(*values[SUBJECT].T, ndtr, expit, np.where)


def test_values_and_derivatives_match_numpy():
    graph = Graph(3)
    nodes = formula(*(graph.parameters[i] for i in range(3)), pnorm, logistic, where)
    program = Program(nodes, SUBJECT, 2)
    values = np.random.default_rng(1).normal(size=(4, 2, 3))
    np.testing.assert_allclose(program(values), [plain(draw) for draw in values], rtol=1e-13)
    steps = 1e-6 * np.eye(3)
    slopes = [(plain(values[0] + step) - plain(values[0] - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(program.jacobian(values[0]), np.transpose(slopes), atol=1e-7)


def test_equal_cells_share_a_node_and_constants_fold():
    graph = Graph(2)
    a, b = graph.parameters[0], graph.parameters[1]
    cells = np.exp(a + b * X)
    assert cells.ids[1] == cells.ids[4]
    assert len(set(cells.ids)) == 4
    assert np.exp(b * X).constant[0] == 1


def test_a_long_recursion_seldom_moves_the_graph():
    graph, buffers = Graph(1), []
    x = graph.parameters
    for _ in range(300):
        x = x * graph.parameters
        buffers.append(graph.left.base)
    assert len({id(buffer) for buffer in buffers}) < 10
    assert Program(x)([[1.01]]) == pytest.approx(1.01**301)
