"""A Triton driver whose device is the simulator: it loads PTX, packs a launch's arguments, and runs it."""

import functools
import gc
import inspect
import linecache
import os
import re
import struct
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver as nvidia
from triton.runtime import _allocation

from tilebed import _native
from tilebed._simulator import Simulator
from tilebed.errors import DeviceError, UnsupportedError

MOST_RANK, MOST_THREADS = 5, 1024
LEAST_ADDRESS = 1 << 20  # a smaller integer is not taken for a pointer


class Kernel(NamedTuple):
    simulator: Simulator
    address: int
    parameters: list[tuple[int, int]]
    sources: dict[str, str]  # paths, by the file names that the simulator's reports give


@functools.cache
def _load(simulator: Simulator, name: str, ptx: bytes) -> Kernel:
    text = ptx.decode()
    sources = {os.path.basename(path): path for path in re.findall(r'\.file\s+\d+\s+"([^"]*)"', text)}
    return Kernel(simulator, *_native.load_kernel(simulator.device, text, name), sources)


class _Event:
    """For triton.testing.do_bench, which then times the simulator."""

    def __init__(self, enable_timing: bool = False) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: "_Event") -> float:
        return 1e3 * (end.seconds - self.seconds)


class Driver:
    """What Triton asks of its driver, and of the driver's `utils` and device interface."""

    Event = _Event

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self.utils, self.launcher_cls = simulator, self, Launcher

    def get_current_device(self) -> str:
        """Triton keeps compiled kernels by this key, so it is no GPU's number."""
        return f"sim:{self.simulator.arch}"

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.simulator.arch, 32)

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return divmod(self.simulator.arch, 10)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> "Driver":
        return self

    def synchronize(self) -> None:
        """A launch is over when it returns."""

    def get_empty_cache_for_benchmark(self) -> None:
        """The simulator has no cache."""

    def clear_cache(self, cache: None) -> None:
        pass

    def get_device_properties(self, device: object) -> dict[str, int]:
        return {
            "max_shared_mem": self.simulator.shared_bytes,
            "multiprocessor_count": self.simulator.multiprocessors,
            "max_num_regs": 65536,
            "warpSize": 32,
        }

    def load_binary(self, name: str, ptx: bytes, shared: int, device: object) -> tuple[Any, ...]:
        """The module is None, or Triton would later give it to whatever driver is then active to unload.
        Registers are unknown without the assembler; callers divide by them, so this gives the usual limit."""
        return None, _load(self.simulator, name, ptx), 128, 0, MOST_THREADS

    def fill_tma_descriptor_tiled(
        self,
        address: int,
        swizzle: int,
        element_bytes: int,
        element_type: int,
        box: Sequence[int],
        shape: Sequence[int],
        strides: Sequence[int],
        padding: int,
    ) -> bytes:
        def innermost_first(values: Sequence[int], length: int) -> list[int]:
            return [*reversed(values), *[0] * (length - len(values))]

        stride_bytes = innermost_first([stride * element_bytes for stride in strides[:-1]], MOST_RANK - 1)
        extents, box = innermost_first(shape, MOST_RANK), innermost_first(box, MOST_RANK)
        return _native.encode_tensor_map(
            address, element_type, len(shape), extents, stride_bytes, box, swizzle, padding
        )

    fill_tma_descriptor = fill_tma_descriptor_tiled  # its name in Triton 3.6

    def fill_tma_descriptor_im2col(self, *arguments: Any) -> bytes:
        raise UnsupportedError("tilebed does not pass Triton's im2col descriptors to the simulator")


# ---- Launching ----

_DESCRIPTOR_ARGUMENTS = len(inspect.signature(nvidia.make_tensordesc_arg).parameters)


def _leaves(kinds: Sequence[Any], values: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from _leaves(kind, value)
        elif kind != "constexpr":
            yield kind, value


def _encode(kind: str, value: Any, size: int) -> bytes:
    if isinstance(value, bytes):
        return value
    if kind == "bf16":
        return struct.pack("<f", value)[2:]  # truncated, as by Triton's own launcher
    if kind.startswith(("fp", "f32")):
        return np.array(value, f"<f{size}").tobytes()
    number = int(value.data_ptr() if hasattr(value, "data_ptr") else value or 0)
    return (number % (1 << 8 * size)).to_bytes(size, "little")


def _memory_of(tensor: Any) -> tuple[int, int]:
    """The start and size of the storage, all of which a view's kernel may reach."""
    while not hasattr(tensor, "untyped_storage"):
        tensor = tensor.base  # of a tensor descriptor, or of triton.reinterpret
    if not tensor.is_cpu:
        raise ValueError(f"the simulator takes CPU tensors, but one is on {tensor.device}")
    return tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes()


def _pointed_to(tensors: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """The storages that 64-bit tensors point into, as a grouped GEMM's tables do."""
    tables = [x for x in tensors if str(getattr(x, "dtype", "")) in ("torch.int64", "torch.uint64")]
    addresses = np.concatenate([np.zeros(0, np.int64), *(x.numpy().astype(np.int64).ravel() for x in tables)])
    addresses = addresses[addresses >= LEAST_ADDRESS]
    if not addresses.size:
        return
    import torch

    for candidate in gc.get_objects():
        if type(candidate) in (torch.Tensor, torch.nn.Parameter) and candidate.is_cpu:
            start, size = _memory_of(candidate) if torch._C._has_storage(candidate) else (0, 0)
            if ((addresses >= start) & (addresses < start + size)).any():
                yield start, size


def _with_source(report: str, kernel: Kernel) -> str:
    """Adds the text of each line that the report names."""
    for name, line in dict.fromkeys(re.findall(r"([^\s:(]+):(\d+)", report)):
        if source := linecache.getline(kernel.sources.get(name, ""), int(line)).strip():
            report += f"\n  {name}:{line}: {source}"
    return report


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self.kinds, self.metadata = list(source.signature.values()), metadata

    def __call__(self, x: int, y: int, z: int, stream: int, kernel: Kernel, *others: Any) -> None:
        _, launch_metadata, enter_hook, exit_hook, *arguments = others
        if enter_hook:
            enter_hook(launch_metadata)
        if x * y * z > 0:
            self.launch(kernel, (x * self.metadata.num_ctas, y, z), arguments)
        if exit_hook:
            exit_hook(launch_metadata)

    def launch(self, kernel: Kernel, grid: tuple[int, int, int], arguments: Sequence[Any]) -> None:
        values: list[tuple[str, Any]] = []
        tensors, descriptors = [], iter(self.metadata.tensordesc_meta or [])
        for kind, value in _leaves(self.kinds, arguments):
            if kind.startswith("tensordesc"):
                given = (value, next(descriptors, None), None)[:_DESCRIPTOR_ARGUMENTS]
                values += [("", part) for part in nvidia.make_tensordesc_arg(*given)]
            else:
                values.append((kind, value))
            if kind.startswith("tensordesc") or hasattr(value, "data_ptr"):
                tensors.append(value)
        memory = [*map(_memory_of, tensors), *_pointed_to(tensors)]

        # The user's allocator would ask for a GPU's memory. It is called only to raise if none is set.
        size, alignment = self.metadata.global_scratch_size * grid[0] * grid[1] * grid[2], 256
        if size and isinstance(_allocation._allocator.get(), _allocation.NullAllocator):
            _allocation._allocator.get()(size, alignment, 0)
        scratch = np.full(size + alignment, 0xFF, np.uint8)
        memory.append((-(-scratch.ctypes.data // alignment) * alignment, size))
        values += [("", memory[-1][0]), ("", 0)]  # the scratch, and the profiler's

        parameters = bytearray(sum(kernel.parameters[-1]))
        for (kind, value), (offset, size) in zip(values, kernel.parameters, strict=True):
            parameters[offset : offset + size] = _encode(kind, value, size)
        self.run(kernel, grid, bytes(parameters), memory)

    def run(
        self, kernel: Kernel, grid: tuple[int, int, int], parameters: bytes, memory: list[tuple[int, int]]
    ) -> None:
        """The testbed exposes its own operands, to the byte and read-only, and those stay as they are."""
        device, metadata, exposed = kernel.simulator.device, self.metadata, []
        try:
            for start, size in memory:
                if size and not _native.is_exposed(device, start):
                    _native.expose(device, start, size)
                    exposed.append(start)
            threads, cluster, shared = 32 * metadata.num_warps, metadata.num_ctas, metadata.shared
            _native.launch_kernel(
                device, kernel.address, grid, threads, cluster, shared, metadata.launch_pdl, parameters
            )
        except DeviceError as error:
            raise DeviceError(_with_source(str(error), kernel)) from None
        finally:
            for start in exposed:
                _native.hide(device, start)
