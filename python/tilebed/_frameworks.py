"""What differs among array libraries: making arrays, and streams. DLPack covers the rest."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilebed import _native

Empty = Callable[[Any, Sequence[int], Any], Any]
"""Makes an array on the device of the first argument, with a shape and a dtype. None means the same dtype."""


class Framework:
    """NumPy, whose arrays only the simulator takes. The other frameworks override what differs."""

    def holds(self, value: Any) -> bool:
        return type(_find(value)) is type(self)

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        return np.empty(shape, like.dtype if dtype is None else dtype)

    def zeroed(self, array: Any) -> Any:
        array[...] = 0
        return array

    def contiguous(self, array: Any) -> Any:
        return array.copy(order="C")

    def begin(self, values: list[Any]) -> int | None:
        """The stream to queue on, or None on the host. The first value is the result."""
        return None

    def end(self, values: list[Any]) -> None:
        """Follows the queueing."""


class CuPy(Framework):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, like.dtype if dtype is None else dtype)

    def begin(self, values: list[Any]) -> int | None:
        return int(sys.modules["cupy"].cuda.get_current_stream(values[0].device.id).ptr)


class Jax(Framework):
    """JAX shows no stream. So the call waits for its arguments, and ends before JAX may use or free any."""

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        jax = sys.modules["jax"]
        if isinstance(like, jax.core.Tracer):
            raise TypeError("tilebed takes JAX arrays only outside jit, grad and vmap")
        return jax.numpy.empty(shape, like.dtype if dtype is None else dtype, device=like.device)

    def zeroed(self, array: Any) -> Any:
        return array.at[...].set(0)

    def begin(self, values: list[Any]) -> int | None:
        sys.modules["jax"].block_until_ready(values)
        return None if values[0].device.platform == "cpu" else 0

    def end(self, values: list[Any]) -> None:
        _native.synchronize(self.begin(values), values[0])


def _find(array: Any) -> Framework | None:
    if isinstance(array, np.ndarray):
        return Framework()
    if "cupy" in sys.modules and isinstance(array, sys.modules["cupy"].ndarray):
        return CuPy()
    if "jax" in sys.modules and isinstance(array, sys.modules["jax"].Array):
        return Jax()
    return None


def of(array: Any) -> Framework:
    if framework := _find(array):
        return framework
    raise TypeError(f"tilebed takes arrays of PyTorch, CuPy, JAX or NumPy, not {type(array).__name__}")
