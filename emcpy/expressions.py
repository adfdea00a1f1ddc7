"""The one expression language: Python's syntax, parsed and interpreted, never passed to `eval`.

Values are numbers, arrays, factors (`pd.Categorical`) and graph nodes.
"""

import ast
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from emcpy.errors import DesignError, EmcpyError, listing, suggestion

type Functions = Mapping[str, Callable[..., Any]]

QUOTED = r"""`[^`]*`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_TRUTHS = {"TRUE": True, "FALSE": False}
_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.FloorDiv: np.floor_divide,
}
_LOGIC = {
    ast.And: np.logical_and,
    ast.BitAnd: np.logical_and,
    ast.Or: np.logical_or,
    ast.BitOr: np.logical_or,
}
_ORDER = {ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal}
_SYNTAX = (
    *(ast.Name, ast.Constant, ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare, ast.IfExp),
    *(ast.Call, ast.keyword, ast.List, ast.Tuple, ast.Set, ast.Load, ast.unaryop),
    *(ast.Eq, ast.NotEq, ast.In, ast.NotIn, *_ARITHMETIC, *_LOGIC, *_ORDER),
)


class Expression:
    """A parsed expression, such as `S == lR` or `` `B_condPM:lRW` - B_lRW ``.

    Attributes:
        text: What was written.
        names: The variables that it reads, in order of appearance.
        calls: The functions that it calls.
    """

    def __init__(self, text: str, tree: ast.expr | None = None) -> None:
        self.text = text.strip()
        self.tree = _parse(self.text) if tree is None else tree
        called = [node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        names = [node for node in ast.walk(self.tree) if isinstance(node, ast.Name)]
        names.sort(key=lambda node: (node.lineno, node.col_offset))
        read = [node.id for node in names if node not in called and node.id not in _TRUTHS]
        self.names = tuple(dict.fromkeys(read))
        self.calls = tuple(dict.fromkeys(node.id for node in names if node in called))

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def evaluate(self, namespace: Mapping[str, Any], functions: Functions | None = None) -> Any:
        """The expression's value.

        Args:
            namespace: The value of each name. Callable entries serve as functions.
            functions: More functions, which may share their names with variables.
        """
        try:
            with np.errstate(all="ignore"):
                return _Interpreter(namespace, functions or {}).visit(self.tree)
        except EmcpyError as error:
            raise type(error)(f"In {self.text!r}: {error}") from None
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise DesignError(f"Cannot evaluate {self.text!r}: {error}") from error


def label(level: object) -> str:
    """A level as R writes it. Levels with one label are one level, as 1, 1.0 and "1" are."""
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    if isinstance(level, float | np.floating):
        return str(int(level)) if level.is_integer() else f"{float(str(level)):.15g}"
    return str(level)


def as_numbers(value: Any) -> Any:
    """Floats, or nodes. Conditions count as 0 and 1, and so do levels that are numbers."""
    if _is_nodes(value):
        return value
    if not _is_text(value):
        return np.asarray(value, float)
    factor = _as_factor(value)
    if any(isinstance(level, str) for level in factor.categories):
        raise DesignError(
            f"text ({listing(factor.categories, 4)}) is used as a number or a condition. "
            "Compare a factor with one of its levels, as in (E == 'speed')."
        )
    return np.append(np.asarray(factor.categories, float), np.nan)[factor.codes]


def _parse(text: str) -> ast.expr:
    quoted: dict[str, str] = {}

    def unquote(match: re.Match[str]) -> str:
        if not match[0].startswith("`"):
            return match[0]
        quoted[stand_in := f"_quoted_{len(quoted)}_"] = match[0][1:-1]
        return f" {stand_in} "

    source = re.sub(QUOTED, unquote, text).replace("\n", " ").strip()
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise DesignError(
            f"Cannot read {text!r}: {getattr(error, 'msg', error)}. Expressions have Python's "
            "syntax, with awkward names in backticks, as in `B_condPM:lRW`."
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.BitXor):
            raise DesignError(f"In {text!r}: write powers with **, not ^.")
        if not _is_allowed(node):
            raise DesignError(
                f"In {text!r}: {type(node).__name__} is not part of the expression language, which "
                "has arithmetic, comparisons and named functions. Put awkward names in backticks."
            )
        if isinstance(node, ast.Name):
            node.id = quoted.get(node.id, node.id)
        elif isinstance(node, ast.keyword) and node.arg:
            node.arg = quoted.get(node.arg, node.arg)
    return tree


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and all(keyword.arg for keyword in node.keywords)
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str | int | float)
    return isinstance(node, _SYNTAX)


class _Interpreter(ast.NodeVisitor):
    def __init__(self, namespace: Mapping[str, Any], functions: Functions) -> None:
        self.namespace = namespace
        self.functions = functions

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id in self.namespace:
            value = self.namespace[node.id]
            return value.values if isinstance(value, pd.Series) else value
        if node.id in _TRUTHS:
            return _TRUTHS[node.id]
        raise DesignError(f"{node.id!r} is not known. {suggestion(node.id, self.namespace)}")

    def visit_List(self, node: ast.List | ast.Tuple | ast.Set) -> Any:
        return [self.visit(item) for item in node.elts]

    visit_Tuple = visit_Set = visit_List

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        value = self.visit(node.operand)
        if isinstance(node.op, ast.Not | ast.Invert):
            return ~_as_condition(value)
        return -as_numbers(value) if isinstance(node.op, ast.USub) else as_numbers(value)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        left, right = self.visit(node.left), self.visit(node.right)
        if type(node.op) in _ARITHMETIC:
            return _ARITHMETIC[type(node.op)](as_numbers(left), as_numbers(right))
        if not (_is_boolean(left) and _is_boolean(right)):
            raise DesignError("& and | bind more tightly than comparisons. Write 'and' or 'or'.")
        return _LOGIC[type(node.op)](_as_condition(left), _as_condition(right))

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return reduce(_LOGIC[type(node.op)], [_as_condition(self.visit(x)) for x in node.values])

    def visit_Compare(self, node: ast.Compare) -> Any:
        values = [self.visit(item) for item in (node.left, *node.comparators)]
        return reduce(np.logical_and, map(_compare, node.ops, values, values[1:]))

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return _where(self.visit(node.test), self.visit(node.body), self.visit(node.orelse))

    def visit_Call(self, node: ast.Call) -> Any:
        name = ast.unparse(node.func)
        if name in self.functions:
            function = self.functions[name]
        elif name in self.namespace and callable(self.namespace[name]):
            function = self.namespace[name]
        elif name in FUNCTIONS:
            function = FUNCTIONS[name]
        else:
            known = [*FUNCTIONS, *self.functions]
            raise DesignError(f"there is no function {name!r}. {suggestion(name, known)}")
        keywords = {str(keyword.arg): self.visit(keyword.value) for keyword in node.keywords}
        return function(*map(self.visit, node.args), **keywords)


def _is_nodes(value: Any) -> bool:
    return hasattr(value, "graph")


def _is_text(value: Any) -> bool:
    if _is_nodes(value):
        return False
    return isinstance(value, pd.Categorical) or np.asarray(value).dtype.kind in "OUT"


def _is_boolean(value: Any) -> bool:
    if isinstance(value, pd.Categorical):
        return value.categories.inferred_type == "boolean"
    return not _is_nodes(value) and np.asarray(value).dtype == bool


def _as_factor(value: Any) -> pd.Categorical:
    return value if isinstance(value, pd.Categorical) else pd.Categorical(np.atleast_1d(value))


def _known_numbers(value: Any) -> Any:
    if not _is_nodes(value):
        return as_numbers(value)
    if not value.is_constant.all():
        raise DesignError(
            "a condition may depend on the data but not on parameters, since a step has no "
            "slope for the sampler to follow. Use logistic(), minimum() or maximum()."
        )
    return value.constant


def _as_condition(value: Any) -> Any:
    return _known_numbers(value) != 0


def _compare(operator: ast.cmpop, left: Any, right: Any) -> Any:
    if type(operator) in _ORDER:
        return _ORDER[type(operator)](_known_numbers(left), _known_numbers(right))
    if isinstance(operator, ast.In | ast.NotIn):
        options = right if isinstance(right, list) else [right]
        equal = reduce(np.logical_or, [_equal(left, option) for option in options], np.False_)
    else:
        equal = _equal(left, right)
    return equal if isinstance(operator, ast.Eq | ast.In) else ~equal


def _equal(left: Any, right: Any) -> Any:
    """Factors are compared by label, whatever their categories."""
    if not (_is_text(left) or _is_text(right)):
        return _known_numbers(left) == _known_numbers(right)
    if np.ndim(left) == 0:
        left, right = right, left
    if _is_boolean(left) and not _is_text(right):
        return as_numbers(left) == _known_numbers(right)
    a, b = _as_factor(left), _as_factor(right)
    ours, theirs = ([label(level) for level in x.categories] for x in (a, b))
    # Only a factor lists all of its levels. Other values just show those at hand.
    is_complete = isinstance(left, pd.Categorical)
    if np.ndim(right) == 0 and theirs[0] not in ours and (is_complete or not _is_text(left)):
        hint = suggestion(theirs[0], ours) if is_complete else "It is compared with numbers."
        raise DesignError(f"{right!r} is not a level. {hint}")
    if is_complete and isinstance(right, pd.Categorical):
        _check_spelling(ours, theirs)
    position = {name: i for i, name in enumerate(ours)}
    return a.codes == np.array([*(position.get(name, -2) for name in theirs), -2])[b.codes]


def _check_spelling(ours: list[str], theirs: list[str]) -> None:
    unmatched = {name.strip().casefold(): name for name in set(theirs) - set(ours)}
    for name in ours:
        if name not in theirs and (twin := unmatched.get(name.strip().casefold())):
            raise DesignError(
                f"the comparison is never true for {name!r}, which the other side spells "
                f"{twin!r}. Spell them alike, or map one to the other, as in "
                f"match={{'S': {{{name!r}: {twin!r}, ...}}}}."
            )


def _where(condition: Any, yes: Any, no: Any) -> Any:
    condition = _as_condition(condition)
    if _is_nodes(yes) or _is_nodes(no):
        from emcpy.graph.nodes import where

        return where(condition, as_numbers(yes), as_numbers(no))
    if _is_boolean(yes) and _is_boolean(no):
        return np.where(condition, _as_condition(yes), _as_condition(no))
    sides = [_as_factor(side).categories for side in (yes, no) if _is_text(side)]
    if any(isinstance(level, str) for levels in sides for level in levels):
        return np.where(condition, np.asarray(yes, object), np.asarray(no, object))
    return np.where(condition, as_numbers(yes), as_numbers(no))


def _pnorm(x: Any) -> Any:
    from scipy.special import ndtr

    from emcpy.graph.nodes import pnorm

    return pnorm(x) if _is_nodes(x) else ndtr(x)


def _logistic(x: Any) -> Any:
    from emcpy.graph.nodes import logistic

    return logistic(x) if _is_nodes(x) else 1 / (1 + np.exp(-x))


def _numeric(function: Callable[..., Any], n_arguments: int = 1) -> Callable[..., Any]:
    def call(*values: Any) -> Any:
        if len(values) != n_arguments:
            raise DesignError(f"a function of {n_arguments} argument(s) is given {len(values)}.")
        return function(*map(as_numbers, values))

    return call


FUNCTIONS: Functions = {
    "exp": _numeric(np.exp),
    "log": _numeric(np.log),
    "sqrt": _numeric(np.sqrt),
    "abs": _numeric(np.absolute),
    "tanh": _numeric(np.tanh),
    "logistic": _numeric(_logistic),
    "pnorm": _numeric(_pnorm),
    "minimum": _numeric(np.minimum, 2),
    "maximum": _numeric(np.maximum, 2),
    "where": _where,
}
