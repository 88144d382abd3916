"""check_conv: the testbed's convolutions, on a function that has the arguments of PyTorch's."""

from collections.abc import Callable
from typing import Any, Literal

from tilebed.testing import _check, _types
from tilebed.testing._report import Report
from tilebed.testing._subjects import Subjects

Pass = Literal["forward", "data_gradient", "weight_gradient"]
_PASSES = "forward", "data_gradient", "weight_gradient"
_LIMITS = "not_fork_safe,needs_large_stack,alpha_one,beta_zero,column_bias"


def check_conv(
    function: Callable[..., Any],
    dtype: Any,
    kind: Pass = "forward",
    *,
    axes: int = 2,
    bias: bool = False,
    tf32: bool = False,
    device: str | None = None,
    limits: _check.Words | None = None,
    alignment: int | None = None,
    level: _check.Level | None = None,
    seed: int | None = None,
    count: int | None = None,
    timeout: int | None = None,
    jobs: int | None = None,
    replay: str | None = None,
) -> Report:
    """Runs the testbed's sweep of one pass of convolutions, and raises GemmFailure if the function is wrong.

    By `kind`, it is called as function(x, weight), function(x_shape, weight, gradient) or
    function(x, weight_shape, gradient), with the keywords stride, padding and dilation. With `bias`, the
    forward pass gets that keyword too, at times None. Shapes are PyTorch's, and channels come last in memory.
    The rest is as in check_gemm.
    """
    __tracebackhide__ = True
    if kind not in _PASSES:
        raise ValueError(f"kind is {kind!r}, but must be one of {', '.join(_PASSES)}")
    if axes not in (1, 2, 3):
        raise ValueError(f"axes is {axes!r}, but must be 1, 2 or 3")
    if bias and kind != "forward":
        raise ValueError("only the forward pass has a bias")
    options = {
        "limits": limits,
        "alignment": alignment,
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
        parameters={"bias": "bias"} if bias else {},
        declaration={
            "types": _types.types_option(dtype, dtype, dtype, None, tf32),
            "limits": _LIMITS,
            "features": "bias" if bias else "",
        },
        conv=(_PASSES.index(kind), axes),
    )


class ConvSubjects(Subjects):
    """An autotuned kernel's configurations take turns."""

    def wanted(self) -> tuple[str, ...]:
        return "x", "weight", "gradient", "out", "bias", "geometry"

    def view(self, name: str, operand: Any) -> Any:
        """Tensors come with three axes and channels last. This keeps the subject's, in PyTorch's order."""
        assert self.job.conv
        axes = self.job.conv[1]
        if name == "geometry":
            return dict(
                zip(("stride", "padding", "dilation"), zip(*operand[-axes:], strict=True), strict=True)
            )
        address, type_name, shape, strides = operand
        order = [0] if name == "bias" else [0, 4, *range(4 - axes, 4)]
        return self.arrays.view(
            (address, type_name, tuple(shape[i] for i in order), tuple(strides[i] for i in order))
        )

    def call(self, operands: dict[str, Any], alpha: float, beta: float, activation: int) -> Any:
        out = operands["out"]
        arguments = [operands.get(name, tuple(out.shape)) for name in ("x", "weight")]
        arguments += [operands["gradient"]] if "gradient" in operands else []
        keywords = {name: operands.get(name) for name in self.job.parameters}
        result = self.function(*arguments, **keywords, **operands["geometry"])
        self.check_result(result, out)
        return result
