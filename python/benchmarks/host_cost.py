"""Times what an eager tilebed.linear costs the host, beside torch.nn.functional.linear.

Each sample queues 200 calls on an idle GPU and does not wait for them. The two take turns, and the figure is
the median of 15 samples.
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

import tilebed

CALLS, SAMPLES = 200, 15


def sample(linear: Callable[..., Any], *arguments: Any) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(CALLS):
        linear(*arguments)
    return (time.perf_counter() - started) / CALLS * 1e6


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, bf16; microseconds for each call")
    print(f"{'x':>14} {'n':>5} {'bias':>5} {'grad':>5} {'tilebed':>8} {'PyTorch':>8}")
    for shape, n in [((128, 768), 768), ((1, 4096), 4096), ((4, 512, 1024), 1024)]:
        for has_bias, grad in [(False, False), (True, False), (False, True), (True, True)]:
            layer = torch.nn.Linear(shape[-1], n, has_bias, "cuda", torch.bfloat16)
            arguments = torch.randn(shape, device="cuda", dtype=torch.bfloat16), layer.weight, layer.bias
            with torch.set_grad_enabled(grad):
                turns = [
                    (sample(tilebed.linear, *arguments), sample(torch.nn.functional.linear, *arguments))
                    for _ in range(SAMPLES)
                ]
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            print(f"{shape!s:>14} {n:5} {has_bias!s:>5} {grad!s:>5} {ours:8.1f} {theirs:8.1f}")


if __name__ == "__main__":
    main()
