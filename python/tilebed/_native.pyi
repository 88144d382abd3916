from collections.abc import Callable, Sequence

version: str

def open_simulator(arch: int, /) -> tuple[int, int, int, int]:
    """Gives its handle, its device, its multiprocessors and a block's most shared memory."""

def use_simulator(handle: int, /) -> None:
    """Operations on host arrays run there from now on. With 0 they are refused."""

def set_schedule(device: int, seed: int, /) -> None: ...
def load_kernel(device: int, ptx: str, name: str, /) -> tuple[int, list[tuple[int, int]]]:
    """Gives the kernel, and each parameter's offset and size."""

def is_exposed(device: int, address: int, /) -> bool: ...
def expose(device: int, address: int, size: int, /) -> None: ...
def hide(device: int, address: int, /) -> None: ...
def launch_kernel(
    device: int,
    kernel: int,
    grid: tuple[int, int, int],
    threads: int,
    cluster: int,
    shared_bytes: int,
    programmatic: bool,
    parameters: bytes,
    /,
) -> None: ...
def encode_tensor_map(
    base: int,
    element_type: int,
    rank: int,
    extents: Sequence[int],
    stride_bytes: Sequence[int],
    box: Sequence[int],
    swizzle: int,
    fill: int,
    /,
) -> bytes:
    """As cuTensorMapEncodeTiled, with the sequences padded to rank 5."""

def __getattr__(operation: str) -> Callable[..., int | None]:
    """An operation of python/native/ops takes a stream, its results and its arguments.

    It returns None, or the index among the last two of an input that must first be made contiguous.
    """
