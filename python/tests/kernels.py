"""Triton kernels for the tests: one with faults to plant, and an autotuned one."""

# mypy: ignore-errors
# ruff: noqa: ANN001, ANN002, ANN201, ANN202

import triton
import triton.language as tl

TILE, GROUP = 32, 2

FAULTS = {
    "missing load mask": "out-of-range|poison",
    "missing store mask": "out-of-range",
    "32-bit offset": "out-of-range",
    "tf32 by default": "exact|bound|rms",
    "f16 accumulator": "exact|bound|rms",
    "dropped tail of k": "exact|bound",
    "packed rows assumed": "exact|bound|poison",
    "grid rounded down": "unwritten|poison",
    "short last group": "unwritten|poison",
    "truncated result": "exact|bound",
}
"""With a pattern for the check or the rule that should reject each."""


@triton.jit
def kernel(a, b, d, m, n, k, lda, ldb, FAULT: tl.constexpr, TILE: tl.constexpr, GROUP: tl.constexpr):
    tiles_down, tiles_across = tl.cdiv(m, TILE), tl.cdiv(n, TILE)
    first, place = (
        tl.program_id(0) // (GROUP * tiles_across) * GROUP,
        tl.program_id(0) % (GROUP * tiles_across),
    )
    height = GROUP if FAULT == "short last group" else min(tiles_down - first, GROUP)
    if FAULT == "short group after a whole one":
        height = min(tiles_down, GROUP)
    rows = ((first + place % height) * TILE + tl.arange(0, TILE))[:, None]
    columns = (place // height * TILE + tl.arange(0, TILE))[None, :]
    if FAULT != "32-bit offset":
        rows, columns = rows.to(tl.int64), columns.to(tl.int64)
    a += rows * (k if FAULT == "packed rows assumed" else lda)
    b += columns * ldb

    sums: tl.constexpr = tl.float16 if FAULT == "f16 accumulator" else tl.float32
    precision: tl.constexpr = None if FAULT == "tf32 by default" else "ieee"
    accumulator = tl.zeros((TILE, TILE), sums)
    for step in range(k // TILE if FAULT == "dropped tail of k" else tl.cdiv(k, TILE)):
        ks = step * TILE + tl.arange(0, TILE)
        inside = rows < m if FAULT == "missing load mask" else (rows < m) & (ks[None, :] < k)
        x = tl.load(a + ks[None, :], inside, 0.0)
        y = tl.load(b + ks[:, None], (ks[:, None] < k) & (columns < n), 0.0)
        chain: tl.constexpr = TILE if x.dtype.is_fp8() and FAULT != "fast accumulation" else None
        accumulator = tl.dot(
            x, y, accumulator, input_precision=precision, max_num_imprecise_acc=chain, out_dtype=sums
        )
    if FAULT == "truncated result":
        accumulator = accumulator.to(tl.float16, fp_downcast_rounding="rtz")
    inside = rows < m if FAULT == "missing store mask" else (rows < m) & (columns < n)
    tl.store(d + rows * n + columns, accumulator, inside)


def matmul(a, b, fault="", tile=TILE, group=GROUP, dtype=None):
    """A is row-major and B column-major."""
    (m, k), n = a.shape, b.shape[1]
    d = a.new_empty(m, n, dtype=dtype)
    tiles_down = m // tile if fault == "grid rounded down" else triton.cdiv(m, tile)
    kernel[(tiles_down * triton.cdiv(n, tile),)](
        a, b, d, m, n, k, a.stride(0), b.stride(1), fault, tile, group
    )
    return d


def autotuned(*faults, tile=TILE):
    """A matmul with one configuration for each fault, where "" is none."""
    tuned = triton.autotune([triton.Config({"FAULT": fault, "TILE": tile}) for fault in faults], ["m"])(
        kernel
    )

    def tuned_matmul(a, b):
        (m, k), n = a.shape, b.shape[1]
        d = a.new_empty(m, n)
        tuned[(triton.cdiv(m, tile) * triton.cdiv(n, tile),)](
            a, b, d, m, n, k, a.stride(0), b.stride(1), GROUP=GROUP
        )
        return d

    return tuned_matmul


@triton.jit
def gather(table, out, N: tl.constexpr):
    """Copies the vector at each of the table's addresses."""
    source = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0) * N + tl.arange(0, N), tl.load(source + tl.arange(0, N)))


@triton.jit
def scale_by_descriptor(x, factor, N: tl.constexpr):
    """Makes its descriptor on the device, which needs scratch memory."""
    descriptor = tl.make_tensor_descriptor(x, [N, N], [N, 1], [N, N])
    descriptor.store([0, 0], descriptor.load([0, 0]) * factor)


@triton.jit
def move_rows(source, target, rows, N: tl.constexpr):
    """Copies the listed rows, through descriptors whose block is one row."""
    listed = tl.load(rows + tl.arange(0, N))
    target.scatter(source.gather(listed, 0), listed, 0)
