"""check_linear, on layers written in PyTorch. So the testbed's references meet code that is not ours."""

from typing import Any

import pytest
import torch
import torch.nn.functional as F

from tilebed.testing import GemmFailure, check_linear

BF16, E4M3 = torch.bfloat16, torch.float8_e4m3fn


def spread(scales: Any, columns: int, k: int) -> Any:
    return scales.repeat_interleave(columns, -1)[..., :k]


def int4_experts(
    x: Any, weight: Any, weight_scales: Any, weight_zeros: Any, offs: Any, low_first: bool = True
) -> Any:
    halves = weight & 15, weight >> 4
    codes, k = torch.stack(halves if low_first else halves[::-1], -1).flatten(-2).to(BF16), x.shape[1]
    values = ((codes - spread(weight_zeros, 64, k)) * spread(weight_scales, 64, k)).float()
    parts = x.float().tensor_split(offs[:-1].tolist())
    gate, up = torch.cat([part @ one.T for part, one in zip(parts, values, strict=True)]).chunk(2, -1)
    return (F.silu(gate) * up).to(BF16)


def test_dequantization_gating_and_experts_as_pytorch_has_them() -> None:
    keywords: Any = {"weight_scales": "1x64", "gating": "stacked", "activation": "silu", "level": "quick"}
    check_linear(int4_experts, BF16, "u4", device="cpu", **keywords)

    def swapped(x: Any, weight: Any, weight_scales: Any, weight_zeros: Any, offs: Any) -> Any:
        return int4_experts(x, weight, weight_scales, weight_zeros, offs, low_first=False)

    with pytest.raises(GemmFailure, match="should be"):
        check_linear(swapped, BF16, "u4", device="cpu", count=2, **keywords)


def test_scaled_mm_with_a_scale_for_each_row() -> None:
    def scaled_mm(x: Any, weight: Any, x_scales: Any, weight_scales: Any) -> Any:
        return torch._scaled_mm(x, weight.T, x_scales, weight_scales.T, out_dtype=BF16)

    scales: Any = {"x_scales": "row", "weight_scales": "row"}
    limits = "packed,fast_accum"  # cuBLASLt does not say how often it promotes its sums
    multiples = (
        4 if torch.cuda.is_available() else 1,
        16,
        16,
    )  # it refuses scales that are not 16-byte aligned
    check_linear(scaled_mm, E4M3, out_dtype=BF16, limits=limits, multiples=multiples, level="quick", **scales)


@pytest.mark.skipif(
    not torch.cuda.is_available() or torch.cuda.get_device_capability() != (9, 0), reason="needs SM90"
)
def test_scaled_mm_with_block_scales() -> None:
    def scaled_mm(x: Any, weight: Any, x_scales: Any, weight_scales: Any) -> Any:
        kinds = F.ScalingType
        return F.scaled_mm(
            x, weight.T, x_scales, kinds.BlockWise1x128, weight_scales.T, kinds.BlockWise128x128
        )

    scales: Any = {"x_scales": "1x128", "weight_scales": "128x128", "column_major": ["x_scales"]}
    check_linear(
        scaled_mm, E4M3, out_dtype=BF16, limits="packed", multiples=(4, 128, 512), level="quick", **scales
    )
