import numpy as np
import pandas as pd
import pytest
from scipy import special

from emcpy.errors import DesignError
from emcpy.expressions import Expression
from emcpy.graph.nodes import Graph
from emcpy.graph.tape import Program

x = np.array([0.5, 1.0, 2.0])
COLUMNS = {
    "x": x,
    "a:b": 2 * x,
    "S": pd.Categorical(["l", "r", "c"], ["c", "l", "r"]),
    "lR": pd.Categorical(["l", "l", "r"], ["r", "l"]),
    "lM": pd.Categorical([True, False, False]),
    "n": pd.Categorical([1, 2, 3]),
    "key": pd.Categorical(["1", "1", "2"]),
}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("`a:b` - x ** 2 / 2", 2 * x - x**2 / 2),
        ("2 ** -1 + 7 % 4", 3.5),
        ("S == lR", [1, 0, 0]),
        ("S != 'r'", [1, 0, 1]),
        ("S in ('l', 'c')", [1, 0, 1]),
        ("S not in ['l']", [0, 1, 1]),
        ("0.5 < x <= 1", [0, 1, 0]),
        ("lM or x > 1 and not S == 'r'", [1, 0, 1]),
        ("(x > 0.7) & ~lM | lM", [1, 1, 1]),
        ("lM == True", [1, 0, 0]),
        ("lM == 'FALSE'", [0, 1, 1]),
        ("lM == FALSE", [0, 1, 1]),
        ("lM + lM - (x > 1)", [2, 0, -1]),
        ("n * 2 + (n == 2.0) + (n > 2)", [2, 5, 7]),
        ("key == x", [0, 1, 1]),
        ("where(lM, 'r', S) == 'r'", [1, 1, 0]),
        ("x if lM else -1", [0.5, -1, -1]),
        ("minimum(x, 1) + maximum(x, 1) + abs(-x)", 2 * x + 1),
        ("logistic(x) + pnorm(x)", special.expit(x) + special.ndtr(x)),
    ],
)
def test_values(text, expected):
    np.testing.assert_allclose(np.asarray(Expression(text).evaluate(COLUMNS), float), expected)


def test_nodes_give_the_same_values_as_arrays():
    text = "where(lM, exp(p * x), log(p) / sqrt(x)) + pnorm(-p) * logistic(p) - minimum(p, x) ** n"
    nodes = Expression(text).evaluate(COLUMNS | {"p": Graph(1).parameters[0]})
    expected = np.where([1, 0, 0], np.exp(0.7 * x), np.log(0.7) / np.sqrt(x))
    expected += special.ndtr(-0.7) * special.expit(0.7) - np.minimum(0.7, x) ** [1, 2, 3]
    np.testing.assert_allclose(Program(nodes)([[0.7]]), expected)


def test_names_and_calls():
    expression = Expression("exp(b) + `a:b` * B(E='`speed`') + b")
    assert expression.names == ("b", "a:b")
    assert expression.calls == ("exp", "B")


def test_functions_take_keywords_and_may_share_a_variables_name():
    cell = {"B": lambda **levels: len(levels["the cue"])}
    assert Expression("B(`the cue`='abc') - B").evaluate({"B": 1.0}, cell) == 2
    assert Expression("B(`the cue`='abc')").evaluate(cell) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("xx + 1", "Did you mean 'x'"),
        ("S == 'L'", "'L' is not a level. Did you mean 'l'"),
        ("S in ('l', 'z')", "'z' is not a level"),
        ("x == 'l'", "not a level"),
        ("S * 2", "used as a number"),
        ("x > 0 & lM", "Write 'and' or 'or'"),
        ("x ^ 2", r"\*\*"),
        ("x +", "Cannot read"),
        ("exp(x, x)", "1 argument"),
        ("expo(x)", "Did you mean 'exp'"),
        ("x.sum()", "not part of the expression language"),
        ("x[0]", "not part of the expression language"),
        ("(lambda: 1)()", "not part of the expression language"),
        ("print(1)", "no function 'print'"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(DesignError, match=message):
        Expression(text).evaluate(COLUMNS)
