"""check_gemm: translates a function and its keywords into a run of `tilebed check`."""

import dataclasses
import functools
import inspect
import json
import math
import os
import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from tilebed.errors import Error
from tilebed.testing import _pickling, _types
from tilebed.testing._job import Job
from tilebed.testing._report import GemmFailure, Report

Level = Literal["quick", "gate", "full"]
Words = str | Sequence[str]
Sizes = int | str | Sequence[int]

_OPERANDS = "out", "c", "alpha", "beta", "bias", "scale_a", "scale_b"
_FEATURES = "strided", "activation", "gelu_tanh", "thread_safety"  # those that no parameter implies
_SHAPES = "multiples", "tile"  # the options that are written MxNxK
_START = "import sys; sys.path[:] = sys.argv.pop(1).split(':'); from tilebed.testing._server import main"
_EXIT_FAILED, _EXIT_USAGE = 1, 2


@dataclasses.dataclass
class Defaults:
    """For the calls that do not say. The pytest plugin sets them from its options."""

    level: Level = "gate"
    seed: int = 1
    device: str | None = None


defaults = Defaults()


def check_gemm(
    function: Callable[..., Any],
    dtype: Any = np.float32,
    *,
    out_dtype: Any = None,
    accumulator: Any = None,
    tf32: bool = False,
    device: str | None = None,
    layouts: Words | None = None,
    limits: Words | None = None,
    features: Words | None = None,
    multiples: Sizes | None = None,
    alignment: int | None = None,
    max_size: int | None = None,
    tile: Sizes | None = None,
    discover: bool = False,
    level: Level | None = None,
    seed: int | None = None,
    count: int | None = None,
    budget: int | None = None,
    timeout: int | None = None,
    jobs: int | None = None,
    replay: str | None = None,
    config: int | None = None,
) -> Report:
    """Runs the testbed's sweep on `function(a, b)`, and raises GemmFailure if it is wrong.

    The function returns a @ b, or fills a parameter named `out`. Parameters named alpha, beta, c, bias,
    scale_a and scale_b get those operands. It runs in another process, so a crash fails only this check.

    dtype is that of a and b, or a pair for the two. A dtype of PyTorch's gives the function tensors, and one
    of NumPy's gives it NumPy arrays, or CuPy arrays if `device` is a GPU. device is "cpu", "cuda", "cuda:N",
    "sim" or "sim:ARCH". Tensors default to the GPU; without one Triton kernels run on the simulator.

    config picks one configuration of an autotuned kernel; by default each is checked. The other keywords are
    the options of `tilebed check`, such as layouts="ttt,tnt", limits="packed" and multiples=(1, 1, 16).
    """
    __tracebackhide__ = True
    a, b = dtype if isinstance(dtype, tuple | list) else (dtype, dtype)
    enabled = re.findall(r"\w+", _joined(features, ",") or "")
    if unknown := [feature for feature in enabled if feature not in _FEATURES]:
        raise ValueError(f"features may have {', '.join(_FEATURES)}, but not {unknown[0]}")
    parameters, required = _read_parameters(function, "activation" in enabled)
    declaration = _declare(parameters)
    declaration["types"] = _types.types_option(a, b, a if out_dtype is None else out_dtype, accumulator, tf32)
    options = {
        "layouts": layouts,
        "limits": limits,
        "features": features,
        "multiples": multiples,
        "alignment": alignment,
        "max-size": max_size,
        "tile": tile,
        "discover": discover,
        "level": level,
        "seed": seed,
        "count": count,
        "budget": budget,
        "timeout": timeout,
        "jobs": jobs,
        "replay": replay,
    }
    sample = _sample(_joined(multiples, "x"), _joined(layouts, ","))
    fields = {"parameters": parameters, "required": required, "sample": sample, "config": config}
    return run_check(function, a, device, options, declaration=declaration, **fields)


def run_check(
    function: Callable[..., Any], dtype: Any, device: str | None, options: dict[str, Any], **fields: Any
) -> Report:
    """What every operation's check shares. `options` are the command's, with None for a default, and
    `fields` are the Job's."""
    __tracebackhide__ = True
    chosen, prefers_host = _choose_device(device, _types.is_torch(dtype))
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    options = {
        "level": defaults.level,
        "seed": defaults.seed,
        **given,
        "device": "sim" if chosen == "cpu" else chosen,
    }
    torch = sys.modules.get("torch")
    job = Job(
        function=_pickle(function),
        name=_name_of(function),
        framework="torch" if _types.is_torch(dtype) else "cupy" if chosen.startswith("gpu") else "numpy",
        device=chosen,
        prefers_host=prefers_host,
        exact_specializations=options["level"] == "full",
        modules=[name for name in ("torch", "triton") if name in sys.modules],
        matmul_precision=torch.get_float32_matmul_precision() if torch else None,
        **fields,
    )
    flags = [
        f"--{name}" if value is True else f"--{name}={_joined(value, 'x' if name in _SHAPES else ',')}"
        for name, value in options.items()
    ]
    return _run(job, flags)


def _joined(value: Words | Sizes | None, separator: str) -> str | None:
    if value is None:
        return None
    return (
        separator.join(map(str, value))
        if isinstance(value, Iterable) and not isinstance(value, str)
        else str(value)
    )


def _name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _pickle(function: Callable[..., Any]) -> bytes:
    try:
        return _pickling.dumps(function)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise TypeError(
            f"the function cannot be sent to a worker ({error}); define it at the top level of a module"
        ) from error


def _read_parameters(function: Callable[..., Any], activates: bool) -> tuple[dict[str, str], frozenset[str]]:
    """Job.parameters and Job.required."""
    if not callable(function):
        raise TypeError(f"check_gemm takes a function, not {type(function).__name__}")
    try:
        signature = inspect.signature(function)
    except ValueError:  # many built-in functions have none
        return {}, frozenset()
    parameters, required = {}, set()
    bound = function.keywords if isinstance(function, functools.partial) else {}
    for position, parameter in enumerate(signature.parameters.values()):
        if position < 2 or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        operand, is_required = parameter.name.lower(), parameter.default is parameter.empty
        if operand == "d" or (position == 2 and is_required and operand not in (*_OPERANDS, "activation")):
            operand = "out"
        if (operand in _OPERANDS or (activates and operand == "activation")) and parameter.name not in bound:
            parameters[operand] = parameter.name
            required |= {operand} if is_required else set()
        elif is_required:
            raise TypeError(f"check_gemm has no value for `{parameter.name}`; it has {', '.join(_OPERANDS)}")
    if "beta" in parameters and not parameters.keys() & {"c", "out"}:
        raise TypeError("a function that takes beta must take c or out too")
    if ("scale_a" in parameters) != ("scale_b" in parameters):
        raise TypeError("a function that takes scale_a or scale_b must take both, or it cannot be checked")
    if activates and "activation" not in parameters:
        raise TypeError("features has activation, but the function has no parameter of that name")
    return parameters, frozenset(required)


def _declare(parameters: dict[str, str]) -> dict[str, str]:
    """The domain that the parameters imply. Python needs a large stack, and few libraries survive fork."""
    limits = {
        "not_fork_safe,needs_large_stack": True,
        "alpha_one": "alpha" not in parameters,
        "beta_zero": "beta" not in parameters,
        "column_bias": "bias" in parameters,
    }
    features = {
        "separate_c": parameters.keys() >= {"c", "out"},
        "bias": "bias" in parameters,
        "scales": "scale_a" in parameters,
    }
    return {
        "limits": ",".join(name for name, holds in limits.items() if holds),
        "features": ",".join(name for name, holds in features.items() if holds),
        "layouts": "" if parameters.keys() & {"c", "out"} else "ttt,tnt,ntt,nnt",
    }


def _choose_device(asked: Any, tensors: bool) -> tuple[str, bool]:
    """Job.device and Job.prefers_host. A device that was set for a whole run does not move NumPy's arrays."""
    if asked is None and not tensors:
        return "cpu", False
    device = str(asked or defaults.device or os.environ.get("TILEBED_DEVICE") or "").lower()
    device = device.replace("cuda", "gpu") or ("gpu" if sys.modules["torch"].cuda.is_available() else "sim")
    if not re.fullmatch(r"cpu|(gpu|sim)(:\d+)?", device):
        raise ValueError(f"the device is {device!r}, but must be cpu, cuda, cuda:N, sim or sim:ARCH")
    if tensors and device.startswith("gpu") and not sys.modules["torch"].cuda.is_available():
        raise ValueError("the device is a GPU, but PyTorch finds none; sim is the simulator")
    return device, asked is None and device.startswith("sim")


def _sample(multiples: str | None, layouts: str | None) -> tuple[int, str]:
    size = math.lcm(256, *(int(number) for number in re.findall(r"[1-9]\d*", multiples or "")))
    return min(size, 1 << 14), [*re.findall("[tn]{3}", (layouts or "").lower()), "ttt"][0]


def _run(job: Job, flags: list[str]) -> Report:
    __tracebackhide__ = True
    with tempfile.TemporaryDirectory(prefix="tilebed-") as name:
        folder = Path(name)
        (folder / "job").write_bytes(pickle.dumps(job))
        path = ":".join(map(str, sys.path))
        command = [sys.executable, "-u", "-c", f"{_START}; main(*sys.argv[1:])", path, str(folder / "job")]
        command += [*flags, f"--json={folder / 'json'}", f"--report={folder}"]
        with open(folder / "text", "w") as output:
            status, remarks = _run_showing_remarks(command, output)
        if status == _EXIT_USAGE:
            raise ValueError(
                re.sub(r"(?<!\S)--([a-z][a-z-]*)", lambda flag: flag[1].replace("-", "_"), remarks)
            )
        text = (folder / "text").read_text(errors="replace").rstrip()
        caller = "check_conv" if job.conv else "check_linear" if job.layer else "check_gemm"
        text = text.replace("check_gemm(...", f"{caller}(...")
        if status not in (0, _EXIT_FAILED) or not text:
            raise Error(f"{text}\n{remarks}".strip() or f"tilebed check ended with status {status}")
        report = Report(text, json.loads((folder / "json").read_text(errors="replace"))["subjects"])
        if status == 0:
            return report
        page = (folder / "index.html").read_text(errors="replace")
        raise GemmFailure(text, re.findall(r"<svg .*?</svg>", page), report)


def _run_showing_remarks(command: list[str], output: Any) -> tuple[int, str]:
    """Passes on the progress and what the function prints. Gives the status and the command's complaint."""
    complaint: list[str] = []
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        try:
            for line in process.stderr or ():
                if complaint or line.startswith("tilebed: "):
                    complaint.append(line.removeprefix("tilebed: "))
                else:
                    sys.stderr.write(line)
        except BaseException:
            process.kill()
            raise
    return process.returncode, "".join(complaint).strip()
