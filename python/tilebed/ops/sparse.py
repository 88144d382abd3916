"""Linear layers whose weight is 2:4 sparse: tilebed.compress and tilebed.sparse_linear."""

from typing import Any, NamedTuple

from tilebed._operation import Array, Empty, Operation
from tilebed.ops.matmul import Activation


class SparseWeight(NamedTuple):
    """What `compress` makes of a weight. `data` has its dtype, but holds metadata too: never convert it."""

    data: Array
    shape: tuple[int, int]


def compress(weight: Array) -> SparseWeight:
    """Compresses an (n, k) weight in which at most two of each four values along k are not zero.

    float32 is rounded to tf32, and may have only one value of each two. This waits for the device, and raises
    ValueError with the place of the first group that has too many.
    """
    return SparseWeight(COMPRESS(weight), (weight.shape[0], weight.shape[1]))


def sparse_linear(
    x: Array,
    weight: SparseWeight,
    bias: Array | None = None,
    *,
    activation: Activation | None = None,
    out_dtype: Any = None,
) -> Array:
    """activation(x @ weight.T + bias), as tilebed.linear, for a weight that `compress` has made."""
    if not isinstance(weight, SparseWeight):
        raise TypeError(f"weight is {type(weight).__name__}, but must be what tilebed.compress gives")
    if not x.shape or x.shape[-1] != weight.shape[1]:
        raise ValueError(f"x has the shape {tuple(x.shape)}, but the weight's is {weight.shape}")
    return SPARSE_LINEAR(x, weight.data, weight.shape[0], bias, activation, out_dtype)


def _allocate_compressed(empty: Empty, weight: Array) -> Array:
    """The size is tilebed_sparse_bytes's, which the C side checks."""
    if len(weight.shape) != 2:
        raise ValueError(f"weight has the shape {tuple(weight.shape)}, but must be a matrix")
    (n, k), width = weight.shape, weight.dtype.itemsize
    row_bytes, padded_rows = (k * width + 255) // 256 * 128, (n + 63) // 64 * 64
    return empty(
        weight, ((n * row_bytes + padded_rows * row_bytes // (8 if width > 1 else 4)) // width,), None
    )


def _allocate_result(empty: Empty, x: Array, compressed: Array, features: int, *rest: Any) -> Array:
    return empty(x, (*x.shape[:-1], features), rest[-1])


COMPRESS = Operation("compress", "(Tensor weight) -> Tensor", _allocate_compressed)
SPARSE_LINEAR = Operation(
    "sparse_linear",
    "(Tensor x, Tensor weight, SymInt features, Tensor? bias, str? activation,"
    " ScalarType? out_dtype) -> Tensor",
    _allocate_result,
)
