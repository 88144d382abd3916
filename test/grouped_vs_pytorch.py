#!/usr/bin/env python3
"""Times PyTorch's grouped matmul on the groups that `tilebed bench` timed, and prints the ratios.

    test/grouped_vs_pytorch.py build/bin/tilebed [BENCH OPTION...]

By default the problems are the class `grouped` of the suite `workloads`. They must be bf16 with the layouts
tn and a row-major output, which is what torch._grouped_mm computes. PyTorch is timed as bench times: random
data rotated past the L2 cache, a graph's replay, and the median of ten laps. It needs PyTorch 2.8 or later.
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile

import torch

LAPS, CALLS_PER_LAP, CACHE_MULTIPLE = 10, 4, 4


def run_bench(command: str, options: list[str]) -> list[dict]:
    with tempfile.NamedTemporaryFile(suffix=".json") as results:
        subprocess.run([command, "bench", *options, "--json", results.name], check=True)
        return json.load(results)["benchmarks"]


def verify(rows: list[int], a: torch.Tensor, b: torch.Tensor, d: torch.Tensor) -> None:
    for group, (a_part, d_part) in enumerate(zip(a.split(rows), d.split(rows), strict=True)):
        expected = a_part.float() @ b[group].float()
        torch.testing.assert_close(d_part.float(), expected, rtol=2**-7, atol=2**-7)


def pytorch_microseconds(rows: list[int], n: int, k: int) -> float:
    def random(*shape: int) -> torch.Tensor:
        return torch.randn(shape, device="cuda", dtype=torch.bfloat16)

    set_bytes = 2 * (sum(rows) * (k + n) + len(rows) * n * k)
    set_count = math.ceil(CACHE_MULTIPLE * torch.cuda.get_device_properties(0).L2_cache_size / set_bytes)
    sets = [(random(sum(rows), k), random(len(rows), n, k).transpose(1, 2)) for _ in range(set_count)]
    lap = sets * math.ceil(CALLS_PER_LAP / set_count)
    ends = torch.tensor(rows, device="cuda").cumsum(0).int()

    torch._grouped_mm(*lap[0], offs=ends)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = [torch._grouped_mm(a, b, offs=ends) for a, b in lap]
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(LAPS + 1)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    verify(rows, *lap[-1], outputs[-1])
    return (
        1e3
        * statistics.median(start.elapsed_time(end) for start, end in zip(marks, marks[1:], strict=False))
        / len(lap)
    )


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    timed = run_bench(sys.argv[1], sys.argv[2:] or ["--suite", "workloads", "--class", "grouped"])
    grouped = [row for row in timed if "group_rows" in row and "/bf16>bf16/f32 tn>t " in row["name"]]
    if not grouped:
        sys.exit("none of the problems is grouped, bf16, tn and row-major")
    print(f"\nPyTorch {torch.__version__}\n{'tilebed us':>10} {'PyTorch us':>10} {'ratio':>6}")
    ratios = []
    for row in grouped:
        theirs = pytorch_microseconds([int(m) for m in row["group_rows"].split()], row["N"], row["K"])
        ratios.append(theirs / row["real_time"])
        print(f"{row['real_time']:10.2f} {theirs:10.2f} {ratios[-1]:6.2f}  {row['name']}")
    print(f"Geometric mean of the ratios: {statistics.geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
