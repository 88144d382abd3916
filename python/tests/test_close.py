"""assert_gemm_close."""

from typing import Any

import numpy as np
import pytest
import torch

from tilebed.testing import GemmFailure, assert_gemm_close


def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_a_right_result_passes_and_one_wrong_element_fails(dtype: torch.dtype) -> None:
    a, b = random(40, 64, dtype=dtype), random(50, 64, dtype=dtype).T
    d = (a.double() @ b.double()).to(dtype)
    assert_gemm_close(d, a, b)
    for wrong in d[7, 9] * 1.02, torch.nan:
        d[7, 9] = wrong
        with pytest.raises(GemmFailure, match=r"^D\(7, 9\) is \S+, but should be \S+ within \S+; 1 of 2000"):
            assert_gemm_close(d, a, b)


@pytest.mark.parametrize(
    "shapes", [((7,), (7,)), ((2, 1, 5, 7), (3, 7, 4)), ((7,), (2, 7, 3)), ((5, 0), (0, 3))]
)
def test_shapes_broadcast(shapes: Any) -> None:
    a, b = (random(*shape).numpy() for shape in shapes)
    assert_gemm_close(a @ b, a, b)
    with pytest.raises(GemmFailure):
        assert_gemm_close(a @ b + 1, a, b)


def test_each_term_of_the_epilogue_counts() -> None:
    a, b = random(9, 20), random(20, 11)
    terms: dict[str, Any] = {"alpha": 0.3, "c": random(9, 11), "beta": -2, "bias": random(11)}
    terms |= {"scale_a": random(9, 1), "scale_b": 1.7, "activation": "silu"}
    d = torch.nn.functional.silu(0.3 * 1.7 * terms["scale_a"] * (a @ b) - 2 * terms["c"] + terms["bias"])
    assert_gemm_close(d, a, b, **terms)
    for name in terms.keys() - {"c"}:
        with pytest.raises(GemmFailure):
            assert_gemm_close(d, a, b, **{key: value for key, value in terms.items() if key != name})


def test_tf32_is_noticed_unless_it_is_allowed() -> None:
    a, b = random(16, 8192), random(8192, 16)
    truncated = [(x.view(torch.int32) & -0x2000).view(torch.float32) for x in (a, b)]
    d = truncated[0] @ truncated[1]
    with pytest.raises(GemmFailure, match="RMS error"):
        assert_gemm_close(d, a, b)
    assert_gemm_close(d, a, b, rms=False)
    assert_gemm_close(d, a, b, tf32=True)
    with pytest.raises(GemmFailure):
        assert_gemm_close(a.bfloat16().float() @ b.bfloat16().float(), a, b, tf32=True)


def test_an_f16_accumulator_is_noticed_unless_it_is_allowed() -> None:
    a, b = random(16, 128, dtype=torch.float16), random(128, 16, dtype=torch.float16)
    d = sum(a[:, at : at + 16] @ b[at : at + 16] for at in range(0, 128, 16))
    with pytest.raises(GemmFailure):
        assert_gemm_close(d, a, b)
    assert_gemm_close(d, a, b, accumulator=torch.float16)


def test_fp8_sums_must_be_promoted_unless_that_is_waived() -> None:
    a, b = random(16, 4096, dtype=torch.float8_e4m3fn), random(4096, 17, dtype=torch.float8_e4m3fn)
    d = a.float() @ b.float()
    assert_gemm_close(d, a, b)
    with pytest.raises(GemmFailure):
        assert_gemm_close(0.9 * d, a, b)
    with pytest.raises(ValueError, match="no verdict"):
        assert_gemm_close(0.9 * d, a, b, fast_accum=True)


def test_bounds_that_would_pass_anything_give_no_verdict() -> None:
    a, b = random(8, 200_000), random(200_000, 9)
    with pytest.raises(ValueError, match="no verdict"):
        assert_gemm_close(torch.zeros(8, 9), a, b)
    assert_gemm_close(a.abs() @ b.abs(), a.abs(), b.abs())
    assert_gemm_close(torch.zeros(8, 9), 0 * a, b)


def test_integers_are_exact() -> None:
    a = np.arange(-30, 30, dtype=np.int8).reshape(6, 10)
    d = a.astype(np.int32) @ a.T
    assert_gemm_close(d, a, a.T)
    with pytest.raises(GemmFailure):
        assert_gemm_close(d + np.eye(6, dtype=np.int32), a, a.T)


def test_wrong_shapes_are_named() -> None:
    a, b = random(5, 7), random(7, 3)
    with pytest.raises(GemmFailure, match=r"should have \(5, 3\)"):
        assert_gemm_close((a @ b).T, a, b)
    with pytest.raises(ValueError, match="cannot be multiplied"):
        assert_gemm_close(a, a, a)
    with pytest.raises(TypeError, match="d is list"):
        assert_gemm_close([[1.0]], a, b)
    with pytest.raises(ValueError, match="scale_a has the shape"):
        assert_gemm_close(a @ b, a, b, scale_a=random(3))
    with pytest.raises(ValueError, match="bias has the shape"):
        assert_gemm_close(a @ b, a, b, bias=a @ b)
