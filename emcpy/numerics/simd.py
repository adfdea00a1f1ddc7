"""`Vec`: eight doubles that compiled code treats as one number.

Arithmetic and comparisons work lane by lane, and mix with scalars. LLVM maps a `Vec` to whatever
registers the processor has, so speed does not depend on a loop happening to auto-vectorise.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

# These exist only inside compiled code, where mypy cannot follow.
type Vec = Any
type Mask = Any
type Pointer = Any

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_BITS = ir.VectorType(ir.IntType(1), LANES)
_FUSE = ("contract",)
_MANTISSA_BITS = 52
_BIAS = 1023


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _DOUBLES if kind.name == "Vec" else _BITS)


_VEC = _LanesType("Vec")
_MASK = _LanesType("Mask")
POINTER = types.CPointer(types.float64)


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VEC:
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _on_lanes(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `emit(builder, *operands)` into a code generator that first widens any scalars."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            value if kind == _MASK else _widen(context, builder, value, kind)
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    return generate


def _llvm(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, operands)


def _define(function: Any, arity: int, operand: Any, result: Any, emit: Callable[..., Any]) -> None:
    def infer(*kinds: Any) -> Any:
        allowed = all(kind == operand or isinstance(kind, types.Number) for kind in kinds)
        return result if allowed and operand in kinds else None

    type_callable(function)(
        lambda context: (lambda x: infer(x)) if arity == 1 else (lambda x, y: infer(x, y))
    )
    for kinds in product((_LanesType, types.Number), repeat=arity):
        if _LanesType in kinds:
            lower_builtin(function, *kinds)(_on_lanes(emit))


def _define_operators() -> None:
    for name, code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        for function in (getattr(operator, name), getattr(operator, f"i{name}")):
            _define(function, 2, _VEC, _VEC, lambda b, x, y, c=code: getattr(b, c)(x, y, "", _FUSE))
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        compare = getattr(operator, name)
        _define(compare, 2, _VEC, _MASK, lambda b, x, y, s=sign: b.fcmp_ordered(s, x, y))
    _define(operator.neg, 1, _VEC, _VEC, lambda b, x: b.fneg(x, "", _FUSE))
    _define(abs, 1, _VEC, _VEC, lambda b, x: _llvm(b, "fabs", x))
    _define(operator.and_, 2, _MASK, _MASK, lambda b, x, y: b.and_(x, y))
    _define(operator.or_, 2, _MASK, _MASK, lambda b, x, y: b.or_(x, y))
    _define(operator.invert, 1, _MASK, _MASK, lambda b, x: b.not_(x))


_define_operators()


@intrinsic
def splat(typing: Any, x: Any) -> Any:
    """A scalar in every lane."""
    return _VEC(x), _on_lanes(lambda b, x: x)


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    return _VEC(mask, yes, no), _on_lanes(lambda b, *operands: b.select(*operands))


@intrinsic
def maximum(typing: Any, x: Any, limit: Any) -> Any:
    """The larger of the two. A NaN in `x` stays."""
    return _VEC(x, limit), _on_lanes(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), y, x))


@intrinsic
def minimum(typing: Any, x: Any, limit: Any) -> Any:
    """The smaller of the two. A NaN in `x` stays."""
    return _VEC(x, limit), _on_lanes(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), y, x))


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return _VEC(x), _on_lanes(lambda b, x: _llvm(b, "sqrt", x))


@intrinsic
def rint(typing: Any, x: Any) -> Any:
    """The nearest whole number."""
    return _VEC(x), _on_lanes(lambda b, x: _llvm(b, "rint", x))


@intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    packed = ir.IntType(LANES)
    return types.boolean(mask), _on_lanes(
        lambda b, mask: b.icmp_unsigned("!=", b.bitcast(mask, packed), packed(0))
    )


@intrinsic
def lane_sum(typing: Any, x: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        terms = [builder.extract_element(x, ir.IntType(32)(lane)) for lane in range(LANES)]
        while len(terms) > 1:
            half = len(terms) // 2
            terms = [builder.fadd(terms[i], terms[i + half]) for i in range(half)]
        return terms[0]

    return types.float64(x), _on_lanes(emit)


@intrinsic
def get_lane(typing: Any, x: Any, lane: Any) -> Any:
    return types.float64(x, lane), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def set_lane(typing: Any, x: Any, value: Any, lane: Any) -> Any:
    """A copy of `x` with one lane replaced."""
    return x(x, value, lane), lambda _, builder, __, args: builder.insert_element(*args)


@intrinsic
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """A tuple of coefficients, lowest power first, by Estrin's scheme for its short latency."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        power = arguments[0]
        scalars = cgutils.unpack_tuple(builder, arguments[1])
        terms = [_widen(context, builder, scalar, types.float64) for scalar in scalars]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            merged = [_llvm(builder, "fmuladd", high, power, low) for low, high in pairs]
            terms = merged + terms[2 * len(merged) :]
            power = builder.fmul(power, power)
        return terms[0]

    return _VEC(x, coefficients), generate


@intrinsic
def power_of_two(typing: Any, n: Any) -> Any:
    """2**n for whole n from -1022 to 1023. One step beyond gives 0 or infinity."""

    def emit(builder: Any, n: Any) -> Any:
        # Adding 2**52 leaves a whole number in the low bits, with no conversion instruction.
        biased = builder.fadd(n, _DOUBLES(2.0**_MANTISSA_BITS + _BIAS))
        bits = builder.shl(builder.bitcast(biased, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
        return builder.bitcast(bits, _DOUBLES)

    return _VEC(n), _on_lanes(emit)


@intrinsic
def binary_exponent(typing: Any, x: Any) -> Any:
    """floor(log2(x)) for a positive normal number."""

    def emit(builder: Any, x: Any) -> Any:
        field = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
        shifted = builder.or_(field, _INTEGERS((_BIAS + _MANTISSA_BITS) << _MANTISSA_BITS))
        offset = _DOUBLES(2.0**_MANTISSA_BITS + _BIAS)
        return builder.fsub(builder.bitcast(shifted, _DOUBLES), offset)

    return _VEC(x), _on_lanes(emit)


def _block(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    memory, kind = arguments[0], signature.args[0]
    if isinstance(kind, types.Array):
        memory = context.make_array(kind)(context, builder, memory).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(memory, _DOUBLES.as_pointer()), [index])


@intrinsic
def load(typing: Any, memory: Any, block: Any) -> Any:
    """Doubles `8 * block` to `8 * block + 7` of a pointer or a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_block(context, builder, signature, arguments), align=8)

    return _VEC(memory, block), generate


@intrinsic
def store(typing: Any, memory: Any, block: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _widen(context, builder, arguments[2], signature.args[2])
        builder.store(lanes, _block(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(memory, block, value), generate


@intrinsic
def pointer(typing: Any, memory: Any, block: Any) -> Any:
    """The address of a block. The caller keeps the memory alive."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _block(context, builder, signature, arguments)
        return builder.bitcast(address, ir.DoubleType().as_pointer())

    return POINTER(memory, block), generate


@intrinsic
def advance(typing: Any, memory: Any, count: Any) -> Any:
    """The address `count` doubles on from a pointer, which need not start a block."""
    return POINTER(POINTER, types.int64), lambda _, builder, __, args: builder.gep(
        args[0], [args[1]]
    )
