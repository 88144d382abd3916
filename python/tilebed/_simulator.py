"""The CPU simulator as the device of host arrays."""

import contextlib
import functools
import importlib.util
import os
import re
from collections.abc import Iterator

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
def simulate(arch: int | None = None, *, seed: int = 1, as_cuda: bool = False) -> Iterator[Simulator]:
    """Inside it, Triton kernels and tilebed's operations take CPU tensors, and run on the simulator.

    arch is a compute capability such as 80, 90 or 100; by default that of TILEBED_DEVICE=sim:ARCH, or 90.
    seed orders the warps. A kernel that breaks one of the simulator's rules raises tilebed.DeviceError.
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
        outer, current = current, simulator
        _native.use_simulator(simulator.handle)
        try:
            yield simulator
        finally:
            current = outer
            _native.use_simulator(outer.handle if outer else 0)
