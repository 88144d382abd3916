"""Times a model of Llama 3 8B's shape, with random bf16 weights, before and after swap_linear.

The model is plain eager PyTorch, with a separate layer for each of its projections. Decoding is one token at
batch 1 after 512 others, in a CUDA graph. Prefill is eager. The two models share their weights and take
turns, and each figure is a median. Logits are compared with those of the same model in float32.
"""

import copy
import functools
import statistics
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import tilebed.torch

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD, VOCABULARY = 32, 4096, 14336, 32, 8, 128, 128256
CONTEXT, PROMPTS = 512, (512, 2048)


def rotate(x: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    return torch.addcmul(x * cos, x.roll(HEAD // 2, -1), signed_sin)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        linear = functools.partial(nn.Linear, bias=False)
        self.q, self.o = linear(WIDTH, WIDTH), linear(WIDTH, WIDTH)
        self.k, self.v = linear(WIDTH, KV_HEADS * HEAD), linear(WIDTH, KV_HEADS * HEAD)
        self.gate, self.up, self.down = linear(WIDTH, HIDDEN), linear(WIDTH, HIDDEN), linear(HIDDEN, WIDTH)
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH, 1e-5), nn.RMSNorm(WIDTH, 1e-5)
        self.cache = torch.zeros(2, 1, max(PROMPTS), KV_HEADS, HEAD)

    def forward(self, x: Tensor, start: int, cos: Tensor, sin: Tensor) -> Tensor:
        h, end = self.first_norm(x), start + x.shape[1]
        q, k, v = (projection(h).unflatten(-1, (-1, HEAD)) for projection in (self.q, self.k, self.v))
        self.cache[0, :, start:end], self.cache[1, :, start:end] = rotate(k, cos, sin), v
        q, k, v = (t.transpose(1, 2) for t in (rotate(q, cos, sin), *self.cache[:, :, :end].to(x.dtype)))
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=start == 0, enable_gqa=True)
        x = x + self.o(attended.transpose(1, 2).flatten(2))
        h = self.second_norm(x)
        gate, up = self.gate(h), self.up(h)
        result: Tensor = x + self.down(F.silu(gate) * up)
        return result


class Llama(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.norm = nn.Embedding(VOCABULARY, WIDTH), nn.RMSNorm(WIDTH, 1e-5)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        frequencies = 500000.0 ** -(torch.arange(0, HEAD, 2).float() / HEAD)
        angles = torch.arange(max(PROMPTS))[:, None, None] * frequencies
        self.cos = torch.cat([angles.cos(), angles.cos()], -1).bfloat16()
        self.sin = torch.cat([-angles.sin(), angles.sin()], -1).bfloat16()

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        """The last token's logits."""
        x, positions = self.embedding(tokens), slice(start, start + tokens.shape[1])
        for layer in self.layers:
            x = layer(x, start, self.cos[positions], self.sin[positions])
        logits: Tensor = self.head(self.norm(x[:, -1]))
        return logits


def compare(name: str, runs: list[Callable[[], Any]], samples: int) -> None:
    times: list[list[float]] = [[], []]
    for turn in range(2 * samples):
        which = (turn + turn // 2) % 2  # neither always runs first, as the GPU heats
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(2)]  # type: ignore[no-untyped-call]
        marks[0].record()
        runs[which]()
        marks[1].record()
        marks[1].synchronize()
        times[which].append(marks[0].elapsed_time(marks[1]))
    theirs, ours = map(statistics.median, times)
    print(f"{name}: PyTorch {theirs:.3f} ms, tilebed {ours:.3f} ms, ratio {theirs / ours:.3f}")


def check_logits(name: str, exact: Tensor, theirs: Tensor, ours: Tensor) -> None:
    errors = [float((logits - exact).norm() / exact.norm()) for logits in (theirs, ours)]
    same = bool(theirs.argmax() == ours.argmax())
    print(
        f"{name} logits: relative error PyTorch {errors[0]:.4f}, tilebed {errors[1]:.4f}; same token: {same}"
    )
    assert errors[1] < 1.25 * errors[0]


@torch.no_grad()
def main() -> None:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    torch.manual_seed(1)
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        model, tokens = Llama(), torch.randint(VOCABULARY, (1, max(PROMPTS)))
    shared = {id(parameter): parameter for parameter in model.parameters()}
    models = [model, tilebed.torch.swap_linear(copy.deepcopy(model, shared))]
    prompt, token = tokens[:, :CONTEXT], tokens[:, CONTEXT : CONTEXT + 1]

    wide = copy.deepcopy(model).float()
    exact = wide(prompt), wide(token, CONTEXT)
    del wide
    check_logits("Prefill", exact[0], *(each(prompt) for each in models))

    graphs, logits = [torch.cuda.CUDAGraph() for _ in models], []
    for graph, each in zip(graphs, models, strict=True):
        each(token, CONTEXT)
        with torch.cuda.graph(graph):
            logits.append(each(token, CONTEXT))
    compare("Decode", [graph.replay for graph in graphs], 40)
    check_logits("Decode", exact[1], *logits)

    for length in PROMPTS:
        compare(f"Prefill of {length}", [functools.partial(each, tokens[:, :length]) for each in models], 12)


if __name__ == "__main__":
    main()
