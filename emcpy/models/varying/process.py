"""The solver's diffusion: dx = (drift(t) - leak x) dt + noise(t) dW, until |x| = bound(t).

A model supplies its functions of time as a C function, called by address, so that the solver is
compiled once for all models:

    course(variant, late, frame)

`frame` is a column of duals. The function reads the time at row TIME and its parameters from row
OWN on, and answers with `report`. `late` says whether the switch has passed.
"""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from emcpy.models.varying.duals import Dual, constant, get, put
from emcpy.numerics.jit import Callback, inline
from emcpy.numerics.simd import LANES, POINTER, Pointer

#: The parameters that the solver itself reads, at the first rows, and their values if absent.
ROLES = {"Z": 0.5, "L": 0.0, "switch": 0.0, "sd": 0.0}
START, LEAK, SWITCH, BLUR, OWN = range(len(ROLES) + 1)
N_INPUTS = OWN + LANES
TIME, _DRIFT, _NOISE, _BOUND, _WIDENING, _PACE = range(N_INPUTS, N_INPUTS + 6)

_ARGUMENTS = (types.int64, types.int64, POINTER)


class Process(NamedTuple):
    course: int
    variant: int
    frame: Pointer


class Moment(NamedTuple):
    """A process at one time."""

    drift: Dual
    noise: Dual
    bound: Dual
    widening: Dual  # the bound's derivative by time
    pace: float  # about one over the time in which these change; it must itself be smooth


class Course(Callback):
    """A decorator for a model's functions of time, compiled or read from disk on first use."""

    arguments = _ARGUMENTS


@inline
def report(frame: Pointer, moment: Moment) -> None:
    put(frame, _DRIFT, moment.drift)
    put(frame, _NOISE, moment.noise)
    put(frame, _BOUND, moment.bound)
    put(frame, _WIDENING, moment.widening)
    frame[_PACE] = moment.pace


@inline
def moment_at(process: Process, time: Dual, late: bool) -> Moment:
    frame = process.frame
    put(frame, TIME, time)
    _call(process.course, process.variant, late, frame)
    drift, noise = get(frame, _DRIFT), get(frame, _NOISE)
    return Moment(drift, noise, get(frame, _BOUND), get(frame, _WIDENING), frame[_PACE])


@inline
def at_start(process: Process) -> tuple[Moment, Dual]:
    """The process at time zero, and its position then."""
    moment = moment_at(process, constant(0.0), process.frame[SWITCH] <= 0.0)
    return moment, (2.0 * get(process.frame, START) - 1.0) * moment.bound


@intrinsic
def _call(typing: Any, address: Any, variant: Any, late: Any, frame: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values[1:]])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])
        return context.get_dummy_value()

    return types.void(types.int64, *_ARGUMENTS), generate
