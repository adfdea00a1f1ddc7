"""How to sample, as distinct from what to sample."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from emcpy.errors import EmcpyError, suggestion

SAMPLERS = ("blocked", "nuts")


@dataclass(frozen=True)
class Options:
    """The arguments of the same names of `emc.fit`."""

    seed: int | None = None
    chains: int = 4
    cores: int | None = None
    draws: int | None = None
    sampler: str = "blocked"
    checkpoint: str | Path | None = None
    executor: Any = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise EmcpyError(
                f"Unknown sampler {self.sampler!r}. {suggestion(self.sampler, SAMPLERS)}"
            )
        for name, least in {"seed": 0, "chains": 1, "cores": 1, "draws": 1}.items():
            count = getattr(self, name)
            if count is not None and not (isinstance(count, Integral) and int(count) >= least):
                raise EmcpyError(
                    f"`{name}` must be a whole number of at least {least}, not {count!r}."
                )
