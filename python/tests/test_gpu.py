"""What only a GPU can show: streams, graphs, the arrays of CuPy and JAX, and checks on it."""

from typing import Any

import numpy as np
import pytest
import torch
import triton_matmul

import tilebed
from tilebed.testing import GemmFailure, check_gemm

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def whole(*shape: int) -> torch.Tensor:
    return torch.randint(-1, 2, shape, device="cuda").bfloat16()


def test_a_call_is_ordered_on_the_current_stream() -> None:
    x, weight, later = whole(128, 128), whole(128, 128), whole(128, 128)
    tilebed.linear(x, weight)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        torch.cuda._sleep(20_000_000)  # type: ignore[no-untyped-call]
        result = tilebed.linear(x.copy_(later), weight).clone()
    torch.cuda.synchronize()
    assert torch.equal(result, later @ weight.T)


def test_a_graph_replays_on_new_data() -> None:
    x, weight, graph = whole(128, 128), whole(128, 128), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = tilebed.linear(x, weight)
    x.copy_(whole(128, 128))
    graph.replay()
    assert torch.equal(result, x @ weight.T)


def test_inductor_with_cuda_graphs() -> None:
    weight = whole(128, 128)
    compiled = torch.compile(lambda x: tilebed.linear(x, weight), mode="reduce-overhead", fullgraph=True)
    for _ in range(4):
        x = whole(128, 128)
        assert torch.equal(compiled(x), x @ weight.T)


def test_cupy() -> None:
    cupy = pytest.importorskip("cupy")
    a = np.arange(70.0).reshape(5, 14)
    for stream in cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True):
        with stream:
            on_gpu = cupy.asarray(a)
            result = tilebed.matmul(on_gpu[:, :7], on_gpu[:, 7:].T)
            assert isinstance(result, cupy.ndarray)
            assert np.array_equal(result.get(), a[:, :7] @ a[:, 7:].T)


def test_jax(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax: Any = pytest.importorskip("jax")
    a = np.arange(35, dtype=np.float32).reshape(5, 7)
    on_gpu = jax.numpy.asarray(a)
    results = [tilebed.linear(on_gpu * scale, on_gpu) for scale in (1, 2)]
    assert isinstance(results[0], jax.Array)
    assert np.array_equal(results, [a @ a.T, 2 * a @ a.T])
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(tilebed.linear)(on_gpu, on_gpu)


def test_check_gemm_passes_pytorch_and_ours() -> None:
    report = check_gemm(lambda a, b: a @ b, torch.float32, level="quick", device="cuda")
    assert report.subjects[0]["device"] == torch.cuda.get_device_name()
    check_gemm(lambda a, b, bias: tilebed.linear(a, b.T, bias), torch.float64, count=8, device="cuda")


def test_check_gemm_gives_cupy_arrays() -> None:
    pytest.importorskip("cupy")
    check_gemm(lambda a, b: a @ b, np.float64, count=8, layouts="ttt", limits="packed", device="cuda")


def test_check_gemm_passes_a_triton_kernel() -> None:
    check_gemm(triton_matmul.pointer_matmul, torch.float16, count=2, device="cuda")


def test_check_gemm_survives_a_fault() -> None:
    def faults(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a[torch.tensor([len(a)], device=a.device)].expand_as(a) @ b

    with pytest.raises(GemmFailure, match="The fault check"):
        check_gemm(faults, torch.float32, replay="m=4,n=4,k=4", device="cuda")
