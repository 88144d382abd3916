"""Checks GEMMs that are written in Python, or called from it, with tilebed's testbed."""

from tilebed._simulator import simulate
from tilebed.testing._check import Defaults, check_gemm, defaults
from tilebed.testing._close import assert_gemm_close
from tilebed.testing._configs import each_config
from tilebed.testing._conv import check_conv
from tilebed.testing._linear import check_linear
from tilebed.testing._report import GemmFailure, Report

__all__ = [
    "Defaults",
    "GemmFailure",
    "Report",
    "assert_gemm_close",
    "check_conv",
    "check_gemm",
    "check_linear",
    "defaults",
    "each_config",
    "simulate",
]
