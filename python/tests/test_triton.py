"""Triton kernels on the simulator."""

import contextvars
import functools
import re
import runpy
import shutil
from pathlib import Path
from typing import Any

import kernels
import pytest
import torch
import triton
import triton_matmul
from triton.tools.tensor_descriptor import TensorDescriptor

import tilebed
from tilebed.testing import GemmFailure, assert_gemm_close, check_gemm, each_config

OPTIONS: dict[str, Any] = {"layouts": "tnt", "tile": kernels.TILE, "device": "sim"}
matmul: Any = kernels.matmul
autotuned: Any = kernels.autotuned


def operands(m: int, n: int, k: int, dtype: torch.dtype = torch.float16) -> tuple[torch.Tensor, torch.Tensor]:
    torch.manual_seed(1)
    return torch.randn(m, k).to(dtype), torch.randn(n, k).to(dtype).T


def test_the_examples_pass_the_gate(capsys: pytest.CaptureFixture[str]) -> None:
    triton_matmul.test_pointer_matmul()
    triton_matmul.test_tma_matmul()
    assert len(re.findall(r"PASS .*\(\d{3} problems", capsys.readouterr().out)) == 2


@pytest.mark.parametrize("tilebed_simulator", [80, 90, 100], indirect=True)
def test_each_architecture(tilebed_simulator: Any) -> None:
    a, b = operands(144, 160, 208)
    assert_gemm_close(triton_matmul.pointer_matmul(a, b), a, b)
    out = torch.empty(144, 160, dtype=torch.float16)
    triton_matmul.tma_matmul(a, b, out)
    assert_gemm_close(out, a, b)
    compiled = triton_matmul.pointer_kernel.device_caches[f"sim:{tilebed_simulator.arch}"][0].values()
    instruction = {80: "mma.sync", 90: "wgmma", 100: "tcgen05.mma"}[tilebed_simulator.arch]
    assert all(instruction in kernel.asm["ptx"] for kernel in compiled)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_the_kernel_without_a_fault_passes(dtype: torch.dtype) -> None:
    check_gemm(matmul, dtype, budget=0, **OPTIONS)


@pytest.mark.parametrize("fault", kernels.FAULTS)
def test_a_planted_fault_is_rejected(fault: str) -> None:
    dtype = torch.float32 if fault == "tf32 by default" else torch.float16
    with pytest.raises(GemmFailure) as raised:
        check_gemm(functools.partial(matmul, fault=fault), dtype, **OPTIONS)
    assert raised.value.report
    failures = raised.value.report.subjects[0]["failures"]
    assert any(re.search(kernels.FAULTS[fault], each["check"] + each["message"][:30]) for each in failures)


def test_groups_of_large_tiles_are_met_with_no_budget() -> None:
    function = functools.partial(matmul, fault="short group after a whole one", tile=128, group=8)
    with pytest.raises(GemmFailure, match="Shrunk to 2049x129x16"):
        check_gemm(
            function,
            torch.float16,
            layouts="tnt",
            multiples=(1, 1, 16),
            limits="packed",
            device="sim:80",
            budget=0,
        )


def test_fast_accumulation_must_be_declared() -> None:
    promoting = functools.partial(matmul, tile=64, dtype=torch.float32)
    fast = functools.partial(promoting, fault="fast accumulation")
    options: Any = {"out_dtype": torch.float32, "layouts": "tnt", "device": "sim:90", "budget": 0}
    check_gemm(promoting, torch.float8_e4m3fn, **options)
    with pytest.raises(GemmFailure, match='excused by: limits="fast_accum"'):
        check_gemm(fast, torch.float8_e4m3fn, **options)
    check_gemm(fast, torch.float8_e4m3fn, limits="fast_accum", **options)


def test_without_a_gpu_only_triton_kernels_get_the_simulator(monkeypatch: pytest.MonkeyPatch) -> None:
    def only_small(a: Any, b: Any) -> Any:
        assert len(a) < 100
        return matmul(a, b)

    monkeypatch.setenv("TILEBED_DEVICE", "sim:80")
    for function, device in (torch.matmul, "host"), (only_small, "SM80 simulator"):
        report = check_gemm(function, torch.float16, layouts="tnt", replay="m=3,n=3,k=3")
        assert report.subjects[0]["device"] == device


def test_a_new_tensor_never_holds_an_earlier_result() -> None:
    with tilebed.simulate(as_cuda=True):
        torch.ones(64, 64, device="cuda")
        assert torch.empty(64, 64, device="cuda").isnan().all()
    assert not torch.are_deterministic_algorithms_enabled()


def test_a_fault_names_its_line(tilebed_simulator: Any) -> None:
    with pytest.raises(tilebed.DeviceError, match=r"(?s)out-of-range: kernels.py:\d+.*: tl.store\(d \+ rows"):
        matmul(*operands(5, 5, 5), "missing store mask")


def test_a_fault_names_its_line_after_the_file_has_moved(tilebed_simulator: Any, tmp_path: Path) -> None:
    """The second copy would find the first one's PTX in Triton's cache."""
    for name in "before.py", "after.py":
        copy = Path(shutil.copy(kernels.__file__, tmp_path / name))
        with pytest.raises(tilebed.DeviceError, match=rf"{name}:\d+: tl.store\(d \+ rows"):
            runpy.run_path(str(copy))["matmul"](*operands(5, 5, 5), "missing store mask")
        copy.unlink()


def test_each_configuration_is_a_subject() -> None:
    function = autotuned("", "truncated result")
    with pytest.raises(GemmFailure, match="config=1") as raised:
        check_gemm(function, torch.float16, level="quick", **OPTIONS)
    assert raised.value.report
    good, bad = raised.value.report.subjects
    assert (good["result"], bad["result"]) == ("PASS", "FAIL")
    assert "FAULT=truncated result" in bad["name"]
    check_gemm(function, torch.float16, config=0, replay=bad["failures"][0]["problem"], **OPTIONS)
    with pytest.raises(GemmFailure):
        check_gemm(function, torch.float16, config=1, replay=bad["failures"][0]["problem"], **OPTIONS)


def test_every_configuration_runs_under_the_rules() -> None:
    with tilebed.simulate(), pytest.raises(tilebed.DeviceError, match="out-of-range"):
        autotuned("", "missing store mask")(*operands(5, 5, 5))


def test_each_config_gives_each_result() -> None:
    function, (a, b) = autotuned("", "dropped tail of k", ""), operands(5, 5, 5)
    with tilebed.simulate():
        assert [bool(function(a, b).any()) for _ in each_config()] == [True, False, True]


def test_host_code_may_speak_of_a_gpu(tilebed_simulator: Any) -> None:
    a, b = torch.ones(5, 7, device="cuda").half().cuda(), torch.ones(3, 7).to("cuda:0", torch.half).T
    assert a.is_cuda and torch.cuda.get_device_properties("cuda").multi_processor_count == 4
    assert torch.cuda.device_count() == 1 and torch.version.cuda
    with torch.cuda.device(a.device):
        assert torch.equal(matmul(a, b), a @ b)
    assert triton.testing.do_bench(lambda: matmul(a, b), warmup=1, rep=1) > 0


def test_blackwell_gathers_and_scatters_rows() -> None:
    source, target, rows = torch.randn(100, 32), torch.zeros(100, 32), torch.randperm(100)[:32].int()
    with tilebed.simulate(100):
        kernels.move_rows[(1,)](
            *(TensorDescriptor.from_tensor(x, [1, 32]) for x in (source, target)), rows, 32
        )
    assert torch.equal(target[rows], source[rows]) and target.count_nonzero() == 32 * 32


def test_tables_of_pointers_reach_their_tensors(tilebed_simulator: Any) -> None:
    vectors, out = [torch.randn(32), torch.randn(32)], torch.empty(2, 32)
    kernels.gather[(2,)](torch.tensor([vector.data_ptr() for vector in vectors]), out, 32)
    assert torch.equal(out, torch.stack(vectors))


def test_descriptors_made_on_the_device_need_an_allocator(tilebed_simulator: Any) -> None:
    x = torch.ones(16, 16)
    with pytest.raises(RuntimeError, match="no allocator"):
        kernels.scale_by_descriptor[(1,)](x, 2.5, 16)
    context = contextvars.copy_context()
    context.run(triton.set_allocator, lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    context.run(kernels.scale_by_descriptor[(1,)], x, 2.5, 16)
    assert torch.equal(x, torch.full((16, 16), 2.5))


def test_triton_is_as_it_was_afterwards() -> None:
    def state() -> list[Any]:
        backend = triton.backends.nvidia.compiler.CUDABackend
        return [triton.runtime.driver._active, backend.make_cubin, backend.hash, triton.runtime.Autotuner.run]

    before = state()
    with tilebed.simulate():
        assert all(x is not y for x, y in zip(state(), before, strict=True))
    assert state() == before
