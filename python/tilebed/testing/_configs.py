"""A loop over the configurations of autotuned Triton kernels."""

import importlib.util
from collections.abc import Generator


def each_config() -> Generator[int, None, None]:
    """Repeats a loop's body for each configuration of the autotuned Triton kernels that it launches.

    In round i, each such kernel runs its configuration i with no tuning, on a GPU or on the simulator. There
    is one round where the body has no such kernel.
    """
    if not importlib.util.find_spec("triton"):
        yield 0
        return
    from tilebed._triton.autotuning import Choice

    choice = Choice(0)
    with choice.applied():
        while choice.index < max(len(choice.configs), 1):
            yield choice.index
            choice.index += 1
