"""The CPU simulator as the device of host arrays."""

import contextlib
import functools
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from tilebed import _native

DEFAULT_ARCH = 90


class Simulator:
    """One simulated GPU. It lasts as long as the process, as its loaded kernels do."""

    def __init__(self, arch: int) -> None:
        self.arch = arch
        self.handle, self.device, self.multiprocessors, self.shared_bytes = _native.open_simulator(arch)


current: Simulator | None = None
"""That of the innermost `simulate`, for every thread."""

_open = functools.cache(Simulator)


def arch_of(device: str | None) -> int:
    """The architecture that a device's name such as sim:80 gives, or else the default."""
    named = re.fullmatch(r"sim:(\d+)", device or "", re.IGNORECASE)
    return int(named[1]) if named else DEFAULT_ARCH


@contextlib.contextmanager
def _new_tensors_poisoned(torch: Any) -> Iterator[None]:
    """In its deterministic mode PyTorch fills new tensors with NaN. Otherwise torch.empty may well return the
    memory of an earlier, right result, which would hide what a kernel leaves unwritten."""
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=only_warned or not was_on)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(was_on, warn_only=only_warned)


@contextlib.contextmanager
def simulate(arch: int | None = None, *, seed: int = 1, as_cuda: bool = False) -> Iterator[Simulator]:
    """Inside it, Triton kernels and tilebed's operations take CPU tensors, and run on the simulator.

    arch is a compute capability such as 80, 90 or 100; by default that of TILEBED_DEVICE=sim:ARCH, or 90.
    seed orders the warps. A kernel that breaks one of the simulator's rules raises tilebed.DeviceError.
    New tensors hold NaN, so that what a kernel leaves unwritten shows.
    With as_cuda, PyTorch takes "cuda" to mean the CPU, so that code which was written for a GPU runs.
    """
    global current
    simulator = _open(arch_of(os.environ.get("TILEBED_DEVICE")) if arch is None else arch)
    _native.set_schedule(simulator.device, seed)
    with contextlib.ExitStack() as stack:
        if importlib.util.find_spec("triton"):
            from tilebed import _triton

            stack.enter_context(_triton.simulated(simulator))
        if as_cuda:
            from tilebed import _as_cuda

            stack.enter_context(_as_cuda.as_cuda(simulator))
        if "torch" in sys.modules:
            stack.enter_context(_new_tensors_poisoned(sys.modules["torch"]))
        outer, current = current, simulator
        _native.use_simulator(simulator.handle)
        try:
            yield simulator
        finally:
            current = outer
            _native.use_simulator(outer.handle if outer else 0)
