"""The pytest plugin, as another project meets it."""

import os
import sys
from pathlib import Path

import pytest

TESTS = """
import kernels, torch
from tilebed.testing import assert_gemm_close, check_gemm

def test_options(tilebed_simulator):
    assert tilebed_simulator.arch == 80

def test_defaults():
    assert "level quick, seed 7" in check_gemm(lambda a, b: a @ b, count=1).text

def test_second_configuration(tilebed_simulator):
    a = torch.ones(5, 5).half()
    assert_gemm_close(kernels.autotuned("", "dropped tail of k")(a, a.T), a, a.T)
"""


def test_options_and_the_fixture(pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PYTHONPATH", ":".join(map(os.path.abspath, sys.path)))
    pytester.makeconftest((Path(__file__).parent / "conftest.py").read_text())
    pytester.makepyfile(test_theirs=TESTS)
    options = (
        "--tilebed-level=quick",
        "--tilebed-seed=7",
        "--tilebed-device=sim:80",
        "--import-mode=importlib",
    )
    result = pytester.runpytest_subprocess(*options)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*D(0, 0) is 0, but should be 5*", "*again, with configuration 1"])
