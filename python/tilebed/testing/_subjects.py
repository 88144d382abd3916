"""The user's function as subjects of a worker: one, or one for each configuration of an autotuned kernel.

python/testbed/worker.c calls `declare`, `open` and `run`. Each gives a tilebed_status and a message first.
"""

import contextlib
import importlib.util
import os
import pickle
import re
import sys
import traceback
from typing import Any

import tilebed
from tilebed._simulator import arch_of
from tilebed.testing._arrays import FRAMEWORKS, Operand
from tilebed.testing._job import Job

OK, INVALID_ARGUMENT, UNSUPPORTED, NO_DEVICE, DEVICE_ERROR = 0, 1, 2, 3, 6
ACTIVATIONS = None, "relu", "gelu", "silu", "gelu_tanh"
MOST_TILE = 1024


class Subjects:
    def __init__(self, job: Job) -> None:
        self.job, self.contexts = job, contextlib.ExitStack()
        self.simulator: Any = None
        self.choice: Any = None  # of a configuration, where Triton is in use
        self.configs: list[Any] = []
        self.fault = ""
        try:
            self.load()
        except Exception:
            self.fault = f"the worker could not load the function:\n{traceback.format_exc()}"

    def load(self) -> None:
        job, (kind, _, number) = self.job, self.job.device.partition(":")
        self.arrays = FRAMEWORKS[job.framework](int(number or 0) if kind == "gpu" else None)
        self.on_device = kind != "cpu"
        if job.matmul_precision:
            sys.modules["torch"].set_float32_matmul_precision(job.matmul_precision)
        if kind == "sim":
            self.enter_simulator()
            if not job.exact_specializations and importlib.util.find_spec("triton"):
                from tilebed._triton.sweep import share_specializations

                share_specializations()
        self.function = pickle.loads(job.function)
        launches, finished = self.find_configs()
        if job.prefers_host and not launches:
            self.contexts.close()
            self.simulator, self.on_device = None, False
            if not finished and "triton" in job.modules and not self.try_sample():
                self.enter_simulator()  # it may have refused the sample before reaching its kernel
                self.find_configs()

    def enter_simulator(self) -> None:
        simulation = tilebed.simulate(arch_of(self.job.device), as_cuda=self.job.framework == "torch")
        self.simulator, self.on_device = self.contexts.enter_context(simulation), True

    # ---- Triton's configurations ----

    def find_configs(self) -> tuple[bool, bool]:
        """Returns whether a sample call launches Triton kernels, and whether it raises nothing."""
        if not self.on_device or self.job.framework != "torch" or not importlib.util.find_spec("triton"):
            return False, True
        from tilebed._triton.autotuning import Choice, any_autotuner
        from tilebed._triton.sweep import without_launches

        self.choice = Choice(0)
        self.contexts.enter_context(self.choice.applied())
        if not self.simulator and not any_autotuner():
            return False, True  # a sample that faults on a GPU would end the worker before its first problem
        with without_launches(compiles=False) as kernels:
            finished = self.try_sample()
        self.configs = self.choice.configs
        return bool(kernels), finished

    def try_sample(self) -> bool:
        """Calls the function on zeros, and returns whether it raised nothing."""
        if not self.job.sample:
            return False
        (size, layouts), types = self.job.sample, self.job.declaration["types"].split(":")
        operands = {}
        for name, type_name, layout in zip(("a", "b", "out"), types, layouts, strict=False):
            matrix = self.arrays.full((size, size), 0, type_name)
            operands[name] = matrix if layout == "t" else matrix.T
        try:
            self.call({**operands, "c": operands["out"]}, 1, 0, 0)
        except Exception:
            return False
        return True

    def config_of(self, index: int) -> int:
        return index if self.job.config is None else self.job.config

    # ---- For the worker ----

    def declare(self, index: int) -> tuple[Any, ...]:
        job, config = self.job, self.config_of(index)
        if self.fault:
            return INVALID_ARGUMENT, self.fault
        if job.config is not None and not 0 <= config < max(len(self.configs), 1):
            return INVALID_ARGUMENT, f"config is {config}, but there are {len(self.configs)} configurations"
        if index >= (max(len(self.configs), 1) if job.config is None else 1):
            return UNSUPPORTED, ""
        name, declaration = job.name, dict(job.declaration)
        if self.configs:
            from tilebed._triton.autotuning import describe

            name += f" config {config} ({describe(self.configs[config])})"
            declaration.update(_tile_of(self.configs[config].kwargs))
        return OK, "", name, self.on_device, declaration, job.layer, job.conv

    def open(self, index: int) -> tuple[Any, ...]:
        if self.configs:
            from tilebed._triton.sweep import without_launches

            self.choice.index, self.choice.unusable = self.config_of(index), ""
            with without_launches(compiles=True):
                self.try_sample()
            if self.choice.unusable:
                return UNSUPPORTED, f"tuning would pass over it: {self.choice.unusable}"
        return OK, "", self.simulator.device if self.simulator else 0

    def run(
        self,
        index: int,
        given: dict[str, Operand | None],
        alpha: float,
        beta: float,
        activation: int,
        stream: int,
        launch_only: bool,
    ) -> tuple[int, str]:
        """With `launch_only` the simulator skips the kernels, and the operands are too large to touch."""
        if self.simulator and self.job.framework == "torch":
            # tilebed.simulate has new tensors filled with NaN this way, which is too slow for huge ones.
            sys.modules["torch"]._C._set_deterministic_algorithms(not launch_only, warn_only=True)
        if self.choice and not self.configs:
            self.choice.index += 1  # the sample showed no configurations, so any that there are take turns
        try:
            with self.arrays.on_stream(stream):
                wanted = self.wanted()
                operands = {name: self.view(name, x) for name, x in given.items() if x and name in wanted}
                result = self.call(operands, alpha, beta, activation)
                if result is not None and not launch_only:
                    operands["out"][...] = result
        except tilebed.UnsupportedError as error:
            return NO_DEVICE if self.simulator else UNSUPPORTED, str(error)
        except tilebed.DeviceError as error:
            return DEVICE_ERROR, str(error)
        except Exception as error:
            return self.status_after_exception(), _describe(error)
        return OK, ""

    def status_after_exception(self) -> int:
        """After a GPU's fault the worker must be replaced."""
        try:
            self.arrays.synchronize()
        except Exception:
            return DEVICE_ERROR
        return UNSUPPORTED

    # ---- Calling ----

    def wanted(self) -> tuple[str, ...]:
        return "a", "b", "out", *self.job.parameters

    def view(self, name: str, operand: Operand) -> Any:
        array = self.arrays.view(operand)
        if name.startswith("scale") and 0 in operand[3][-2:]:  # one value for the whole matrix
            return array * self.arrays.full(array.shape, 1, operand[1])
        return array[0] if name == "bias" and array.ndim == 2 else array

    def call(self, operands: dict[str, Any], alpha: float, beta: float, activation: int) -> Any:
        """Gives what the function returned, if that has yet to be copied to D."""
        job, out = self.job, operands["out"]
        d_type = job.declaration["types"].split(":")[2]
        number = int if d_type == "s32" else float
        scalars = {"alpha": number(alpha), "beta": number(beta), "activation": ACTIVATIONS[activation]}
        values = {**operands, **scalars}
        (m, n), scale_type = out.shape[-2:], "f64" if d_type == "f64" else "f32"
        neutral = {
            "bias": ((n,), 0, d_type),
            "scale_a": ((m, 1), 1, scale_type),
            "scale_b": ((1, n), 1, scale_type),
        }
        for name in job.required - values.keys():
            values[name] = self.arrays.full(*neutral[name])
        keywords = {own: values[name] for name, own in job.parameters.items() if name in values}
        result = self.function(values["a"], values["b"], **keywords)
        if "out" in job.parameters or ("c" in job.parameters and not self.arrays.is_array(result)):
            return None
        self.check_result(result, out)
        return None if result is values.get("c") else result

    def check_result(self, result: Any, out: Any) -> None:
        if not self.arrays.is_array(result):
            raise TypeError(f"it returned {type(result).__name__}, not an array")
        if tuple(result.shape) != tuple(out.shape):
            raise TypeError(f"it returned the shape {tuple(result.shape)}, not {tuple(out.shape)}")
        if result.dtype != out.dtype:
            raise TypeError(f"it returned {result.dtype}, not {out.dtype}; out_dtype declares another")


def _tile_of(settings: dict[str, Any]) -> dict[str, str]:
    """The hint that settings such as BLOCK_SIZE_M or BM give."""
    pattern = "(B|BLOCK|TILE)_?(SIZE_)?"
    sides = [
        next((v for k, v in settings.items() if re.fullmatch(pattern + axis, k, re.I)), 0) for axis in "MNK"
    ]
    fits = all(isinstance(side, int) and 0 < side <= MOST_TILE for side in sides)
    return {"tile": "x".join(map(str, sides))} if fits else {}


def _describe(error: Exception) -> str:
    """The exception, and the innermost line of the user's that led to it."""
    text = "".join(traceback.format_exception_only(error)).strip()
    frames = traceback.extract_tb(error.__traceback__)
    ours = os.path.dirname(__file__)
    frames = [f for f in frames if "-packages/" not in f.filename and not f.filename.startswith(ours)]  # type: ignore[assignment]
    if frames:
        text += f"\n  {os.path.basename(frames[-1].filename)}:{frames[-1].lineno}: {frames[-1].line}"
    return text.encode(errors="replace").decode()
