"""Plain products: tilebed.matmul and tilebed.linear."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, Literal

from tilebed._operation import Array, Empty, Operation, result_dtype

Activation = Literal["identity", "relu", "gelu", "gelu_tanh", "silu"]


def matmul(
    a: Array,
    b: Array,
    *,
    bias: Array | None = None,
    activation: Activation | None = None,
    scale_a: Array | None = None,
    scale_b: Array | None = None,
    math: Literal["plain", "split", "tf32"] = "plain",
    out_dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """activation(scale_a * scale_b * (a @ b) + bias), with the shapes and broadcasting of numpy.matmul.

    bias has the shape (n,) or (m, 1), scale_a (m, 1) and scale_b (n,); each may also be a single value.
    math="tf32" rounds float32 inputs to tf32, and "split" uses tensor cores within float32's error bound.
    The result has a's dtype, unless out_dtype or out gives another.
    """
    return MATMUL(a, b, bias, activation, scale_a, scale_b, math, result_dtype(out_dtype, out), out=out)


def linear(
    x: Array, weight: Array, bias: Array | None = None, *, activation: Activation | None = None
) -> Array:
    """activation(x @ weight.T + bias), with the shapes of torch.nn.functional.linear."""
    return LINEAR.call((x, weight, bias, activation))


def _allocate_matmul(empty: Empty, a: Array, b: Array, *others: Any) -> Array:
    of_a, of_b = tuple(a.shape), tuple(b.shape)
    batch = list(zip_longest(reversed(of_a[:-2]), reversed(of_b[:-2]), fillvalue=1))
    inner_agrees = of_a and of_b and of_a[-1] == of_b[-2:][0]
    if not inner_agrees or any(x != 1 and y != 1 and x != y for x, y in batch):
        raise ValueError(f"a has the shape {of_a} and b {of_b}, which cannot be multiplied")
    shape = [y if x == 1 else x for x, y in reversed(batch)]
    return empty(a, (*shape, *of_a[-2:-1], *of_b[1:][-1:]), others[-1])


def _allocate_linear(empty: Empty, x: Array, weight: Array, bias: Any, activation: Any) -> Array:
    shape, of_weight = [*x.shape], weight.shape
    if len(of_weight) != 2 or not shape or shape[-1] != of_weight[1]:
        raise ValueError(
            f"x has the shape {tuple(shape)} and weight {tuple(of_weight)}, not (..., k) and (n, k)"
        )
    shape[-1] = of_weight[0]
    return empty(x, shape, None)


def activation_backward(gradient: Array, before: Array, activation: Activation) -> Array:
    """The gradient of the activation's argument, which was `before`."""
    import torch

    if activation == "relu":
        return torch.ops.aten.threshold_backward(gradient, before, 0)
    if activation == "silu":
        sigmoid = before.sigmoid()  # silu_backward has no derivative of its own
        return gradient * sigmoid * (1 + before * (1 - sigmoid))
    return torch.ops.aten.gelu_backward(
        gradient, before, approximate="none" if activation == "gelu" else "tanh"
    )


def _matmul_backward(
    gradient: Array,
    needed: Sequence[bool],
    a: Array,
    b: Array,
    bias: Array | None,
    activation: Activation | None,
    scale_a: Array | None,
    scale_b: Array | None,
    math: Any,
    out_dtype: Any,
) -> Sequence[Array | None]:
    if scale_a is not None or scale_b is not None:
        raise NotImplementedError("tilebed.matmul has no gradient where it is given scales")
    if activation and activation != "identity":
        before = matmul(a, b, bias=bias, math=math, out_dtype=out_dtype)
        gradient = activation_backward(gradient, before, activation)
    left, right = a, b
    if b.ndim == 1:
        right, gradient = b.unsqueeze(1), gradient.unsqueeze(-1)
    if a.ndim == 1:
        left, gradient = a.unsqueeze(0), gradient.unsqueeze(-2)
    of_a = of_b = None
    of_bias = gradient.sum_to_size(bias.shape) if bias is not None and needed[2] else None
    gradient = gradient.to(a.dtype)
    if needed[0]:
        of_a = matmul(gradient, right.mT, math=math).sum_to_size(left.shape).reshape(a.shape)
    if needed[1]:
        if right.ndim == 2:
            left, gradient = left.flatten(0, -2), gradient.flatten(0, -2)
        of_b = matmul(left.mT, gradient, math=math).sum_to_size(right.shape).reshape(b.shape)
    return of_a, of_b, of_bias


def _linear_backward(
    gradient: Array,
    needed: Sequence[bool],
    x: Array,
    weight: Array,
    bias: Array | None,
    activation: Activation | None,
) -> Sequence[Array | None]:
    if activation and activation != "identity":
        gradient = activation_backward(gradient, linear(x, weight, bias), activation)
    rows = gradient.unsqueeze(0).flatten(0, -2)
    return (
        linear(gradient, weight.T) if needed[0] else None,
        linear(rows.T, x.unsqueeze(0).flatten(0, -2).T) if needed[1] else None,
        rows.sum_to_size(bias.shape) if bias is not None and needed[2] else None,
    )


MATMUL = Operation(
    "matmul",
    "(Tensor a, Tensor b, Tensor? bias, str? activation, Tensor? scale_a, Tensor? scale_b, str math,"
    " ScalarType? out_dtype) -> Tensor",
    _allocate_matmul,
    _matmul_backward,
    autocast=(0, 1),
)
LINEAR = Operation(
    "linear",
    "(Tensor x, Tensor weight, Tensor? bias, str? activation) -> Tensor",
    _allocate_linear,
    _linear_backward,
    autocast=(0, 1, 2),
)
