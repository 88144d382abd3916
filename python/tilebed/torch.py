"""tilebed in PyTorch. Importing this registers the custom ops, which an operation's first call also does."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active as _is_functorch_active
from torch._C import _is_any_autocast_enabled, _is_tracing
from torch._C import _len_torch_dispatch_stack as _dispatch_modes
from torch.autograd import Function, forward_ad
from torch.compiler import is_compiling
from torch.nn import Parameter

import tilebed
from tilebed import _frameworks, _simulator
from tilebed._operation import OPERATIONS, Operation
from tilebed.ops.fused_linear import PackedWeight, WeightForm

__all__ = ["Linear", "swap_linear"]

# ---- Layers ----


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if (x.is_cuda or (x.is_cpu and _simulator.current is not None)) and not x.is_nested:
        result: Tensor = tilebed.linear(x, weight, bias)
        return result
    return torch.nn.functional.linear(x, weight, bias)


torch.fx.wrap("_linear")  # symbolic tracing records the call, and leaves its branch to run time


class Linear(torch.nn.Linear):
    """torch.nn.Linear on tilebed.linear. It leaves to PyTorch what is not on a GPU or the simulator."""

    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, self.weight, self.bias)


Model = TypeVar("Model", bound=torch.nn.Module)


def swap_linear(model: Model) -> Model:
    """Turns each torch.nn.Linear of the model into a tilebed.torch.Linear, in place, and returns the model.

    Parameters, hooks and the state dict stay as they are. Subclasses of Linear are left alone, and so are
    layers whose weight is complex, sparse or a subclass of Tensor, as quantised and distributed ones are.
    """
    for module in model.modules():
        if type(module) is torch.nn.Linear and type(module.weight) in (Tensor, Parameter):
            if module.weight.is_floating_point() and module.weight.layout == torch.strided:
                module.__class__ = Linear
    return model


# ---- Calls ----


class _Torch(_frameworks.Framework):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        if dtype is None and shape:
            return like.new_empty(*shape)  # which PyTorch parses the fastest
        return like.new_empty(shape, dtype=dtype)

    def contiguous(self, array: Any) -> Any:
        return array.clone(memory_format=torch.contiguous_format)

    def begin(self, values: list[Any]) -> int | None:
        device = values[0].get_device()
        return torch._C._cuda_getCurrentRawStream(device) if device >= 0 else None


class _Exported:
    """A tensor whose __dlpack__ neither refuses one that requires a gradient nor looks at streams."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __dlpack__(self, **options: Any) -> Any:
        return torch._C._to_dlpack(self.tensor)


class _OlderTorch(_Torch):
    """Before 2.11, PyTorch lacks DLPack's C interface."""

    def contiguous(self, array: Any) -> Any:
        return _Exported(super().contiguous(array.tensor))

    def begin(self, values: list[Any]) -> int | None:
        stream = super().begin(values)
        values[:] = [_Exported(value) if isinstance(value, Tensor) else value for value in values]
        return stream


_TORCH = _Torch() if hasattr(Tensor, "__dlpack_c_exchange_api__") else _OlderTorch()


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor)


class _CustomOp:
    """An operation as a custom op. A call that nothing traces or transforms skips PyTorch's dispatcher, since
    a custom op written in Python costs the host several times as much as the launch."""

    def __init__(self, operation: Operation) -> None:
        self.operation, self.name = operation, operation.name
        self.is_tensor = [kind in ("Tensor", "Tensor?") for _, kind in operation.parameters[:-1]]
        self.is_other = [not is_tensor for is_tensor in self.is_tensor]
        is_tensor, is_other = self.is_tensor, self.is_other

        def run(*arguments: Any) -> Any:
            self.refuse_forward_mode()
            return operation.run(_TORCH, arguments)

        def trace(*arguments: Any) -> Any:
            self.refuse_forward_mode()
            return operation.allocate(_TORCH.empty, *arguments)

        def forward(ctx: Any, *arguments: Any) -> Any:
            # As `save`, without its two calls: this path competes with PyTorch's C++.
            ctx.to_save, ctx.others = (*compress(arguments, is_tensor),), (*compress(arguments, is_other),)
            return operation.run(_TORCH, arguments)

        op = torch.library.custom_op(f"tilebed::{self.name}", run, mutates_args=(), schema=operation.schema)
        op.register_fake(trace)
        op.register_autograd(self.backward, setup_context=self.save)
        methods = {"forward": staticmethod(forward), "backward": staticmethod(self.backward)}
        function: Any = type(f"Tilebed{self.name.title().replace('_', '')}", (Function,), methods)
        # Function.apply only adds checks for functorch, which `call` makes itself.
        self.run_recorded = super(Function, function).apply  # type: ignore[misc]

    def refuse_forward_mode(self) -> None:
        """PyTorch would take a custom op's tangent to be zero."""
        if forward_ad._current_level >= 0:
            raise NotImplementedError(f"tilebed.{self.name} has no forward-mode derivative")

    def save(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.save_for_backward(*compress(inputs, self.is_tensor))
        ctx.others = [*compress(inputs, self.is_other)]

    def backward(self, ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        if self.operation.backward is None:
            raise NotImplementedError(f"tilebed.{self.name} has no gradient")
        tensors, others = iter(ctx.saved_tensors), iter(ctx.others)
        arguments = [next(tensors if is_tensor else others) for is_tensor in self.is_tensor]
        gradient = gradients[0] if len(gradients) == 1 else gradients
        results = self.operation.backward(gradient, ctx.needs_input_grad, *arguments)
        return (*results, *[None] * (len(arguments) - len(results)))

    def call(self, arguments: Sequence[Any], out: Tensor | None) -> Any:
        if _is_any_autocast_enabled() and out is None:
            arguments = self.autocast(arguments)
        direct = not (
            is_compiling()
            or _dispatch_modes()
            or _is_functorch_active()
            or _is_tracing()
            or arguments[0].is_meta
        )
        records = forward_ad._current_level >= 0
        if direct:
            for x in compress(arguments, self.is_tensor):
                if x is None:
                    continue
                if type(x) is not Parameter and (type(x) is not Tensor or x.is_neg()):
                    direct = False
                elif not records and x.requires_grad:
                    records = torch.is_grad_enabled()
        if direct and out is None:
            return self.run_recorded(*arguments) if records else self.operation.run(_TORCH, arguments)
        self.operation.check_arrays((*arguments, out), _is_tensor)
        if direct and not records and type(out) is Tensor and not out.requires_grad:
            torch.autograd.graph.increment_version(out)
            return self.operation.run(_TORCH, arguments, out)
        result = (self.run_recorded if direct else getattr(torch.ops.tilebed, self.name))(*arguments)
        if out is None:
            return result
        self.operation.check_out(out, arguments)
        return out.copy_(result)

    def autocast(self, arguments: Sequence[Any]) -> Sequence[Any]:
        device = arguments[0].device.type
        if device not in ("cuda", "cpu") or not torch.is_autocast_enabled(device):
            return arguments
        dtype, eligible = torch.get_autocast_dtype(device), (torch.float32, torch.float16, torch.bfloat16)
        return [
            x.to(dtype) if i in self.operation.autocast and x is not None and x.dtype in eligible else x
            for i, x in enumerate(arguments)
        ]


CUSTOM_OPS = {name: _CustomOp(operation) for name, operation in OPERATIONS.items()}

torch.serialization.add_safe_globals([PackedWeight, WeightForm])
