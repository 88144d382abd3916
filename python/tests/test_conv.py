"""tilebed.conv against PyTorch's convolutions, on whole numbers, which both must get exactly."""

from collections.abc import Iterator
from typing import Any

import pytest
import torch

import tilebed

CONVOLUTIONS: dict[int, Any] = {
    3: torch.nn.functional.conv1d,
    4: torch.nn.functional.conv2d,
    5: torch.nn.functional.conv3d,
}


@pytest.fixture(autouse=True, scope="module")
def simulator() -> Iterator[None]:
    with tilebed.simulate(80):
        yield


def whole(*shape: int) -> torch.Tensor:
    return (
        torch.randint(-2, 3, shape, generator=torch.Generator().manual_seed(sum(shape)))
        .float()
        .requires_grad_()
    )


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("x_shape", "weight_shape", "options"),
    [
        ((2, 3, 11, 9), (5, 3, 3, 2), {"stride": (2, 1), "padding": (1, 2), "dilation": (1, 3)}),
        ((1, 4, 5, 6, 7), (6, 2, 2, 3, 1), {"stride": (1, 3, 2), "padding": 1, "groups": 2}),
        ((2, 5, 13), (5, 1, 4), {"padding": "same", "groups": 5}),
        ((0, 2, 4, 4), (3, 2, 3, 3), {"padding": "valid"}),
    ],
)
def test_the_result_and_every_gradient_are_pytorchs(x_shape: Any, weight_shape: Any, options: Any) -> None:
    inputs = whole(*x_shape), whole(*weight_shape), whole(weight_shape[0])
    ours = tilebed.conv(*inputs, **options, activation="relu")
    theirs = CONVOLUTIONS[len(x_shape)](*inputs, **options).relu()
    assert torch.equal(ours, theirs)
    gradient = whole(*ours.shape)
    both = [torch.autograd.grad(y, inputs, gradient, create_graph=True) for y in (ours, theirs)]
    torch.testing.assert_close(*both, rtol=0, atol=0)
    second = [
        torch.autograd.grad(dx.square().sum() + dw.sum(), (*inputs[:2], gradient), materialize_grads=True)
        for dx, dw, _ in both
    ]
    torch.testing.assert_close(*second, rtol=0, atol=0)


def test_one_image_needs_no_batch_and_one_size_serves_every_axis() -> None:
    x, weight = whole(3, 6, 5), whole(4, 3, 3, 3)
    assert torch.equal(tilebed.conv(x, weight, padding=[1]), torch.conv2d(x, weight, padding=[1]))


def test_the_gradients_have_calls_of_their_own() -> None:
    x, weight, gradient = whole(1, 3, 8, 7), whole(4, 3, 3, 3), whole(1, 4, 4, 4)
    dx, dw = torch.autograd.grad(torch.nn.functional.conv2d(x, weight, None, 2, 1), (x, weight), gradient)
    assert torch.equal(tilebed.conv_data_gradient(x.shape, weight, gradient, 2, 1), dx)
    assert torch.equal(tilebed.conv_weight_gradient(x, weight.shape, gradient, 2, 1), dw)
    with pytest.raises(ValueError, match=r"the convolution's result has \(1, 4, 6, 5\)"):
        tilebed.conv_data_gradient(x.shape, weight, gradient)


def test_numpy_arrays_serve_too() -> None:
    x, weight = whole(1, 3, 5, 5).detach(), whole(2, 3, 3, 3).detach()
    assert (tilebed.conv(x.numpy(), weight.numpy()) == torch.nn.functional.conv2d(x, weight).numpy()).all()


@pytest.mark.parametrize(
    ("weight_shape", "options", "message"),
    [
        ((2, 4, 3, 3), {}, "channels / groups"),
        ((2, 3, 7, 3), {}, "does not fit"),
        ((2, 3, 3, 3), {"stride": 0}, "stride is 0"),
        ((2, 3, 3, 3), {"padding": (1, 1, 1)}, "one or 2 integers"),
        ((2, 3, 3, 3), {"padding": "same", "stride": 2}, "needs a stride of 1"),
    ],
)
def test_a_bad_argument_is_named(weight_shape: Any, options: Any, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        tilebed.conv(whole(1, 3, 5, 5), whole(*weight_shape), **options)
