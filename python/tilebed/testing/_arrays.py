"""The testbed's operands as a framework's arrays, with no copy."""

import contextlib
import importlib
import types
from typing import Any

import numpy as np

from tilebed.testing import _types

Operand = tuple[int, str, tuple[int, ...], tuple[int, ...]]
"""An address, a type's name, a shape, and strides in elements."""


def _words(operand: Operand, size: int, on_gpu: bool) -> Any:
    """An object that presents the operand as integers, since the interfaces know no bfloat16 or float8."""
    address, _, shape, strides = operand
    interface = {
        "data": (address, False),
        "typestr": f"<i{size}" if size > 1 else "|i1",
        "shape": shape,
        "strides": tuple(stride * size for stride in strides),
        "version": 3,
    }
    return types.SimpleNamespace(**{f"__{'cuda_' * on_gpu}array_interface__": interface})


class NumPy:
    """Also the model for the other frameworks. `gpu` is a GPU's number, or None for the host's memory."""

    def __init__(self, gpu: int | None) -> None:
        self.gpu = gpu
        self.module: Any = np

    def dtype(self, name: str) -> Any:
        return _types.numpy_dtype(name)

    def is_array(self, value: Any) -> bool:
        return isinstance(value, self.module.ndarray)

    def full(self, shape: tuple[int, ...], value: float, name: str) -> Any:
        return self.module.full(shape, value, self.dtype(name))

    def view(self, operand: Operand) -> Any:
        if 0 in operand[2]:
            return self.full(operand[2], 0, operand[1])
        dtype = self.dtype(operand[1])
        return self.module.asarray(_words(operand, dtype.itemsize, self.gpu is not None)).view(dtype)

    def on_stream(self, stream: int) -> contextlib.AbstractContextManager[Any]:
        return np.errstate(all="ignore")  # the data has NaNs and infinities on purpose

    def synchronize(self) -> None:
        """Raises if the GPU has faulted."""


class CuPy(NumPy):
    def __init__(self, gpu: int | None) -> None:
        self.gpu, self.module = gpu, importlib.import_module("cupy")
        self.module.cuda.Device(gpu).use()

    def on_stream(self, stream: int) -> Any:
        return self.module.cuda.ExternalStream(stream) if stream else contextlib.nullcontext()

    def synchronize(self) -> None:
        self.module.cuda.runtime.deviceSynchronize()


class Torch(NumPy):
    def __init__(self, gpu: int | None) -> None:
        self.gpu, self.module = gpu, importlib.import_module("torch")
        self.device = "cpu" if gpu is None else f"cuda:{gpu}"
        if gpu is not None:
            self.module.cuda.set_device(gpu)

    def dtype(self, name: str) -> Any:
        return getattr(self.module, _types.DTYPE_NAMES[name])

    def is_array(self, value: Any) -> bool:
        return isinstance(value, self.module.Tensor)

    def full(self, shape: tuple[int, ...], value: float, name: str) -> Any:
        return self.module.full(shape, value, dtype=self.dtype(name), device=self.device)

    def view(self, operand: Operand) -> Any:
        if 0 in operand[2]:
            return self.module.empty_strided(*operand[2:], dtype=self.dtype(operand[1]), device=self.device)
        dtype = self.dtype(operand[1])
        words = _words(operand, dtype.itemsize, self.gpu is not None)
        if self.gpu is None:
            return self.module.from_numpy(np.asarray(words)).view(dtype)
        return self.module.as_tensor(words, device=self.device).view(dtype)

    def on_stream(self, stream: int) -> Any:
        cuda = self.module.cuda
        return cuda.stream(cuda.ExternalStream(stream)) if stream else contextlib.nullcontext()

    def synchronize(self) -> None:
        if self.gpu is not None:
            self.module.cuda.synchronize()


FRAMEWORKS = {"numpy": NumPy, "cupy": CuPy, "torch": Torch}
