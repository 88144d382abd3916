"""Lets the host code around a simulated kernel speak of a GPU: "cuda" means the CPU, and the questions that
launchers ask about the device get the simulator's answers."""

import contextlib
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from tilebed._simulator import Simulator


def _on_cpu(value: Any) -> Any:
    names_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return "cpu" if names_gpu else value


class _CudaIsCpu(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if getattr(func, "__self__", None) is torch.Tensor.is_cuda:
            return True
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to:
            args = [_on_cpu(value) for value in args]
        keywords = {
            name: _on_cpu(value) if name == "device" else value for name, value in (kwargs or {}).items()
        }
        return func(*args, **keywords)


class _DeviceGuard(contextlib.nullcontext[None]):
    def __init__(self, device: object) -> None:
        super().__init__()


@contextlib.contextmanager
def as_cuda(simulator: Simulator) -> Iterator[None]:
    major, minor = divmod(simulator.arch, 10)
    properties = types.SimpleNamespace(
        name=f"SM{simulator.arch} simulator",
        major=major,
        minor=minor,
        multi_processor_count=simulator.multiprocessors,
        shared_memory_per_block_optin=simulator.shared_bytes,
        warp_size=32,
    )
    answers: dict[str, Any] = {
        "get_device_properties": lambda device=None: properties,
        "get_device_capability": lambda device=None: (major, minor),
        "get_device_name": lambda device=None: properties.name,
        "is_bf16_supported": lambda including_emulation=True: major >= 8 or including_emulation,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "set_device": lambda device: None,
        "device": _DeviceGuard,
        "synchronize": lambda device=None: None,
    }
    version = patch.object(torch.version, "cuda", torch.version.cuda or "13.0")
    with patch.multiple(torch.cuda, **answers), version, _CudaIsCpu():
        yield
