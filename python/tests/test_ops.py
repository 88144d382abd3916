"""tilebed's operations on PyTorch's tensors: on the GPU if there is one, or else on the simulator."""

import functools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilebed
import tilebed.torch

DEVICE = "cuda" if torch.cuda.is_available() and "sim" not in os.environ.get("TILEBED_DEVICE", "") else "cpu"
ACTIVATIONS: dict[Any, Any] = {
    None: lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": functools.partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}


@pytest.fixture(autouse=True)
def simulated() -> Iterator[None]:
    torch.manual_seed(1)
    with tilebed.simulate(80):
        yield


def whole(*shape: int, dtype: torch.dtype = torch.float64, grad: bool = False) -> torch.Tensor:
    """Small whole numbers, whose products are exact."""
    return torch.randint(-3, 4, shape, device=DEVICE).to(dtype).requires_grad_(grad)


def real(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device=DEVICE, dtype=torch.float64, requires_grad=True)


SHAPES = [
    ((5, 7), (7, 3)),
    ((7,), (7, 3)),
    ((5, 7), (7,)),
    ((7,), (7,)),
    ((2, 3, 5, 7), (7, 3)),
    ((7,), (2, 7, 3)),
    ((2, 5, 7), (2, 7, 3)),
    ((2, 1, 5, 7), (3, 7, 4)),
    ((5, 0), (0, 3)),
    ((0, 5, 7), (1, 7, 3)),
]


@pytest.mark.parametrize(("of_a", "of_b"), SHAPES)
def test_matmul_broadcasts_as_pytorch_does(of_a: tuple[int], of_b: tuple[int]) -> None:
    a, b = whole(*of_a, grad=True), whole(*of_b, grad=True)
    ours, theirs = tilebed.matmul(a, b), a @ b
    assert torch.equal(ours, theirs)
    weights = whole(*theirs.shape)
    gradients = [torch.autograd.grad(result, (a, b), weights) for result in (ours, theirs)]
    assert all(map(torch.equal, *gradients))


def test_any_strides_give_the_same_result() -> None:
    base, b = whole(4, 6, 12, 14), whole(7, 3)
    views = [
        base[0, 0, :, :7],
        base[0, 0, :7].T,
        base[0, 0, ::2, ::2],
        base[0, 0, :1, :7].expand(5, 7),
        base[..., :7].transpose(0, 2),
        base[:, ::2, 1:3, 2:9],
        base[0, 0, 0, ::2],
        torch._neg_view(base[0, 0, :, :7]),
    ]
    for a in views:
        assert torch.equal(tilebed.matmul(a, b), a @ b)
        assert torch.equal(tilebed.linear(a, b.T), a @ b)


def test_an_input_may_start_at_any_byte() -> None:
    """As the tensors of a safetensors file may."""
    a = torch.randint(-3, 4, (5, 5)).float()
    mapped = torch.frombuffer(bytearray(b"xx" + a.numpy().tobytes()), dtype=a.dtype, offset=2).view(5, 5)
    assert mapped.data_ptr() % 4 == 2
    assert torch.equal(tilebed.linear(a, mapped), a @ a.T)


def test_bias_and_scales_broadcast() -> None:
    a, b = whole(2, 5, 7), whole(7, 3)
    rows, columns, one = whole(5, 1), whole(6)[::2], whole()
    assert torch.equal(tilebed.matmul(a, b, bias=rows), a @ b + rows)
    assert torch.equal(tilebed.matmul(a, b, bias=columns, scale_a=one), a @ b * one + columns)
    assert torch.equal(tilebed.matmul(a, b, scale_a=rows, scale_b=columns), a @ b * rows * columns)


def test_out_is_filled_in_place_and_nothing_around_it() -> None:
    a, b, whole_out = whole(5, 7), whole(7, 3), whole(4, 9)
    expected = whole_out.clone()
    expected[:3, :5] = (a @ b).T
    out = whole_out[:3, :5].T
    assert tilebed.matmul(a, b, out=out) is out
    assert torch.equal(whole_out, expected)
    assert out._version > 0


@pytest.mark.parametrize(
    ("dtype", "out_dtype"),
    [(torch.bfloat16, None), (torch.int8, torch.int32), (torch.float8_e4m3fn, torch.float32)],
)
def test_other_types(dtype: torch.dtype, out_dtype: torch.dtype | None) -> None:
    a, b = whole(9, 16), whole(5, 16).T
    with tilebed.simulate(90):
        result = tilebed.matmul(a.to(dtype), b.to(dtype), out_dtype=out_dtype)
    assert result.dtype == (out_dtype or dtype)
    assert torch.equal(result.double(), a @ b)


def test_numpy_arrays_run_on_the_simulator() -> None:
    a = np.arange(35.0).reshape(5, 7)
    a.flags.writeable = False
    assert np.array_equal(tilebed.matmul(a[::-1], a.T), a[::-1] @ a.T)
    with pytest.raises(ValueError, match="out is read-only"):
        tilebed.matmul(a, np.eye(7), out=a)


def test_bad_arguments_are_named() -> None:
    a, b = whole(5, 7), whole(7, 3)
    square, batches = whole(7, 7), whole(3, 3, 4, 4)
    refusals: list[tuple[str, Any]] = [
        (r"\(5, 7\) and b \(5, 7\)", lambda: tilebed.matmul(a, a)),
        (r"weight \(7, 3\)", lambda: tilebed.linear(a, b)),
        ("bias has the shape", lambda: tilebed.matmul(a, b, bias=whole(4))),
        ("one of 'identity', 'relu'", lambda: tilebed.matmul(a, b, activation="tanh")),  # type: ignore[arg-type]
        ("b's dtype is f32", lambda: tilebed.matmul(a, b.float())),
        ("weight's dtype is f32, but .* x's dtype", lambda: tilebed.linear(a, a.float())),
        (r"scale_a has the shape \(7,\)", lambda: tilebed.matmul(square, square, scale_a=whole(7))),
        ("but out is", lambda: tilebed.matmul(a, b, out=whole(5, 3), out_dtype=torch.float32)),
        ("a is int64", lambda: tilebed.matmul(a.long(), b.long())),
        ("out has the shape", lambda: tilebed.matmul(a, b, out=whole(3, 5))),
        ("out must have contiguous", lambda: tilebed.matmul(a, b, out=whole(10, 6)[::2, ::2])),
        ("overlap", lambda: tilebed.matmul(square, square, out=square)),
        ("out overlaps a", lambda: tilebed.matmul(batches[:2], whole(3, 4, 4), out=batches[1:])),
        ("out must have", lambda: tilebed.matmul(batches, batches[0], out=whole(3, 4, 4).expand(3, 3, 4, 4))),
    ]
    for message, call in refusals:
        with pytest.raises(ValueError, match=message):
            call()
    strangers = [
        ("not list", [[1.0]], b),
        ("b is list", a, [[1.0]]),
        ("b is Tensor, but must be ndarray", a.cpu().numpy(), b),
        ("b is ndarray, but must be Tensor", a, b.cpu().numpy()),
        ("must be dense", a, b.to_sparse()),
    ]
    for message, left, right in strangers:
        with pytest.raises(TypeError, match=message):
            tilebed.matmul(left, right)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_linear_and_its_gradients(activation: Any) -> None:
    x, weight, bias = real(2, 2, 3), real(2, 3), real(2)
    function = functools.partial(tilebed.linear, activation=activation)
    torch.testing.assert_close(function(x, weight, bias), ACTIVATIONS[activation](F.linear(x, weight, bias)))
    assert torch.autograd.gradcheck(function, (x, weight, bias))
    assert torch.autograd.gradgradcheck(function, (x, weight, bias), fast_mode=True)


def test_gradcheck_of_matmul() -> None:
    def function(a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor) -> Any:
        return tilebed.matmul(a, b, bias=bias, activation="gelu")

    assert torch.autograd.gradcheck(function, (real(2, 1, 2, 3), real(2, 3, 2), real(2, 1)))


@pytest.mark.parametrize(("of_a", "of_b"), [((9, 4), (3, 4, 2)), ((2, 9), (9, 4)), ((3, 2, 4), (4, 9))])
def test_grouped_mm_divides_each_size(of_a: tuple[int, ...], of_b: tuple[int, ...]) -> None:
    a, b = whole(*of_a, grad=True), whole(*of_b, grad=True)
    offs = torch.tensor([3, 3, 8], dtype=torch.int32, device=DEVICE)
    parts = list(enumerate([slice(0, 3), slice(3, 3), slice(3, 8)]))
    if b.ndim == 3:
        expected = F.pad(torch.cat([a[part] @ b[g] for g, part in parts]), (0, 0, 0, 1))
    elif a.ndim == 3:
        expected = F.pad(torch.cat([a[g] @ b[:, part] for g, part in parts], 1), (0, 1))
    else:
        expected = torch.stack([a[:, part] @ b[part] for _, part in parts])
    assert torch.equal(tilebed.grouped_mm(a, b, offs), expected)
    assert torch.autograd.gradcheck(tilebed.grouped_mm, (a, b, offs), fast_mode=True)


def test_grouped_mm_stays_inside_its_arrays_whatever_the_offsets() -> None:
    a, b = whole(9, 4), whole(2, 4, 2)
    offs = torch.tensor([-5, 1000], dtype=torch.int32, device=DEVICE)
    assert torch.equal(tilebed.grouped_mm(a, b, offs), a @ b[1])
    with pytest.raises(ValueError, match="offs must be int32"):
        tilebed.grouped_mm(a, b, offs.long())
    with pytest.raises(ValueError, match="one value for each group"):
        tilebed.grouped_mm(a, b, offs[:1])


def test_opcheck() -> None:
    offs = torch.tensor([3, 8], dtype=torch.int32, device=DEVICE)
    torch.library.opcheck(torch.ops.tilebed.grouped_mm, (real(9, 4), real(2, 4, 3), offs, None))
    torch.library.opcheck(torch.ops.tilebed.linear, (real(2, 5, 7), real(3, 7), real(3), "silu"))
    torch.library.opcheck(
        torch.ops.tilebed.matmul, (real(2, 5, 7), real(7, 3), real(3), "relu", None, None, "plain", None)
    )


def test_a_swapped_model_trains_under_torch_compile() -> None:
    layers = [torch.nn.Linear(7, 9), torch.nn.ReLU(), torch.nn.Linear(9, 3, bias=False)]
    model = torch.nn.Sequential(*layers).to(DEVICE, torch.float64)
    x, parameters = real(5, 7), list(model.parameters())
    expected = torch.autograd.grad(model(x).square().sum(), parameters)
    targets: list[str] = []

    def backend(graph: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Any:
        targets.extend(str(node.target) for node in graph.graph.nodes)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(tilebed.torch.swap_linear(model), backend=backend, fullgraph=True, dynamic=True)
    torch.testing.assert_close(torch.autograd.grad(compiled(x).square().sum(), parameters), expected)
    assert targets.count("tilebed.linear") == 2


def test_a_swapped_model_can_be_traced_symbolically() -> None:
    model = tilebed.torch.swap_linear(torch.nn.Sequential(torch.nn.Linear(7, 3)).to(DEVICE))
    traced, x = torch.fx.symbolic_trace(model), whole(5, 7, dtype=torch.float32)
    assert "tilebed" in traced.code and torch.equal(traced(x), model(x))


def test_autocast_vmap_and_meta_tensors() -> None:
    x, weight = whole(9, 16, dtype=torch.float32), whole(5, 16, dtype=torch.float32)
    with tilebed.simulate(90), torch.autocast(DEVICE, torch.bfloat16):
        torch.testing.assert_close(tilebed.linear(x, weight), F.linear(x, weight), rtol=0, atol=0)
    x, weight = whole(2, 5, 7), whole(3, 7)
    assert torch.equal(torch.vmap(tilebed.linear, (0, None))(x, weight), x @ weight.T)
    assert tilebed.linear(x.to("meta"), weight.to("meta")).shape == (2, 5, 3)


def test_a_forward_derivative_is_refused_and_not_dropped() -> None:
    forward_ad: Any = torch.autograd.forward_ad
    with forward_ad.dual_level(), pytest.raises(NotImplementedError):
        tilebed.linear(forward_ad.make_dual(whole(5, 7), whole(5, 7)), whole(3, 7))
    x, weight = whole(5, 7), whole(3, 7)
    transforms: Any = torch.func
    for layer in (tilebed.linear, lambda x, weight: torch.ops.tilebed.linear(x, weight, None, None)):
        with pytest.raises(NotImplementedError, match="forward-mode"):
            transforms.jvp(layer, (x, weight), (x, weight))
        with pytest.raises(NotImplementedError, match="forward-mode"):
            transforms.jacfwd(layer)(x, weight)
