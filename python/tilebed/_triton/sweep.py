"""What a sweep needs of Triton: finding a function's kernels without running them, and compiling less."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from triton.compiler.errors import CompilationError
from triton.runtime.jit import JITFunction

_run, _create_binder = JITFunction.run, JITFunction.create_binder


@contextlib.contextmanager
def without_launches(*, compiles: bool) -> Iterator[list[Any]]:
    """Collects the kernels that would have been launched. With `compiles` it also compiles and loads them."""
    kernels = []

    def run(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
        kernels.append(kernel)
        if compiles:
            _run(kernel, *arguments, **{**keywords, "warmup": True})._init_handles()

    with patch.object(JITFunction, "run", run):
        yield kernels


def share_specializations() -> None:
    """Triton compiles a kernel again for each combination of arguments that are 1 or multiples of 16, and a
    sweep has hundreds. From now on, a launch with a pointer or several integers that are neither gets the one
    kernel that assumes nothing, which is right for any arguments. The others are compiled as usual: they
    are the ones that get vector loads and pipelines."""
    needs_facts: set[int] = set()  # kernels that do not compile without them

    def create_binder(kernel: Any) -> Any:
        *others, bind = _create_binder(kernel)

        def bind_shared(*arguments: Any, **keywords: Any) -> Any:
            bound, facts, options = bind(*arguments, **keywords)
            unaligned = [kind for kind, fact in facts if fact == ""]
            if id(kernel) not in needs_facts and (
                len(unaligned) > 1 or any("*" in kind for kind in unaligned)
            ):
                facts = [_forget(pair, param) for pair, param in zip(facts, kernel.params, strict=True)]
            return bound, facts, options

        return *others, bind_shared

    def run(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
        if id(kernel) not in needs_facts:
            with contextlib.suppress(CompilationError):
                return _run(kernel, *arguments, **keywords)
            needs_facts.add(id(kernel))
        return _run(kernel, *arguments, **keywords)

    JITFunction.create_binder, JITFunction.run = create_binder, run


def _forget(specialization: tuple[Any, Any], parameter: Any) -> tuple[Any, Any]:
    kind, fact = specialization
    if parameter.is_constexpr:
        return specialization
    if kind == "constexpr" and type(fact) is int:
        return "i32", ""
    return (kind, "") if fact == "D" else specialization
