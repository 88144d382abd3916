"""tilebed in PyTorch. Importing this registers the custom ops, which an operation's first call also does."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

import tilebed
from tilebed import _frameworks, _simulator
from tilebed._operation import OPERATIONS, Operation

__all__ = ["Linear", "swap_linear"]

# ---- Layers ----


class Linear(torch.nn.Linear):
    """torch.nn.Linear on tilebed.linear. It leaves to PyTorch what is not on a GPU or the simulator."""

    def forward(self, input: Tensor) -> Tensor:
        if (input.is_cuda or (input.is_cpu and _simulator.current is not None)) and not input.is_nested:
            result: Tensor = tilebed.linear(input, self.weight, self.bias)
            return result
        return super().forward(input)


Model = TypeVar("Model", bound=torch.nn.Module)


def swap_linear(model: Model) -> Model:
    """Turns each torch.nn.Linear of the model into a tilebed.torch.Linear, in place, and returns the model.

    Parameters, hooks and the state dict stay as they are. Subclasses of Linear are left alone, and so are
    layers whose weight is complex, sparse or a subclass of Tensor, as quantised and distributed ones are.
    """
    for module in model.modules():
        if type(module) is torch.nn.Linear and type(module.weight) in _PLAIN_TYPES:
            if module.weight.is_floating_point() and module.weight.layout == torch.strided:
                module.__class__ = Linear
    return model


# ---- Calls ----

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


class _Torch(_frameworks.Framework):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        return like.new_empty(shape) if dtype is None else like.new_empty(shape, dtype=dtype)

    def contiguous(self, array: Any) -> Any:
        return array.contiguous()

    def begin(self, values: Sequence[Any]) -> int | None:
        device = values[0].get_device()
        return torch._C._cuda_getCurrentRawStream(device) if device >= 0 else None


_TORCH = _Torch()


def call(operation: Operation, arguments: Sequence[Any], out: Tensor | None) -> Any:
    """Runs an operation on tensors. A call that nothing traces or transforms skips PyTorch's dispatcher,
    since a custom op written in Python costs the host several times as much as the launch."""
    if torch._C._is_any_autocast_enabled():
        arguments = _autocast(operation, arguments)
    direct = not (
        torch.compiler.is_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )
    records = forward_ad._current_level >= 0
    if direct:
        for argument in arguments:
            if isinstance(argument, Tensor):
                if type(argument) not in _PLAIN_TYPES or argument.is_neg() or argument.is_meta:
                    direct = False
                elif argument.requires_grad and torch.is_grad_enabled():
                    records = True
    if direct and not records and out is None:
        return operation.run(_TORCH, arguments)
    if direct and not records and out is not None and type(out) is Tensor and not out.requires_grad:
        torch.autograd.graph.increment_version(out)
        return operation.run(_TORCH, arguments, out)
    result = (_FUNCTIONS[operation.name] if direct else getattr(torch.ops.tilebed, operation.name))(
        *arguments
    )
    if out is None:
        return result
    operation.check_out(out, arguments)
    return out.copy_(result)


def _autocast(operation: Operation, arguments: Sequence[Any]) -> Sequence[Any]:
    device = arguments[0].device.type
    if device not in ("cuda", "cpu") or not torch.is_autocast_enabled(device):
        return arguments
    dtype, eligible = torch.get_autocast_dtype(device), (torch.float32, torch.float16, torch.bfloat16)
    return [
        x.to(dtype) if i in operation.autocast and x is not None and x.dtype in eligible else x
        for i, x in enumerate(arguments)
    ]


# ---- Custom ops and autograd ----


def _save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
    ctx.save_for_backward(*[x if isinstance(x, Tensor) else None for x in inputs])
    ctx.others = [None if isinstance(x, Tensor) else x for x in inputs]


def _register(operation: Operation) -> Callable[..., Any]:
    """Defines the custom op, and returns the same as an autograd function, for direct calls."""

    def run(*arguments: Any) -> Any:
        return operation.run(_TORCH, arguments)

    def forward(ctx: Any, *arguments: Any) -> Any:
        _save(ctx, arguments, None)
        return operation.run(_TORCH, arguments)

    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        if operation.backward is None:
            raise NotImplementedError(f"tilebed.{operation.name} has no gradient")
        arguments = [
            other if x is None else x for x, other in zip(ctx.saved_tensors, ctx.others, strict=True)
        ]
        gradient = gradients[0] if len(gradients) == 1 else gradients
        results = operation.backward(gradient, ctx.needs_input_grad, *arguments)
        return (*results, *[None] * (len(arguments) - len(results)))

    op = torch.library.custom_op(f"tilebed::{operation.name}", run, mutates_args=(), schema=operation.schema)
    op.register_fake(lambda *arguments: operation.allocate(_TORCH.empty, *arguments))
    op.register_autograd(backward, setup_context=_save)
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(
        f"Tilebed{operation.name.title().replace('_', '')}", (torch.autograd.Function,), methods
    )
    # Function.apply only adds checks for functorch, which direct calls have made already.
    apply: Callable[..., Any] = super(torch.autograd.Function, function).apply
    return apply


_FUNCTIONS = {name: _register(operation) for name, operation in OPERATIONS.items()}
