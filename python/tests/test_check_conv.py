"""PyTorch's convolutions as subjects of the testbed, whose references also judge ours."""

from typing import Any

import pytest
import torch
from torch.nn import functional, grad

from tilebed.testing import GemmFailure, check_conv


@pytest.mark.parametrize(
    ("function", "kind", "axes"),
    [
        (functional.conv1d, "forward", 1),
        (functional.conv2d, "forward", 2),
        (grad.conv2d_input, "data_gradient", 2),
        (grad.conv3d_weight, "weight_gradient", 3),
    ],
)
def test_pytorch_passes(function: Any, kind: Any, axes: int) -> None:
    check_conv(
        function, torch.float32, kind, axes=axes, bias=kind == "forward", limits="nonempty", level="quick"
    )


def flips_the_filter(x: torch.Tensor, weight: torch.Tensor, **geometry: Any) -> torch.Tensor:
    return functional.conv2d(x, weight.flip(2), **geometry)


def test_a_flipped_filter_fails() -> None:
    with pytest.raises(GemmFailure, match=r"check_conv\(.*filter_h=2"):
        check_conv(flips_the_filter, torch.float32, limits="nonempty", level="quick")


def test_bad_keywords_are_named() -> None:
    with pytest.raises(ValueError, match="axes is 4"):
        check_conv(functional.conv2d, torch.float32, axes=4)
