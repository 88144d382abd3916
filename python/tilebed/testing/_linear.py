"""check_linear: the testbed's linear layers, on a function that has the arguments of tilebed.fused_linear."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal

from tilebed.ops.fused_linear import Gating, WeightType
from tilebed.ops.matmul import Activation
from tilebed.testing import _check, _types
from tilebed.testing._arrays import Operand
from tilebed.testing._report import Report
from tilebed.testing._subjects import ACTIVATIONS, Subjects

Scaling = Literal["tensor", "row", "1x32", "1x64", "1x128", "128x128"]

_SCALINGS = None, "tensor", "row", "1x32", "1x64", "1x128", "128x128"
_GATINGS = None, "stacked", "interleaved"
_SCALES = "x_scales", "weight_scales", "out_scale"
_OPERANDS = *_SCALES, "weight_zeros", "bias", "offs"


def check_linear(
    function: Callable[..., Any],
    dtype: Any,
    weight_type: WeightType | Any = None,
    *,
    out_dtype: Any = None,
    x_scales: Scaling | None = None,
    weight_scales: Scaling | None = None,
    out_scale: Scaling | None = None,
    column_major: Sequence[str] = (),
    zero_point: int = 0,
    gating: Gating | None = None,
    activation: Activation | None = None,
    device: str | None = None,
    limits: _check.Words | None = None,
    multiples: _check.Sizes | None = None,
    level: _check.Level | None = None,
    seed: int | None = None,
    count: int | None = None,
    timeout: int | None = None,
    jobs: int | None = None,
    replay: str | None = None,
) -> Report:
    """Runs the testbed's linear layers on `function(x, weight)`, and raises GemmFailure if it is wrong.

    Parameters named x_scales, weight_scales, weight_zeros, out_scale, bias and offs get those operands, which
    mean what they do in tilebed.fused_linear. 4-bit weights come as bytes, and the bias is at times None. The
    function returns y, or with out_scale="1x128" y and its scales.

    The keywords for scales give their blocks, and column_major names those that are so laid out. The rest is
    as in check_gemm.
    """
    __tracebackhide__ = True
    scalings = x_scales, weight_scales, out_scale
    parameters = list(inspect.signature(function).parameters)[2:]
    for words, values in (
        (_SCALINGS, scalings),
        (_GATINGS, [gating]),
        (ACTIVATIONS, [activation]),
        (_SCALES, column_major),
    ):
        if unknown := [value for value in values if value not in words]:
            raise ValueError(f"{unknown[0]!r} is none of {', '.join(map(repr, words))}")
    for name, scaling in zip(_SCALES, scalings, strict=True):
        if (name in parameters) != (scaling is not None and (name, scaling) != ("out_scale", "1x128")):
            raise TypeError(
                f"the function must have a parameter {name} if, and only if, it reads such scales"
            )
    x, y = (_types.name_of(dtype if one is None else one) for one in (dtype, out_dtype))
    weight = weight_type if isinstance(weight_type, str) else _types.name_of(weight_type or dtype)
    options = {
        "limits": limits,
        "multiples": multiples,
        "level": level,
        "seed": seed,
        "count": count,
        "timeout": timeout,
        "jobs": jobs,
        "replay": replay,
    }
    return _check.run_check(
        function,
        dtype,
        device,
        options,
        parameters={name: name for name in parameters if name in _OPERANDS},
        declaration={
            "types": f"{x}:{weight}:{y}:f32",
            "features": ",".join(
                word for word, name in (("bias", "bias"), ("grouped", "offs")) if name in parameters
            ),
        },
        layer=(
            *map(_SCALINGS.index, scalings),
            *(name in column_major for name in _SCALES),
            "weight_zeros" in parameters,
            zero_point,
            _GATINGS.index(gating),
            ACTIVATIONS.index(activation),
        ),
    )


class LinearSubjects(Subjects):
    """Here "a" and "b" are x and the weight. An autotuned kernel's configurations take turns."""

    def view(self, name: str, operand: Operand) -> Any:
        array = self.arrays.view(operand)
        return array[0] if name == "offs" or (name == "bias" and "offs" not in self.job.parameters) else array

    def wanted(self) -> tuple[str, ...]:
        return (*super().wanted(), "out_scale")

    def call(self, operands: dict[str, Any], alpha: float, beta: float, activation: int) -> Any:
        result = self.function(
            operands["a"], operands["b"], **{x: operands.get(x) for x in self.job.parameters}
        )
        if "out_scale" in operands and "out_scale" not in self.job.parameters:
            result, operands["out_scale"][...] = result
        self.check_result(result, operands["out"])
        return result
