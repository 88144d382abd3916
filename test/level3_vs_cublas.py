#!/usr/bin/env python3
"""Times the functions of libtilebed_cublas.so beside cuBLAS's own, and prints cuBLAS's time over ours.

    test/level3_vs_cublas.py build/lib/libtilebed_cublas.so cubes    every routine, from 1024 to 8192
    test/level3_vs_cublas.py build/lib/libtilebed_cublas.so split    complex f32 with TILEBED_CUBLAS_SPLIT
    test/level3_vs_cublas.py build/lib/libtilebed_cublas.so random   calls of any kind, and which are taken

Both libraries get the same arguments and normal data, and their results must agree. Samples alternate between
the two, and each time is the median. Another kernel runs between the calls, so that ours do not overlap.
`random` fails if a call that the library takes by default is over 5% slower. It needs PyTorch, for memory.
"""

import argparse
import ctypes
import math
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import torch

TYPES = {"S": torch.float32, "D": torch.float64, "C": torch.complex64, "Z": torch.complex128}
EX_TYPES = {"H": (torch.float16, 2), "B": (torch.bfloat16, 14)}  # for GemmEx, with their cudaDataType
COMPUTE_32F = 68
ROUTINES = ("gemm", "syrk", "herk", "syr2k", "her2k", "symm", "hemm", "trmm")
KINDS = [t + r for r in ROUTINES for t in ("CZ" if r == "gemm" or r.startswith("he") else "SDCZ")]
RANDOM_KINDS = KINDS + ["Sgemm", "Dgemm", "Hgemm", "Bgemm"] * 2
MOST_ELEMENTS = 8192 * 8192
SAMPLE_US = 400


@dataclass(frozen=True)
class Call:
    """A rank update has m = n, and a routine with a square A has k = m, or on the right k = n."""

    kind: str  # a type's letter and a routine
    m: int
    n: int
    k: int
    transpose_a: bool = False
    transpose_b: bool = False  # or A is on the right
    upper: bool = False
    beta: int = 0

    @property
    def dtype(self) -> torch.dtype:
        return TYPES.get(self.kind[0]) or EX_TYPES[self.kind[0]][0]

    @property
    def flops(self) -> float:
        halved = self.kind[1:] in ("syrk", "herk", "trmm")
        return (1 if halved else 2) * (4 if self.dtype.is_complex else 1) * self.m * self.n * self.k

    def __str__(self) -> str:
        flags = "NT"[self.transpose_a] + "NT"[self.transpose_b] + "LU"[self.upper]
        return f"{self.kind} {self.m} {self.n} {self.k} {flags} {self.beta}"


def bind(
    library: ctypes.CDLL, handle: ctypes.c_void_p, call: Call, a: int, b: int, c: int
) -> Callable[[], int]:
    letter, routine, m, n, k = call.kind[0], call.kind[1:], call.m, call.n, call.k
    pair = (ctypes.c_double if letter in "DZ" else ctypes.c_float) * 2
    alpha, beta = pair(1, 0), pair(call.beta, 0)
    x, y, z = (ctypes.c_void_p(address) for address in (a, b, c))
    trans = call.transpose_a * (2 if routine.startswith("her") else 1)
    lda, side, fill = k if trans else m, int(call.transpose_b), int(call.upper)
    ldb = n if call.transpose_b else k
    if letter in EX_TYPES:
        code = EX_TYPES[letter][1]
        operands = (alpha, x, code, lda, y, code, ldb, beta, z, code, m)
        return partial(library.cublasGemmEx, handle, trans, side, m, n, k, *operands, COMPUTE_32F, -1)
    arguments = {
        "emm": (trans, side, m, n, k, alpha, x, lda, y, ldb, beta, z, m),
        "rk": (fill, trans, n, k, alpha, x, lda, beta, z, m),
        "r2k": (fill, trans, n, k, alpha, x, lda, y, lda, beta, z, m),
        "mm": (side, fill, m, n, alpha, x, k, y, m, beta, z, m),
        "trmm": (side, fill, trans, 0, m, n, alpha, x, k, y, m, z, m),
    }["emm" if routine == "gemm" else routine if routine == "trmm" else routine[2:]]
    return partial(getattr(library, f"cublas{call.kind}_v2"), handle, *arguments)


class Bench:
    def __init__(self, path: str, folder: str) -> None:
        self.path, self.folder = path, folder
        self.failed = False
        self.inputs: dict[torch.dtype, torch.Tensor] = {}
        self.outputs = torch.zeros(2, MOST_ELEMENTS, dtype=torch.complex128, device="cuda")
        self.cublas = ctypes.CDLL(f"libcublas.so.{str(torch.version.cuda).split('.')[0]}")
        self.handle = ctypes.c_void_p()
        assert self.cublas.cublasCreate_v2(ctypes.byref(self.handle)) == 0
        self.spare = torch.ones(1, device="cuda")
        one = ctypes.byref(ctypes.c_float(1.0000001))
        self.between = partial(
            self.cublas.cublasSscal_v2, self.handle, 1, one, ctypes.c_void_p(self.spare.data_ptr()), 1
        )

    def load(self, *variables: str) -> ctypes.CDLL:
        """A copy of the library that has these variables set. It reads them in its first call."""
        library = ctypes.CDLL(shutil.copy(self.path, tempfile.mkdtemp(dir=self.folder)))
        for name in ("ALL", "LOG", "SPLIT"):
            os.environ[f"TILEBED_CUBLAS_{name}"] = str(int(name in variables))
        self.bound(library, Call("Dgemm", 1, 0, 1), 0)()
        return library

    def bound(self, library: ctypes.CDLL, call: Call, output: int) -> Callable[[], int]:
        if call.dtype not in self.inputs:
            self.inputs[call.dtype] = torch.randn(2, MOST_ELEMENTS, dtype=call.dtype, device="cuda")
        a, b = self.inputs[call.dtype]
        return bind(library, self.handle, call, a.data_ptr(), b.data_ptr(), self.outputs[output].data_ptr())

    def compile(self, library: ctypes.CDLL, calls: list[Call]) -> None:
        """Makes the first calls side by side."""
        with ThreadPoolExecutor(os.cpu_count(), initializer=torch.cuda.synchronize) as pool:
            list(pool.map(lambda run: run(), [self.bound(library, call, 0) for call in calls]))

    def is_taken(self, logging_library: ctypes.CDLL, call: Call) -> bool:
        with tempfile.TemporaryFile() as log:
            stderr = os.dup(2)
            os.dup2(log.fileno(), 2)
            self.bound(logging_library, call, 0)()
            os.dup2(stderr, 2)
            os.close(stderr)
            log.seek(0)
            return b": ran " in log.read()

    def sample_us(self, run: Callable[[], int], repeats: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        self.between()
        start.record()
        for _ in range(repeats):
            run()
            self.between()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1000 / repeats

    def compare(self, library: ctypes.CDLL, call: Call) -> tuple[float, float]:
        """cuBLAS's microseconds, and ours."""
        runs = self.bound(self.cublas, call, 0), self.bound(library, call, 1)
        theirs, ours = (output.view(call.dtype)[: call.m * call.n].zero_() for output in self.outputs)
        statuses = [run() for run in runs]
        is_16_bit = call.kind[0] in EX_TYPES
        tolerance = torch.finfo(call.dtype).eps * (16 * math.sqrt(call.k) if is_16_bit else 256 * call.k)
        difference = (theirs - ours).abs().max().item()
        if any(statuses) or not difference <= tolerance:
            print(f"{call}: WRONG, with statuses {statuses} and a difference of {difference:g}")
            self.failed = True
        expected_us = 8 + call.flops / (400e6 if is_16_bit else 50e6)
        repeats, laps = math.ceil(SAMPLE_US / expected_us), 5 if expected_us < 4000 else 3
        samples = [[self.sample_us(run, repeats) for run in runs] for _ in range(laps)]
        return statistics.median(s[0] for s in samples), statistics.median(s[1] for s in samples)


def time_cubes(bench: Bench, library: ctypes.CDLL, kinds: list[str]) -> None:
    sides = (1024, 2048, 4096, 8192)
    bench.compile(library, [Call(kind, s, s, s) for s in sides[:3] for kind in kinds])
    print(f"{'':8}" + "".join(f"{f'{s}: ratio, TFLOP/s':>22}" for s in sides))
    for kind in kinds:
        row = f"{kind:8}"
        for call in (Call(kind, s, s, s) for s in sides):
            theirs, ours = bench.compare(library, call)
            row += f"{theirs / ours:13.2f}{call.flops / ours / 1e6:9.1f}"
        print(row, flush=True)


def random_call(draw: random.Random, kinds: list[str]) -> Call:
    """Sizes are spread evenly in their logarithms, and half of the calls have multiples of 64."""
    kind, unit = draw.choice(kinds), draw.choice((1, 8, 64, 64))
    if kind[0] in EX_TYPES:
        unit = draw.choice((1, 1, 2, 4))
    m, n, k = (math.ceil(2 ** draw.uniform(7, 12.3) / unit) * unit for _ in range(3))
    transpose_a, transpose_b, upper = (draw.random() < 0.5 for _ in range(3))
    if kind.endswith("k"):
        m, transpose_b = n, False
    elif not kind.endswith("gemm"):
        k, transpose_a = n if transpose_b else m, transpose_a and kind.endswith("trmm")
    return Call(kind, m, n, k, transpose_a, transpose_b, upper, draw.choice((0, 0, 1)))


def time_random(bench: Bench, calls: list[Call]) -> None:
    every, usual = bench.load("ALL"), bench.load("LOG")
    bench.compile(every, calls)
    taken = []
    for call in calls:
        theirs, ours = bench.compare(every, call)
        is_taken = bench.is_taken(usual, call)
        taken += [theirs / ours] * is_taken
        print(
            f"{call} {theirs:.1f} {ours:.1f} {theirs / ours:.2f} {'taken' if is_taken else 'left'}",
            flush=True,
        )
    if taken:
        print(f"{len(taken)} taken: median {statistics.median(taken):.2f}, worst {min(taken):.2f}")
        bench.failed |= min(taken) < 1 / 1.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("library")
    parser.add_argument("suite", choices=("cubes", "split", "random"), nargs="+")
    parser.add_argument("--kinds", help="a list such as Zgemm,Ssyrk; Hgemm and Bgemm are f16 and bf16")
    parser.add_argument("--count", type=int, default=300, help="of random calls")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    kinds = options.kinds and options.kinds.split(",")
    os.environ.setdefault("TILEBED_COMPILE_AHEAD", "0")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.library, folder)
        if "cubes" in options.suite:
            time_cubes(bench, bench.load("ALL"), kinds or KINDS)
        if "split" in options.suite:
            time_cubes(bench, bench.load("ALL", "SPLIT"), ["Cgemm"])
        if "random" in options.suite:
            draw = random.Random(options.seed)
            time_random(bench, [random_call(draw, kinds or RANDOM_KINDS) for _ in range(options.count)])
        return int(bench.failed)


if __name__ == "__main__":
    sys.exit(main())
