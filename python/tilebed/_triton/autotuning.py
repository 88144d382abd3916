"""Makes triton.autotune run each of its configurations, or a chosen one, in place of the fastest.

Each call works on a copy of the autotuner, so no choice that is made here reaches a later run on a GPU.
"""

import contextlib
import copy
import gc
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

UNUSABLE = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
"""The errors for which Triton's autotuner passes over a configuration."""

_tune = Autotuner.run


def describe(config: Any) -> str:
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def any_autotuner() -> bool:
    return any(issubclass(type(each), Autotuner) for each in gc.get_objects())


def _run_copy(tuner: Any, configs: list[Any], arguments: Any, keywords: Any) -> Any:
    def run_once(launch: Callable[[], None], quantiles: Any) -> list[float]:
        launch()
        return [0.0] * len(quantiles)

    twin = copy.copy(tuner)
    vars(twin).update(configs=configs, cache={}, cache_results=False, do_bench=run_once)
    result = _tune(twin, *arguments, **keywords)
    tuner.best_config = twin.best_config
    return result


def every_config() -> contextlib.AbstractContextManager[object]:
    """Each call runs every configuration once, as tuning would, and then the first for its result."""

    def run(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        return _run_copy(tuner, tuner.configs, arguments, keywords)

    return patch.object(Autotuner, "run", run) if Autotuner.run is _tune else contextlib.nullcontext()


class Choice:
    """Configuration number `index` of each autotuned kernel, modulo their number. Where tuning would prune it
    or pass over it, the next one stands in."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.configs: list[Any] = []  # the longest list that a kernel had
        self.unusable = ""  # why the chosen one was last passed over

    def run(self, tuner: Any, arguments: Any, keywords: Any) -> Any:
        self.configs = max(self.configs, tuner.configs, key=len)
        tuner.nargs = dict(zip(tuner.arg_names, arguments, strict=False))
        kept = tuner.prune_configs(keywords) if len(tuner.configs) > 1 else tuner.configs
        tuner.nargs = None
        chosen = tuner.configs[self.index % len(tuner.configs)]
        first = kept.index(chosen) if chosen in kept else self.index % len(kept)
        *preferred, last = kept[first:] + kept[:first]
        for config in preferred:
            try:
                return _run_copy(tuner, [config], arguments, keywords)
            except UNUSABLE as error:
                if config == chosen:
                    self.unusable = str(error)
        return _run_copy(tuner, [last], arguments, keywords)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        with patch.object(Autotuner, "run", lambda tuner, *a, **k: self.run(tuner, a, k)):
            yield
