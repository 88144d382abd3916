"""tilebed.fused_linear against PyTorch's own arithmetic: on the GPU if there is one, or the simulator.

The testbed checks the kernels. These tests are about what Python adds: shapes, strides, checkpoints and
gradients.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F

import tilebed

DEVICE = "cuda" if torch.cuda.is_available() and "sim" not in os.environ.get("TILEBED_DEVICE", "") else "cpu"
BF16, E4M3 = torch.bfloat16, torch.float8_e4m3fn


@pytest.fixture(autouse=True)
def simulated() -> Iterator[None]:
    torch.manual_seed(1)
    with tilebed.simulate(90):
        yield


def whole(*shape: int, dtype: torch.dtype = BF16, low: int = -3, high: int = 4) -> torch.Tensor:
    return torch.randint(low, high, shape, device=DEVICE).to(dtype)


def powers(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return (2 ** whole(*shape, dtype=torch.float32, low=-2, high=2)).to(dtype)


def spread(scales: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    return scales.float().repeat_interleave(rows, -2).repeat_interleave(columns, -1)


def words(codes: torch.Tensor, axis: int, bits: int = 4, order: Any = None) -> torch.Tensor:
    """Packs neighbours along an axis into int32, from the low bits up."""
    groups = torch.unflatten(codes.long().movedim(axis, -1), -1, (-1, 32 // bits))
    shifts = torch.arange(0, 32, bits, device=DEVICE)
    return (groups[..., order or slice(None)] << shifts).sum(-1).int().movedim(-1, axis).contiguous()


@pytest.mark.parametrize(
    ("format", "bits"),
    [("plain", 4), ("gptq", 4), ("gptq_v2", 4), ("awq", 4), ("compressed-tensors", 4), ("gptq", 8)],
)
def test_each_checkpoint_format_gives_the_dequantized_product(format: Any, bits: int) -> None:
    experts, n, k = 2, 72, 192
    codes, zeros = (whole(experts, n, size, dtype=torch.uint8, low=0, high=2**bits) for size in (k, 3))
    scales, x, awq = powers(experts, n, 3, dtype=BF16), whole(7, k), [0, 2, 4, 6, 1, 3, 5, 7]
    if format == "plain":
        tensors = words(codes, -1), scales, zeros
    elif format == "compressed-tensors":
        tensors = words(codes, -1), scales, words(zeros, -2)
    elif format == "awq":
        tensors = words(codes.mT, -1, order=awq), scales.mT, words(zeros.mT, -1, order=awq)
    else:
        stored = (zeros.long() - int(format == "gptq")) % 2**bits
        tensors = words(codes.mT, -2, bits), scales.mT, words(stored.mT, -1, bits)
    packed = tilebed.pack_weight(*tensors, format=format, weight_type="u4" if bits == 4 else "u8")
    weight = (codes - spread(zeros, 1, 64)) * spread(scales, 1, 64)
    want = torch.cat([x[:3].float() @ weight[0].T, x[3:6].float() @ weight[1].T, weight.new_zeros(1, n)])
    offs = torch.tensor([3, 6], dtype=torch.int32, device=DEVICE)
    assert torch.equal(tilebed.fused_linear(x, packed, offs=offs, out_dtype=torch.float32), want)


def test_symmetric_weights_work_packed_or_as_they_are(tmp_path: Path) -> None:
    codes, scales = whole(40, 256, dtype=torch.uint8, low=0, high=16), powers(40, 2, dtype=BF16)
    x, bias = whole(2, 3, 256), whole(40, dtype=torch.float32)
    want = (x.float() @ ((codes - 8.0) * spread(scales, 1, 128)).T + bias).to(BF16)
    packed = tilebed.pack_weight(words(codes, -1), scales, format="compressed-tensors")
    assert torch.equal(tilebed.fused_linear(x, packed, bias), want)
    torch.save(packed, tmp_path / "packed.pt")
    assert torch.equal(tilebed.fused_linear(x, torch.load(tmp_path / "packed.pt"), bias), want)
    plain = tilebed.fused_linear(
        x, words(codes, -1), bias, weight_scales=scales, weight_type="u4", zero_point=8
    )
    assert torch.equal(plain, want)


def test_a_blockwise_result_is_the_next_layers_input() -> None:
    x, x_scales = whole(2, 5, 256, dtype=E4M3), powers(2, 5, 2)
    first, first_scales = whole(512, 256, dtype=E4M3), powers(4, 2)
    second, second_scales = whole(24, 256, dtype=E4M3), powers(2, 24).T
    hidden, scales = tilebed.fused_linear(
        x,
        first,
        x_scales=x_scales,
        weight_scales=first_scales,
        activation="silu",
        gating="stacked",
        out_dtype=E4M3,
        out_scale="blockwise",
    )
    before = (x.float() * spread(x_scales, 1, 128)) @ (first.float() * spread(first_scales, 128, 128)).T
    want, got = F.silu(before[..., :256]) * before[..., 256:], hidden.float() * spread(scales, 1, 128)
    torch.testing.assert_close(scales, torch.unflatten(want, -1, (2, 128)).abs().amax(-1) / 448)
    assert ((got - want).abs() <= want.abs() / 15 + spread(scales, 1, 128) / 512).all()
    y = tilebed.fused_linear(
        hidden, second, x_scales=scales, weight_scales=second_scales, out_dtype=torch.float32
    )
    weight = second.float() * spread(second_scales, 1, 128)
    assert ((y - got @ weight.T).abs() <= (got.abs() @ weight.abs().T) / 64).all()


def test_counts_take_a_padded_buffer_with_each_experts_own_scales() -> None:
    x, scales = whole(2, 6, 256, dtype=E4M3), powers(2, 2, 6).mT
    weight, counts = whole(2, 16, 256, dtype=E4M3), torch.tensor([6, 2], dtype=torch.int32, device=DEVICE)
    y = tilebed.fused_linear(x, weight, x_scales=scales, counts=counts, out_dtype=torch.float32)
    want = (x.float() * spread(scales, 1, 128)) @ weight.float().mT
    assert torch.equal(y[0], want[0]) and torch.equal(y[1, :2], want[1, :2])


def test_scales_need_not_be_divided_as_the_experts_are() -> None:
    x, scales, weight = whole(2, 8, 128, dtype=E4M3), powers(2, 8, 1), whole(4, 16, 128, dtype=E4M3)
    counts = torch.full((4,), 4, dtype=torch.int32, device=DEVICE)
    y = tilebed.fused_linear(x, weight, x_scales=scales, counts=counts, out_dtype=torch.float32)
    assert torch.equal(y.view(4, 4, 16), (x.float() * scales).view(4, 4, 128) @ weight.float().mT)


def test_amax_is_the_largest_magnitude_before_scaling() -> None:
    weight, scale = whole(40, 64), torch.tensor(4.0, device=DEVICE)
    for x in whole(5, 64), whole(5, 64) / 8, whole(0, 64):
        y, amax = tilebed.fused_linear(x, weight, out_dtype=E4M3, out_scale=scale, return_amax=True)
        want = x.float() @ weight.float().T
        assert amax.item() == max(want.abs().flatten().tolist(), default=0)
        assert torch.equal(y.float(), (want / scale).to(E4M3).float())


@pytest.mark.parametrize("has_experts", [False, True])
def test_gated_gradients_are_pytorchs(has_experts: bool) -> None:
    x, weight = torch.randn(6, 32, device=DEVICE), torch.randn(2, 16, 32, device=DEVICE) / 4
    ours = [x.to(BF16).requires_grad_(), (weight if has_experts else weight[0]).to(BF16).requires_grad_()]
    theirs = [tensor.detach().float().requires_grad_() for tensor in ours]
    if has_experts:
        offs, indices = (torch.tensor(v, dtype=torch.int32, device=DEVICE) for v in ([2, 5], [5, 0, 0, 3, 5]))
        y = tilebed.fused_linear(*ours, activation="gelu", gating="interleaved", offs=offs, indices=indices)
        before = torch.cat([theirs[0][indices[:2]] @ theirs[1][0].T, theirs[0][indices[2:]] @ theirs[1][1].T])
        want = F.gelu(before[:, 0::2]) * before[:, 1::2]
    else:
        y, before = tilebed.swiglu(*ours), theirs[0] @ theirs[1].T
        want = F.silu(before[:, :8]) * before[:, 8:]
    gradient = torch.randn_like(y)
    got = y, *torch.autograd.grad(y, ours, gradient)
    for one, other in zip(got, (want, *torch.autograd.grad(want, theirs, gradient.float())), strict=True):
        assert (one - other).norm() <= other.norm() / 100


def test_it_compiles_as_one_graph() -> None:
    x, weight = whole(4, 32), whole(16, 32)
    compiled = torch.compile(tilebed.swiglu, backend="aot_eager", fullgraph=True)
    assert torch.equal(compiled(x, weight), tilebed.swiglu(x, weight))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"weight_type": "u4"}, "rows have 128 values"),
        ({"weight_scales": torch.ones(3, 1)}, "fits no blocks"),
        ({"weight_scales": torch.ones(8, 1)}, "weight_scales must have the type bf16"),
        ({"offs": torch.ones(1)}, "needs offs or counts"),
        ({"bias": torch.ones(7)}, "bias has the shape"),
        ({"zero_point": 300}, "w.zero_point is 300"),
        ({"out_scale": torch.ones(1)}, "y.type is not e4m3"),
    ],
)
def test_a_bad_argument_is_named(keywords: dict[str, Any], message: str) -> None:
    keywords = {name: x.to(DEVICE) if isinstance(x, torch.Tensor) else x for name, x in keywords.items()}
    with pytest.raises(ValueError, match=message):
        tilebed.fused_linear(whole(2, 64), whole(8, 64, dtype=torch.int8), **keywords)


def test_autocast_cannot_give_packed_weights_an_x_of_the_other_type() -> None:
    codes, scales = whole(8, 64, dtype=torch.uint8, low=0, high=256), powers(8, 1, dtype=torch.float16)
    packed, x = tilebed.pack_weight(codes, scales, weight_type="u4"), whole(2, 128, dtype=torch.float16)
    with (
        torch.autocast(DEVICE, BF16),
        pytest.raises(ValueError, match="for an x of float16, but x is bfloat16"),
    ):
        tilebed.fused_linear(x, packed)
    with torch.autocast(DEVICE, torch.float16):
        y = tilebed.fused_linear(x.float(), packed)
    assert torch.equal(y, tilebed.fused_linear(x, packed))


def test_the_size_of_groups_is_not_guessed() -> None:
    x, weight, scales = whole(2, 192), whole(8, 192, dtype=torch.int8), powers(8, 2, dtype=BF16)
    with pytest.raises(ValueError, match="groups of 96.*group_size=128"):
        tilebed.pack_weight(weight, scales)
    with pytest.raises(ValueError, match="they may be 1x64"):
        tilebed.pack_weight(weight, scales, group_size=64)
    want = x.float() @ (weight * spread(scales, 1, 128)[:, :192]).T
    assert torch.equal(tilebed.fused_linear(x, weight, weight_scales=scales, group_size=128), want.to(BF16))
