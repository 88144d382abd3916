"""The Python side of an operation: what it returns and its gradients. Its C side is in python/native/ops."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tilebed import _frameworks, _native

Array = Any
"""An array of PyTorch, CuPy, JAX or NumPy."""

Empty = _frameworks.Empty

OPERATIONS: dict[str, "Operation"] = {}


def result_dtype(out_dtype: Any, out: Array | None) -> Any:
    if out is not None and out_dtype is not None and out.dtype != out_dtype:
        raise ValueError(f"out_dtype is {out_dtype}, but out is {out.dtype}")
    return out_dtype if out is None else out.dtype


class Operation:
    """Runs on any framework's arrays. For PyTorch it is also the custom op `torch.ops.tilebed.NAME`.

    name: that of the C side, which takes the results and then the arguments.
    schema: the arguments and results in PyTorch's notation. The first argument is an array.
    allocate(empty, *arguments): checks the shapes, and gives the result, or a tuple of them, from
        `empty(like, shape, dtype)`. PyTorch also calls it with tensors that have no data.
    backward(gradient, needed, *arguments): gives the gradient of each argument for which `needed` holds, by
        PyTorch's operations and ours. Trailing ones that are None may be left out.
    autocast: the indices of the arguments that torch.autocast converts.
    scratch(empty, *arguments): gives an array for the C side's own use, which it gets after the results.
    accumulates: the C side adds to the last of several results, which therefore starts as zeros.
    """

    def __init__(
        self,
        name: str,
        schema: str,
        allocate: Callable[..., Any],
        backward: Callable[..., Sequence[Array | None]] | None = None,
        autocast: tuple[int, ...] = (),
        scratch: Callable[..., Array] | None = None,
        accumulates: bool = False,
    ) -> None:
        self.name, self.schema, self.autocast = name, schema, autocast
        self.allocate, self.backward, self.scratch, self.accumulates = (
            allocate,
            backward,
            scratch,
            accumulates,
        )
        declared = re.findall(r"([\w?\[\]]+) (\w+)[,)=]", schema.partition("->")[0])
        self.parameters = [*((name, kind) for kind, name in declared), ("out", "Tensor?")]
        self.native = getattr(_native, name)
        OPERATIONS[name] = self

    def __call__(self, *arguments: Any, out: Array | None = None) -> Any:
        return self.call(arguments, out)

    def call(self, arguments: Sequence[Any], out: Array | None = None) -> Any:
        """The same with less overhead, for an operation whose cost on the host matters."""
        if "torch" in sys.modules and isinstance(arguments[0], sys.modules["torch"].Tensor):
            import tilebed.torch  # registers the custom ops; torch.compile runs an import without tracing it

            return tilebed.torch.CUSTOM_OPS[self.name].call(arguments, out)
        framework = _frameworks.of(arguments[0])
        self.check_arrays((*arguments, out), framework.holds)
        return self.run(framework, arguments, out)

    def check_arrays(self, values: Sequence[Any], holds: Callable[[Any], bool]) -> None:
        """`values` are the arguments and `out`. All the arrays must be of the first one's framework."""
        for (name, kind), value in zip(self.parameters, values, strict=True):
            if kind.startswith("Tensor") and not holds(value) and (value is not None or kind == "Tensor"):
                first = type(values[0]).__name__
                raise TypeError(
                    f"{name} is {type(value).__name__}, but must be {first} as the first array is"
                )

    def run(
        self, framework: _frameworks.Framework, arguments: Sequence[Any], out: Array | None = None
    ) -> Any:
        """Queues the work, with no autograd."""
        if out is None:
            out = self.allocate(framework.empty, *arguments)
        else:
            self.check_out(out, arguments)
        if self.accumulates:
            out = (*out[:-1], framework.zeroed(out[-1]))
        values = [*out, *arguments] if type(out) is tuple else [out, *arguments]
        if self.scratch:
            values.insert(-len(arguments), self.scratch(framework.empty, *arguments))
        stream = framework.begin(values)
        copied = []
        while (strided := self.native(stream, *values)) is not None:
            if strided in copied:
                raise ValueError(f"tilebed.{self.name} cannot use the strides of an argument")
            copied.append(strided)
            values[strided] = framework.contiguous(values[strided])
        framework.end(values)
        return out

    def check_out(self, out: Array, arguments: Sequence[Any]) -> None:
        shape = self.allocate(lambda like, shape, dtype: shape, *arguments)
        if tuple(out.shape) != tuple(shape):
            raise ValueError(f"out has the shape {tuple(out.shape)}, but the result has {tuple(shape)}")
