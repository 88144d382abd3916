"""What a check tells its workers."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Job:
    function: bytes  # pickled
    name: str
    parameters: dict[str, str]  # the function's name for each operand that it takes besides A and B
    framework: str  # numpy, torch or cupy
    device: str  # cpu, gpu, gpu:N, sim or sim:ARCH
    prefers_host: bool  # use the simulator only for a function that launches Triton kernels
    declaration: dict[str, str]  # what follows from the dtypes and the parameters, as the command's options
    exact_specializations: bool
    modules: list[str]  # that the fork server imports
    matmul_precision: str | None  # PyTorch's setting for float32
    required: frozenset[str] = frozenset()  # the operands that it has no default for
    sample: tuple[int, str] | None = None  # of check_gemm: a size and layouts that are inside the domain
    config: int | None = None
    layer: tuple[int, ...] | None = None  # of check_linear: the fields of tilebed_linear_subject after `run`
    conv: tuple[int, int] | None = None  # of check_conv: the pass, and the count of axes
