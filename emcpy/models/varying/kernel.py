"""The one kernel of all time-varying diffusions. Its memory says which it is serving."""

import math

from emcpy.models.kernel import DENSITY, Kernel
from emcpy.models.race import MAX_DEPTH
from emcpy.models.varying.duals import constant
from emcpy.models.varying.memory import N_PARAMETERS, table_for
from emcpy.models.varying.table import COUNT, NOTHING, log_survivor, steering_density
from emcpy.numerics.simd import LANES, Pointer, get_lane, pointer, set_lane, splat


@Kernel
def varying_kernel(
    query: int,
    gradient: int,
    depth: int,
    time: Pointer,
    response: Pointer,
    parameters: Pointer,
    scale: Pointer,
    exponent: Pointer,
    partials: Pointer,
) -> None:
    memory = pointer(scale, MAX_DEPTH)
    n = int(memory[N_PARAMETERS])
    for lane in range(LANES):
        values = splat(0.0)
        for p in range(n):
            values = set_lane(values, parameters[p * LANES + lane], p)
        table, side = table_for(memory, values, gradient != 0), int(response[lane] > 0.5)
        for i in range(depth):
            place = i * LANES + lane
            elapsed = time[place] - parameters[n * LANES + lane]
            if table[COUNT] == 0.0:
                log, by_time = constant(math.nan), 0.0
            elif query == DENSITY:
                log, by_time = steering_density(table, side, elapsed)
            else:
                log, by_time = log_survivor(table, side, elapsed)
            zero = log.value <= NOTHING
            scale[place], exponent[place] = (0.0, 0.0) if zero else (1.0, log.value)
            if gradient:
                own = pointer(partials, i * (n + 1))
                for p in range(n):
                    own[p * LANES + lane] = get_lane(log.slope, p)
                own[n * LANES + lane] = -by_time
