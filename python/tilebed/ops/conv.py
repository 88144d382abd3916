"""Convolution in 1, 2 and 3 dimensions: tilebed.conv, and its gradients."""

from collections.abc import Sequence
from typing import Any, Literal

from tilebed._operation import Array, Empty, Operation
from tilebed.ops.matmul import Activation, activation_backward

Sizes = int | Sequence[int]
Padding = Sizes | Literal["same", "valid"]
Math = Literal["plain", "tf32"]


def conv(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    activation: Activation | None = None,
    math: Math = "plain",
    out_dtype: Any = None,
) -> Array:
    """activation(conv(x, weight) + bias), with the arguments of PyTorch's conv1d, conv2d and conv3d.

    The result's channels come last in memory. x and weight are copied first unless theirs do too.
    """
    images = x[None] if x.ndim == weight.ndim - 1 else x
    shape, geometry = _geometry(images.shape, weight.shape, stride, padding, dilation, groups)
    result = _run(images, weight, bias, activation, "forward", shape, *geometry, math, out_dtype)
    return result if images is x else result[0]


def conv_data_gradient(
    x_shape: Sequence[int],
    weight: Array,
    gradient: Array,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    math: Math = "plain",
) -> Array:
    """The gradient of conv's x, given that of its result. This is also the transposed convolution."""
    shape, geometry = _geometry(x_shape, weight.shape, stride, padding, dilation, groups)
    _check_gradient(gradient, shape)
    return _run(gradient, weight, None, None, "data_gradient", x_shape, *geometry, math, None)


def conv_weight_gradient(
    x: Array,
    weight_shape: Sequence[int],
    gradient: Array,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    math: Math = "plain",
) -> Array:
    """The gradient of conv's weight, given that of its result."""
    shape, geometry = _geometry(x.shape, weight_shape, stride, padding, dilation, groups)
    _check_gradient(gradient, shape)
    return _run(x, gradient, None, None, "weight_gradient", weight_shape, *geometry, math, None)


def _for_each_axis(name: str, given: Any, axes: int, least: int) -> list[int]:
    values = [given] if isinstance(given, int) else list(given)
    values *= axes if len(values) == 1 else 1
    if len(values) != axes or not all(isinstance(value, int) and value >= least for value in values):
        raise ValueError(f"{name} is {given!r}, but must be one or {axes} integers of at least {least}")
    return values


def _geometry(
    x: Sequence[int], weight: Sequence[int], stride: Sizes, padding: Padding, dilation: Sizes, groups: int
) -> tuple[list[int], tuple[Any, ...]]:
    """The result's shape; and the strides, the padding before and after, the dilations and the groups."""
    axes = len(x) - 2
    if (
        not 1 <= axes <= 3
        or len(weight) != len(x)
        or groups < 1
        or x[1] != weight[1] * groups
        or weight[0] % groups
    ):
        raise ValueError(
            f"x has the shape {tuple(x)} and weight {tuple(weight)}, but with {groups} groups they must be "
            "(images, channels, ...) and (filters, channels / groups, ...) with 1 to 3 more dimensions, "
            "and the groups must divide the filters"
        )
    strides, dilations = (
        _for_each_axis("stride", stride, axes, 1),
        _for_each_axis("dilation", dilation, axes, 1),
    )
    reaches = [(taps - 1) * step for taps, step in zip(weight[2:], dilations, strict=True)]
    if padding == "same":
        if max(strides) > 1:
            raise ValueError('padding="same" needs a stride of 1')
        before, after = [reach // 2 for reach in reaches], [reach - reach // 2 for reach in reaches]
    else:
        before = after = _for_each_axis("padding", 0 if padding == "valid" else padding, axes, 0)
    sizes = [(x[2 + i] + before[i] + after[i] - reaches[i] - 1) // strides[i] + 1 for i in range(axes)]
    if any(size < 1 for size in [*sizes, *x[2:], *weight[2:]]):
        raise ValueError(
            f"a filter of {tuple(weight[2:])} taps does not fit in padded images of {tuple(x[2:])} pixels"
        )
    return [x[0], weight[0], *sizes], (strides, before, after, dilations, groups)


def _check_gradient(gradient: Array, shape: Sequence[int]) -> None:
    if tuple(gradient.shape) != tuple(shape):
        raise ValueError(
            f"gradient has the shape {tuple(gradient.shape)}, but the convolution's result has {tuple(shape)}"
        )


def _permuted(array: Array, order: Sequence[int]) -> Array:
    return array.permute(order) if hasattr(array, "permute") else array.transpose(order)


def _run(
    a: Array, b: Array, bias: Any, activation: Any, kind: str, shape: Sequence[int], *rest: Any
) -> Array:
    last = [0, *range(2, len(shape)), 1]
    result = CONV(
        _permuted(a, last), _permuted(b, last), bias, activation, kind, [shape[i] for i in last], *rest
    )
    return _permuted(result, [0, len(shape) - 1, *range(1, len(shape) - 1)])


def _allocate(
    empty: Empty, a: Array, b: Array, bias: Any, activation: Any, kind: str, shape: Any, *rest: Any
) -> Array:
    return empty(a, shape, rest[-1])


def _backward(
    gradient: Array,
    needed: Sequence[bool],
    a: Array,
    b: Array,
    bias: Array | None,
    activation: Activation | None,
    kind: str,
    shape: Any,
    *rest: Any,
) -> Sequence[Array | None]:
    """Each pass's gradients are the other two passes."""
    if activation and activation != "identity":
        gradient = activation_backward(gradient, CONV(a, b, bias, None, kind, shape, *rest), activation)
    of_bias = gradient.sum_to_size(bias.shape) if bias is not None and needed[2] else None
    g = gradient.to(a.dtype)
    passes = {
        "forward": ((g, b, "data_gradient"), (a, g, "weight_gradient")),
        "data_gradient": ((g, b, "forward"), (g, a, "weight_gradient")),
        "weight_gradient": ((b, g, "data_gradient"), (a, g, "forward")),
    }[kind]
    of_a, of_b = (
        CONV(left, right, None, None, other, list(array.shape), *rest[:-1], None) if wanted else None
        for (left, right, other), array, wanted in zip(passes, (a, b), needed, strict=False)
    )
    return of_a, of_b, of_bias


CONV = Operation(
    "conv",
    "(Tensor a, Tensor b, Tensor? bias, str? activation, str kind, SymInt[] shape, int[] stride,"
    " int[] before, int[] after, int[] dilation, int groups, str math, ScalarType? out_dtype) -> Tensor",
    _allocate,
    _backward,
    autocast=(0, 1, 2),
)
