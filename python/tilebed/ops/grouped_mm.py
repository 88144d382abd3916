"""Groups of products whose sizes are on the device: tilebed.grouped_mm."""

from collections.abc import Sequence
from typing import Any, NoReturn

from tilebed._operation import Array, Empty, Operation
from tilebed.ops.matmul import matmul

_GROUP_WORDS = 22  # the size of a tilebed_group, in int32


def grouped_mm(a: Array, b: Array, offs: Array | None = None, *, out_dtype: Any = None) -> Array:
    """One product for each group, as torch.nn.functional.grouped_mm, with any sizes and alignment.

    offs is int32 on the device, and must not decrease. Group g runs from offs[g - 1] up to offs[g]:

        a (m, k) and b (groups, k, n) give (m, n), divided along m, as for the experts of a layer
        a (m, k) and b (k, n) give (groups, m, n), divided along k, as for their weights' gradient
        a (groups, m, k) and b (k, n) give (m, n), divided along n

    Rows or columns past the last offset are zeros. Without offs, a and b are both batches.
    """
    if offs is None and a.ndim == b.ndim == 3:
        return matmul(a, b, out_dtype=out_dtype)
    return GROUPED_MM(a, b, offs, out_dtype)


def _allocate(empty: Empty, a: Array, b: Array, offs: Array | None, out_dtype: Any) -> Array:
    def refuse(reason: str) -> NoReturn:
        raise ValueError(f"a has the shape {tuple(a.shape)} and b {tuple(b.shape)}, {reason}")

    if (a.ndim, b.ndim) not in ((2, 3), (2, 2), (3, 2)) or a.shape[-1] != b.shape[-2]:
        refuse("which offs cannot divide into products")
    if offs is None or offs.ndim != 1 or any(x.ndim == 3 and x.shape[0] != offs.shape[0] for x in (a, b)):
        refuse("so offs must be a vector with one value for each group")
    return empty(a, (*offs.shape[: a.ndim == b.ndim], a.shape[-2], b.shape[-1]), out_dtype)


def _backward(
    gradient: Array, needed: Sequence[bool], a: Array, b: Array, offs: Array, out_dtype: Any
) -> Sequence[Array | None]:
    gradient = gradient.to(a.dtype)
    return (
        grouped_mm(gradient, b.mT, offs) if needed[0] else None,
        grouped_mm(a.mT, gradient, offs) if needed[1] else None,
    )


GROUPED_MM = Operation(
    "grouped_mm",
    "(Tensor a, Tensor b, Tensor offs, ScalarType? out_dtype) -> Tensor",
    _allocate,
    _backward,
    autocast=(0, 1),
    scratch=lambda empty, a, b, offs, out_dtype: empty(offs, (offs.shape[0] + 1, _GROUP_WORDS), None),
)
