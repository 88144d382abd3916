"""What check_gemm tells its workers."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Job:
    function: bytes  # pickled
    name: str
    parameters: dict[str, str]  # the function's name for each operand that it takes besides A and B
    required: frozenset[str]  # the operands that it has no default for
    framework: str  # numpy, torch or cupy
    device: str  # cpu, gpu, gpu:N, sim or sim:ARCH
    prefers_host: bool  # use the simulator only for a function that launches Triton kernels
    declaration: dict[str, str]  # what follows from the dtypes and the parameters, as the command's options
    sample: tuple[int, str]  # a size and layouts that are inside the domain
    config: int | None
    exact_specializations: bool
    modules: list[str]  # that the fork server imports
    matmul_precision: str | None  # PyTorch's setting for float32
    layer: tuple[int, ...] | None = None  # of check_linear: the fields of tilebed_linear_subject after `run`
    conv: tuple[int, int] | None = None  # of check_conv: the pass, and the count of axes
