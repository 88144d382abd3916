#!/usr/bin/env python3
"""Times tilebed.conv and its gradients beside cuDNN in benchmark mode, and prints cuDNN's time over ours.

    PYTHONPATH=build/python test/conv_vs_cudnn.py [PROBLEM_FILE]

The problems are by default the suite resnet50, in bf16 with channels last. Both sides run through PyTorch
on the same random tensors, which stay in L2 where they fit. side_by_side.py has the method.
"""

import csv
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import tilebed
import torch
from side_by_side import Call, microseconds

LABEL = "{operation} {images:>2} x {height:>3}^2 x {channels:>4} -> {filters:>4}, {filter_h}/{stride_h}"


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16).contiguous(
        memory_format=torch.channels_last
    )


def calls_of(row: dict[str, str]) -> tuple[Call, Call]:
    """Ours, and cuDNN's."""

    def sizes(*columns: str) -> list[int]:
        return [int(row[column]) for column in columns]

    x = random(*sizes("images", "channels", "height", "width"))
    w = random(*sizes("filters", "channels", "filter_h", "filter_w"))
    stride, padding = sizes("stride_h", "stride_w"), sizes("padding_h", "padding_w")
    if row["operation"] == "fprop":
        return lambda: tilebed.conv(x, w, None, stride, padding), lambda: torch.conv2d(
            x, w, None, stride, padding
        )
    dy = random(*torch.conv2d(x.to("meta"), w.to("meta"), None, stride, padding).shape)
    of_weight = row["operation"] == "wgrad"

    def cudnn() -> torch.Tensor:
        mask = [not of_weight, of_weight, False]
        return torch.ops.aten.convolution_backward(
            dy, x, w, None, stride, padding, [1, 1], False, [0, 0], 1, mask
        )[of_weight]

    if of_weight:
        return lambda: tilebed.conv_weight_gradient(x, w.shape, dy, stride, padding), cudnn
    return lambda: tilebed.conv_data_gradient(x.shape, w, dy, stride, padding), cudnn


def main() -> None:
    torch.backends.cudnn.benchmark = True
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "bench/suites/resnet50.csv"
    ratios = defaultdict(list)
    for row in csv.DictReader(line for line in path.read_text().splitlines() if not line.startswith("#")):
        ours, cudnn = microseconds(*calls_of(row))
        ratios[row["operation"]].append(cudnn / ours)
        print(f"{LABEL.format(**row)}: {ours:7.1f} us, cuDNN {cudnn:7.1f} us, {cudnn / ours:.2f}", flush=True)
    for operation, values in ratios.items():
        print(f"{operation}: geometric mean {statistics.geometric_mean(values):.2f}, worst {min(values):.2f}")


if __name__ == "__main__":
    main()
