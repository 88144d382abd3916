#!/usr/bin/env python3
"""Times tilebed.sparse_linear in bf16 beside tilebed.linear and cuSPARSELt.

    PYTHONPATH=build/python test/sparse_vs_cusparselt.py

cuSPARSELt's time is the least of four: its default algorithm and the one that its search finds, for either
layout of the result. Calls take turns on copies of the weight, so none finds its own in L2.
side_by_side.py has the method.
"""

from itertools import cycle

import tilebed
import torch
from side_by_side import Call, microseconds

SHAPES = (14336, 16, 4096), (4096, 4096, 4096), (8192, 8192, 8192)
COPIES = 5


def sparse_weight(m: int, k: int) -> torch.Tensor:
    groups = torch.randn(m, k // 4, 4, device="cuda", dtype=torch.bfloat16)
    return groups.scatter(2, groups.abs().topk(2, largest=False).indices, 0).reshape(m, k)


def cusparselt_calls(weight: torch.Tensor, x: torch.Tensor) -> list[Call]:
    copies = [torch._cslt_compress(weight) for _ in range(COPIES)]

    def call(transposed: bool, choice: tuple[int, ...]) -> Call:
        weights = cycle(copies)

        def run() -> torch.Tensor:
            y = torch._cslt_sparse_mm(next(weights), x.T, None, None, None, transposed, *choice)
            return y if transposed else y.T

        return run

    search = torch._C._cusparselt.mm_search
    found = [search(copies[0], x.T, None, None, None, transposed)[:3] for transposed in (False, True)]
    return [call(transposed, choice) for transposed in (False, True) for choice in ((), found[transposed])]


def compare(m: int, n: int, k: int) -> None:
    weight, x = sparse_weight(m, k), torch.randn(n, k, device="cuda", dtype=torch.bfloat16)
    compressed = cycle([tilebed.compress(weight) for _ in range(COPIES)])
    whole = cycle([weight.clone() for _ in range(COPIES)])
    ours, dense, *theirs = microseconds(
        lambda: tilebed.sparse_linear(x, next(compressed)),
        lambda: tilebed.linear(x, next(whole)),
        *cusparselt_calls(weight, x),
    )
    print(
        f"{m}x{n}x{k}: {ours:.1f} us; dense {dense:.1f} us, {dense / ours:.2f}; "
        f"cuSPARSELt {min(theirs):.1f} us, {min(theirs) / ours:.2f} (by default {theirs[0]:.1f} us)",
        flush=True,
    )


if __name__ == "__main__":
    for shape in SHAPES:
        compare(*shape)
