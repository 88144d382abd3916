"""check_gemm on functions that run on the host."""

import ctypes
import math
import os
import re
import subprocess
import sys
import threading
import time
import xml.etree.ElementTree
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

import tilebed
from tilebed.testing import GemmFailure, check_gemm


def failure_of(function: Any, *arguments: Any, **options: Any) -> GemmFailure:
    with pytest.raises(GemmFailure) as raised:
        check_gemm(function, *arguments, **{"level": "quick", **options})
    return raised.value


@pytest.mark.parametrize("dtype", [np.float32, torch.float32], ids=["numpy", "torch"])
def test_the_frameworks_own_matmul_passes_the_gate(dtype: Any) -> None:
    (subject,) = check_gemm(lambda a, b: a @ b, dtype, device="cpu", level="gate", budget=1).subjects
    assert subject["result"] == "PASS" and subject["problems"] > 9000


@pytest.mark.parametrize("dtype", [np.float64, np.float16, np.int32])
def test_a_function_may_fill_out(dtype: Any) -> None:
    assert "all layouts" in check_gemm(lambda a, b, d: np.matmul(a, b, out=d), dtype, level="quick").text


def test_parameters_get_the_operands_of_their_names() -> None:
    def everything(
        a: Any,
        b: Any,
        out: Any,
        c: Any,
        alpha: float,
        beta: float,
        bias: Any,
        *,
        scale_a: Any,
        scale_b: Any,
        activation: Any,
    ) -> None:
        x = alpha * (a @ b) * scale_a * scale_b if alpha and a.shape[-1] else np.zeros_like(out)
        x = x + (beta * c if beta else 0) + bias
        erf = np.vectorize(math.erf, otypes=[float])
        out[...] = {
            None: x,
            "relu": np.maximum(x, 0),
            "silu": x / (1 + np.exp(-x)),
            "gelu": x * (1 + erf(x / 2**0.5)) / 2,
        }[activation]

    report = check_gemm(everything, np.float64, level="quick", features=["strided", "activation"])
    assert "separate C, with strided batches, with bias, with scales, with activations" in report.text
    failure_of(lambda a, b, bias: a @ b)


def test_tilebeds_own_linear_passes_on_the_simulator() -> None:
    def linear(a: Any, b: Any, bias: Any) -> Any:
        return tilebed.linear(a, b.T, bias)

    assert "on the simulator" in check_gemm(linear, np.float64, device="sim:80", count=6, layouts="tnt").text


def short_k(a: Any, b: Any) -> Any:
    return a[:, :64] @ b[:64]


def test_a_failure_is_shrunk_drawn_and_replayed() -> None:
    failure = failure_of(short_k)
    assert "Shrunk to 1x1x65" in str(failure) and "excused by: max_size=64" in str(failure)
    assert xml.etree.ElementTree.fromstring(failure.error_maps[0]).tag == "{http://www.w3.org/2000/svg}svg"
    problem = re.findall(r'check_gemm\(\.\.\., replay="(.*)"\)', str(failure))[0]
    failure_of(short_k, replay=problem)
    check_gemm(lambda a, b: a @ b, replay=problem)
    check_gemm(short_k, level="quick", max_size=64)


def test_discovery_speaks_in_keywords() -> None:
    report = check_gemm(
        lambda a, b: a[:, : a.shape[1] // 4 * 4] @ b[: len(b) // 4 * 4], level="quick", discover=True
    )
    assert 'declare: multiples="1x1x4"' in report.text


def test_a_bias_must_keep_its_range() -> None:
    def through_half(a: Any, b: Any, bias: Any) -> Any:
        return (a.double() @ b.double() + bias.half()).to(a.dtype)

    failure = failure_of(through_half, torch.bfloat16, device="cpu")
    assert "data=scaled,bias=column" in str(failure)


def test_sums_in_a_16_bit_result_must_be_declared() -> None:
    def split_k(a: Any, b: Any, skipped: int = 0) -> Any:
        parts = zip(a.tensor_split(4, 1), b.tensor_split(4), strict=True)
        return sum((x.double() @ y.double()).bfloat16() for x, y in [*parts][skipped:])

    options: Any = {"device": "cpu", "level": "quick"}
    failure_of(split_k, torch.bfloat16, **options)
    options["accumulator"] = torch.bfloat16
    check_gemm(split_k, torch.bfloat16, **options)
    failure_of(lambda a, b: split_k(a, b, skipped=1), torch.bfloat16, **options)


def test_a_write_past_out_is_found() -> None:
    def overruns(a: Any, b: Any, out: Any) -> None:
        out[...] = a @ b
        if out.size and out.strides[0] > 4 * out.shape[1] and len(out) > 1:
            ctypes.memset(out.ctypes.data + 4 * out.shape[1], 0, 4)

    assert "the padding of D was written" in str(failure_of(overruns, layouts="ttt", count=40))


def test_a_leak_is_found() -> None:
    kept = []

    def leaks(a: Any, b: Any) -> Any:
        kept.append(bytearray(4096))
        return a @ b

    assert "The leak check" in str(failure_of(leaks, replay="m=2,n=2,k=2"))


def test_a_crash_a_hang_and_an_exception_each_fail_one_check() -> None:
    one = {"replay": "m=2,n=2,k=2"}
    assert "Segmentation fault" in str(failure_of(lambda a, b: ctypes.string_at(0), **one))
    assert "no answer within" in str(failure_of(lambda a, b: time.sleep(99), timeout=1, **one))
    assert re.search(
        r"ZeroDivisionError.*\n.*test_check_gemm.py:\d+", str(failure_of(lambda a, b: 1 / 0, **one))
    )
    assert "out_dtype" in str(failure_of(lambda a, b: a.astype(float) @ b, **one))
    assert "returned NoneType" in str(failure_of(lambda a, b: None, **one))


def test_mistakes_in_the_call_are_named() -> None:
    with pytest.raises(ValueError, match="^layouts takes .* not 'ttx'"):
        check_gemm(short_k, layouts="ttx")
    with pytest.raises(ValueError, match="no complex64"):
        check_gemm(short_k, np.complex64)
    with pytest.raises(ValueError, match="must be cpu, cuda"):
        check_gemm(short_k, device="tpu")
    with pytest.raises(TypeError, match="no value for `block`"):
        check_gemm(lambda a, b, out, block: None)
    with pytest.raises(TypeError, match="must take both"):
        check_gemm(lambda a, b, scale_a: a @ b)
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be sent"):
        check_gemm(lambda a, b: lock and a @ b)


SCRIPT = """
import numpy.linalg, numpy as np
from tilebed.testing import check_gemm

class Halves:
    def __init__(self, parts): self.parts = parts
    @property
    def cut(self): return self.parts * SCALE
    def __call__(self, a, b): return recursive(a, b, self.cut)

class Derived(Halves):
    def __call__(self, a, b): return super().__call__(a, b)

def recursive(a, b, rows):
    if len(a) <= rows: return numpy.linalg.matmul(a, b)
    return np.vstack([recursive(part, b, rows) for part in (a[:len(a) // 2], a[len(a) // 2:])])

SCALE = 4
print(check_gemm(Derived(2), count=20))
"""


def test_what_a_script_defines_reaches_the_worker(tmp_path: Path) -> None:
    environment = {**os.environ, "PYTHONPATH": ":".join(map(os.path.abspath, sys.path))}
    assert b"PASS  Derived" in subprocess.check_output(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment
    )
