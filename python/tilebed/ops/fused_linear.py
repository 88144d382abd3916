"""The linear layers of language models: tilebed.fused_linear, tilebed.swiglu and tilebed.pack_weight."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tilebed._operation import Array, Empty, Operation, result_dtype
from tilebed.ops.grouped_mm import grouped_mm
from tilebed.ops.matmul import Activation, activation_backward, linear

Gating = Literal["stacked", "interleaved"]
WeightType = Literal["u4", "s4", "e2m1", "u8", "s8"]
Format = Literal["plain", "gptq", "gptq_v2", "awq", "compressed-tensors"]

# tilebed_type and its bits, and tilebed_weight_format.
_TYPES = {"s8": (8, 8), "u8": (9, 8), "s4": (11, 4), "u4": (12, 4), "e2m1": (14, 4)}
_TYPES_OF_DTYPES = {"int8": 8, "uint8": 9, "float8_e4m3fn": 6}
_FORMATS = {"plain": 0, "gptq": 3, "gptq_v2": 4, "awq": 5, "compressed-tensors": 6}
_PACKED, _PACKED_WITH_ZEROS = 1, 2
_GROUP_SIZES = 128, 64, 32
_BLOCKS = (0, 0), (1, 0), *((1, size) for size in _GROUP_SIZES), (128, 128)


class WeightForm(NamedTuple):
    """How weights are stored, in the terms of linear.h. A type of 0 means the array's own."""

    type: int
    format: int
    rows: int
    columns: int
    experts: int
    block_rows: int
    block_columns: int
    zero_point: int


@dataclass(frozen=True)
class PackedWeight:
    """What pack_weight gives. `data` holds the weights, their scales and their zero points."""

    data: Array
    form: WeightForm
    gating: Gating | None
    dtype: str  # of the x that it serves: "float16" or "bfloat16"


def pack_weight(
    weight: Array,
    scales: Array | None = None,
    zeros: Array | None = None,
    *,
    weight_type: WeightType | None = None,
    format: Format = "plain",
    zero_point: int = 0,
    group_size: int | None = None,
    gating: Gating | None = None,
    dtype: Any = None,
) -> PackedWeight:
    """Puts 4-bit or 8-bit weights into the form that fused_linear multiplies most quickly.

    With the format "plain" the arguments are as for fused_linear. The others take a checkpoint's tensors as
    they are saved, in u4 unless weight_type is "u8": qweight, scales and qzeros, or weight_packed,
    weight_scale and any weight_zero_point. dtype is that of the x to come, float16 or bfloat16. The scales
    must have it too, so it matters only for MXFP4 or where there are none; then it is bfloat16 by default.
    """
    if format not in _FORMATS:
        raise ValueError(f"format is {format!r}, but must be one of {', '.join(_FORMATS)}")
    if format == "plain":
        form = _plain_form(weight, scales, zeros, weight_type, zero_point, group_size)
    else:
        form = _checkpoint_form(weight, scales, zeros, weight_type or "u4", format, zero_point, group_size)
    form = form._replace(type=form.type or _TYPES_OF_DTYPES.get(_name(weight.dtype), 0))
    if dtype is None:
        dtype = "bfloat16" if scales is None or weight_type == "e2m1" else scales.dtype
    if _name(dtype) not in ("float16", "bfloat16"):
        raise ValueError(f"the scales and the x to come must be float16 or bfloat16, not {_name(dtype)}")
    data = PACK_WEIGHT(weight, scales, zeros, list(form), gating, _name(dtype) == "float16")
    if format == "compressed-tensors" and zeros is None:
        form = form._replace(zero_point=128 if weight_type == "u8" else 8)
    return PackedWeight(
        data, form._replace(format=_PACKED if zeros is None else _PACKED_WITH_ZEROS), gating, _name(dtype)
    )


def fused_linear(
    x: Array,
    weight: Array | PackedWeight,
    bias: Array | None = None,
    *,
    weight_scales: Array | None = None,
    weight_zeros: Array | None = None,
    weight_type: WeightType | None = None,
    zero_point: int = 0,
    group_size: int | None = None,
    x_scales: Array | None = None,
    activation: Activation | None = None,
    gating: Gating | None = None,
    offs: Array | None = None,
    counts: Array | None = None,
    indices: Array | None = None,
    typical_rows: int = 0,
    out_dtype: Any = None,
    out_scale: Array | Literal["blockwise"] | None = None,
    return_amax: bool = False,
    out: Array | None = None,
) -> Any:
    """activation(x @ weight.T + bias) in one launch, with quantised operands, a gate and experts.

    x is (..., k), in bfloat16, float16 or float8_e4m3fn. weight is (n, k), or (experts, n, k). With a
    weight_type of 4 bits, each of its bytes holds two values of a row, the first in the low half. Scales have
    one value for each block of their operand, so their shape says what the blocks are. Where the last group
    of a row is short and equal groups would have as many scales, group_size must say so. weight_zeros has a
    byte for each scale.

    With gating, weight and bias have 2 n rows, and the result is activation(gate) * up.

    Experts take `offs` as in grouped_mm, or `counts` with an x of (experts, capacity, k); the rest of each
    expert's result is then undefined. With `indices`, row i of the result comes from row indices[i] of x.

    The result has x's dtype, and an 8-bit x needs out_dtype. One of float8_e4m3fn is divided by out_scale.
    With out_scale="blockwise" the call gives (y, scales), with a scale for each 128 features, ready to be the
    next layer's x and x_scales. With return_amax it gives (y, amax), where amax is the largest magnitude
    before the division, for delayed scaling.
    """
    if isinstance(weight, PackedWeight):
        if weight_scales is not None or weight_zeros is not None or weight_type or zero_point or group_size:
            raise ValueError("a PackedWeight has its own scales, zero points and type")
        if gating not in (None, weight.gating):
            raise ValueError(f"gating is {gating!r}, but the weight was packed for {weight.gating!r}")
        data, form, gating, packed_for = weight.data, weight.form, weight.gating, weight.dtype
    else:
        data, packed_for = weight, None
        form = _plain_form(weight, weight_scales, weight_zeros, weight_type, zero_point, group_size)
    out_dtype = result_dtype(out_dtype, out)
    if out_dtype is None and _bits(x) == 8:
        raise ValueError("an 8-bit x needs out_dtype")
    x_block = [0, 0] if x_scales is None else _blocks_of_tokens(x, x_scales)
    arguments = (
        x,
        data,
        weight_scales,
        weight_zeros,
        list(form),
        gating,
        bias,
        activation,
        x_scales,
        x_block,
    )
    rest = (offs, counts, indices, typical_rows, out_dtype, packed_for)
    if return_amax:
        if out is not None or isinstance(out_scale, str):
            raise ValueError('return_amax takes neither `out` nor out_scale="blockwise"')
        return FUSED_LINEAR_AMAX(*arguments, *rest, out_scale)
    if not isinstance(out_scale, str):
        return FUSED_LINEAR(*arguments, *rest, out_scale, out=out)
    if out_scale != "blockwise" or out is not None:
        raise ValueError('out_scale must be an array, or "blockwise" where there is no `out`')
    y, scales = FUSED_LINEAR_BLOCKWISE(*arguments, *rest)
    return y, scales.T.reshape(*y.shape[:-1], scales.shape[0])


def swiglu(x: Array, weight: Array, bias: Array | None = None) -> Array:
    """silu(gate) * up in one launch, where gate and up are the two halves of x @ weight.T + bias."""
    return fused_linear(x, weight, bias, activation="silu", gating="stacked")


# ---- Shapes ----


def _name(dtype: Any) -> str:
    return str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")


def _bits(array: Array) -> int:
    return 8 * int(array.dtype.itemsize)


def _parts(size: int, part: int) -> int:
    return -(-size // part) if part else 1


def _blocks(
    name: str, shape: Sequence[int], rows: int, columns: int, choices: Sequence[tuple[int, int]] = _BLOCKS
) -> tuple[int, int]:
    """The blocks of a matrix that have scales of this shape."""
    down, across = (*shape, 1, 1)[:2]
    for block in choices:
        if len(shape) <= 2 and (_parts(rows, block[0]), _parts(columns, block[1])) == (down, across):
            return block
    sizes = ", ".join(f"{height or rows}x{width or columns}" for height, width in choices)
    raise ValueError(
        f"{name} has the shape {tuple(shape)}, which fits no blocks of a {rows} x {columns} matrix; "
        f"they may be {sizes}"
    )


def _blocks_of_weights(
    name: str, shape: Sequence[int], rows: int, columns: int, group_size: int | None
) -> tuple[int, int]:
    """Checkpoints write -1 for one group in each row."""
    if group_size is not None:
        if group_size not in (*_GROUP_SIZES, -1):
            raise ValueError(f"group_size is {group_size}, but must be 32, 64, 128, or -1 for whole rows")
        return _blocks(name, shape, rows, columns, [(1, max(group_size, 0))])
    height, width = _blocks(name, shape, rows, columns)
    if height == 1 and width and columns % width and columns % shape[1] == 0:
        raise ValueError(
            f"{name} has the shape {tuple(shape)}, which suggests groups of {columns // shape[1]}, and those "
            f"are not supported; for groups of {width} of which the last is short, pass group_size={width}"
        )
    return height, width


def _blocks_of_tokens(x: Array, scales: Array) -> list[int]:
    shape = scales.shape
    if scales.ndim == x.ndim > 2 and shape[:-1] == x.shape[:-1]:
        shape = (math.prod(shape[:-1]), shape[-1])
    return [*_blocks("x_scales", shape, math.prod(x.shape[:-1]), x.shape[-1])]


def _type_and_bits(weight_type: str) -> tuple[int, int]:
    if weight_type not in _TYPES:
        raise ValueError(f"weight_type is {weight_type!r}, but must be one of {', '.join(_TYPES)}")
    return _TYPES[weight_type]


def _experts_of(weight: Array, *others: Array | None) -> int:
    if weight.ndim not in (2, 3) or 0 in weight.shape[:-2]:
        raise ValueError(
            f"weight has the shape {tuple(weight.shape)}, but must be a matrix, or one for each expert"
        )
    if weight.ndim == 3 and any(
        x is not None and (x.ndim != 3 or x.shape[0] != weight.shape[0]) for x in others
    ):
        raise ValueError("the scales and zero points must have a matrix for each expert")
    return int(weight.shape[0]) if weight.ndim == 3 else 0


def _plain_form(
    weight: Array,
    scales: Array | None,
    zeros: Array | None,
    weight_type: str | None,
    zero_point: int,
    group_size: int | None,
) -> WeightForm:
    experts = _experts_of(weight, scales, zeros)
    number, bits = _type_and_bits(weight_type) if weight_type else (0, _bits(weight))
    rows, columns = weight.shape[-2], weight.shape[-1] * _bits(weight) // bits
    if zeros is not None and (scales is None or zeros.shape != scales.shape):
        raise ValueError("the zero points must have the shape of the scales")
    if not weight_type and _name(weight.dtype) == "int32":
        raise ValueError("an int32 weight needs its weight_type, or pack_weight with a checkpoint's format")
    block = 0, 0
    if scales is not None:
        size = 32 if weight_type == "e2m1" and group_size is None else group_size
        block = _blocks_of_weights("weight_scales", scales.shape[bool(experts) :], rows, columns, size)
    return WeightForm(number, 0, rows, columns, experts, block[0], block[1], zero_point)


def _checkpoint_form(
    weight: Array,
    scales: Array | None,
    zeros: Array | None,
    weight_type: str,
    format: str,
    zero_point: int,
    group_size: int | None,
) -> WeightForm:
    experts = _experts_of(weight, scales, zeros)
    number, bits = _type_and_bits(weight_type)
    if (
        scales is None
        or scales.ndim != weight.ndim
        or any(x is not None and _bits(x) != 32 for x in (weight, zeros))
    ):
        raise ValueError("a checkpoint has a matrix of scales, and int32 weights and zero points")
    (first, second), per_word, by_rows = weight.shape[-2:], 32 // bits, format == "compressed-tensors"
    rows, columns = (
        (first, second * per_word)
        if by_rows
        else (second * per_word, first)
        if format == "awq"
        else (second, first * per_word)
    )
    shape = scales.shape[-2:] if by_rows else scales.shape[-2:][::-1]
    block = _blocks_of_weights("scales", shape, rows, columns, group_size)
    of_zeros = (_parts(rows, per_word), shape[1])[:: 1 if by_rows else -1]
    if zeros is not None and tuple(zeros.shape[zeros.ndim - 2 :]) != of_zeros:
        raise ValueError(f"zeros has the shape {tuple(zeros.shape)}, but its matrices must be {of_zeros}")
    return WeightForm(number, _FORMATS[format], rows, columns, experts, block[0], block[1], zero_point)


def _packed_bytes(form: WeightForm, gating: Gating | None, has_zeros: bool) -> int:
    bits, groups = 4 if form.type > 10 else 8, 128 // (form.block_columns or 128)
    halves = 2 if gating else 1
    tiles = max(form.experts, 1) * halves * _parts(form.rows // halves, 64) * _parts(form.columns, 128)
    return tiles * 64 * (16 * bits + groups * (2 + has_zeros))


def _features(form: WeightForm, gating: Gating | None) -> int:
    if gating and form.rows % 2:
        raise ValueError(f"the weight has {form.rows} rows, but a gate needs an even number")
    return form.rows // 2 if gating else form.rows


def _allocate_packed(
    empty: Empty, weight: Array, scales: Any, zeros: Any, form: Sequence[int], gating: Any, is_f16: bool
) -> Array:
    _features(WeightForm(*form), gating)
    return empty(
        weight, (_packed_bytes(WeightForm(*form), gating, zeros is not None) * 8 // _bits(weight),), None
    )


def _allocate(empty: Empty, x: Array, weight: Array, *others: Any) -> Array:
    _, _, numbers, gating, _, _, _, _, offs, counts, indices, _, out_dtype, packed_for = others[:14]
    form = WeightForm(*numbers)
    if packed_for not in (None, _name(x.dtype)):
        raise ValueError(
            f"the weight was packed for an x of {packed_for}, but x is {_name(x.dtype)}, after any autocast"
        )
    if x.ndim == 0 or x.shape[-1] != form.columns:
        raise ValueError(
            f"x has the shape {tuple(x.shape)}, but the weight's rows have {form.columns} values"
        )
    if (offs is not None) + (counts is not None) != bool(form.experts):
        raise ValueError("a weight of (experts, n, k) needs offs or counts, and any other takes neither")
    size = math.prod(weight.shape) * _bits(weight) // 8
    if form.format and size != _packed_bytes(form, gating, form.format == _PACKED_WITH_ZEROS):
        raise ValueError("the packed weight's data does not have the size that its form says")
    tokens = x.shape[:-1] if indices is None else indices.shape
    return empty(x, (*tokens, _features(form, gating)), out_dtype)


def _float32(x: Array) -> Any:
    return sys.modules["torch"].float32 if str(x.dtype).startswith("torch.") else "float32"


def _allocate_blockwise(empty: Empty, x: Array, *others: Any) -> tuple[Array, Array]:
    y = _allocate(empty, x, *others)
    return y, empty(x, (_parts(y.shape[-1], 128), math.prod(y.shape[:-1])), _float32(x))


def _allocate_with_amax(empty: Empty, x: Array, *others: Any) -> tuple[Array, Array]:
    return _allocate(empty, x, *others), empty(x, (), _float32(x))


# ---- Gradients ----


def _backward(
    gradient: Array, needed: Sequence[bool], x: Array, weight: Array, *others: Any
) -> Sequence[Any]:
    """The gate and up are computed again, so that the forward call need not store them."""
    import torch

    _, _, form, gating, bias, activation, _, _, offs, counts, indices = others[:11]
    is_plain = weight.dtype == x.dtype and _bits(x) == 16 and not form[1] and _bits(gradient) > 8
    if not is_plain or counts is not None or (offs is not None and needed[6]):
        raise NotImplementedError(
            "tilebed.fused_linear has gradients only for 16-bit operands, "
            "and none with counts or for experts' biases"
        )
    rows = x.reshape(-1, x.shape[-1])
    picked = None if indices is None else indices.flatten().clamp(0, len(rows) - 1)
    tokens, gradient = rows if picked is None else rows[picked], gradient.reshape(-1, gradient.shape[-1])
    is_activated = activation not in (None, "identity")
    if gating or is_activated:
        gate = before = fused_linear(tokens, weight, bias, offs=offs, out_dtype=torch.float32)
        axis = -1 if gating == "interleaved" else -2
        if gating:
            gate, up = before.unflatten(-1, (-1, 2) if axis == -1 else (2, -1)).unbind(axis)
            of_up, gradient = gradient * _activate(gate, activation), gradient * up
        gradient = activation_backward(gradient.float(), gate, activation) if is_activated else gradient
        if gating:
            gradient = torch.stack((gradient, of_up), axis).flatten(-2)
    of_bias = gradient.sum(0, dtype=torch.float32).to(bias.dtype).reshape(bias.shape) if needed[6] else None
    gradient, of_x, of_weight = gradient.to(x.dtype), None, None
    if needed[0]:
        of_x = linear(gradient, weight.T) if offs is None else grouped_mm(gradient, weight, offs)
        of_x = (of_x if picked is None else torch.zeros_like(rows).index_add(0, picked, of_x)).reshape(
            x.shape
        )
    if needed[1]:
        of_weight = linear(gradient.T, tokens.T) if offs is None else grouped_mm(gradient.T, tokens, offs)
    return of_x, of_weight, None, None, None, None, of_bias


def _activate(x: Array, activation: Activation | None) -> Array:
    import torch.nn.functional as functional

    if activation == "gelu_tanh":
        return functional.gelu(x, approximate="tanh")
    return x if activation in (None, "identity") else getattr(functional, str(activation))(x)


_WEIGHT = "Tensor weight, Tensor? weight_scales, Tensor? weight_zeros, int[] form, str? gating"
_LAYER = (
    f"Tensor x, {_WEIGHT}, Tensor? bias, str? activation, Tensor? x_scales, int[] x_block, Tensor? offs,"
    " Tensor? counts, Tensor? indices, int typical_rows, ScalarType? out_dtype, str? packed_for"
)
PACK_WEIGHT = Operation("pack_weight", f"({_WEIGHT}, bool is_f16) -> Tensor", _allocate_packed)
FUSED_LINEAR = Operation(
    "fused_linear", f"({_LAYER}, Tensor? out_scale) -> Tensor", _allocate, _backward, autocast=(0, 1)
)
FUSED_LINEAR_BLOCKWISE = Operation(
    "fused_linear_blockwise", f"({_LAYER}) -> (Tensor, Tensor)", _allocate_blockwise, autocast=(0, 1)
)
FUSED_LINEAR_AMAX = Operation(
    "fused_linear_amax",
    f"({_LAYER}, Tensor? out_scale) -> (Tensor, Tensor)",
    _allocate_with_amax,
    autocast=(0, 1),
    accumulates=True,
)
