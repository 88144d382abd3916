"""The pytest plugin: options for check_gemm, and a fixture that runs a test's kernels on the simulator."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from tilebed._simulator import Simulator, arch_of
from tilebed.testing import defaults, each_config, simulate


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tilebed")
    group.addoption(
        "--tilebed-level", choices=("quick", "gate", "full"), help="of check_gemm (default: gate)"
    )
    group.addoption("--tilebed-seed", type=int, help="of problems, data and the order of warps (default: 1)")
    group.addoption("--tilebed-device", help="for tensors: cpu, cuda, cuda:N, sim or sim:ARCH")


def pytest_configure(config: pytest.Config) -> None:
    for name in "level", "seed", "device":
        if (value := config.getoption(f"tilebed_{name}")) is not None:
            config.add_cleanup(functools.partial(setattr, defaults, name, getattr(defaults, name)))
            setattr(defaults, name, value)


@pytest.fixture
def tilebed_simulator(request: pytest.FixtureRequest) -> Iterator[Simulator]:
    """Runs the test inside tilebed.simulate, once for each configuration of its autotuned Triton kernels.

    The architecture is the fixture's indirect parameter, or else that of --tilebed-device=sim:ARCH.
    """
    arch = getattr(request, "param", arch_of(defaults.device) if defaults.device else None)
    with simulate(arch, seed=defaults.seed, as_cuda="torch" in sys.modules) as simulator:
        yield simulator


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    if "tilebed_simulator" not in pyfuncitem.fixturenames or inspect.iscoroutinefunction(pyfuncitem.obj):
        return (yield)
    test = pyfuncitem.obj

    @functools.wraps(test)
    def for_each_config(*arguments: Any, **keywords: Any) -> None:
        __tracebackhide__ = True
        with contextlib.closing(each_config()) as rounds:
            for index in rounds:
                if index:
                    print(f"tilebed: running the test again, with configuration {index}")
                test(*arguments, **keywords)

    pyfuncitem.obj = for_each_config
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test
