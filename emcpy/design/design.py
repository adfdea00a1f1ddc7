"""The `Design` class."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from emcpy.design.assembly import Learnt, assemble, check_arguments
from emcpy.design.binding import Binder, BoundTrials
from emcpy.design.checks import check_frame
from emcpy.design.discovery import available, start_layout, with_functions
from emcpy.design.layout import Layout
from emcpy.design.rules import Definition
from emcpy.design.theory import Theory, by_target, read_constants, read_contrasts
from emcpy.errors import DesignError
from emcpy.models.base import Model


class Design:
    """A model, an experiment, and how the model's parameters vary over it."""

    def __init__(
        self,
        model: Model,
        formulas: Sequence[str] | str = (),
        data: pd.DataFrame | None = None,
        *,
        factors: Mapping[str, Sequence[Any]] | None = None,
        covariates: Sequence[str] = (),
        responses: Sequence[Any] | None = None,
        levels: Mapping[str, Sequence[Any]] | None = None,
        match: Definition | None = None,
        functions: Mapping[str, Definition] | None = None,
        active: Definition | None = None,
        contrasts: Mapping[str, Any] | None = None,
        constants: Mapping[str, float] | None = None,
        pre_transform: Mapping[str, Any] | None = None,
        transform: Mapping[str, Any] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | str | None = None,
        effects: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise DesignError(f"The first argument must be a model, such as LBA(), not {model!r}.")
        if data is not None:
            check_frame(data)
            data = data.copy(deep=False)
        formulas = _as_list(formulas)
        theory = Theory(
            formulas=formulas,
            contrasts=read_contrasts(
                contrasts or {}, [*model.parameter_names, *by_target(formulas)]
            ),
            constants=read_constants(constants or {}),
            pre_transform=dict(pre_transform or {}),
            transform=dict(transform or {}),
            bounds=bounds if isinstance(bounds, str) else dict(bounds or {}),
            effects={name: _as_list(keys) for name, keys in (effects or {}).items()},
        )
        layout = start_layout(
            model, data, factors or {}, _as_list(covariates), responses, levels or {}
        )
        layout = with_functions(layout, data, functions or {}, match, active)
        self._build(model, theory, layout, data, None)
        check_arguments(self._binder.mapping, available(layout, data))

    def _build(
        self,
        model: Model,
        theory: Theory,
        layout: Layout,
        data: pd.DataFrame | None,
        learnt: Learnt | None,
    ) -> None:
        states = dict(learnt.states) if learnt else {}
        mapping, layout = assemble(model.parameters, theory, layout, data, states)
        binder = Binder(model, mapping, layout)
        if data is None:
            at = layout.few_values(binder.columns)
            cells = layout.grid(binder.columns, at, strict=learnt is None)
        else:
            cells = layout.cells(data, binder.columns)[0]
        self._binder = binder.without_idle(cells, learnt.dropped if learnt and data is None else [])
        self._learnt = Learnt(states, list(self._binder.mapping.dropped))
        self._data = data

    @property
    def model(self) -> Model:
        return self._binder.model

    @property
    def sampled_pars(self) -> list[str]:
        return self._binder.mapping.sampled

    def bind(self, data: pd.DataFrame) -> BoundTrials:
        return self._binder.bind(data)


def _as_list(names: Sequence[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
