#!/usr/bin/env python3
"""Times tilebed.fused_linear beside its peers on the layers of real models, and prints the ratios.

    python/benchmarks/layers.py [4bit] [fp8] [swiglu] [grouped]

Each call is timed in a CUDA graph, on random data, with its weights rotated past the L2 cache. The candidates
of a problem take turns, and each gets the median of its laps. Our result is compared with a peer's first. A
ratio is the peer's time over ours. The 4-bit layers need Humming (humming-kernels), which is timed with and
without PDL.
"""

import copy
import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import torch.nn.functional as F

import tilebed

BF16, E4M3 = torch.bfloat16, torch.float8_e4m3fn
LAPS, CACHE_MULTIPLE, LEAST_CALLS = 5, 3, 4

# n and k of Llama 3 8B, Qwen2.5 7B; of DeepSeek-V3; tokens, n and k; an expert's rows, n, k and experts.
NARROW = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336), (3584, 18944)]
BLOCK_SCALED = [(2112, 7168), (24576, 1536), (7168, 16384), (4096, 7168), (7168, 2048)]
GATED = [(16, 14336, 4096), (512, 14336, 4096), (8192, 14336, 4096), (2048, 8960, 1536), (8192, 2048, 768)]
GROUPED = [
    (128, 1536, 2048, 64),
    (128, 2048, 768, 64),
    (16, 1536, 2048, 128),
    (1024, 4096, 4096, 8),
    (512, 2048, 1408, 32),
]
NARROW_TOKENS, BLOCK_SCALED_TOKENS = [1, 16, 32, 64, 256, 2048], [16, 64, 128, 4096]

Calls = list[Callable[[], Any]]
"""One candidate's call on each copy of its weights."""
Problem = tuple[str, str, dict[str, Calls]]
"""Its class, its sizes, and its candidates. Ours is first, and the second has the same result. Candidates
whose names differ only after a "+" are settings of one peer."""


def random(*shape: int, dtype: torch.dtype = BF16) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=BF16).to(dtype)


def copies(weight: Any, size: int) -> list[Any]:
    cache = torch.cuda.get_device_properties(0).L2_cache_size
    return [weight] + [copy.deepcopy(weight) for _ in range(math.ceil(CACHE_MULTIPLE * cache / size) - 1)]


def on_each(weights: list[Any], call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Calls:
    return [lambda w=w: call(*arguments, w, **keywords) for w in weights]  # type: ignore[misc]


def humming_settings(layer: Any, m: int) -> dict[str, Any]:
    from humming.tune import get_heuristics_config

    usual = get_heuristics_config(layer.humming_config, shape_m=m)
    return {"Humming": {**usual, "use_pdl": False}, "Humming+PDL": {**usual, "use_pdl": True}}


def narrow() -> Iterator[Problem]:
    from humming.layer import HummingLayer

    layers = []
    for n, k in NARROW:
        codes = torch.randint(-(2**31), 2**31, (n, k // 8), device="cuda", dtype=torch.int32)
        scales = (torch.rand(n, k // 128, device="cuda") / 64 + 1 / 64).to(BF16)
        layer = HummingLayer(
            n, k, weight_config={"dtype": "uint4", "group_size": 128}, torch_dtype=BF16
        ).cuda()
        layer.load_from_tensors({"weight": codes, "weight_scale": scales})
        layer.transform()
        layers.append((n, k, layer, tilebed.pack_weight(codes, scales, format="compressed-tensors")))
    torch.cuda.synchronize()
    with ThreadPoolExecutor(16) as pool:  # so that its kernels compile side by side
        jobs = [
            (layer, random(m, k), s)
            for _, k, layer, _ in layers
            for m in NARROW_TOKENS
            for s in humming_settings(layer, m).values()
        ]
        list(pool.map(lambda job: job[0](job[1], tuning_config=job[2]), jobs))
    for n, k, layer, packed in layers:
        ours, theirs, dense = (
            copies(packed, n * k // 2),
            copies(layer, n * k // 2),
            copies(random(n, k), 2 * n * k),
        )
        for m in NARROW_TOKENS:
            x = random(m, k)
            candidates = {"tilebed": on_each(ours, tilebed.fused_linear, x)}
            for name, setting in humming_settings(layer, m).items():
                candidates[name] = on_each(theirs, lambda x, s, layer: layer(x, tuning_config=s), x, setting)
            if m <= 16:
                candidates["cuBLAS bf16"] = on_each(dense, F.linear, x)
            yield f"4-bit, m {'<= 64' if m <= 64 else '>= 256'}", f"{m}x{n}x{k}", candidates


def block_scaled() -> Iterator[Problem]:
    def cublas(x: torch.Tensor, of_x: torch.Tensor, of_w: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return F.scaled_mm(x, w.T, of_x, F.ScalingType.BlockWise1x128, of_w.T, F.ScalingType.BlockWise128x128)

    for n, k in BLOCK_SCALED:
        weights, of_w = (
            copies(random(n, k, dtype=E4M3), n * k),
            torch.rand(math.ceil(n / 128), k // 128, device="cuda"),
        )
        for m in BLOCK_SCALED_TOKENS:
            x, of_x = random(m, k, dtype=E4M3), torch.rand(k // 128, m, device="cuda").T
            ours = on_each(
                weights, tilebed.fused_linear, x, x_scales=of_x, weight_scales=of_w, out_dtype=BF16
            )
            candidates = {"tilebed": ours, "cuBLASLt": on_each(weights, cublas, x, of_x, of_w)}
            yield f"fp8, m {'<= 128' if m <= 128 else '= 4096'}", f"{m}x{n}x{k}", candidates


def gated() -> Iterator[Problem]:
    def eager(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        gate, up = F.linear(x, weight).chunk(2, -1)
        return F.silu(gate) * up

    for m, n, k in GATED:
        x, weights = random(m, k), copies(random(2 * n, k), 4 * n * k)
        calls = {"tilebed": tilebed.swiglu, "eager": eager, "our plain GEMM": tilebed.linear}
        yield "SwiGLU", f"{m}x{n}x{k}", {name: on_each(weights, call, x) for name, call in calls.items()}


def grouped() -> Iterator[Problem]:
    for rows, n, k, experts in GROUPED:
        popularity = torch.rand(experts, device="cuda") + 0.5
        offs = popularity.multinomial(rows * experts, True).bincount(minlength=experts).cumsum(0).int()
        x, weights = random(rows * experts, k), copies(random(experts, n, k), 2 * experts * n * k)
        candidates = {
            "tilebed": on_each(weights, tilebed.fused_linear, x, offs=offs),
            "torch._grouped_mm": on_each([w.mT for w in weights], torch._grouped_mm, x, offs=offs),
        }
        yield "grouped bf16", f"{experts} of {rows}x{n}x{k}", candidates


def microseconds(candidates: dict[str, Calls]) -> dict[str, float]:
    graphs, laps = {}, defaultdict(list)
    for name, calls in candidates.items():
        calls[0]()
        graph, lap = torch.cuda.CUDAGraph(), calls * math.ceil(LEAST_CALLS / len(calls))
        graph.capture_begin()
        for call in lap:
            call()
        graph.capture_end()
        graphs[name] = graph, len(lap)
    for _ in range(LAPS):
        for name, (graph, count) in graphs.items():
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
            graph.replay()
            start.record()
            graph.replay()
            end.record()
            end.synchronize()
            laps[name].append(1e3 * start.elapsed_time(end) / count)
    return {name: statistics.median(times) for name, times in laps.items()}


def main() -> None:
    suites = {"4bit": narrow, "fp8": block_scaled, "swiglu": gated, "grouped": grouped}
    if set(sys.argv[1:]) - set(suites):
        sys.exit(__doc__)
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]
    ratios = defaultdict(list)
    for suite in sys.argv[1:] or suites:
        for kind, sizes, candidates in suites[suite]():
            ours, theirs = (calls[0]().float() for calls in list(candidates.values())[:2])
            if not (ours - theirs).norm() <= theirs.norm() / 50:
                sys.exit(f"{kind}, {sizes}: the results differ")
            times = microseconds(candidates)
            for peer in [name for name in times if name != "tilebed" and "+" not in name]:
                best = min(time for name, time in times.items() if name.split("+")[0] == peer)
                ratios[kind, peer].append(best / times["tilebed"])
            print(
                f"{kind:16}{sizes:24}", *(f" {name} {time:.1f}" for name, time in times.items()), flush=True
            )
    for (kind, peer), values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"{kind:16}{peer:20} geometric mean {mean:.2f}, worst {min(values):.2f}")


if __name__ == "__main__":
    main()
