"""Two Triton matmuls and their tests, which need no GPU: pytest examples/python/triton_matmul.py"""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from tilebed.testing import assert_gemm_close, check_gemm

BM, BN, BK = 128, 128, 64


@triton.jit
def pointer_kernel(
    a, b, d, m, n, k, a_m, a_k, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    columns_of_tiles = tl.cdiv(n, BN)
    rows = (tl.program_id(0) // columns_of_tiles * BM + tl.arange(0, BM))[:, None].to(tl.int64)
    columns = (tl.program_id(0) % columns_of_tiles * BN + tl.arange(0, BN))[None, :].to(tl.int64)
    accumulator = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        ks = (start + tl.arange(0, BK)).to(tl.int64)
        x = tl.load(a + rows * a_m + ks[None, :] * a_k, (rows < m) & (ks[None, :] < k), 0.0)
        y = tl.load(b + ks[:, None] * b_k + columns * b_n, (ks[:, None] < k) & (columns < n), 0.0)
        accumulator = tl.dot(x, y, accumulator)
    tl.store(d + rows * n + columns, accumulator, (rows < m) & (columns < n))


def pointer_matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    d = a.new_empty(m, n)
    grid = (triton.cdiv(m, BM) * triton.cdiv(n, BN),)
    pointer_kernel[grid](a, b, d, m, n, k, *a.stride(), *b.stride(), BM, BN, BK)
    return d


@triton.jit
def tma_kernel(a, b, d, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    row, column = tl.program_id(0) // tl.cdiv(n, BN) * BM, tl.program_id(0) % tl.cdiv(n, BN) * BN
    accumulator = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        accumulator = tl.dot(a.load([row, start]), b.load([column, start]).T, accumulator)
    d.store([row, column], accumulator.to(d.dtype))


def tma_matmul(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    (m, k), n = a.shape, b.shape[1]
    tiles = (a, [BM, BK]), (b.T, [BN, BK]), (out, [BM, BN])
    descriptors = [TensorDescriptor.from_tensor(*tile) for tile in tiles]
    tma_kernel[(triton.cdiv(m, BM) * triton.cdiv(n, BN),)](*descriptors, n, k, BM, BN, BK)


def test_pointer_matmul() -> None:
    print(check_gemm(pointer_matmul, torch.float16, tile=(BM, BN, BK)))


def test_tma_matmul() -> None:
    """TMA needs aligned rows, and its stores fill whole 16 bytes, so n is a multiple of 8."""
    domain = {"layouts": "tnt", "alignment": 16, "multiples": (1, 8, 1), "limits": "nonempty"}
    print(check_gemm(tma_matmul, torch.float16, tile=(BM, BN, BK), **domain))


def test_one_product(tilebed_simulator: object) -> None:
    a, b = torch.randn(200, 300).half(), torch.randn(300, 100).half()
    assert_gemm_close(pointer_matmul(a, b), a, b)
