"""Between the frameworks' dtypes and the testbed's names for types."""

import importlib
from typing import Any

import numpy as np

DTYPE_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "tf32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "s8": "int8",
    "u8": "uint8",
    "s32": "int32",
}


def is_torch(dtype: Any) -> bool:
    return type(dtype).__module__ == "torch"


def name_of(dtype: Any) -> str:
    """The testbed's name for a dtype of PyTorch's or NumPy's."""
    if isinstance(dtype, str):  # NumPy would take "f16" for a float of 16 bytes
        raise TypeError(f"{dtype!r} is a string; give a dtype, such as numpy.float16 or torch.float16")
    given = str(dtype).removeprefix("torch.") if is_torch(dtype) else np.dtype(dtype).name
    for name, own in DTYPE_NAMES.items():
        if own == given:
            return name
    raise ValueError(f"the testbed has no {given}; it has {', '.join(dict.fromkeys(DTYPE_NAMES.values()))}")


def numpy_dtype(name: str) -> Any:
    own = DTYPE_NAMES[name]
    return np.dtype(getattr(np if hasattr(np, own) else importlib.import_module("ml_dtypes"), own))


def types_option(a: Any, b: Any, d: Any, accumulator: Any, tf32: bool) -> str:
    """As the command's --types."""
    names = [name_of(dtype) for dtype in (a, b, d, accumulator) if dtype is not None]
    if tf32 and names[:2] != ["f32", "f32"]:
        raise ValueError("tf32=True is for float32 inputs")
    return ":".join(["tf32", "tf32", *names[2:]] if tf32 else names)
