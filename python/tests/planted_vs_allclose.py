"""Prints which of the planted faults the usual test finds: torch.allclose on one 512 x 512 x 512 product.

The reference is PyTorch's own product. A fault that the simulator's rules stop counts as found.
"""

from typing import Any

import kernels
import torch

import tilebed

TOLERANCE = 1e-2  # the order of what Triton's tutorials use


def is_found(fault: str) -> bool:
    torch.manual_seed(1)
    dtype = torch.float32 if fault == "tf32 by default" else torch.float16
    a, b = torch.randn(512, 512).to(dtype), torch.randn(512, 512).to(dtype).T
    matmul: Any = kernels.matmul
    try:
        return not torch.allclose(matmul(a, b, fault), a @ b, atol=TOLERANCE, rtol=TOLERANCE)
    except tilebed.DeviceError:
        return True


if __name__ == "__main__":
    with tilebed.simulate():
        assert not is_found("")
        for each in kernels.FAULTS:
            print(f"{'found' if is_found(each) else 'missed':6} {each}")
