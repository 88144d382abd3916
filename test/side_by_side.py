"""Times calls that compute the same tensor, after checking that they do.

A time is the median replay of a graph of ten calls, and the sides' replays take turns.
"""

import statistics
from collections.abc import Callable
from itertools import pairwise

import torch

CALLS, REPLAYS = 10, 7
Call = Callable[[], torch.Tensor]


def microseconds(*calls: Call) -> list[float]:
    stream, sides = torch.cuda.Stream(), len(calls)
    graphs = [torch.cuda.CUDAGraph() for _ in calls]
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        first, *others = (call().float() for call in calls)
        assert all((first - other).norm() <= 2**-6 * other.norm() for other in others), "the results differ"
        for call, graph in zip(calls, graphs, strict=True):
            graph.capture_begin()
            for _ in range(CALLS):
                call()
            graph.capture_end()
            graph.replay()
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(sides * REPLAYS + 1)]
        for turn, mark in enumerate(marks):
            graphs[(turn - 1) % sides].replay()
            mark.record()
    stream.synchronize()
    times = [1e3 * start.elapsed_time(end) / CALLS for start, end in pairwise(marks)]
    return [statistics.median(times[side::sides]) for side in range(sides)]
