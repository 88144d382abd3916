"""assert_gemm_close: one result, judged by the testbed's bounds."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilebed._installation import load_library
from tilebed.testing import _types
from tilebed.testing._report import GemmFailure

Values = NDArray[np.float64]

_RMS_ADVICE = """
That suggests a narrow accumulator, or tf32 in place of float32; accumulator=, fast_accum= and tf32=
allow those.
The test takes rounding errors to be independent.
For data that is constant, sorted or underflows, pass rms=False."""


def assert_gemm_close(
    d: Any,
    a: Any,
    b: Any,
    *,
    alpha: float = 1,
    c: Any = None,
    beta: float | None = None,
    bias: Any = None,
    scale_a: Any = None,
    scale_b: Any = None,
    activation: str | None = None,
    accumulator: Any = None,
    tf32: bool = False,
    fast_accum: bool = False,
    rms: bool = True,
) -> None:
    """Raises GemmFailure unless d is activation(alpha * scale_a * scale_b * (a @ b) + beta * c + bias), as
    closely as the arithmetic of its dtypes must give it. There is no tolerance to choose.

    The arrays are PyTorch's, NumPy's, CuPy's or JAX's, on any device, and batches broadcast as in matmul.
    beta is 1 where there is a c. bias is (n,) or (m, 1), scale_a (m, 1) and scale_b (n,), or each one value.
    accumulator is float32 for 16-bit inputs, unless a 16-bit one is given. tf32 lets float32 be rounded or
    truncated to tf32. fast_accum lets float8 sums stay in the tensor core for all of k. rms=False leaves out
    the statistical test, which assumes data that looks random.

    Where the bounds are so wide that a result wrong by an eighth would pass, it raises ValueError.
    """
    __tracebackhide__ = True
    load_library("libcurand.so.10")
    from tilebed import _testbed

    for name, array in ("d", d), ("a", a), ("b", b), ("c", d if c is None else c):
        if not hasattr(array, "dtype"):
            raise TypeError(
                f"{name} is {type(array).__name__}, but must be an array, whose dtype sets the bounds"
            )
    if beta and c is None:
        raise ValueError("beta needs a c")
    if c is not None and _types.name_of(c.dtype) != _types.name_of(d.dtype):
        raise ValueError(f"c is {c.dtype}, but must have d's dtype, {d.dtype}")
    types = _types.types_option(a.dtype, b.dtype, d.dtype, accumulator, tf32)
    scalars = alpha, float(c is not None) if beta is None else beta
    operands = _as_matrices(d=d, a=a, b=b, c=c, scale_a=scale_a, scale_b=scale_b, bias=bias)
    for index in np.ndindex(operands["d"].shape[:-2] if operands["d"].size else (0,)):
        for rounding in _TF32_ROUNDINGS if tf32 else [np.asarray]:
            copies = {name: np.array(x[index], order="C") for name, x in operands.items() if x is not None}
            copies["a"], copies["b"] = rounding(copies["a"]), rounding(copies["b"])
            given: list[Any] = [
                (x.ctypes.data, *x.shape) if (x := copies.get(name)) is not None else None
                for name in operands
            ]
            failure = _testbed.judge(types, *scalars, activation or "identity", rms, fast_accum, *given)
            if not failure:
                break
        if failure:
            check, message, drawing, svg = failure
            message = re.sub(r" \((padding, and|it is as it was)[^)]*\)", "", message)  # remarks for a sweep
            where = f"In the batch's matrix {index}, " if index else ""
            text = f"{where}{message}{_RMS_ADVICE if check == 'rms' else ''}\n{drawing}"
            raise GemmFailure(text.rstrip(), [svg] if svg else [])


def _to_float64(array: Any) -> Values:
    if _types.is_torch(getattr(array, "dtype", None)):
        array = array.detach().cpu().double().resolve_neg().numpy()
    return np.asarray(array.get() if hasattr(array, "get") else array).astype(np.float64, copy=False)


def _as_matrices(**arrays: Any) -> dict[str, Any]:
    """In float64, with the same batch dimensions and then two more."""
    x: dict[str, Any] = {
        name: None if array is None else _to_float64(array) for name, array in arrays.items()
    }
    a, b, shapes = x["a"], x["b"], f"a has the shape {x['a'].shape} and b {x['b'].shape}"
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-2:][0]:
        raise ValueError(f"{shapes}, which cannot be multiplied")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    expected = (*batch, *a.shape[-2:-1], *b.shape[1:][-1:])
    if x["d"].shape != expected:
        raise GemmFailure(f"d has the shape {x['d'].shape}, but {shapes}, so it should have {expected}")
    x["a"], x["b"] = np.atleast_2d(a), b if b.ndim > 1 else b[:, None]
    m, n = x["a"].shape[-2], x["b"].shape[-1]
    vectors = {"bias": [(1, n), (m, 1)], "scale_a": [(m, 1)], "scale_b": [(1, n)]}
    for name, array in x.items():
        if array is None:
            continue
        if name in ("d", "c"):
            array = np.broadcast_to(array, expected).reshape(*batch, m, n)
        elif name in vectors and np.atleast_2d(array).shape[-2:] not in ((1, 1), *vectors[name]):
            allowed = " or ".join(map(str, vectors[name]))
            raise ValueError(f"{name} has the shape {array.shape}, but must be one value or {allowed}")
        x[name] = np.broadcast_to(array, (*batch, *np.atleast_2d(array).shape[-2:]))
    return x


def _to_tf32(increment: Callable[[Any], Any]) -> Callable[[Values], Values]:
    def rounding(values: Values) -> Values:
        bits = values.astype(np.float32).view(np.uint32)
        rounded = ((bits + increment(bits)) & np.uint32(0xFFFFE000)).view(np.float32)
        return np.where(np.isnan(values), values, rounded)

    return rounding


# Tensor cores truncate, cvt.rna rounds ties away from zero, and TMA rounds them to even.
_TF32_ROUNDINGS = [
    _to_tf32(lambda bits: 0),
    _to_tf32(lambda bits: 0x1000),
    _to_tf32(lambda bits: 0xFFF + (bits >> 13 & 1)),
]
