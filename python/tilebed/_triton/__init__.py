"""Triton on the simulator. Only this folder imports Triton."""

import contextlib
import hashlib
import warnings
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from triton import knobs
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler.compiler import ASTSource
from triton.runtime import driver as drivers

from tilebed._simulator import Simulator
from tilebed._triton import autotuning
from tilebed._triton.driver import Driver

_assembled_hash, _text_hash = CUDABackend.hash, ASTSource.hash


def _hash(backend: Any) -> str:
    return f"{_assembled_hash(backend)}-unassembled"


def _hash_with_path(source: Any) -> str:
    """Triton's cache goes by a kernel's text, so it would give PTX that names the file of an earlier copy."""
    return hashlib.sha256(f"{_text_hash(source)}-{source.fn.fn.__code__.co_filename!a}".encode()).hexdigest()


def _keep_ptx(backend: Any, ptx: str, *others: Any) -> bytes:
    return ptx.encode()


@contextlib.contextmanager
def simulated(simulator: Simulator) -> Iterator[None]:
    """Makes the simulator Triton's device. Compiling stops at PTX, which takes the cubin's place. The hash
    keeps such kernels apart from a GPU's in Triton's cache."""
    if knobs.runtime.interpret:
        warnings.warn("TRITON_INTERPRET is set, so Triton's kernels bypass the simulator", stacklevel=1)
    with (
        patch.object(drivers, "_active", Driver(simulator)),
        patch.multiple(CUDABackend, hash=_hash, make_cubin=_keep_ptx),
        patch.object(ASTSource, "hash", _hash_with_path),
        autotuning.every_config(),
    ):
        yield
