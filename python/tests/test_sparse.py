"""tilebed.sparse_linear against PyTorch's dense layer, on whole numbers, which both must get exactly."""

from collections.abc import Iterator

import pytest
import torch

import tilebed


@pytest.fixture(autouse=True, scope="module")
def simulator() -> Iterator[None]:
    with tilebed.simulate(80):
        yield


def whole(*shape: int) -> torch.Tensor:
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(sum(shape))).float()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8])
def test_a_sparse_layer_is_the_dense_one(dtype: torch.dtype) -> None:
    x, bias = whole(2, 3, 44), whole(70)
    weight = whole(70, 44) * (whole(70, 11, 4).argsort() < 2).flatten(1)
    compressed = tilebed.compress(weight.to(dtype))
    y = tilebed.sparse_linear(x.to(dtype), compressed, bias, activation="relu", out_dtype=torch.float32)
    assert torch.equal(y, torch.nn.functional.linear(x, weight, bias).relu())
    with pytest.raises(ValueError, match="the weight's is"):
        tilebed.sparse_linear(x[..., 1:], compressed)
    with pytest.raises(ValueError, match="x's dtype"):
        tilebed.sparse_linear(x.half(), compressed)
    with pytest.raises(TypeError, match="what tilebed.compress gives"):
        tilebed.sparse_linear(x, weight)  # type: ignore[arg-type]


def test_a_dense_weight_is_refused() -> None:
    with pytest.raises(ValueError, match="row 0 has more than two"):
        tilebed.compress(torch.ones(4, 8, dtype=torch.bfloat16))
